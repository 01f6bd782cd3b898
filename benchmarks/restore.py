"""Ten times the panes may cost at most 15 times as much, from files to the diff or the script."""

import json
import random

from timing import compare

from panelore import diff_restore, lab, restore_script
from panelore.lab.restarts import Tab, session_file
from panelore.restore.model import SavedPane, SavedWindow, SavedWorkspace, Snapshot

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


def script_job(world, size):
    """Read a snapshot of two tmux servers that are gone, and print the script."""
    windows = tuple(SavedWindow(n, f"job {n}", "b25d,80x24,0,0,0") for n in range(size // 2))
    homes = [SavedWorkspace("w", {}, f"{world.root}/{n}", f"{n}@1", windows) for n in range(2)]
    agent = {"agent": "claude", "directory": "/", "options": ("--model", "opus")}
    panes = [
        SavedPane(title=f"task {n}", workspace=n % 2, window=n // 2, session=f"s-{n}", **agent)
        for n in range(size)
    ]
    saved = Snapshot(source="tmux", server="0@1", workspaces=tuple(homes), panes=tuple(panes))
    file = world.write(f"{size}.json", saved.to_json())
    return lambda: restore_script(file, machine=world)


if __name__ == "__main__":
    with lab.world() as world:
        for name, tab in FLEETS.items():
            large, small = job(world, tab, 5000), job(world, tab, 500)
            compare(f"restore, 5,000 against 500 {name}", large, small, 15, 7, repeat=10)
        large, small = script_job(world, 5000), script_job(world, 500)
        compare("restore --script, 5,000 against 500 agents", large, small, 15, 7, repeat=10)
