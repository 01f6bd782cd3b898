"""whoami against libtmux's one-liner, and the pane audit's tmux calls: `python identity.py`."""

import sys
import time
from pathlib import Path
from unittest import mock

from timing import PANELORE, compare, process

import panelore
from panelore import lab
from panelore.core.text import command
from panelore.multiplexers import tmux

ONE_LINER = "import libtmux; print(libtmux.Pane.from_env().pane_id)"


def race(where):
    """Runs inside a pane, so that both answer in full."""
    ours, theirs = (
        process([PANELORE, "whoami"], None),
        process([sys.executable, "-c", ONE_LINER], None),
    )
    compare(f"whoami / libtmux's Pane.from_env(), {where}", ours, theirs, target=1, rounds=40)


def count_calls(fleet):
    with mock.patch.object(tmux, "run", wraps=tmux.run) as run:
        start = time.perf_counter()
        audit = panelore.audit_panes(fleet)
        taken = time.perf_counter() - start
    print(f"audit_panes on {audit.panes} panes: {run.call_count} tmux call, {taken * 1000:.0f} ms")


def main():
    with lab.fleet() as fleet:
        places = {"in a shell": fleet.open("race"), "under an agent": fleet.agent("race").pane}
        for where, pane in places.items():
            with mock.patch("panelore.lab.worlds.PATIENCE", 600):
                print(fleet.ask(pane, command(sys.executable, Path(__file__).resolve(), where)))
        count_calls(fleet)
        for _ in range(2):
            fleet.tmux(*["new-window", "-d", "exec sleep 600", ";"] * 99)
        count_calls(fleet)


if __name__ == "__main__":
    race(sys.argv[1]) if sys.argv[1:] else main()
