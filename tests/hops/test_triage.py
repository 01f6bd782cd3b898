"""Each verdict of triage_spawn, on a live stand-in agent."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import SECRET, codes, every_form

from panelore import InputError, lab, triage_spawn
from panelore.hops.spawn.teams import TEAMS
from panelore.host import processes
from panelore.lab.shims import launch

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
    assert "teammateMode is none of" in result.findings[0].message


@pytest.mark.parametrize("show", ["permission", "trust"])
def test_a_prompt_is_waiting_unless_a_hop_is_broken(fleet, show):
    for pinned, expected in ((True, "waiting"), (False, "missing-dependency")):
        agent = launch(fleet, pinned=pinned, startup=False, STANDIN_SHOW=show)
        result = triage_spawn(agent.pid, fleet)
        assert (result.verdict, result.evidence["screen"]) == (expected, show)


def test_manual_mode_is_waiting(fleet):
    assert verdict(fleet, "--permission-mode", "manual", **ON) == "waiting"
    pane = fleet.open("lead", f"printf '{SECRET}\\n  manual mode on\\n'; {TEAMS}=1 exec cat")
    pid = int(fleet.tmux("display", "-p", "-t", pane, "#{pane_pid}"))
    lab.wait_for(lambda: "manual" in fleet.screen(pane) and processes.process(pid).name == "cat")
    result = triage_spawn(pid, fleet)
    assert result.verdict == "waiting" and SECRET not in every_form(result)


def test_in_a_cmux_terminal_the_hook_store_says_waiting(fleet):
    pid = fleet.spawn([fleet.home / ".local/bin/claude"], TMUX=f"{fleet.socket},1,0", **ON)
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
    record = {"pid": other.pid, "sessionId": "abc123", "startedAt": 1000}
    fleet.write(f".claude/sessions/{other.pid}.json", json.dumps(record))
    assert triage_spawn(other.pid, fleet).verdict == "path-healthy"  # an earlier owner of the pid
    record["startedAt"] = processes.process(other.pid).started * 1000 + 500
    fleet.write(f".claude/sessions/{other.pid}.json", json.dumps(record))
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


def test_a_stopped_server_still_gets_a_verdict(fleet):
    agent = launch(fleet, startup=False)
    server = int(fleet.tmux("display", "-p", "#{pid}"))
    os.kill(server, signal.SIGSTOP)
    try:
        result = triage_spawn(agent.pid, fleet)
    finally:
        os.kill(server, signal.SIGCONT)
    assert result.verdict == "missing-dependency" and "host.server-stuck" in codes(result)
