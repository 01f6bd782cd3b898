import shutil

import pytest

from panelore.agents.recognise import session_id
from panelore.host.processes import command_line


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("claude --resume s1", "s1"),
        ("claude --resume=af7a51b7 --model opus", "af7a51b7"),
        ("claude --resume --model opus", None),
        ("claude --resume parent --fork-session", None),
        ("claude --resume parent --fork-session --session-id fork", "fork"),
        ("codex resume 019a-77", "019a-77"),
        ("gemini --resume latest", None),
        ("gemini --resume 12", None),
    ],
)
def test_the_session_that_a_command_line_names(line, expected):
    assert session_id(line.split()[0], line.split()) == expected


def test_a_program_with_a_space_in_its_path_is_one_word(world):
    program = world.home / "My Apps/cat"
    program.parent.mkdir()
    program.symlink_to(shutil.which("cat"))
    assert command_line(world.spawn([program])) == (str(program),)
