"""A running agent's environment, beside its pane's shell's and the caller's."""

import os
import sys

import psutil
import pytest
from support import HOSTILE, SECRET, codes, every_form

from panelore import InputError, blame_path, lab, triage_spawn
from panelore.hops.path.environments import compare_environments
from panelore.host.procfs import ProcFolder
from panelore.lab.shims import launch

READABLE = [sys.executable, "-SIc", "input()"]  # macOS hides the environment of /bin/cat


def test_three_sides_and_a_path_with_spaces(fleet):
    path = f"/opt/My App/bin:{fleet.env['PATH']}"
    agent = launch(fleet, startup=False, PATH=path, DECOY="x PATH=/fake", CMUX_PASSWORD=SECRET)
    result = compare_environments(agent.pid, fleet)
    assert [side.role for side in result.sides] == ["agent", "shell", "caller"]
    assert ":".join(result.sides[0].path) == path != ":".join(result.sides[1].path)
    assert result.pane == agent.pane and {"PATH", "TMUX"} <= set(result.differing)
    assert result.findings[0].evidence["only_there"] == ["/opt/My App/bin"]
    assert "exec-time" in result.summary()
    assert SECRET not in every_form(result) and "/fake" not in every_form(result)


def test_a_later_export_does_not_show(world):
    code = "import os; os.environ['PATH'] = '/later'; open('ready', 'w'); input()"
    pid = world.spawn([sys.executable, "-SIc", code])
    lab.wait_for((world.home / "ready").exists)
    result = compare_environments(pid, world)
    assert len(result.sides) == 2 and not result.differing and not result.findings


def assert_unreadable(pid, world):
    results = compare_environments(pid, world), blame_path(world, pid=pid), triage_spawn(pid, world)
    for result in results:
        assert codes(result, "warning", "error") == ["hops.environment-unreadable"]
        assert "unreadable" in result.summary() and "unset" not in every_form(result)
    assert not results[1].readable and results[2].verdict == "unknown"


@pytest.mark.needs("perl")
@pytest.mark.skipif(sys.platform != "linux", reason="erases it as Linux allows")
def test_an_erased_environment_is_unreadable(world):
    pid = world.spawn(["perl", "-e", '$0 = "claude"; open F, ">ready"; <STDIN>'])
    lab.wait_for((world.home / "ready").exists)
    assert_unreadable(pid, world)


def test_a_forbidden_environment_is_unreadable(world, monkeypatch):
    def deny(_):
        raise PermissionError

    pid = world.spawn(READABLE)
    for reader in (ProcFolder, psutil.Process):
        monkeypatch.setattr(reader, "environ", deny)  # root is denied nothing
    assert_unreadable(pid, world)


def test_hostile_values_stay_text(world):
    pid = world.spawn(READABLE, TMUX="".join(HOSTILE), PATH=":".join(HOSTILE))
    for result in (compare_environments(pid, world), triage_spawn(pid, world)):
        assert "\x1b" not in str(result) and "<img" not in result._repr_html_()


def test_a_process_that_has_exited(world):
    pid = world.spawn(["/bin/sh", "-c", ":"])
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    with pytest.raises(InputError, match="no such process"):
        compare_environments(pid, world)
