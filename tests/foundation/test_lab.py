"""A lab always cleans up."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from panelore import lab
from panelore.host.processes import process

OWNER = """
import time
from panelore import lab
with lab.fleet() as fleet:
    print(fleet.root, fleet.tmux("display", "-p", "#{pane_pid} #{pid}"), flush=True)
    time.sleep(300)
"""


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_lab_goes_when_its_owner_is_ended(how):
    with subprocess.Popen(
        [sys.executable, "-c", OWNER], stdout=subprocess.PIPE, text=True
    ) as owner:
        root, *pids = owner.stdout.readline().split()
        assert Path(root).is_dir() and all(process(int(pid)) for pid in pids)
        owner.send_signal(how)
    assert lab.wait_for(lambda: not Path(root).exists())
    assert lab.wait_for(lambda: not any(process(int(pid)) for pid in pids))


def test_a_lab_built_inside_a_lab_goes_with_it():
    with lab.world() as outer:
        script = outer.script("owner", OWNER)
        outer.spawn(["/bin/sh", "-c", f"{script} >said"])
        said = outer.home / "said"
        line = lab.wait_for(
            lambda: said.exists() and said.read_text().endswith("\n") and said.read_text()
        )
        root, *pids = line.split()
    assert lab.wait_for(lambda: not Path(root).exists())
    assert lab.wait_for(lambda: not any(process(int(pid)) for pid in pids))


def test_a_lab_goes_although_the_link_to_its_owners_python_went_first(world):
    with subprocess.Popen([world.script("owner", OWNER)], stdout=subprocess.PIPE) as owner:
        root = Path(owner.stdout.readline().split()[0].decode())
        (world.root / "bin/python3").unlink()
        owner.kill()
    assert lab.wait_for(lambda: not root.exists())


def test_a_janitor_is_outside_its_owners_family(world):
    """A sweep ends whole families, so this is what keeps an inner lab's janitor out of its way."""
    assert psutil.Process() not in psutil.Process(world.pid).parents()


def test_a_lab_has_gone_when_close_returns_and_may_be_closed_again(world):
    world.close()
    assert not world.root.exists()
    world.close()


def test_a_server_that_the_lab_did_not_adopt_goes_with_what_runs_in_it(world):
    world.write("stay", "trap '' HUP; : >up; exec sleep 300")
    pids = world.run(
        "tmux -L other -f /dev/null new -dPF '#{pid} #{pane_pid}' sh stay"
    ).stdout.split()
    lab.wait_for((world.home / "up").exists)
    world.close()
    assert len(pids) == 2 and lab.wait_for(lambda: not any(process(int(pid)) for pid in pids))


def test_a_stopped_server_is_ended_too():
    with lab.fleet() as fleet:
        pid = int(fleet.tmux("display", "-p", "#{pid}"))
        os.kill(pid, signal.SIGSTOP)
    assert lab.wait_for(lambda: process(pid) is None)
    assert not fleet.root.exists()


def test_a_lab_never_starts_its_server_through_a_shim(world, monkeypatch):
    shim = world.write("shim/tmux", f"#!/bin/sh\ntouch {world.home}/ran\n", executable=True)
    monkeypatch.setenv("PATH", str(shim.parent), prepend=":")
    with lab.fleet() as fleet:
        assert fleet.ask("%0", "tmux display -p -t %0 '#{socket_path}'") == fleet.socket
    assert not (world.home / "ran").exists()


def test_a_stand_in_daemon_goes_with_its_lab_after_its_starter_has_gone():
    with lab.fleet() as fleet:
        agent = fleet.agent("codex", kind="codex", STANDIN_DAEMON="1")
        [daemon] = lab.wait_for(psutil.Process(agent.pid).children)
        lab.wait_for(lambda: any(path.is_socket() for path in fleet.home.glob(".codex/**/*")))
        os.kill(agent.pid, signal.SIGKILL)
        lab.wait_for(lambda: daemon.ppid() != agent.pid)
    try:
        lab.wait_for(lambda: not process(daemon.pid), "the daemon's end")
    finally:
        if process(daemon.pid):
            daemon.kill()
