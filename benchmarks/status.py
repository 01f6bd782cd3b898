"""status against `claude agents --json`, on six real Claude Code sessions: `make bench-agents`."""

import json

from timing import PANELORE, compare, process

import panelore
from panelore import lab

with lab.real_fleet() as fleet:
    for _ in range(6):
        fleet.tell(fleet.launch("claude"), "Hello")
    listed = {each["sessionId"] for each in json.loads(fleet.run("claude agents --json").stdout)}
    assert len(listed) == 6 and {each.session for each in panelore.status(fleet).agents} == listed
    theirs = process(["claude", "agents", "--json"], fleet.env)
    for words in (["status"], ["status", "--json"]):
        ours = process([PANELORE, *words], fleet.env)
        compare(f"panelore {' '.join(words)} / claude agents --json", ours, theirs, target=1.5)
