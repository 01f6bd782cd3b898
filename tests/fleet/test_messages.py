"""The audit of a conversation."""

import json
import os
import random

import pandas as pd
import pytest
from support import HOSTILE, SECRET, cli_json, codes, every_form

import panelore
from panelore import lab
from panelore.core import limits

COLUMNS = ["id", "sender", "recipient", "in_reply_to"]
DRIFT = [(1, "A", "B", None), (2, "C", "A", 1), (3, "A", "C", 2), (4, "A", "D", None)]
FOUND = ["identity.wrong-signer", "identity.astray", "identity.unanswered"]
LINES = [json.dumps({"schema": 1, **dict(zip(COLUMNS, row, strict=True))}) for row in DRIFT]


def audit(rows):
    return panelore.audit_messages(pd.DataFrame(rows, columns=COLUMNS))


def faults(rows):
    return {route.id: route.faults for route in audit(rows).messages if route.faults}


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([], {}),
        ([(1, "A", "B", None), (2, "B", "A", 1), (3, "A", "B", 2)], {}),
        ([(2, "B", "A", 1), (1, "A", "B", None)], {}),
        (DRIFT, {"2": ("wrong signer",), "3": ("astray",), "4": ("unanswered",)}),
        ([(1, "A", "B", None), (2, "B", "C", 1)], {"2": ("astray",)}),
        (
            [(1, "A", "B", None), (2, "A", "A", 1), (3, "A", "A", 2)],
            {"2": ("wrong signer",), "3": ("astray",)},
        ),
        ([(1, "A", "B", None), (2, "A", "B", 1)], {"1": ("unanswered",)}),
        ([(1, "A", "B", None), (2, "A", "B", 1), (3, "B", "A", 2)], {}),
        ([(1, None, "B", None)], {}),
        ([(1, "A", "B", None), (2, None, "A", 1)], {}),
        ([(1, "A", "B", 2), (2, "B", "A", 1)], {}),
    ],
)
def test_faults(rows, expected):
    assert faults(rows) == expected


def test_the_story_drifts_with_the_bare_query_only():
    with lab.conversation() as chat:
        bare = audit(chat.talk("tmux display -p '#{pane_id}'"))
        assert codes(bare) == [FOUND[0], FOUND[0], FOUND[1], FOUND[1]]
        assert audit(chat.talk("panelore whoami")).findings == ()


def test_frames_as_users_make_them():
    frame = pd.DataFrame(DRIFT, columns=COLUMNS)
    for variant in (
        frame.convert_dtypes(),
        frame.set_index("id"),
        frame.astype(object).fillna(""),
        frame.assign(text=SECRET),
        frame.set_axis(["ID", "From", "To", "In-Reply-To"], axis=1),
    ):
        result = panelore.audit_messages(variant)
        assert codes(result) == FOUND and SECRET not in every_form(result)
    for unusable in (frame.drop(columns="sender"), None, [1]):
        with pytest.raises(panelore.InputError):
            panelore.audit_messages(unusable)


def test_a_reissued_pane_id_is_someone_else():
    asker, asked, same_pane, stranger = (
        f"pl1:%{pane}:{pid}:{stamp}:/tmp/s"
        for pane, pid, stamp in [
            (1, 10, "aaaa11110000"),
            (2, 20, "aaaa22220000"),
            (2, 21, "aaaa22229999"),
            (2, 30, "aaaa33330000"),
        ]
    )
    assert faults([(1, asker, asked, None), (2, same_pane, asker, 1)]) == {}
    assert faults([(1, asker, asked, None), (2, stranger, asker, 1)]) == {"2": ("wrong signer",)}


def test_ordinary_logs(world):
    log = world.write("café logs/log.jsonl", "\ufeff" + "\r\n\r\n".join(LINES))
    status, result = cli_json(world, "messages", log, LC_ALL="C")
    assert (status, [finding["code"] for finding in result["findings"]]) == (1, FOUND)
    assert panelore.audit_messages(world.write("empty", "")).messages == ()


def test_damage_is_skipped_and_reported(world):
    damage = [f'{{"id": "{SECRET}', "[" * 100_000, "3", '{"id": [], "recipient": "B"}']
    reused = LINES[0].replace('"B"', '"Z"')
    result = panelore.audit_messages(world.write("log", "\n".join([*LINES, *damage, reused])))
    assert codes(result) == [*FOUND, "identity.damaged-log"]
    assert "5 lines" in result.findings[-1].message and SECRET not in every_form(result)


def test_unusable_logs_name_the_cause(world):
    os.mkfifo(world.home / "fifo")
    world.write("prose", "not a log")
    world.write("newer", '{"schema": 2}')
    os.truncate(world.write("huge", ""), limits.FILE_BYTES + 1)
    causes = {"fifo": "regular", "prose": "no line", "newer": "upgrade", "huge": "limit"}
    for name, cause in (causes | {"absent": "no such file"}).items():
        with pytest.raises(panelore.InputError, match=f"{name}: .*{cause}"):
            panelore.audit_messages(world.home / name)


@pytest.mark.parametrize("tries", [60, pytest.param(400, marks=pytest.mark.slow)])
def test_fuzzed_logs(tmp_path, tries):
    rng, path, read = random.Random(2), tmp_path / "log", 0
    pieces = [b"\0", b"\xff", b"\\ud800", b"null", b"1e999", b"NaN", b"{}", b"\n", b'"', b""]
    for _ in range(tries):
        data = bytearray("\n".join(LINES).encode())
        for _ in range(rng.randrange(1, 6)):
            at = rng.randrange(len(data))
            data[at : at + rng.randrange(4)] = rng.choice(pieces)
        path.write_bytes(data)
        try:
            read += bool(json.loads(panelore.audit_messages(path).to_json())["messages"])
        except panelore.InputError:
            continue
    assert read > 0.75 * tries


@pytest.mark.parametrize("size", [100, pytest.param(5000, marks=pytest.mark.slow)])
def test_hostile_names_and_huge_logs_can_be_shown(size):
    rows = [(n, HOSTILE[n % 8], f"agent {n}", n - 1 if n % 2 else None) for n in range(size)]
    for result in (audit(rows), audit([])):
        assert result.plot()._repr_png_().startswith(b"\x89PNG")
        assert "\x1b" not in str(result) and "<img" not in result._repr_html_()
        assert len(result.findings) <= 34
