"""A scan with a ledger equals one without, and a ledger is never harmed."""

import json
import os
import random
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from msgspec.json import encode
from msgspec.structs import replace
from support import PANELORE, ROOT, SECRET, cli, cli_json

import panelore
from panelore import lab
from panelore.lab.histories import DAY, PULLS, Recording, record_opencode
from panelore.scanner.reading import formats
from panelore.scanner.reading.ledger import load, save


@pytest.fixture
def ledger(world):
    return world.home / "ledger.db"


@pytest.fixture
def kept(world, ledger):
    """A ledger of three sessions."""
    for name in "abc":
        Recording(world, name, "shop").work(20)
    panelore.scan(world, ledger=ledger)
    return ledger


def sql(path, script):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)


def transcripts_of(world):
    return sorted(world.home.glob(".c*/**/*.jsonl"))


def test_it_equals_a_plain_scan_in_any_window_after_half_is_deleted():
    with lab.history(months=2) as machine:
        Recording(machine, "astride", "code/shop", 8 * DAY).work(4).wait(3 * 24 * 60).call("Agent")
        plain = {days: panelore.scan(machine, days=days).to_dict() for days in (7, 45, None)}
        assert panelore.scan(machine, days=7, ledger="~/ledger.db").to_dict() == plain[7]
        for file in transcripts_of(machine)[::2]:
            file.unlink()
        for days, expected in plain.items():
            assert panelore.scan(machine, days=days, ledger="~/ledger.db").to_dict() == expected
        assert panelore.scan(machine, days=None).to_dict() != plain[None]
        result = panelore.scan(machine, days=None, ledger="~/ledger.db")
        months = result.to_frame("months")
        assert len(months) >= 3 and months.tokens.sum() == result.tokens.total
        assert months.month[0] in str(result) and "deleted transcripts" in result.summary()
        assert result.plot("months")._repr_png_()


@pytest.mark.parametrize("name", ["cclog", "skills", "codex"])
def test_it_equals_a_plain_scan_on_real_history(world, ledger, transcripts, name):
    subprocess.run(["cp", "-R", transcripts(name), copy := world.home / "copy"], check=True)
    plain = panelore.scan(copy, days=None).to_dict()
    assert panelore.scan(copy, days=None, ledger=ledger).to_dict() == plain
    for file in sorted(copy.rglob("*.jsonl"))[::2]:
        file.unlink()
    assert panelore.scan(copy, days=None, ledger=ledger).to_dict() == plain


def test_only_what_changed_is_read(world, kept, monkeypatch):
    read, opened = formats.read_with, []
    monkeypatch.setattr(formats, "read_with", lambda job: opened.append(job.path) or read(job))
    database = record_opencode(world, "ses_1", "shop", "ls")
    panelore.scan(world, ledger=kept)
    before = kept.read_bytes()
    panelore.scan(world, ledger=kept)
    assert (opened, kept.read_bytes()) == ([bytes(database / "ses_1")], before)
    record_opencode(world, "ses_2", "shop", "ls", ago=60)
    grown = Recording(world, "a", "shop").work(22).file
    found = panelore.scan(world, ledger=kept)
    assert sorted(opened[1:]) == [bytes(grown), bytes(database / "ses_2")]
    assert found.to_dict() == panelore.scan(world).to_dict()
    sql(database, "DELETE FROM session WHERE id = 'ses_1'")
    assert panelore.scan(world, ledger=kept).to_dict() == found.to_dict()


def test_other_thresholds_read_the_files_again(world, kept):
    Recording(world, "d", "shop").bash("gh issue view 1").say("x" * 200).call("Agent")
    assert not panelore.scan(world, ledger=kept, issues=1).plans
    assert panelore.scan(world, ledger=kept, issues=1, analysis_characters=100).plans


def test_a_moved_transcript_counts_once(world, kept):
    file = transcripts_of(world)[0]
    file.rename(world.write(f".claude/projects/-elsewhere/{file.name}", ""))
    assert panelore.scan(world, ledger=kept).to_dict() == panelore.scan(world).to_dict()


def test_named_sources_count_only_their_own_rows(world, kept):
    file = Recording(world, "other", "blog").say("Hello.").file
    file.rename(backup := world.write(f"backup/{file.name}", ""))
    transcripts_of(world)[0].unlink()
    assert panelore.scan(world, backup.parent, ledger=kept).sessions.human == 1
    assert panelore.scan(world, ledger=kept).sessions.human == 3


def test_it_is_one_private_file_with_no_prompt(world, ledger):
    lead = Recording(world, "lead", "shop", prompt=SECRET).say(SECRET * 200)
    lead.call("ExitPlanMode", plan=f"{SECRET}.txt").call("Agent", SECRET, prompt=SECRET)
    lead.bash(f"K={SECRET} claude -p '{SECRET}' --session-id {SECRET}; ./{SECRET}.sh", SECRET)
    record_opencode(world, "ses_1", "shop", f"gemini -p {SECRET}")
    before = set(world.home.rglob("*"))
    assert cli(world, "scan").returncode == 0 and set(world.home.rglob("*")) == before
    assert cli(world, "scan", "--ledger", "ledger.db").returncode == 0
    assert set(world.home.rglob("*")) - before == {ledger}
    assert ledger.stat().st_mode & 0o777 == 0o600
    assert b'"launch"' in ledger.read_bytes() and SECRET.encode() not in ledger.read_bytes()


HARM = {
    "newer": (lambda path: sql(path, "PRAGMA user_version = 2"), "newer panelore"),
    "foreign": (
        lambda path: sql(path, "PRAGMA application_id = 0; PRAGMA user_version = 0"),
        "not a ledger",
    ),
    "text": (lambda path: path.write_text("notes\n"), "not a ledger"),
    "one byte": (lambda path: path.write_text("\n"), "not a ledger"),
    "cut": (lambda path: os.truncate(path, path.stat().st_size // 2), "damaged"),
    "edited": (
        lambda path: path.write_bytes(path.read_bytes().replace(b",200,", b",900,", 1)),
        "damaged",
    ),
    "no table": (lambda path: sql(path, "DROP TABLE transcripts"), "damaged"),
}


@pytest.mark.parametrize("case", HARM)
def test_a_damaged_or_newer_ledger_is_refused_and_left(world, kept, case):
    harm, cause = HARM[case]
    harm(kept)
    before = kept.read_bytes()
    Recording(world, "new", "shop").say("Hello.")
    done = cli(world, "scan", "--ledger", kept)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert "ledger.db" in done.stderr and cause in done.stderr
    assert kept.read_bytes() == before


def test_no_changed_byte_gives_a_wrong_count(world, kept):
    for file in transcripts_of(world):
        file.unlink()
    whole, right = kept.read_bytes(), panelore.scan(world, ledger=kept).to_dict()
    refused, rng = 0, random.Random(1)
    for at in [*range(120), *rng.sample([at for at, byte in enumerate(whole) if byte], 150)]:
        kept.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :])
        try:
            assert panelore.scan(world, ledger=kept).to_dict() == right
        except panelore.InputError:
            refused += 1
    assert refused > 100


@pytest.mark.parametrize("path", ["no/folder/ledger.db", ".", ""])
def test_an_impossible_ledger_is_named(world, path):
    done = cli(world, "scan", "--ledger", path)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)


KILLED = """
import os, signal, sys, panelore
from panelore.scanner.reading import ledger
save = ledger.save
def rows_then_death():
    assert os.path.exists(sys.argv[1] + "-journal")
    os.kill(os.getpid(), signal.SIGKILL)
    yield
def spill(path, rows, dropped):
    padding = ledger.LedgerRow(b"", ledger.Stamp(0, 0, 0), 0, b"x" * 9_000_000)
    save(path, rows | {"/padding": padding}, rows_then_death())
ledger.save = spill
panelore.scan(ledger=sys.argv[1])
"""


@pytest.mark.parametrize("first", [True, False], ids=["first write", "later write"])
def test_it_survives_a_kill_in_mid_write(world, kept, first):
    if first:
        kept.unlink()
    Recording(world, "new", "shop").say("Hello.")
    plain = panelore.scan(world).to_dict()
    if not first:
        Recording(world, "a", "shop").file.unlink()
    killed = subprocess.run([sys.executable, "-c", KILLED, kept], env=world.env)
    assert killed.returncode == -signal.SIGKILL and kept.stat().st_size > 1e6
    assert panelore.scan(world, ledger=kept).to_dict() == plain
    assert [path.name for path in world.home.glob("ledger*")] == ["ledger.db"]


def test_scans_at_once(world, ledger):
    for number in range(40):
        Recording(world, str(number), "shop").work(10)
    argv = [*PANELORE, "scan", "--json", "--ledger", ledger]
    scans = [subprocess.Popen(argv, env=world.env, stdout=subprocess.PIPE) for _ in range(4)]
    printed, plain = (
        [json.loads(scan.communicate()[0]) for scan in scans],
        cli_json(world, "scan")[1],
    )
    for file in transcripts_of(world):
        file.unlink()
    assert [*printed, cli_json(world, "scan", "--ledger", ledger)[1]] == [plain] * 5


def test_a_ledger_of_version_1_opens_whole(world, ledger):
    sql(ledger, (ROOT / "tests/formats/ledger-1.sql").read_text("utf-8"))
    result = panelore.scan(world, days=None, ledger=ledger)
    assert (result.files, result.gone, result.damaged_lines) == (3, 3, 1)
    assert (result.sessions.human, result.sessions.worker, result.tool_calls) == (2, 1, 6)
    assert (result.tokens.input, result.tokens.output, result.tokens.cache_read) == (
        60,
        1200,
        45000,
    )
    assert (result.dispatches, result.prs, len(result.plans)) == (1, (f"{PULLS}/7",), 1)
    assert (result.proxy.messages, result.proxy.tokens) == (17, 92100)
    [squad] = result.squads
    assert [member.branch for member in squad.members] == ["main", "cart"]
    assert squad.links[0].evidence == "the launch gave its first prompt"


def test_an_older_opencode_row_is_not_counted_again_in_its_fork(world, ledger):
    path = record_opencode(world, "ses_1", "shop", "gh issue view 1")
    panelore.scan(world, ledger=ledger)
    [(file, row)] = load(str(ledger)).items()
    older = json.loads(row.data.replace(b":(10, ", b":1900:(10, "))
    del older["subtotal"]
    assert older["replies"][0][0].count(":") == 2
    save(str(ledger), {file: replace(row, rules=0, data=encode(older))})
    fork = """
        UPDATE session SET id = 'ses_2', time_created = time_created + 9;
        UPDATE message SET session_id = 'ses_2';
        UPDATE part SET session_id = 'ses_2';
    """
    sql(path, fork)
    result = panelore.scan(world, ledger=ledger)
    assert (result.files, result.gone, result.tokens.output, result.tool_calls) == (2, 1, 200, 1)
