"""A hook of real Claude Code that names the wrong pane: found, and healed by the advice."""

import json

from panelore import lab
from panelore.agents.census import take_census
from panelore.agents.context import agent_contexts
from panelore.linting.linter import check

BARE = "tmux display-message -p '#{pane_id}'"


def test_a_projects_hook_is_found_and_heals(real):
    entry = {"type": "command", "command": 'sh "$CLAUDE_PROJECT_DIR/mark.sh" >> ~/marks'}
    settings = {"hooks": {"Stop": [{"hooks": [entry]}]}}
    real.write("app/.claude/settings.json", json.dumps(settings))
    script, marks = real.write("app/mark.sh", BARE), real.write("marks", "")
    pane = real.launch("claude", cwd="app")
    real.tmux("select-window", "-t", "%0", ";", "select-pane", "-t", "%0")

    def mark(turn):
        real.tell(pane, f"turn {turn}")
        return lab.wait_for(lambda: marks.read_text().split()[turn:] or None)[0]

    assert mark(0) == "%0" != pane
    (finding,) = check(real, agent_contexts(real, take_census(real)))[0].findings
    assert (finding.code, finding.file, finding.line) == ("lint.bare-query", str(script), 1)
    script.write_text(finding.evidence["replacement"])
    assert mark(1) == pane
    assert not check(real, agent_contexts(real, take_census(real)))[0].findings
