"""Side-by-side timing. Benchmarks report ratios, which carry over between machines."""

import statistics
import subprocess
import sys
import time
from pathlib import Path

PANELORE = str(Path(sys.executable).with_name("panelore"))


def process(argv, env):
    """A job that runs a whole process, which must succeed."""
    return lambda: subprocess.run(argv, env=env, stdout=subprocess.DEVNULL, check=True)


def compare(title, ours, theirs, target, rounds=15, repeat=1, clock=time.perf_counter):
    """Time two jobs in turn after a warm-up, and print the ratio of their medians.

    A much shorter `theirs` is run `repeat` times in a row, so that both sides are exposed for as
    long to the machine's changes of speed, and to the garbage collector.
    """
    times = {ours: [], theirs: []}
    for _ in range(rounds + 1):
        for job, runs in ((ours, 1), (theirs, repeat)):
            start = clock()
            for _ in range(runs):
                job()
            times[job].append((clock() - start) / runs)
    first, second = (statistics.median(taken[1:]) for taken in times.values())
    verdict = "met" if first / second <= target else "MISSED"
    print(
        f"{title}: {first * 1000:.1f} ms / {second * 1000:.1f} ms = {first / second:.3f}"
        f" (target: at most {target}, {verdict})"
    )
    return first / second
