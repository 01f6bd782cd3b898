"""A history of any size, made from the sample transcripts in PANELORE_SAMPLES."""

import os
import re
import sys
import tarfile
from itertools import count
from pathlib import Path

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
