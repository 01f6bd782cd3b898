"""`trace(pid=)` of a real agent, against what the agent's own commands find."""

import json

from panelore import trace
from panelore.agents.census import take_census


def install(real, folder):
    return real.write(f"{folder}/probe", '#!/bin/sh\necho "ran $0"\n', executable=True)


def agree(real, pane):
    """Trace `probe` for each process of the agent in a pane, and have the agent run it."""
    (agent,) = take_census(real).in_pane(real.socket, pane)
    (target,) = {trace("probe", real, pid=pid).target for pid in agent.agent_pids}
    assert f"ran {target}" in real.inside(pane, "probe")
    return target


def test_claude_takes_path_from_its_settings(real):
    own, given = install(real, "own"), install(real, "given")
    file = real.home / ".claude/settings.json"
    settings = json.loads(file.read_text()) if file.exists() else {}
    settings.setdefault("env", {})["PATH"] = f"{given.parent}:{real.env['PATH']}"
    real.write(file, json.dumps(settings))
    assert agree(real, real.launch("claude", PATH=f"{own.parent}:{real.env['PATH']}")) == str(given)


def test_codex_takes_its_variables_from_the_first_pane_unless_it_has_no_daemon(real):
    real.write(".local/bin/probe", '#!/bin/sh\nexec "$PROBE"\n', executable=True)
    first, second = (str(install(real, name)) for name in ("first", "second"))
    real.launch("codex", PROBE=first)
    assert agree(real, real.launch("codex", PROBE=second)) == first
    assert agree(real, real.launch("codex", "--no-daemon", PROBE=second)) == second
