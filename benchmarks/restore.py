"""Ten times the panes may cost at most 15 times as much, from two cmux files to the diff."""

import json
import random

from timing import compare

from panelore import diff_restore, lab
from panelore.lab.restarts import Tab, session_file

FLEETS = {
    "agents": lambda n: Tab(str(n), f"task {n}", f"space {n // 20}", f"/srv/{n}", f"session-{n}"),
    "titled shells": lambda n: Tab(str(n), f"task {n}", f"space {n // 20}", "/srv"),
    "identical twins": lambda n: Tab(str(n), "zsh", "one", "/srv"),
}


def job(world, tab, size):
    """Read and diff a restart that shuffles the panes, keeps no id, and loses one pane in ten."""
    before = [tab(number) for number in range(size)]
    after = random.Random(size).sample(before, size * 9 // 10)
    files = [
        world.write(f"{size}-{launch}.json", json.dumps(session_file(tabs, "0.64.16", launch)))
        for launch, tabs in enumerate((before, after))
    ]
    return lambda: diff_restore(*files, world)


if __name__ == "__main__":
    with lab.world() as world:
        for name, tab in FLEETS.items():
            large, small = job(world, tab, 5000), job(world, tab, 500)
            compare(f"restore, 5,000 against 500 {name}", large, small, 15, rounds=7)
