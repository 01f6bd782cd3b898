"""Inside a sandbox, a tmux server that cannot be reached is not one that has gone."""

import ctypes
import errno
import platform
import struct
import subprocess
import sys

import pytest
from support import PANELORE

import panelore
from panelore import lab
from panelore.multiplexers import tmux

CONNECT = {"x86_64": 42, "aarch64": 203}.get(platform.machine())  # the system call's number


def enter_a_sandbox():
    """From here on the kernel answers `connect` with EPERM, as in Codex's sandbox."""
    steps = [
        (0x20, 0, 0, 0),  # load the call's number
        (0x15, 0, 1, CONNECT),  # if it is this one,
        (0x06, 0, 0, 0x50000 | errno.EPERM),  # fail;
        (0x06, 0, 0, 0x7FFF0000),  # else allow it
    ]
    program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    prctl, no_new_privileges, seccomp = ctypes.CDLL(None).prctl, 38, 22
    assert prctl(no_new_privileges, 1, 0, 0, 0) == 0
    assert prctl(seccomp, 2, struct.pack("HP", len(steps), ctypes.addressof(program)), 0, 0) == 0


@pytest.fixture(scope="module")
def saved_fleet():
    with lab.fleet() as fleet:
        agent = fleet.agent("api")
        panelore.snapshot(fleet.home / "before.json", fleet)
        yield fleet, agent


QUICK = ("status", "whoami --explain", "send api hello", "snapshot --keep", "restore before.json")
OTHERS = ("doctor", "panes", "send %1 hello", "snapshot", "restore before.json --script")


@pytest.mark.skipif(sys.platform != "linux" or not CONNECT, reason="needs Linux's seccomp")
@pytest.mark.parametrize(
    "line", [*QUICK, *(pytest.param(line, marks=pytest.mark.slow) for line in OTHERS)]
)
def test_in_a_sandbox_every_command_names_it(saved_fleet, line):
    fleet, agent = saved_fleet
    env = fleet.env.changed(TMUX=f"{fleet.socket},{tmux.listener(fleet.socket)},0", TMUX_PANE="%0")
    done = subprocess.run(
        [*PANELORE, *line.split()],
        env=env,
        cwd=fleet.home,
        capture_output=True,
        text=True,
        preexec_fn=enter_a_sandbox,
    )
    said = " ".join((done.stdout + done.stderr).lower().split())
    assert "a sandbox forbids" in said, said
    for untruth in ("traceback", "no server", "no tmux server is", "not running", "dropped"):
        assert untruth not in said, said
    assert agent.received() == []
