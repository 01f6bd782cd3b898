"""A ledger only gains, gives what a plain scan would have, and is never harmed."""

import json
import os
import random
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from zlib import crc32

import pytest
from support import PANELORE, ROOT, SECRET, cli, cli_json, codes

import panelore
from panelore import lab
from panelore.lab.histories import DAY, PULLS, Recording, record_opencode
from panelore.scanner import history, prices
from panelore.scanner import ledger as ledgers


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


def example(version):
    return (ROOT / f"tests/formats/ledger-{version}.sql").read_text("utf-8")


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
    read, opened = history.open_transcript, []
    monkeypatch.setattr(history, "open_transcript", lambda path: opened.append(path) or read(path))
    database = record_opencode(world, "ses_1", "shop", "ls")
    panelore.scan(world, ledger=kept)
    before = kept.read_bytes()
    panelore.scan(world, ledger=kept)
    assert (opened, kept.read_bytes()) == ([str(database / "ses_1")], before)
    record_opencode(world, "ses_2", "shop", "ls", ago=60)
    grown = transcripts_of(world)[0]
    grown.write_text(grown.read_text() + '{"type":"summary"}\n')
    found = panelore.scan(world, ledger=kept)
    assert sorted(opened[1:]) == [str(grown), str(database / "ses_2")]
    assert found.to_dict() == panelore.scan(world).to_dict()
    sql(database, "DELETE FROM session WHERE id = 'ses_1'")
    assert panelore.scan(world, ledger=kept).to_dict() == found.to_dict()


def test_other_thresholds_read_the_files_again(world, kept):
    Recording(world, "d", "shop").bash("gh issue view 1").say("x" * 200).call("Agent")
    assert not panelore.scan(world, ledger=kept, issues=1).plans
    assert panelore.scan(world, ledger=kept, issues=1, analysis_characters=100).plans
    assert not panelore.scan(world, ledger=kept, issues=1).plans


def test_a_second_scan_needs_no_price_list_until_that_changes(world, ledger, monkeypatch):
    Recording(world, "a", "shop", model="claude-sonnet-4-5").say("Hello.")
    cost = panelore.scan(world, ledger=ledger).cost
    monkeypatch.setattr(prices, "look_up", lambda *_: [])
    assert panelore.scan(world, ledger=ledger).cost == cost > 0
    monkeypatch.setattr(history, "price_list_version", lambda: "newer")
    assert panelore.scan(world, ledger=ledger).cost is None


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
    backup.unlink()
    assert panelore.scan(world, ledger=kept).sessions.human == 3
    assert panelore.scan(world, backup.parent, ledger=kept).sessions.human == 1


def test_the_users_own_folder_is_their_own_under_any_name(world, ledger):
    file = Recording(world, "a", "shop").say("Hello.").file
    (world.home / "link").symlink_to(".claude")
    panelore.scan(world, "~/link", ledger=ledger)
    file.unlink()
    assert panelore.scan(world, ledger=ledger).tokens.output == 200


def test_an_old_backup_takes_nothing_away(world, ledger):
    session = Recording(world, "a", "shop", gitBranch="main").say("One.")
    old = session.file.read_text()
    session.bash("gh pr create", f"{PULLS}/1")
    whole = panelore.scan(world, ledger=ledger).to_dict()
    backup = world.write(f"backup/{session.file.name}", old)
    assert panelore.scan(world, backup.parent, ledger=ledger).tokens.output == 200
    session.file.write_text(old)
    assert panelore.scan(world, ledger=ledger).to_dict() == whole


def test_deleted_opencode_messages_still_count(world, ledger):
    path = record_opencode(world, "ses_1", "shop", "gh issue view 1")
    whole = panelore.scan(world, ledger=ledger).to_dict()
    sql(path, "DELETE FROM message; DELETE FROM part; UPDATE session SET time_updated = 9e12")
    assert panelore.scan(world, ledger=ledger).to_dict() == whole != panelore.scan(world).to_dict()


def disturb(dice, world, sessions):
    """Append to, cut, rewrite, copy, move or delete one transcript."""
    session = dice.choice(sessions)
    lines = session.file.read_text().splitlines(True) if session.file.exists() else []
    elsewhere = world.write(f".claude/projects/-p{dice.randrange(3)}/x", "").parent
    match dice.choice(["append"] * 4 + ["cut", "head", "thin", "copy", "move", "rename", "delete"]):
        case "append":
            session.call("Agent").bash("gh pr create", f"{PULLS}/{dice.randrange(10**9)}")
        case "cut":
            session.file.write_text(
                "".join(lines)[: dice.randrange(sum(map(len, lines)) + 1)] + "\n"
            )
        case "head":
            session.file.write_text("".join(lines[dice.randrange(len(lines) + 1) :]))
        case "thin":
            session.file.write_text("".join(line for line in lines if dice.random() < 0.7))
        case "copy":
            (elsewhere / f"fork-{dice.random()}.jsonl").write_text(
                "".join(lines).replace(session.id, "f")
            )
        case "move" | "rename" as how if lines:
            name = session.file.name if how == "move" else f"{dice.random()}.jsonl"
            session.file = session.file.rename(elsewhere / name)
        case "delete":
            session.file.unlink(missing_ok=True)


@pytest.mark.parametrize(
    "seed", [0, 1, 2, *(pytest.param(n, marks=pytest.mark.slow) for n in range(3, 30))]
)
def test_no_total_ever_falls_or_counts_a_reply_twice(world, ledger, seed):
    dice, seen, before = random.Random(seed), set(), (0,) * 6
    sessions = [
        Recording(world, name, "shop", model="claude-sonnet-4-5").say("Hi.") for name in "abc"
    ]
    for _ in range(25):
        for _ in range(dice.randint(1, 3)):
            disturb(dice, world, sessions)
        for line in (
            line for file in transcripts_of(world) for line in file.read_text().splitlines()
        ):
            if line.endswith("}}") and '"usage"' in line and line.count("{") == line.count("}"):
                seen.add(json.loads(line)["message"]["id"])
        result = panelore.scan(world, ledger=ledger)
        assert result.tokens.output == 200 * len(seen)
        counts = (result.tokens.total, result.cost, result.tool_calls, result.dispatches)
        now = (*counts, len(result.prs), result.proxy.tokens)
        assert all(new >= old for new, old in zip(now, before, strict=True)), (now, before)
        before = now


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
    "newer": (lambda path: sql(path, "PRAGMA user_version = 3"), "newer panelore"),
    "foreign": (
        lambda path: sql(path, "PRAGMA application_id = 0; PRAGMA user_version = 0"),
        "not a ledger",
    ),
    "text": (lambda path: path.write_text("notes\n"), "not a ledger"),
    "one byte": (lambda path: path.write_text("\n"), "not a ledger"),
    "cut": (lambda path: os.truncate(path, path.stat().st_size // 2), "damaged"),
    "no table": (lambda path: sql(path, "DROP TABLE digests"), "damaged"),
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


def test_a_damaged_row_costs_only_itself_and_the_ledger_goes_on_gaining(world, kept):
    for file in transcripts_of(world):
        file.unlink()
    kept.write_bytes(kept.read_bytes().replace(b",200,", b",900,", 1))
    for humans in (2, 3):
        result = panelore.scan(world, ledger=kept)
        assert (result.sessions.human, codes(result, "warning")) == (
            humans,
            ["scanner.ledger-damaged"],
        )
        Recording(world, "new", "shop").say("Hello.")


def test_an_unsound_file_is_set_aside_and_its_rows_are_kept(world, kept):
    for file in transcripts_of(world):
        file.unlink()
    whole = kept.read_bytes()
    kept.write_bytes(
        damaged := whole[:36] + (7).to_bytes(4) + whole[40:]
    )  # the count of free pages
    for _ in range(2):
        result = panelore.scan(world, ledger=kept)
        assert (result.sessions.human, codes(result, "warning")) == (3, ["scanner.ledger-damaged"])
    assert kept.with_suffix(".db.damaged").read_bytes() == damaged != kept.read_bytes()


@pytest.mark.parametrize("tries", [40, pytest.param(1000, marks=pytest.mark.slow)])
def test_no_changed_byte_silently_gives_a_wrong_count(world, kept, tries):
    for file in transcripts_of(world):
        file.unlink()
    whole, right = kept.read_bytes(), panelore.scan(world, ledger=kept)
    opened, rng = 0, random.Random(1)
    for at in rng.sample([at for at, byte in enumerate(whole) if byte], tries):
        kept.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :])
        with suppress(panelore.InputError):
            result = panelore.scan(world, ledger=kept)
            assert result == right or "scanner.ledger-damaged" in codes(result, "warning")
            opened += result.sessions.human >= 2
    assert opened > 0.9 * tries


@pytest.mark.parametrize("path", ["no/folder/ledger.db", ".", ""])
def test_an_impossible_ledger_is_named(world, path):
    done = cli(world, "scan", "--ledger", path)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)


KILLED = """
import os, signal, sys, panelore
from panelore.scanner import ledger
put = ledger.put
def spill_and_die(book, *given):
    put(book, *given)
    put(book, "digests", None, "x" * 9_000_000)
    assert os.path.exists(sys.argv[1] + "-journal")
    os.kill(os.getpid(), signal.SIGKILL)
ledger.put = spill_and_die
panelore.scan(ledger=sys.argv[1])
"""


@pytest.mark.parametrize("write", ["first", "later", "migration"])
def test_it_survives_a_kill_in_mid_write(world, kept, write):
    if write != "later":
        kept.unlink()
    if write == "migration":
        sql(kept, example(1))
    Recording(world, "new", "shop").say("Hello.")
    spare = world.home / "spare.db"
    spare.write_bytes(kept.read_bytes() if kept.exists() else b"")
    expected = panelore.scan(world, days=None, ledger=spare).to_dict()
    killed = subprocess.run([sys.executable, "-c", KILLED, kept], env=world.env)
    assert killed.returncode == -signal.SIGKILL and kept.stat().st_size > 1e6
    assert panelore.scan(world, days=None, ledger=kept).to_dict() == expected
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


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_ledger_opens_whole(world, ledger, version):
    sql(ledger, example(version))
    result = panelore.scan(world, days=None, ledger=ledger)
    assert panelore.scan(world, days=None, ledger=ledger) == result
    assert ledger.read_bytes()[60:64] == ledgers.VERSION.to_bytes(4)
    assert (result.cost, result.unpriced) == (None, {"unknown": 46260})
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


def add_version_1_row(ledger, file, session, replies, **fields):
    status = os.stat(file) if os.path.exists(file) else os.stat(ledger)
    head = (bytes(file), session.encode(), status.st_size, status.st_mtime, status.st_ctime, 7)
    data = json.dumps({"session": session, "replies": replies, **fields}).encode()
    text = "CAST(? AS TEXT)"
    with closing(sqlite3.connect(ledger)) as book, book:
        book.execute(
            f"INSERT INTO transcripts VALUES ({text}, {text}, ?, ?, ?, ?, {text}, ?)",
            (*head, data, crc32(data, crc32(repr(head).encode()))),
        )


@pytest.fixture
def old(ledger):
    """An empty ledger of version 1."""
    sql(ledger, f"{example(1)} DELETE FROM transcripts;")
    return ledger


@pytest.mark.parametrize("changed", [False, True])
def test_old_rows_gain_a_model_while_their_transcript_exists(world, old, changed):
    session = Recording(world, "a", "shop", model="claude-sonnet-4-5").say("One.")
    key = f"{session.id[:8]}1"
    reply = [f"msg_{key}", f"req_{key}", session.clock, False, 10, 200, 0, 9000]
    add_version_1_row(old, session.file, session.id, [reply])
    add_version_1_row(old, session.file.with_name("gone.jsonl"), "gone", [["x", *reply[1:]]])
    add_version_1_row(old, world.home / "theirs/gone.jsonl", "theirs", [["y", *reply[1:]]])
    if changed:
        session.prompt("Thanks.")
    usage = panelore.scan(world, ledger=old, by="model").usage
    assert [(row.key, row.tokens.output, row.cost) for row in usage] == [
        ("claude-sonnet-4-5", 200, 0.00573),
        ("unknown", 200, None),
    ]


def test_a_damaged_row_of_version_1_costs_only_itself(world, ledger):
    sql(ledger, example(1).replace("/example/blog", "/example/clog"))
    for _ in range(2):
        result = panelore.scan(world, days=None, ledger=ledger)
        assert (result.tokens.output, codes(result, "warning")) == (
            1000,
            ["scanner.ledger-damaged"],
        )
    assert b"/example/clog" in ledger.read_bytes()


@pytest.mark.parametrize("name", ["ses_1", "ses_0"], ids=["itself", "its fork"])
def test_an_old_opencode_row_is_not_counted_again(world, old, name):
    path = record_opencode(world, "ses_1", "shop", "ls")
    with closing(sqlite3.connect(path)) as database:
        [made] = database.execute("SELECT time_created FROM message").fetchone()
    if name == "ses_0":
        sql(path, "UPDATE session SET time_created = time_created + 9")
    reply = [f"{made}:1900:(10, 200, 0, 0)", f"b'{name}':1", made / 1000, False, 10, 200, 0, 0]
    add_version_1_row(old, path / name, name, [reply], agent="opencode")
    assert panelore.scan(world, ledger=old).tokens.output == 200


def test_a_folder_that_was_first_named_is_kept_once_it_is_the_users_own(world, ledger):
    Recording(world, "a", "shop").say("Hello.")
    work = (world.home / ".claude").rename(world.home / "work")
    panelore.scan(world, work, ledger=ledger)
    own = ("scan", "--ledger", ledger)
    before = cli_json(world, *own, CLAUDE_CONFIG_DIR=str(work))[1]
    next(work.glob("projects/*/*.jsonl")).unlink()
    after = cli_json(world, *own, CLAUDE_CONFIG_DIR=str(work))[1]
    assert (before["tokens"]["output"], before["files"]) == (200, 1)
    assert after["tokens"] == before["tokens"]
