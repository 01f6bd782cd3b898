"""Histories of any size: copies of the samples in PANELORE_SAMPLES, and synthetic sessions."""

import os
import re
import sqlite3
import sys
import tarfile
import time
from contextlib import closing
from itertools import count
from pathlib import Path

from panelore.lab.histories import DAY, PULLS, Recording, record_opencode

SETS = ("cclog", "sniffly", "spotter", "chkit", "skills")
# Where a copy's mark goes: over the start of a UUID's last group, or after an id's prefix.
MARKS = re.compile(
    rb"(-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-)[0-9a-f]{4}|(\b(?:msg|req|toolu)_|/pull/(?=\d))"
)


def originals():
    """Each sample transcript's path under `projects`, and its bytes."""
    samples = os.environ.get("PANELORE_SAMPLES") or sys.exit("needs PANELORE_SAMPLES")
    for name in SETS:
        with tarfile.open(Path(samples, "transcripts", f"{name}.tar.xz")) as archive:
            for member in archive:
                if member.name.endswith(".jsonl"):
                    yield member.name.partition("/")[2], archive.extractfile(member).read()


def replicate(folder, megabytes):
    """Fill a Claude Code config folder with copies of the samples, and return the bytes written.

    Each copy has its own session, message, request and tool ids, and its own pull requests.
    Times and directories stay as they are, so scan it with `--all`.
    """
    blank = [
        [MARKS.sub(lambda found: (found[1] or found[2]) + b"\0", text) for text in pair]
        for pair in ((name.encode(), data) for name, data in originals())
    ]
    written = 0
    for copy in count(1000):
        for pair in blank:
            name, data = (text.replace(b"\0", b"%d" % copy) for text in pair)
            file = Path(folder, name.decode().replace("/agent-", f"/agent-{copy}"))
            file.parent.mkdir(parents=True, exist_ok=True)
            written += file.write_bytes(data)
            if written >= megabytes * 1e6:
                return written


def teams(world, size):
    """Leads with four teammates each, a few seconds apart."""
    for at in range(size):
        team = f"team {at // 5}"
        named = {"agentName": f"mate {at}"} if at % 5 > 2 else {}
        session = Recording(world, str(at), "shop", DAY - 4 * at, teamName=team, **named)
        session.say("Yes.") if at % 5 else session.call("TeamCreate", team_name=team)


def one_lead(line, directory="shop", **fields):
    """One lead, which starts every other session by `line`, a few at a time."""

    def plant(world, size):
        lead = Recording(world, "lead", "shop")
        for first in range(0, size, 10):
            lead.bash("; ".join(line.format(at) for at in range(first, first + 10)))
            for at in range(first, first + 10):
                place, ago = directory.format(at), time.time() - lead.clock
                worker = Recording(world, str(at), place, ago, prompt=f"Task {at}", **fields)
                worker.bash("gh pr create", f"{PULLS}/{at}")

    return plant


def side_by_side(world, size):
    """People, all active at once, each in a worktree of one repository."""
    for at in range(size):
        Recording(world, str(at), f"shop/.worktrees/{at}").work(2)


def planners(world, size):
    """People who each plan a change to one file, and make it."""
    for at in range(size):
        Recording(world, str(at), "shop", DAY - at).call("ExitPlanMode", plan="app.py").work(2)


def opencode(world, size):
    """Sessions in one OpenCode database, with its indexes."""
    for at in range(size):
        database = record_opencode(world, f"ses_{at}", "shop", "ls", DAY - at)
    with closing(sqlite3.connect(database)) as connection:
        for table, column in (("message", "session"), ("part", "session"), ("part", "message")):
            connection.execute(f"CREATE INDEX {table}_{column} ON {table} ({column}_id)")


KINDS = {
    "team sessions": teams,
    "workers launched by one lead": one_lead("claude -p 'Task {}'"),
    "workers with unknown prompts": one_lead("claude -p $TASK", entrypoint="sdk-cli"),
    "worktrees of one lead": one_lead("git worktree add ../w{}", "w{}"),
    "concurrent sessions": side_by_side,
    "plans": planners,
    "OpenCode sessions": opencode,
}
