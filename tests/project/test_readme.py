"""The README's daily loop runs as printed, on each real agent."""

import re

import pytest
from support import ROOT

from panelore.agents.recognise import AGENTS

*_, LOOP = re.findall(r"(?s)```sh\n(.*?)```", (ROOT / "README.md").read_text("utf-8"))


@pytest.mark.parametrize("kind", AGENTS)
def test_the_daily_loop(kind, real):
    pane = real.launch(kind)
    real.tmux("rename-window", "-t", pane, "reviewer")
    printed = {}
    for line in LOOP.splitlines():
        done = real.run(line)
        assert done.status == 0, (line, done, real.screen(pane))
        printed[line.split()[1]] = done.stdout
    assert kind in printed["status"] and pane in printed["next"] and "app" in printed["scan"]
    assert printed["ask"].strip() and printed["wait"].strip()
    assert real.model.heard("safe to merge") and real.model.heard("Then merge it")
