"""How long a dialog can open unseen before an Enter: `python delivery.py [TRIES]`.

A stand-in opens a dialog at a random moment after each paste, spread evenly over a span. The
share of tries in which the Enter answers it, times the span, is the width of the window.
"""

import sys
from collections import Counter

import panelore
from panelore import lab
from panelore.core import limits
from panelore.fleet import handover

SPAN = 0.15  # seconds
STANDIN = rf"""
import os, random, signal
from panelore.lab import standin
press, rng = standin.Prompt.press, random.Random(13)
def ask(self):
    self.dialog = standin.DIALOGS["permission"]
    os.write(1, ("\x1b[H\x1b[J" + standin.draw(self, "claude", 200)).encode())
def timed(self, key):
    if key == "\x1b[201~":
        signal.signal(signal.SIGALRM, lambda *_: ask(self))
        signal.setitimer(signal.ITIMER_REAL, rng.uniform(1e-4, {SPAN}))
    if key == "\x15":
        signal.setitimer(signal.ITIMER_REAL, 0)
        self.dialog = None
    return press(self, key)
standin.Prompt.press = timed
standin.main()
"""


def main(tries):
    limits.CONFIRM_SECONDS, outcomes = 2, Counter()
    with lab.fleet() as fleet:
        fleet.script(".local/bin/claude", STANDIN)
        agent = fleet.agent("api")
        for _ in range(tries):
            try:
                panelore.send(agent.pane, "hello", machine=fleet, wait=10)
                outcomes["delivered first"] += 1
            except panelore.Refused as refusal:
                outcomes["told of it" if handover.ASTRAY in str(refusal) else "refused"] += 1
            fleet.tmux("send-keys", "-t", agent.pane, "C-u")
        answered = agent.received().count("(approved)")
    print(f"{tries} dialogs within {SPAN * 1000:.0f} ms of a paste: {dict(outcomes)}")
    print(f"the Enter answered {answered}: a window of {answered / tries * SPAN * 1000:.1f} ms")
    assert outcomes["told of it"] >= answered, "an answered dialog went unreported"


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 300)
