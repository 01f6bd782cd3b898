"""The doctor's hops check."""

import os
import shutil

import pytest
from support import SECRET, codes, every_form

from panelore import lab
from panelore.agents.census import take_census
from panelore.hops import checkup
from panelore.host.machine import Machine
from panelore.lab import shims


def look(machine):
    (result,) = checkup.check(machine, take_census(machine))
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


@pytest.mark.parametrize("generation", ["old", "new", "omo"])
def test_a_healthy_stand_in_gets_no_warning(generation):
    with lab.shim_trap("healthy", generation) as trap:
        result = look(trap)
    assert result.agents == 1 and not codes(result, "warning", "error")


def test_fifty_like_agents_cost_one_trace_a_command_and_give_one_finding(fleet, monkeypatch):
    claude = fleet.home / ".local/bin/claude"
    claude.unlink()
    claude.symlink_to(shutil.which("bash"))  # far lighter than fifty stand-ins
    env = shims.launcher_env(fleet, "old", pinned=False)
    start = " ".join(f"{name}={value}" for name, value in env.items())
    for number in range(50):
        fleet.open(str(number), f"{start} exec claude -c 'read line; :'")
    lab.wait_for(lambda: len(take_census(fleet).agents) == 50)
    traced, real = [], checkup.trace
    monkeypatch.setattr(checkup, "trace", lambda *a, **k: traced.append(a[0]) or real(*a, **k))
    result = look(fleet)
    assert traced == ["tmux", "claude"]
    (error,) = (each for each in result.findings if each.severity != "info")
    assert len(error.evidence["pids"]) == 50 and "49 more agents" in error.message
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
    lab.wait_for(lambda: not checkup.processes.process(gone.pid))
    (result,) = checkup.check(fleet, census)
    assert result.agents == 1 and not codes(result, "warning", "error")
