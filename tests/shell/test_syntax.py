"""The shell parser on long input."""

import getopt
import random
import resource
import subprocess
import sys

import psutil
import pytest

from panelore.shell import syntax as shell
from panelore.shell.options import parse_options, unwrapped


def test_a_long_script_reads_like_its_lines():
    lines = [f"echo 'é {number}' {'x' * (number % 5000)}y | cat" for number in range(0, 30_000, 77)]
    found = [[word.text for word in argv] for argv in shell.commands(shell.parse("\n".join(lines)))]
    assert found == [
        [word.text for word in argv] for line in lines for argv in shell.commands(shell.parse(line))
    ]


def test_a_tree_keeps_its_text_after_the_time_limit_has_passed(monkeypatch):
    root = shell.parse("echo kept\n" * 1000)
    monkeypatch.setattr(shell.time, "thread_time", lambda: 1e12)
    assert shell.source(root.children[-1]) == "echo kept"


@pytest.mark.skipif(not psutil.LINUX, reason="caps memory with RLIMIT_AS")
@pytest.mark.parametrize(
    "script",
    [
        "'a|' * 30_000",
        pytest.param("'a[ ' * 600_000", marks=pytest.mark.slow),
        "'a\\n' * 2_000_000",
    ],
)
def test_a_script_past_a_limit_is_refused_under_a_cap(script):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    code = f"from panelore.shell.syntax import parse; parse({script})"
    done = subprocess.run(
        [sys.executable, "-c", code], preexec_fn=cap, capture_output=True, text=True
    )
    assert "LimitError: script: " in done.stderr and "the limit of" in done.stderr


@pytest.mark.parametrize("anywhere", [False, True])
def test_options_are_sorted_as_getopt_sorts_them(anywhere):
    pool = ["-a", "-ab", "-t", "-at", "-t1", "-bt-a", "--to", "--to=", "--all", "--", "-", "x", ""]
    reference, chance = getopt.gnu_getopt if anywhere else getopt.getopt, random.Random(1)
    for _ in range(3000):
        words = [*chance.choices(pool, k=chance.randrange(6)), "last"]
        line = parse_options(words, "-t --to", anywhere)
        found = [(option.name, option.value) for option in line.options], line.operands
        assert found == reference(words, "abt:", ["to=", "all"]), words
        assert anywhere or words[line.start :] == line.operands


@pytest.mark.parametrize(
    ("line", "runs"),
    [
        ("sudo -Eu root A=1 nice -n5 tmux ls", "tmux ls"),
        ("/usr/bin/env - A=1 timeout --signal KILL 5 tmux -v", "tmux -v"),
        ("exec -a name stdbuf -oL -- tmux", "tmux"),
        ("nice -10 caffeinate -it 5 tmux", "tmux"),
        ("command -pv tmux", ""),
        ("sudo -l tmux", ""),
        ("timeout -s", ""),
    ],
)
def test_wrapper_commands_are_stepped_over(line, runs):
    assert line.split()[unwrapped(line.split()).start :] == runs.split()


def test_a_word_is_unquoted_as_the_shell_unquotes_it():
    pool = ["a", "'b \\ \"'", '"c \\" \\\\ \\n"', "\\$", "\\\\", '"$v"', '" ${v} $v."', "''", "=1"]
    chance = random.Random(1)
    words = ["w" + "".join(chance.choices(pool, k=chance.randrange(1, 5))) for _ in range(200)]
    script = f"printf '%s\\0' {' '.join(words)}"
    printed = subprocess.run(["sh", "-c", script], env={"v": "V"}, capture_output=True, text=True)
    (argv,) = shell.commands(shell.parse_exactly(script.encode()))
    found = [word.value(lambda expansion: "V") for word in argv[2:]]
    assert found == printed.stdout.split("\0")[:-1]
