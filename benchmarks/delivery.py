"""Sending and waiting, on stand-ins: `python delivery.py [TRIES]`."""

import json
import random
import statistics
import sys
import time
from contextlib import suppress
from datetime import datetime

import psutil

import panelore
from panelore import lab

# It opens a permission dialog at a random moment of each turn, and closes it at Esc.
RACING = r"""
import os, random, signal
from panelore.lab import standin
act, rng, prompts = standin.act, random.Random(13), []
def ask(*_):
    prompts[0].dialog = standin.DIALOGS["permission"]
    os.write(1, ("\x1b[H\x1b[J" + standin.draw(prompts[0], 200)).encode())
def racing(message, records):
    act(message, records)
    if message.startswith("SLOW"):
        signal.setitimer(signal.ITIMER_REAL, rng.uniform(1e-4, float(os.environ["SPAN"])))
def press(self, key, press=standin.StandInPrompt.press):
    prompts[:] = [self]
    if key == "\x15":
        signal.setitimer(signal.ITIMER_REAL, 0)
        self.dialog = None
    return press(self, key)
signal.signal(signal.SIGALRM, ask)
standin.act, standin.StandInPrompt.press = racing, press
standin.main()
"""


def race(fleet, tries, span):
    fleet.script(".local/bin/claude", RACING)
    agent, delivered = fleet.agent("racing", SPAN=str(span)), 0
    for _ in range(tries):
        fleet.tmux("send-keys", "-t", agent.pane, "C-u", "SLOW: 600", "Enter")
        with suppress(panelore.Refused):
            delivered += panelore.send(agent.pane, "hello", machine=fleet).confirmed
    answered = agent.received().count("(approved)")
    print(f"{tries} dialogs racing a message: {delivered} delivered, {answered} answered")
    assert 0 < delivered < tries, "the dialogs did not open while messages were on their way"
    assert not answered


def typing(fleet):
    """Prints how long `send` takes, and returns that for one line."""
    fleet.tmux("send-keys", "-t", "%0", "claude", "Enter")
    lab.wait_for(lambda: "calls no model" in fleet.screen("%0"))
    for lines in (100, 1):
        start = time.monotonic()
        panelore.send("%0", "a line\n" * (lines - 1) + "the end", machine=fleet)
        seconds = time.monotonic() - start
        print(f"send, {lines} lines, a shell behind the agent: {seconds:.2f} s")
    return seconds


def processor_seconds():
    return sum(psutil.Process().cpu_times()[:4])  # with tmux's clients


def waiting(fleet, megabytes):
    agent, rng, delays = fleet.agent("worker"), random.Random(1), []
    panelore.send(agent.pane, "Hello.", machine=fleet)
    (row,) = [row for row in panelore.status(fleet).agents if row.pane == agent.pane]
    (path,) = fleet.home.glob(f".claude/projects/*/{row.session}.jsonl")
    turn = path.read_bytes().replace(b'"model":""', b'"model":"some"')  # as a real reply has
    with path.open("ab") as file:
        file.write(turn * (megabytes * 10**6 // len(turn)))
    for _ in range(5):
        panelore.send(row, f"Go.\nSLOW: {1 + rng.random():.2f}", machine=fleet)
        assert not panelore.wait(row, answer=True, machine=fleet).findings
        returned = time.time()
        with path.open("rb") as file:
            file.seek(max(path.stat().st_size - 4096, 0))
            written = json.loads(file.read().splitlines()[-1])["timestamp"]
        delays.append(returned - datetime.fromisoformat(written).timestamp())
    panelore.send(row, "Go.\nSLOW: 600", machine=fleet)
    before = processor_seconds()
    panelore.wait(row, timeout=20, machine=fleet)
    share = (processor_seconds() - before) / 20
    print(
        f"wait, {megabytes} MB transcript: returns {statistics.median(delays):.2f} s after the"
        f" record (worst {max(delays):.2f}, target 1), uses {share:.1%} of a core (target 2%)"
    )


def main(tries):
    with lab.fleet() as fleet:
        seconds = typing(fleet)
        waiting(fleet, 0)
        waiting(fleet, 200)
        race(fleet, tries, span=2 * seconds)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100)
