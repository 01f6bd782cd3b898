"""A limit lets through what it says, refuses one more, and gives its number."""

import inspect
import os
import re

import pytest
from support import ROOT

import panelore
from panelore.core import limits
from panelore.core.errors import LimitError, TimedOut, Unavailable
from panelore.core.files import parse_json, read_bytes
from panelore.host.programs import run
from panelore.shell import syntax

NAMES = [name for name in vars(limits) if name.isupper() and name != "MIB"]


def test_every_limit_is_described_and_in_force():
    """The reference page lists the limits by their comments."""
    described = re.findall(r"^(\w+) = .*  # .+", inspect.getsource(limits), re.M)
    source = "".join(path.read_text("utf-8") for path in (ROOT / "panelore").rglob("*.py"))
    assert described == NAMES
    assert set(NAMES) - set(re.findall(r"limits\.(\w+)", source)) == set()


@pytest.mark.parametrize(("limit", "shown"), [(limits.SCRIPT_BYTES, "2 MiB"), (32768, "32 KiB")])
def test_the_size_of_a_file(tmp_path, limit, shown):
    (file := tmp_path / "file").touch()
    os.truncate(file, limit)
    assert len(read_bytes(file, limit)) == limit
    os.truncate(file, limit + 1)
    with pytest.raises(LimitError, match=f"limit of {shown}$"):
        read_bytes(file, limit)


@pytest.mark.parametrize(("opening", "closing"), ["[]", ('{"a":', "}")])
def test_the_nesting_of_json(opening, closing):
    def nested(depth):
        return parse_json(f"{opening * depth}1{closing * depth}", "file")

    assert nested(limits.NESTING)
    for depth in (limits.NESTING + 1, 100_000):
        with pytest.raises(LimitError, match=f"limit of {limits.NESTING}$"):
            nested(depth)


def test_the_pipes_of_a_script():
    assert syntax.parse("a | b\n" * limits.PIPES)
    with pytest.raises(LimitError, match=f"limit of {limits.PIPES:,}$"):
        syntax.parse("a | b\n" * (limits.PIPES + 1))


def test_what_a_program_may_print(monkeypatch):
    monkeypatch.setattr(limits, "OUTPUT_BYTES", limits.MIB)
    assert len(run(["/bin/cat"], {}, stdin=bytes(limits.MIB), seconds=60).stdout) == limits.MIB
    with pytest.raises(Unavailable, match=r"cat: printed more than the limit of 1 MiB$"):
        run(["/bin/cat"], {}, stdin=bytes(limits.MIB + 1), seconds=60)


def test_how_long_a_probe_may_take():
    assert inspect.signature(run).parameters["seconds"].default == limits.PROBE_SECONDS
    with pytest.raises(TimedOut, match=r"within 0\.05 s"):
        run(["/bin/sleep", "300"], {}, seconds=0.05)


def test_the_nesting_of_a_traced_script(world):
    def nested(depth):
        body = "if true; then\n" * depth + "exec /bin/ls\n" + "fi\n" * depth
        world.write(".local/bin/deep", f"#!/bin/sh\n{body}", executable=True)
        return panelore.trace("deep", world)

    assert nested(limits.NESTING - 1).status == "ok"
    refused = nested(limits.NESTING + 1)
    assert refused.status == "unknown" and str(limits.NESTING) in refused.findings[0].message


def test_the_hops_of_a_chain(world):
    def chain(length):
        for number in range(1, length):
            body = f"#!/bin/sh\nexec hop{number - 1}\n"
            world.write(f".local/bin/hop{number}", body, executable=True)
        return panelore.trace(f"hop{length - 1}", world)

    world.write(".local/bin/hop0", "#!/bin/sh\n", executable=True)
    longest, refused = chain(limits.HOPS), chain(limits.HOPS + 1)
    assert (longest.status, os.path.basename(longest.target)) == ("ok", "hop0")
    assert refused.status == "unknown" and str(limits.HOPS) in refused.findings[0].message
