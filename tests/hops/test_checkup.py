"""The doctor's hops check."""

import json
import os
import shutil

import pytest
from msgspec.structs import replace
from support import SECRET, codes, every_form

from panelore import lab
from panelore.agents.census import SANDBOXED, take_census
from panelore.agents.context import agent_contexts
from panelore.hops import checkup
from panelore.host import processes
from panelore.host.machine import Machine
from panelore.lab import shims


def look(machine, census=None):
    census = census or take_census(machine)
    (result,) = checkup.check(machine, census, agent_contexts(machine, census))
    return result


@pytest.mark.parametrize("path", ["/usr/bin:/bin", "/nowhere"])
def test_an_empty_machine_gets_no_warning_with_or_without_tmux(world, path):
    result = look(Machine(world.home, world.env.changed(PATH=path), world.socket, os.getpid()))
    assert not codes(result, "warning", "error")
    assert result.summary().startswith("No agent is running.")
    assert result.to_frame()["command"].tolist() == ["tmux"]


def test_both_failures_are_found_and_no_secret_shows(fleet):
    first, second = shims.plant_shim_trap(fleet)
    fleet.agent("bystander", SECRET, TOKEN=SECRET)
    result = look(fleet)
    errors = {f.code: f.evidence["pids"] for f in result.findings if f.severity != "info"}
    assert errors == {"hops.shadowed": [first.pid], "hops.missing-dependency": [second.pid]}
    assert result.summary() == "Followed `tmux` and `claude` for 3 agents: 2 with a failure."
    assert SECRET not in every_form(result) and result.plot()._repr_png_()


@pytest.mark.parametrize("many", [5, pytest.param(50, marks=pytest.mark.slow)])
def test_like_agents_cost_one_trace_a_command_and_give_one_finding(fleet, monkeypatch, many):
    claude = fleet.home / ".local/bin/claude"
    claude.unlink()
    shutil.copy(shutil.which("bash"), claude)  # far lighter than fifty stand-ins
    env = shims.launcher_env(fleet, "old", pinned=False)
    start = " ".join(f"{name}={value}" for name, value in env.items())
    for number in range(many):
        fleet.open(str(number), f"{start} exec claude -c 'read line; :'")
    lab.wait_for(lambda: len(take_census(fleet).agents) == many)
    looks, real = [], checkup.own_traces
    monkeypatch.setattr(checkup, "own_traces", lambda *given: looks.append(given) or real(*given))
    result = look(fleet)
    assert len(looks) == 1
    (error,) = (each for each in result.findings if each.severity != "info")
    assert len(error.evidence["pids"]) == many and f"{many - 1} more agents" in error.message
    fleet.run(error.fix)
    assert not codes(look(fleet), "warning", "error")


def test_agents_in_different_folders_share_a_finding(fleet):
    env = shims.launcher_env(fleet, "old", pinned=False)
    for name in "ab":
        (fleet.home / name).mkdir()
        fleet.agent(name, cwd=name, **env)
    result = look(fleet)
    assert codes(result, "error") == ["hops.missing-dependency"] and len(result.routes) == 2


def test_an_agent_off_its_own_path_is_only_a_note(fleet):
    fleet.agent("api", PATH="/nowhere")
    result = look(fleet)
    assert "hops.not-found" in codes(result) and not codes(result, "warning", "error")


def test_an_agent_that_exits_after_the_census_is_left_out(fleet):
    gone, _ = fleet.agent("gone"), fleet.agent("stays")
    census = take_census(fleet)
    fleet.tmux("kill-pane", "-t", gone.pane)
    lab.wait_for(lambda: not processes.process(gone.pid))
    result = look(fleet, census)
    assert result.agents == 1 and not codes(result, "warning", "error")


def test_an_agent_that_exits_does_not_take_its_like_with_it(fleet):
    fleet.write(".mcp.json", '{"mcpServers": {"docs": {"command": "absent"}}}')
    (fleet.home / ".local/bin/copilot").unlink()  # it would read this file too
    gone, stays = (fleet.agent(name, STANDIN_INBOX="inbox") for name in ("gone", "stays"))
    census = take_census(fleet)
    contexts = agent_contexts(fleet, census)
    fleet.tmux("kill-pane", "-t", gone.pane)
    lab.wait_for(lambda: not processes.process(gone.pid))
    (result,) = checkup.check(fleet, census, contexts)
    (error,) = (finding for finding in result.findings if finding.severity == "error")
    assert stays.pid in error.evidence["pids"]


def shadowed(machine):
    return [each for each in look(machine).findings if each.code == "hops.shadowed"]


def test_a_shadowed_shim_names_its_lines_and_the_fix_survives_a_relaunch():
    with lab.shim_trap() as trap:
        trap.mend_hop_two()
        (finding,) = shadowed(trap)
        assert ".bash_profile:4" in finding.message and "cmux.json:9" in finding.message
        assert trap.run(finding.fix).status == 0
        trap.relaunch()
        assert trap.spawn_teammate().status == 0 and not codes(look(trap), "warning", "error")


def test_one_line_that_cannot_be_mended_means_no_fix():
    with lab.shim_trap() as trap:
        trap.write(".bash_profile", "front() { PATH=$1:$PATH; }\nfront ~/homebrew/bin\n")
        (finding,) = shadowed(trap)
        assert finding.fix is None and len(finding.evidence["lines"]) == 2


@pytest.mark.parametrize("file", [".bash_profile", ".claude/settings.json"])
def test_another_product_s_shim_is_put_first_again(fleet, file):
    shim = fleet.write("mux/tmux", '#!/bin/sh\necho "pane for $1"\n', executable=True)
    if file == ".bash_profile":
        fleet.write(file, f"export PATH={fleet.root}/bin:$PATH\n")
    else:
        fleet.write(file, json.dumps({"env": {"PATH": f"{fleet.env['PATH']}:{shim.parent}"}}))
    env = {"PATH": f"{shim.parent}:{fleet.env['PATH']}", "TMUX": f"mux:{fleet.root}/none,1,0"}

    def start():
        agent = shims.launch(fleet, startup=False, BASH_ENV=f"{fleet.home}/.bash_profile", **env)
        return agent.pane

    pane = start()
    (finding,) = shadowed(fleet)
    assert (finding.file, finding.line) == (str(fleet.home / file), 1)
    assert "cmux" not in finding.message and fleet.run(finding.fix).status == 0
    fleet.tmux("kill-pane", "-t", pane)
    start()
    assert look(fleet).routes[0].trace.target == str(shim) and not shadowed(fleet)


def test_agents_that_cannot_be_seen_are_not_called_absent(world):
    result = look(world, replace(take_census(world), findings=(SANDBOXED.found("Forbidden."),)))
    assert result.summary().startswith("No agent could be seen. A sandbox")
