"""Each verdict of triage_spawn, on a live stand-in agent."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import SECRET, codes, every_form

from panelore import InputError, lab, triage_spawn
from panelore.agents.census import take_census
from panelore.core import limits
from panelore.host import processes
from panelore.lab.shims import launch

TEAMS = "CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS"
ON = {TEAMS: "1"}


def verdict(fleet, *arguments, **env):
    return triage_spawn(fleet.agent("lead", *arguments, **env).pid, fleet).verdict


@pytest.mark.parametrize("generation", ["old", "new", "omo", "omx", "omc"])
def test_a_healthy_cmux_gets_no_warning(fleet, generation):
    agent = launch(fleet, generation=generation, pinned=True, startup=False)
    result = triage_spawn(agent.pid, fleet)
    assert result.verdict == "path-healthy" and not codes(result, "warning", "error")
    assert "named teammate" in result.findings[0].message
    assert not (fleet.home / "cmux-calls.log").exists()


def test_the_new_shim_without_its_variable_is_not_teams_mode(fleet):
    agent = launch(fleet, generation="new", pinned=False, startup=False)
    assert triage_spawn(agent.pid, fleet).verdict == "not-in-teams-mode"


def test_a_shim_on_path_means_nothing_without_the_launcher(fleet):
    agent = launch(fleet, startup=False, TMUX="", **{TEAMS: ""})
    assert triage_spawn(agent.pid, fleet).verdict == "not-in-teams-mode"


def test_the_teams_switch_and_the_mode(fleet):
    assert verdict(fleet) == "not-in-teams-mode"
    assert verdict(fleet, **ON) == "path-healthy"
    assert verdict(fleet, "--teammate-mode", "in-process", **ON) == "in-process"
    assert verdict(fleet, TMUX="", **ON) == "in-process"
    assert verdict(fleet, "--teammate-mode=tmux", TMUX="", **ON) == "path-healthy"
    assert verdict(fleet, TMUX="", CMUX_SURFACE_ID="s", **ON) == "not-in-teams-mode"


def test_another_agent_needs_only_tmux(fleet):
    assert verdict(fleet, kind="codex") == "path-healthy"
    assert verdict(fleet, kind="codex", TMUX="") == "not-in-teams-mode"


def test_settings_count_and_the_nearest_wins(fleet):
    fleet.write(".claude/settings.json", json.dumps({"env": {**ON, "KEY": SECRET}}))
    assert verdict(fleet) == "path-healthy"
    fleet.write("app/.claude/settings.local.json", '\ufeff{"teammateMode": "in-process"}\r\n')
    assert verdict(fleet, cwd="app") == "in-process"
    assert verdict(fleet, "--teammate-mode", "auto", cwd="app") == "path-healthy"
    assert verdict(fleet, cwd="..", CLAUDE_CONFIG_DIR=str(fleet.root)) == "not-in-teams-mode"
    fleet.write(".claude/settings.json", '{"env": {')
    assert verdict(fleet) == "unknown"
    fleet.write(".claude/settings.json", '{"teammateMode": "Tmux"}')
    result = triage_spawn(fleet.agent("lead", **ON).pid, fleet)
    assert "teammate mode is none of" in result.findings[0].message


@pytest.mark.parametrize("show", ["permission", "trust"])
def test_a_prompt_is_waiting_unless_a_hop_is_broken(fleet, show):
    for pinned, expected in ((True, "waiting"), (False, "missing-dependency")):
        agent = launch(fleet, pinned=pinned, startup=False, STANDIN_SHOW=show)
        result = triage_spawn(agent.pid, fleet)
        assert (result.verdict, result.evidence["screen"]) == (expected, show)


def test_a_lead_whose_state_is_unknown_or_suspended_is_not_called_idle(fleet):
    pane = fleet.open("unread", f"{TEAMS}=1 exec sleep 600")
    pid = int(fleet.tmux("display", "-p", "-t", pane, "#{pane_pid}"))
    lab.wait_for(lambda: processes.process(pid).name == "sleep")
    result = triage_spawn(pid, fleet)
    assert result.evidence["screen"] == "cannot be seen"

    lead = launch(fleet, pinned=True, startup=False)
    os.kill(lead.pid, signal.SIGSTOP)
    lab.wait_for(lambda: processes.process(lead.pid).stopped)
    assert "`suspended`" in triage_spawn(lead.pid, fleet).findings[0].message


def test_manual_mode_holds_up_no_spawn(fleet):
    assert verdict(fleet, "--permission-mode", "manual", **ON) == "path-healthy"


def test_in_a_cmux_terminal_the_hook_store_says_waiting(fleet):
    env = {"TMUX": f"{fleet.socket},1,0", "STANDIN_RECORDS": "none", **ON}
    pid = fleet.spawn([fleet.home / ".local/bin/claude"], **env)
    started = int(processes.process(pid).started)
    assert "cannot be seen" in triage_spawn(pid, fleet).findings[0].message
    record = {"sessionId": "s", "surfaceId": "A", "pid": pid, "pidStartSeconds": started}
    store = {"sessions": {"s": {**record, "agentLifecycle": "needsInput"}}}
    fleet.write(".cmuxterm/claude-hook-sessions.json", json.dumps(store))
    assert triage_spawn(pid, fleet).verdict == "waiting"


@pytest.mark.parametrize(
    ("member", "expected"),
    [
        ({"backendType": "tmux", "tmuxPaneId": "%9"}, "reached-tmux"),
        ({"backendType": "in-process", "tmuxPaneId": "in-process"}, "in-process"),
        ({}, "path-healthy"),
    ],
)
def test_the_team_s_config_says_where_a_teammate_went(fleet, member, expected):
    members = [
        {"agentId": "lead@t", "backendType": "in-process"},
        {"agentId": "api@t", "prompt": SECRET, **member},
    ]
    team = {"leadAgentId": "lead@t", "leadSessionId": "abc123", "members": members}
    fleet.write(".claude/teams/t/config.json", json.dumps(team))
    fleet.write(".claude/teams/broken/config.json", "{")
    agent = fleet.agent("lead", "--resume", "abc123", SECRET, API_KEY=SECRET, **ON)
    result = triage_spawn(agent.pid, fleet)
    assert result.verdict == expected and SECRET not in every_form(result)
    other = fleet.agent("other", **ON)
    assert triage_spawn(other.pid, fleet).verdict == "path-healthy"
    team |= {"leadProcess": {"pid": other.pid}, "createdAt": 1000}
    fleet.write(".claude/teams/t/config.json", json.dumps(team))
    assert triage_spawn(other.pid, fleet).verdict == "path-healthy"  # an earlier owner of the pid
    team["createdAt"] = processes.process(other.pid).started * 1000 + 500
    fleet.write(".claude/teams/t/config.json", json.dumps(team))
    assert triage_spawn(other.pid, fleet).verdict == expected


def test_a_watch_sees_only_this_agent_s_spawn(fleet):
    lead, other = (launch(fleet, pinned=True, startup=False, STANDIN_PAUSE="600") for _ in "ab")
    with ThreadPoolExecutor(1) as pool:
        watching = pool.submit(triage_spawn, lead.pid, fleet, watch=60)
        fleet.tmux("send-keys", "-t", lead.pane, "!tmux split-window", "Enter")
        assert watching.result().verdict == "reached-tmux"
    quiet = triage_spawn(other.pid, fleet, watch=0.1)
    assert quiet.verdict == "path-healthy" and "proves nothing" in quiet.evidence["__tmux-compat"]
    with pytest.raises(InputError):
        triage_spawn(lead.pid, fleet, watch=-1)


def test_a_chain_that_cannot_be_followed_is_not_called_healthy(fleet):
    fleet.write(".local/bin/tmux", '#!/bin/sh\nexec "$(sh -c date)" "$@"\n', executable=True)
    assert verdict(fleet, **ON) == "unknown"


def test_a_stopped_server_still_gets_a_verdict(fleet, monkeypatch):
    agent = launch(fleet, startup=False)
    server = int(fleet.tmux("display", "-p", "#{pid}"))
    os.kill(server, signal.SIGSTOP)
    try:
        with monkeypatch.context() as patch:
            patch.setattr(limits, "PROBE_SECONDS", 0.3)
            result = triage_spawn(agent.pid, fleet)
    finally:
        os.kill(server, signal.SIGCONT)
    assert result.verdict == "missing-dependency" and "host.server-stuck" in codes(result)


def team_of(fleet, **panes):
    members = [{"name": n, "agentId": f"{n}@t", "tmuxPaneId": pane} for n, pane in panes.items()]
    team = {"leadSessionId": "abc123", "members": members}
    fleet.write(".claude/teams/t/config.json", json.dumps(team))


def test_each_teammate_is_checked_against_its_pane(fleet):
    lead = fleet.agent("lead", "--resume", "abc123", **ON)
    fleet.tmux("set", "-g", "remain-on-exit", "on")
    dead, shell = fleet.open("dead", "exit 1"), fleet.open("shell")
    lab.wait_for(lambda: fleet.tmux("display", "-p", "-t", dead, "#{pane_dead}") == "1")
    live = fleet.agent("live", "--agent-id", "live@t", "--lead-verify-key", SECRET).pane
    team_of(fleet, dead=dead, shell=shell, closed="%99", live=live, replaced=live)
    result = triage_spawn(lead.pid, fleet)
    states = [mate.state for mate in result.teammates]
    assert states == ["dead", "no agent", "closed", "running", "no agent"]
    assert codes(result, "warning", "error") == ["hops.teammate-gone"] * 4
    assert SECRET not in every_form(result)


def test_under_a_shim_a_pane_id_is_not_looked_up_on_a_real_server(fleet):
    lead = launch(fleet, pinned=True, startup=False)
    team_of(fleet, far="%99")
    config = fleet.home / ".claude/teams/t/config.json"
    session = lab.wait_for(lambda: take_census(fleet).agents[0].session)
    fleet.write(config, config.read_text().replace("abc123", session))
    result = triage_spawn(lead.pid, fleet)
    assert result.teammates[0].state == "unseen" and not codes(result, "warning", "error")


def test_each_teammate_is_checked_against_its_lead_s_environment(fleet):
    tools = fleet.write("tools/x", "").parent
    path = f"{tools}:/nowhere:{fleet.env['PATH']}"
    lead = fleet.agent("lead", "--resume", "abc123", PATH=path, KEY=SECRET, **ON)
    team_of(fleet, whole=fleet.agent("a", PATH=path).pane, lacking=fleet.agent("b").pane)
    result = triage_spawn(lead.pid, fleet)
    (warning,) = [each for each in result.findings if each.severity != "info"]
    assert "`lacking`" in warning.message and warning.evidence["lacks"] == [str(tools)]
    assert result.verdict == "path-healthy" and SECRET not in every_form(result)


def test_without_cmux_nothing_mentions_it(fleet):
    shim = fleet.write("mux/tmux", '#!/bin/sh\nexec othermux "$@"\n', executable=True)
    behind = {"PATH": f"{fleet.env['PATH']}:{shim.parent}", "TMUX": f"mux:{fleet.root}/none,1,0"}
    ahead = behind | {"PATH": f"{shim.parent}:{fleet.env['PATH']}"}
    team_of(fleet, gone="%99")
    cases = {
        "shadowed": ([], behind | ON),
        "missing-dependency": ([], ahead | ON),
        "not-in-teams-mode": ([], {}),
        "in-process": (["--teammate-mode", "in-process"], ON),
        "waiting": ([], {"STANDIN_SHOW": "permission"} | ON),
        "reached-tmux": (["--resume", "abc123"], ON),
        "path-healthy": ([], ON),
    }
    for expected, (arguments, env) in cases.items():
        result = triage_spawn(fleet.agent("lead", *arguments, **env).pid, fleet)
        said = every_form(result).lower()
        assert result.verdict == expected and "cmux" not in said
        if expected in ("shadowed", "missing-dependency"):
            assert "could not determine current tmux pane/window" in said
