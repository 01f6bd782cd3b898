"""whoami against libtmux's one-liner, and the pane audit's tmux calls: `python identity.py`."""

import sys
import time
from pathlib import Path
from unittest import mock

from timing import PANELORE, compare, process

import panelore
from panelore import lab
from panelore.core.text import command
from panelore.host import tmux

ONE_LINER = "import libtmux; print(libtmux.Pane.from_env().pane_id)"


def race():
    """Runs inside a pane, so that both answer in full."""
    ours, theirs = (
        process([PANELORE, "whoami"], None),
        process([sys.executable, "-c", ONE_LINER], None),
    )
    compare("panelore whoami / libtmux's Pane.from_env()", ours, theirs, target=1, rounds=40)


def count_calls(fleet):
    with mock.patch.object(tmux, "run", wraps=tmux.run) as run:
        start = time.perf_counter()
        audit = panelore.audit_panes(fleet)
        taken = time.perf_counter() - start
    print(f"audit_panes on {audit.panes} panes: {run.call_count} tmux call, {taken * 1000:.0f} ms")


def main():
    with lab.fleet() as fleet:
        print(
            fleet.ask(fleet.open("race"), command(sys.executable, Path(__file__).resolve(), "race"))
        )
        count_calls(fleet)
        for _ in range(2):
            fleet.tmux(*["new-window", "-d", "exec sleep 600", ";"] * 99)
        count_calls(fleet)


if __name__ == "__main__":
    race() if sys.argv[1:] else main()
