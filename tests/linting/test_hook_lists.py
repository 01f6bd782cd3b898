"""Hook JSON that spells its command as a list of words."""

import json

import pytest
from support import codes

import panelore

QUERY = ["display", "-p", "#{pane_id}"]


@pytest.mark.parametrize(
    ("hook", "expected"),
    [
        ({"command": ["tmux", *QUERY]}, ["lint.bare-query"]),
        ({"command": "tmux", "args": QUERY}, ["lint.bare-query"]),
        ({"command": "sh", "args": ["-c", "tmux display -p '#D'"]}, ["lint.bare-query"]),
        ({"bash": "tmux display -p '#D'"}, ["lint.bare-query"]),
        ({"command": "echo", "args": ["tmux display -p '#D'"]}, []),
    ],
)
def test_a_command_as_a_list(hook, expected, tmp_path):
    (tmp_path / "hooks.json").write_text(json.dumps({"hooks": {"Stop": [hook]}}, indent=2))
    assert codes(panelore.lint(tmp_path)) == expected
