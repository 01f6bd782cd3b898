import os

import psutil
import pytest

from panelore import lab
from panelore.core import limits
from panelore.core.errors import TimedOut, Unavailable
from panelore.host.processes import process
from panelore.host.programs import run

ENV = {"PATH": os.defpath}


def test_large_input_and_output_pass_whole():
    text = "é" * 500_000
    assert run(["cat"], ENV, stdin=text.encode(), seconds=60).stdout == text


def test_a_program_may_ignore_its_input():
    assert run(["sh", "-c", "exit 3"], ENV, stdin=b"x" * 1_000_000, seconds=60).status == 3


def test_a_time_out_ends_the_children_too(tmp_path):
    noted = tmp_path / "pid"
    noted.touch()
    for seconds in (0.1, 1, 10):  # the first in which the child has started
        with pytest.raises(TimedOut, match="sh did not answer"):
            run(["sh", "-c", "sleep 300 & echo $! >pid; wait"], ENV, cwd=tmp_path, seconds=seconds)
        if noted.read_text():
            break
    pid = int(noted.read_text())
    assert lab.wait_for(lambda: process(pid) is None)


def test_endless_output_is_cut_off(monkeypatch):
    monkeypatch.setattr(limits, "OUTPUT_BYTES", limits.MIB)
    with pytest.raises(Unavailable, match="yes: printed more than the limit"):
        run(["yes"], ENV, seconds=60)
    assert "yes" not in [child.name() for child in psutil.Process().children()]


@pytest.mark.parametrize(
    ("argv", "cause"), [(["no-such"], "no such file"), (["sh", "\0"], "cannot be passed")]
)
def test_a_program_that_cannot_start_names_the_cause(argv, cause):
    with pytest.raises(Unavailable, match=cause):
        run(argv, ENV)
