"""Counting once, the window, damage and limits. These transcripts are synthetic."""

import io
import json
import os
import random
import subprocess
import time
import tracemalloc
from datetime import UTC, datetime

import pytest
from support import PANELORE, cli_json, codes

import panelore
from panelore.agents import lines
from panelore.agents.claude.messages import ClaudeLine
from panelore.core import limits
from panelore.lab.histories import DAY, PULLS, Recording


def stamp(ago=60):
    return datetime.fromtimestamp(time.time() - ago, UTC).isoformat()


def reply(name, output=1, *, blocks=(), usage=(), ago=60, **fields):
    usage = {"input_tokens": 10, "output_tokens": output, **dict(usage)}
    message = {"id": name, "content": [{"type": "text", "text": "TEXT"}, *blocks], "usage": usage}
    record = {"type": "assistant", "sessionId": "s", "timestamp": stamp(ago), "cwd": "/shop"}
    return {**record, "requestId": f"req-{name}", "message": message, **fields}


def use(call, tool="Agent", **given):
    return {"type": "tool_use", "id": call, "name": tool, "input": given}


def write(world, records, name="s"):
    text = "".join(json.dumps(record) + "\n" for record in records)
    return world.write(f".claude/projects/-shop/{name}.jsonl", text)


def scan(world, **options):
    return panelore.scan(world, **options)


def progress(record):
    return {"type": "progress", "timestamp": stamp(), "data": {"message": record}}


ADVISOR = [{"type": "message", "output_tokens": 1}, {"type": "advisor_message", "output_tokens": 5}]
COUNTED_ONCE = {
    "streamed": ([reply("a", 1), reply("a", 9), reply("a", 3)], 9),
    "gateway": ([reply("a", 1, requestId=None), reply("a", 9, requestId=None)], 9),
    "relay": ([reply("a", 2, requestId="1"), reply("a", 2, requestId="2")], 4),
    "relay with no request": (
        [reply("a", 2, requestId=None, usage={"input_tokens": size}) for size in (1, 2)],
        4,
    ),
    "side question": ([reply("a", 2, requestId="b", isSidechain=True), reply("a", 2)], 2),
    "no id": ([reply(None, 2, requestId=None)] * 2, 4),
    "advisor": ([reply("a", 1, usage={"iterations": ADVISOR})], 6),
    "advisor, then a call": (
        [reply("a", 1, usage={"iterations": ADVISOR}, blocks=calls) for calls in ([], [use("c")])],
        6,
    ),
    "embedded": ([reply("a"), progress(reply("b", 2)), progress(reply("b", 4))], 5),
    "window": ([reply("a", 1, ago=31 * DAY), reply("b", 2, ago=29 * DAY)], 2),
    "no zone": ([reply("a", 3, timestamp=stamp()[:19])], 3),
}


@pytest.mark.parametrize("case", COUNTED_ONCE)
def test_output_tokens(world, case):
    records, expected = COUNTED_ONCE[case]
    write(world, records)
    result = scan(world)
    assert (result.tokens.output, result.damaged_lines) == (expected, 0)


def test_the_window_ignores_file_times(world):
    os.utime(write(world, [reply("recent", 1)]), (1e9, 1e9))
    write(world, [reply("old", 2, ago=40 * DAY, sessionId="old")], "old")
    assert (scan(world).tokens.output, scan(world, days=None).tokens.output) == (1, 3)
    assert scan(world).sessions.human == 1


def test_every_layout_and_the_proxy(world):
    pair = [use("1"), use("2"), use("3", "Task"), use("4", "Workflow"), use("5", "TaskCreate")]
    edits = [
        use(f"e{at}", "Edit", file_path=f"/shop/{name}")
        for at, name in enumerate(["a/SKILL.md", "a/SKILL.md", "CLAUDE.md", "CLAUDE.md", "a.md"])
    ]
    plans = [use("p1", "ExitPlanMode"), use("p2", "ExitPlanMode")]
    main = [
        {"type": "queue-operation", "timestamp": stamp()},
        {"type": "summary"},
        reply("a", blocks=[*pair, *edits, *plans], ago=0),
        reply("a", blocks=[use("pr", "Bash", command="gh pr create")], ago=0),
    ]
    write(world, main)
    onward = {"type": "user", "timestamp": stamp(-1), "message": {"content": "Go on."}}
    write(world, [record | {"sessionId": "fork"} for record in (main[2], onward)], "fork")
    for name in ("agent-a", "s/subagents/agent-b", "s/subagents/workflows/run/agent-c"):
        write(world, [reply(name, isSidechain=True)], name)
    for name in ("s/subagents/workflows/run/journal", "s/tool-results/x", "memory/y"):
        write(world, [reply(name, 1000)], name)
    result = scan(world)
    assert (result.tokens.output, result.dispatches, result.workflows) == (4, 3, 1)
    assert (result.sessions.human, result.sessions.worker, result.prs) == (2, 0, ())
    assert result.to_dict()["proxy"] == {
        "sessions": 4,
        "main_sessions": 3,
        "messages": 7,
        "prs_opened": 1,
        "dispatches": 4,
        "parallel_turns": 2,
        "planning": 2,
        "customization": 5,
        "tokens": 55,
    }


def test_the_proxy_counts_a_file_once_a_day(world):
    write(world, [reply("a", ago=3 * DAY), reply("b", ago=DAY), reply("c", ago=DAY)])
    assert scan(world).proxy.main_sessions == 2


def test_own_folders_follow_the_variables(world):
    for folder in ("one", "two", ".claude", ".config/claude"):
        world.write(f"{folder}/projects/p/s.jsonl", json.dumps(reply(folder)))
    for value, expected in ((None, 2), ("~/one", 1), (f"{world.home}/one,~/two,~/three", 2)):
        assert cli_json(world, "scan", CLAUDE_CONFIG_DIR=value)[1]["tokens"]["output"] == expected


def test_pull_requests(world):
    session = Recording(world, "prs", "shop")
    session.bash("gh pr create", f"{PULLS}/1", failed=True)
    session.bash("gh pr create && gh pr merge", f"{PULLS}/2\nnot mergeable", failed=True)
    session.bash("gh pr view", f"{PULLS}/3").write("pr-link", prUrl=f"{PULLS}/4")
    session.call("mcp__github__create_pull_request", json.dumps({"url": f"{PULLS}/5"}))
    for number, action in ((6, "created"), (7, "merged"), (2, "created")):
        outcome = {"gitOperation": {"pr": {"action": action, "url": f"{PULLS}/{number}"}}}
        blocks = [{"type": "tool_result", "tool_use_id": "script"}]
        session.write("user", message={"content": blocks}, toolUseResult=outcome)
    assert scan(world).prs == tuple(f"{PULLS}/{number}" for number in (2, 5, 6))


def rollout(world, name, ago, payloads, **meta):
    lines = [("session_meta", {"id": name, "cwd": "/shop", **meta})]
    lines += [("event_msg", payload) for payload in payloads]
    text = "\n".join(
        json.dumps({"timestamp": stamp(ago - at), "type": kind, "payload": payload})
        for at, (kind, payload) in enumerate(lines)
    )
    return world.write(f".codex/sessions/rollout-{name}.jsonl", text)


def counted(total):
    info = {"total_token_usage": {"output_tokens": total}, "last_token_usage": {"output_tokens": 1}}
    return {"type": "token_count", "info": info}


def test_codex_replays_count_once_and_strangers_twice(world):
    spawn = {"type": "function_call", "name": "spawn_agent", "call_id": "1", "arguments": "{}"}
    history = [counted(1), counted(1), counted(2), spawn]
    rollout(world, "parent", 40 * DAY, history)
    rollout(world, "fork", DAY, [*history, counted(3)], forked_from_id="parent")
    rollout(world, "stranger", DAY, [counted(1)], source="exec")
    result = scan(world)
    assert (result.tokens.output, result.dispatches) == (2, 0)
    assert (result.sessions.human, result.sessions.worker) == (1, 1)
    result = scan(world, days=None)
    assert (result.tokens.output, result.dispatches) == (4, 1)


def test_codex_commands(world):
    payloads = []
    for code, given in enumerate([{"cmd": "gh pr create"}, {"command": ["gh", "pr", "create"]}]):
        call = {"call_id": str(code), "name": "exec_command", "arguments": json.dumps(given)}
        output = f"Process exited with code {code}\nOutput:\n{PULLS}/{code}\n"
        payloads += [{"type": "function_call", **call}, {"call_id": str(code), "output": output}]
    file = rollout(world, "s", DAY, payloads)
    assert panelore.scan(file.rename(world.home / "any name")).prs == (f"{PULLS}/0",)


A, B = (json.dumps(reply(name, size)).encode() for name, size in (("a", 1), ("b", 2)))
NULLS = json.dumps(reply("a", 1, gitBranch=None, usage={"cache_read_input_tokens": None}))
INDENTED = [json.dumps(json.loads(each), indent=2).encode() for each in (A, B)]
FILES = {  # the bytes, the output tokens and the damaged lines
    "bom and crlf": (b"\xef\xbb\xbf" + A + b"\r\n" + B + b"\r\n", 3, 0),
    "blank lines": (b"\n" + A + b"\n \n" + B, 3, 0),
    "utf-16": ((A + b"\n" + B).decode().encode("utf-16"), 3, 0),
    "one array": (b"[" + A + b"," + B + b"]", 3, 0),
    "an indented array": (b"\xef\xbb\xbf[\r\n  " + b",\n".join(INDENTED) + b"\n]\n", 3, 0),
    "an array in utf-16": ((b"[" + A + b",\n" + B + b"]").decode().encode("utf-16"), 3, 0),
    "indented": (b"\n".join(INDENTED), 3, 0),
    "an array, then a line": (b"[" + A + b"]\n" + B, 2, 1),
    "nulls": (NULLS.encode() + b"\n" + B, 3, 0),
    "nuls": (b"\0" * 99 + A + b"\0\0\n" + B, 3, 1),
    "only nuls": (A + b"\n" + b"\0" * 99, 1, 1),
    "surrogate": (A.replace(b"TEXT", b"\\ud83d") + b"\n" + B, 3, 1),
    "bad utf-8": (A.replace(b"TEXT", b"\xff\xe2") + b"\n" + B, 3, 1),
    "glued": (A + B, 3, 1),
    "cut tail": (A + b"\n" + B[:-9], 1, 1),
    "not an object": (b"[1]\n7\n" + A, 1, 2),
    "wrong type": (A.replace(b'"/shop"', b"[]").replace(b": 10", b': "x"') + b"\n" + B, 3, 1),
    "negative": (A.replace(b": 10", b": -10"), 1, 1),
    "huge number": (A.replace(b": 10", b": " + b"9" * 30), 1, 1),
    "deep": (b'{"a":' * 100_000 + b"\n" + B, 2, 1),
    "20 MB": (A.replace(b"TEXT", b"x" * 20_000_000) + b"\n" + B, 3, 0),
}


@pytest.mark.parametrize("case", FILES)
def test_ordinary_and_damaged_files(world, case):
    data, output, damaged = FILES[case]
    write(world, []).write_bytes(data)
    result = scan(world)
    assert (result.tokens.output, result.damaged_lines) == (output, damaged)
    assert ("scanner.damaged" in codes(result, "info")) == bool(damaged)


def test_a_record_survives_a_neighbour_cut_anywhere(world):
    lines = [A[:at] + json.dumps(reply(str(at), 1000)).encode() for at in range(1, len(A))]
    write(world, []).write_bytes(b"\n".join(lines))
    result = scan(world)
    assert (result.tokens.output, result.damaged_lines) == (1000 * len(lines), len(lines))


@pytest.mark.parametrize("filler", [b"x", b'some \\"text\\" \\\\ \\ud800\xf0\x9f\x98\x80\xff\\n'])
def test_a_huge_damaged_line_is_salvaged_in_little_memory(world, filler):
    huge = A.replace(b"TEXT", filler * (20_000_000 // len(filler)))
    write(world, []).write_bytes(b"\0" + huge + B)
    tracemalloc.start()
    try:
        result = scan(world)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (result.tokens.output, result.damaged_lines) == (3, 1)
    assert peak < 4 * len(huge)


def test_a_damaged_line_that_cannot_be_shortened_is_lost(world):
    wide = A.replace(b'"TEXT"', b'"", "more": [' + (b'"' + b"x" * 1000 + b'",') * 26_000 + b"0]")
    write(world, []).write_bytes(b"\0" + wide + b"\n" + B)
    result = scan(world)
    assert (result.tokens.output, result.damaged_lines) == (2, 1)


@pytest.mark.slow
def test_a_line_past_the_limit_is_skipped_within_a_memory_cap(world):
    with write(world, [reply("a")]).open("r+b") as file:
        file.seek(10 * limits.LINE_BYTES)  # a hole, which reads as one line of NULs
        file.write(b"\n" + B)
    capped = ["sh", "-c", 'ulimit -v 500000 2>/dev/null; exec "$@"', "sh", *PANELORE]
    found = json.loads(subprocess.check_output([*capped, "scan", "--json"], env=world.env))
    [finding] = [each for each in found["findings"] if each["severity"] == "warning"]
    assert (finding["code"], finding["line"]) == ("scanner.line-too-long", 2)
    assert (found["tokens"]["output"], found["damaged_lines"]) == (3, 1)


def test_odd_files_are_named_and_the_rest_is_counted(world):
    folder = write(world, [reply("a")], "café au lait").parent
    os.mkfifo(folder / "pipe.jsonl")
    (folder / "loop.jsonl").symlink_to("loop.jsonl")
    (folder / "up").symlink_to("..")
    (folder / "gone.jsonl").symlink_to("nowhere")
    write(world, [reply("b")], "locked").chmod(0)
    locked = [] if os.access(folder / "locked.jsonl", os.R_OK) else ["locked.jsonl"]
    status, found = cli_json(world, "scan", LANG="C", LC_ALL="C")
    assert (status, found["tokens"]["output"]) == (0, 2 - len(locked))
    names = sorted(map(os.path.basename, found["skipped"]))
    assert names == ["gone.jsonl", *locked, "loop.jsonl", "pipe.jsonl"]


def test_files_that_grow_or_vanish_after_they_are_found(world, monkeypatch):
    from panelore.scanner import history

    growing, vanishing = write(world, [reply("a")]), write(world, [reply("x", 9)], "x")
    find = history.find

    def find_then_change(*arguments):
        found = find(*arguments)
        growing.write_bytes(A + b"\n" + B + b"\n" + B[:30])
        vanishing.unlink()
        return found

    monkeypatch.setattr(history, "find", find_then_change)
    result = scan(world, workers=2)
    assert (result.tokens.output, list(result.skipped)) == (3, [str(vanishing)])
    assert "1 damaged line and 1 file skipped" in result.summary()


def mutate(value, rng):
    if rng.random() < 0.04:
        odd = ["", "\0", "\ud800", "/", "..", "*", "0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z"]
        return rng.choice([None, True, -1, 1e300, 10**30, [], {}, [[None]], {"type": 1}, *odd])
    if isinstance(value, dict):
        return {key: mutate(item, rng) for key, item in value.items()}
    return [mutate(item, rng) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 9))]
)
def test_fuzzed_histories_are_survived(world, seed):
    from panelore.lab.histories import plant_history

    rng = random.Random(seed)
    plant_history(world)
    call = {"type": "function_call", "name": "shell", "call_id": "1"}
    call["arguments"] = json.dumps({"command": ["sh", "-c", "gh pr create"]})
    said = {"type": "message", "role": "assistant", "content": [{"text": "x"}]}
    source = {"subagent": {"thread_spawn": {"parent_thread_id": "s"}}}
    payloads = [counted(1), call, {"call_id": "1", "output": "{}"}, said] * 30
    rollout(world, "s", DAY, payloads, source=source, git={"branch": "b"})
    for file in sorted(world.home.glob(".c*/**/*.jsonl")):
        records = map(json.loads, file.read_text().splitlines())
        data = bytearray("\n".join(json.dumps(mutate(each, rng)) for each in records).encode())
        for _ in range(len(data) // 2000):
            at = rng.randrange(len(data))
            data[at : at + rng.randrange(20)] = rng.randbytes(rng.randrange(4))
        file.write_bytes(data)
    experiment = panelore.goodhart(world, days=None, workers=2)
    result = experiment.original
    assert result.damaged_lines and result.tokens.total and not codes(result, "warning")
    assert str(result) and result.to_json() and len(result.to_frame("days"))


@pytest.mark.parametrize("seed", range(20))
def test_batches_read_as_single_lines_do(world, monkeypatch, seed):
    dice = random.Random(seed)
    monkeypatch.setattr(lines, "BATCH_BYTES", dice.choice([50, 400, 1500, 10_000]))
    records = [json.dumps(reply(str(n), blocks=[use(str(n))])).encode() for n in range(12)]
    gaps = [b"\n"] * 12
    for at in dice.sample(range(12), seed % 3):
        gaps[at] = dice.choice([b"", b"\n\n", b"\r\n", b" \n", b"\n "])
    data = b"".join(map(bytes.__add__, records, gaps))
    (file := write(world, [])).write_bytes(data)
    damage, expected_damage = [], []
    expected = list(lines.one_by_one(io.BytesIO(data), ClaudeLine, expected_damage))
    assert len(expected) == 12 and list(lines.read_lines(file, ClaudeLine, damage)) == expected
    assert damage == expected_damage
