"""The whole scan beside ccusage, which only counts and prices tokens, and how its cost grows.

`--large` adds a 5 GB history, and `--growth` runs only the part that needs no ccusage.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from corpus import KINDS, replicate
from timing import PANELORE, compare, process

import panelore
from panelore import lab

SCAN = [PANELORE, "scan", "--all", "--json"]
CCUSAGE = ["ccusage", "claude", "daily", "--offline", "--json", "-z", "UTC"]
COUNTERS = ("inputTokens", "outputTokens", "cacheCreationTokens", "cacheReadTokens")


def history(home, megabytes):
    """The environment of a user whose home holds this much history."""
    replicate(Path(home, ".claude"), megabytes)
    os.sync()
    return {"HOME": home, "PATH": os.environ["PATH"], "CLAUDE_CONFIG_DIR": f"{home}/.claude"}


def same_totals(env):
    ours, theirs = (json.loads(subprocess.check_output(argv, env=env)) for argv in (SCAN, CCUSAGE))
    assert list(ours["tokens"].values()) == [theirs["totals"][name] for name in COUNTERS]
    print(f"both count {sum(ours['tokens'].values()):,} tokens in {ours['files']:,} files")
    print(f"they cost ${ours['cost']:,.2f}, and by ccusage ${theirs['totals']['totalCost']:,.2f}")


def profile(label, argv, env):
    """Print a run's time and peak memory, and return its CPU seconds."""
    start, largest, together = time.perf_counter(), 0, 0
    child = psutil.Popen(argv, env=env, stdout=subprocess.DEVNULL)
    while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
        with suppress(psutil.Error):
            sizes = [each.memory_info().rss for each in (child, *child.children(recursive=True))]
            largest, together = max(largest, *sizes), max(together, sum(sizes))
        time.sleep(0.02)
    cpu = ended[2].ru_utime + ended[2].ru_stime
    print(
        f"{label}: {time.perf_counter() - start:.2f} s, {cpu:.2f} s of CPU,"
        f" {largest / 1e6:.0f} MB in its largest process, {together / 1e6:.0f} MB in all together"
    )
    return cpu


def scan_of(world, plant, size):
    """A job that scans this many sessions, in one process."""
    plant(world, size)

    def job():
        assert len(panelore.scan(world, workers=1).roster) >= size

    return job


def growth():
    """Print what ten times the sessions of each kind cost in processor time."""
    for name, plant in KINDS.items():
        with lab.world() as one, lab.world() as other:
            large, small = scan_of(one, plant, 10_000), scan_of(other, plant, 1_000)
            compare(f"ten times the {name}", large, small, 13, 5, 10, time.process_time)


def main():
    growth()
    if "--growth" in sys.argv:
        return
    if not shutil.which("ccusage"):
        sys.exit("needs ccusage")
    with tempfile.TemporaryDirectory() as home:
        env = history(home, 500)
        same_totals(env)
        cold, theirs = process(SCAN, env), process(CCUSAGE, env)
        compare("scan of 500 MB / ccusage daily", cold, theirs, 1.0, rounds=21)
        rescan = process([*SCAN, "--ledger", f"{home}/ledger.db"], env)
        compare("rescan with a ledger / ccusage daily", rescan, theirs, 0.3)
        print(f"the ledger takes {Path(home, 'ledger.db').stat().st_size / 1e6:.1f} MB")
        profile("ccusage, 500 MB", CCUSAGE, env)
        small = profile("scan, 500 MB", SCAN, env)
    if "--large" in sys.argv:
        with tempfile.TemporaryDirectory() as home:
            large = profile("scan, 5 GB", SCAN, history(home, 5000))
        print(f"ten times the history takes {large / small:.1f} times the CPU")


if __name__ == "__main__":
    main()
