"""Each agent's table of options is compared with the real agent's `--help`."""

import re
import subprocess

import pytest

from panelore import lab
from panelore.agents.recognise import AGENTS, recognise
from panelore.lab.real.fleets import INSTALLS

# The subcommands that open a conversation on a screen, and so have options that a resume meets.
SCREENS = {"codex": ["resume", "fork"], "opencode": ["attach"], "opencode2": ["mini"]}
OPTIONS = re.compile(r"(?m)^ {2,6}((?:--?[A-Za-z][\w-]*(?:, )?)+)(.*(?:\n {8,}.*)*)")
COMMANDS = re.compile(r"(?ms)^(?:Commands:|SUBCOMMANDS)\n(.*?)(?:\n\n|\Z)")


@pytest.fixture(scope="module")
def fleet(real_agents):
    with lab.real_fleet() as new:
        yield new


def help_of(fleet, *words):
    done = subprocess.run(
        [*words, "--help"], env=dict(fleet.env), cwd=fleet.home, capture_output=True, text=True
    )
    return re.sub(r"\x1b\[[\d;]*m", "", done.stdout + done.stderr)


def options_in(text):
    """Each option's name, with the numbers of values that its description allows."""
    for names, rest in OPTIONS.findall(text):
        value = re.match(r" (<\S+|\[\S+|string|integer|choice)", rest)
        if value and "..." in value[1]:
            takes = {"many"}
        elif value:
            takes = {"optional" if value[1].startswith("[") else "one"}
        elif re.search(r"\[(string|number|array)\]", rest):  # yargs does not say how many
            takes = {"one", "optional", "many"}
        else:
            takes = {"none"}
        yield from ((name, takes) for name in names.split(", ") if name)


def subcommands_in(text, program):
    for section in COMMANDS.findall(text):
        for names in re.findall(
            rf"(?m)^  (?:{program} |(?!{program} ))([a-z][\w|-]*(?:, \w+)*)", section
        ):
            yield from re.split(r"\||, ", names)
        for names in re.findall(r"\[aliases: ([^\]]+)\]", section):
            yield from names.split(", ")


@pytest.mark.parametrize("program", INSTALLS)
def test_every_option_and_subcommand_has_a_row_that_takes_as_many_values(fleet, program):
    rows = AGENTS[recognise(program)].launch.by_name
    main = help_of(fleet, program)
    pages = [main, *(help_of(fleet, program, screen) for screen in SCREENS.get(program, ()))]
    options = [option for page in pages for option in options_in(page)]
    subcommands = set(subcommands_in(main, program))
    assert len(options) > 15 and "mcp" in subcommands, main
    assert {*subcommands, *dict(options)} - rows.keys() == set()
    assert [(name, takes) for name, takes in options if rows[name].takes not in takes] == []
