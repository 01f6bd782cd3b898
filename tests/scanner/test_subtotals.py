"""Adding up the files that overlap no other gives what a look at every reply gives."""

import json
import random
from zlib import crc32

import pytest

import panelore
from panelore.lab.histories import DAY, Recording
from panelore.scanner import digests, sessions


@pytest.fixture
def both_ways(monkeypatch):
    """Scans with and without subtotals, and returns how many files went each way."""

    def compare(source, days):
        sort_out, sizes = sessions.sort_out, []

        def counted(owned, *rest):
            sizes.extend(map(len, parts := sort_out(owned, *rest)))
            return parts

        with monkeypatch.context() as patch:
            patch.setattr(sessions, "sort_out", counted)
            quick = panelore.scan(source, days=days, workers=1)
            patch.setattr(sessions, "sort_out", lambda owned, *rest: ([], owned))
            slow = panelore.scan(source, days=days, workers=1)
        assert (quick.to_dict(), quick.daily) == (slow.to_dict(), slow.daily)
        assert [(s.tokens, s.cost, s.calls) for s in quick.roster] == [
            (s.tokens, s.cost, s.calls) for s in slow.roster
        ]
        return sizes

    return compare


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("mark", [crc32, lambda name: crc32(name) % 2000], ids=["crc", "weak"])
def test_with_copies_and_windows(world, both_ways, monkeypatch, seed, mark):
    monkeypatch.setattr(digests, "crc32", mark)
    dice = random.Random(seed)
    for number in range(12):
        session = Recording(
            world, str(number), "shop", dice.uniform(3, 9) * DAY, model="claude-sonnet-4-5"
        )
        for _ in range(dice.randint(1, 4)):
            session.work(4).say("Done.").wait(dice.choice([1, 700]))
        if number % 4 == 0:
            lines = session.file.read_text().splitlines(keepends=True)
            start = dice.randrange(len(lines) - 2)
            copy = Recording(world, f"copy {number}", "shop").work(2)
            with copy.file.open("a") as file:
                file.write("".join(lines[start : start + 6]).replace(session.id, copy.id))
    plain, others = both_ways(world, None)
    assert plain and others
    both_ways(world, 6)


def test_a_copied_call_with_no_reply(world, both_ways):
    first, second = (Recording(world, name, "shop").call("Read") for name in "ab")
    records = [json.loads(line) for line in first.file.read_text().splitlines()]
    for record in records:
        record["message"].pop("usage", None)
    for session in (first, second):
        own = [record | {"sessionId": session.id} for record in records]
        session.file.write_text("".join(f"{json.dumps(record)}\n" for record in own))
    assert both_ways(world, None) == [0, 2]
    assert panelore.scan(world).tool_calls == 1


@pytest.mark.slow
@pytest.mark.parametrize("name", ["cclog", "sniffly", "spotter", "chkit", "skills", "codex"])
def test_on_real_history(transcripts, both_ways, name):
    assert both_ways(transcripts(name), None)[0]
