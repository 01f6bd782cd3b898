"""What the other checks add to the scan, on 50 panes and 500 MB of transcripts."""

import os

from corpus import replicate
from timing import PANELORE, compare, process

from panelore import lab

with lab.stories(healthy=True) as machine:
    for number in range(48):
        machine.agent(f"agent {number}")
    replicate(machine.home / ".claude", 500)
    os.sync()
    doctor, scan = (process([PANELORE, name, "--all"], machine.env) for name in ("doctor", "scan"))
    compare("doctor on 50 panes and 500 MB / scan alone", doctor, scan, 1.5)
