"""How a restore grows with the panes, with a year of kept snapshots, and with 200 agents to start.

`RELEASED` may name the `panelore` command of 0.1.0, whose script is then timed beside `--apply`.
"""

import json
import os
import random
import subprocess
import time
from unittest import mock

from msgspec.structs import replace
from timing import PANELORE, compare, process

from panelore import diff_restore, lab, restore_script, snapshot
from panelore.lab.restarts import Tab, session_file
from panelore.restore import capture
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


def light_agents(fleet, number):
    """Start stand-ins that cost next to nothing, so that the restore's own time is what shows."""
    fleet.write(".local/bin/claude", "#!/bin/sh\nwhile read -r _; do :; done\n", executable=True)
    fleet.write(".tmux.conf", "set -g default-command 'exec /bin/sh'\n")
    for at in range(number):
        fleet.open(f"job {at}", f"exec claude --resume {at:08}-1111-4111-8111-111111111111")
    lab.wait_for(lambda: sum(bool(pane.agent) for pane in snapshot(machine=fleet).panes) == number)


def apply_200(fleet):
    light_agents(fleet, 200)
    lines = {"--apply": (PANELORE, "--apply")}
    if released := os.environ.get("RELEASED"):
        lines["the released script"] = (released, "--script | sh")
    for at, (program, _) in enumerate(lines.values()):
        process([program, "snapshot", "-o", fleet.home / f"{at}.json"], fleet.env)()
    seconds = []
    for at, (program, how) in enumerate(lines.values()):
        lab.reboot(fleet)
        start = time.perf_counter()
        process(["/bin/sh", "-c", f"{program} restore {fleet.home}/{at}.json {how}"], fleet.env)()
        seconds.append(time.perf_counter() - start)
    line = f"restore --apply, 200 agents: {seconds[0]:.1f} s"
    if released:
        ratio = seconds[0] / seconds[1]
        verdict = "met" if ratio <= 1 else "MISSED"
        line += f" / the released script's {seconds[1]:.1f} s = {ratio:.3f}"
        line += f" (target: at most 1, {verdict})"
    print(line)


def kept_for_a_year(fleet):
    """Each hour one of 20 agents is replaced. An unchanged fleet adds no file, and nothing outlasts
    30 days, so one `--keep` an hour for 32 days leaves the folder as a year of them would."""
    light_agents(fleet, 20)
    taken, hours = snapshot(machine=fleet), 32 * 24
    one, year = (fleet.env.changed(XDG_STATE_HOME=str(fleet.home / name)) for name in "ab")
    shell, *agents = taken.panes
    for hour in range(hours):
        at = hour % len(agents)
        agents[at] = replace(agents[at], session=f"{hour:08}-2222-4222-8222-222222222222")
        then = replace(
            taken, taken_at=taken.taken_at - (hours - hour) * 3600, panes=(shell, *agents)
        )
        with mock.patch("time.time", return_value=then.taken_at):
            capture.keep_snapshot(then, replace(fleet, env=year))
    capture.keep_snapshot(then, replace(fleet, env=one))
    size = sum(file.stat().st_size for file in (fleet.home / "b").rglob("*.json")) / 1e6
    verdict = "met" if size < 50 else "MISSED"
    print(f"a year of snapshot --keep, 20 agents: {size:.1f} MB (target: under 50, {verdict})")
    lab.reboot(fleet)

    def restore(env):
        def run():
            done = subprocess.run([PANELORE, "restore"], env=env, capture_output=True, text=True)
            assert done.returncode == 1 and "20 dropped" in done.stdout, done.stderr

        return run

    compare("a bare restore, on that year against one snapshot", restore(year), restore(one), 2, 7)


if __name__ == "__main__":
    with lab.world() as world:
        for name, tab in FLEETS.items():
            large, small = job(world, tab, 5000), job(world, tab, 500)
            compare(f"restore, 5,000 against 500 {name}", large, small, 15, 7, repeat=10)
        large, small = script_job(world, 5000), script_job(world, 500)
        compare("restore --script, 5,000 against 500 agents", large, small, 15, 7, repeat=10)
    for benchmark in (kept_for_a_year, apply_200):
        with lab.fleet() as fleet:
            benchmark(fleet)
