"""status against `claude agents --json`, on six real Claude Code sessions: `make bench-agents`."""

import json

from timing import PANELORE, compare, process

import panelore
from panelore import lab

with lab.real_fleet() as fleet:
    for _ in range(6):
        fleet.tell(fleet.launch("claude"), "Hello")
    lab.wait_for(lambda: panelore.status(fleet).summary() == "6 agents: 6 idle.")
    listed = {row["sessionId"] for row in json.loads(fleet.run("claude agents --json").stdout)}
    assert {row.session for row in panelore.status(fleet).agents} == listed

    theirs = process(["claude", "agents", "--json"], fleet.env)
    for line, target in (("status", 1.2), ("status --json", 1.2), ("status --line", 1.0)):
        ours = process([PANELORE, *line.split()], fleet.env)
        compare(f"panelore {line} / claude agents --json", ours, theirs, target=target)

    # One transcript grows to 200 MB and to 2 MB in turn, by a link.
    transcript = next(fleet.home.glob(".claude/projects/*/*.jsonl"))
    turn = transcript.read_bytes()

    def status_with(megabytes):
        grown = fleet.root / f"{megabytes}.jsonl"
        grown.write_bytes(turn * (megabytes * 10**6 // len(turn)))

        def job():
            transcript.unlink()
            transcript.hardlink_to(grown)
            assert panelore.status(fleet).summary() == "6 agents: 6 idle."

        return job

    compare("status() with a transcript of 200 MB / of 2 MB", status_with(200), status_with(2), 1.2)
