"""Quoting and shortening, checked against real shells."""

import os
import random
import subprocess

import pytest
from support import HOSTILE

from panelore.core.text import command, inert, shorten, shorten_command
from panelore.views.toolkit.terminal import continued

PIECES = [
    *HOSTILE,
    "'",
    '"',
    "\\",
    "\\n",
    "%s",
    " ",
    "\t",
    "é",
    "\udcff",
    "\u202e",
    "~",
    "*",
    "-n",
    "0",
]


def passed(line, shell, cwd, home="/"):
    """The words that a real shell passes for `line`."""
    script = os.fsencode(f"printf '%s\\0' {line}")
    done = subprocess.run(
        [shell, "-c", script],
        cwd=cwd,
        env={"HOME": home, "PATH": os.environ["PATH"]},
        capture_output=True,
        check=True,
    )
    return os.fsdecode(done.stdout).split("\0")[:-1]


@pytest.mark.parametrize(
    "shell", ["sh", "bash", pytest.param("zsh", marks=pytest.mark.needs("zsh"))]
)
def test_a_command_passes_exactly_its_words(shell, tmp_path):
    draw = random.Random(1)
    words = ["".join(draw.choices(PIECES, k=draw.randint(0, 4))) for _ in range(400)]
    line = command(*words)
    assert inert(line) == line
    assert passed(line, shell, tmp_path) == words
    assert passed(command("ends\n\n"), shell, tmp_path) == ["ends\n\n"]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("home", ["/home/dev", "/Users/José Díaz"])
def test_a_shortened_command_means_the_same(home, tmp_path):
    tails = ["", "/bin", "/My App/x", "/it's", "/a\x1bb", *(f"/{text}" for text in HOSTILE)]
    words = [lead + home + tail for tail in tails for lead in ("", "PATH=", "a b ")]
    line = shorten_command(command("first", *words), home)
    assert home not in line
    assert passed(line, "sh", tmp_path, home) == ["first", *words]


def test_a_fix_broken_over_lines_means_the_same(tmp_path):
    draw = random.Random(2)
    words = ["".join(draw.choices(PIECES, k=draw.randint(0, 4))) for _ in range(400)]
    lines = continued(command(*words), 30)
    assert len(lines) > 100 and passed("\n   ".join(lines), "sh", tmp_path) == words


def test_only_the_home_itself_is_shortened():
    text = "/home/dev/a /home/devon /mnt/home/dev /home/dev.old /bin:/home/dev. (/home/dev)"
    assert shorten(text, "/home/dev") == "~/a /home/devon /mnt/home/dev /home/dev.old /bin:~. (~)"
    assert shorten(text, "/") == text
