"""A pytest plugin that keeps one real message for each finding code: `make examples`."""

import json
import re
from pathlib import Path

from panelore.core.findings import Code

FILE = Path(__file__).resolve().parents[1] / "nbs/reference/examples.json"
LAB = r"/tmp/panelore-lab-\w+"
ODD = re.compile(r"/tmp/(?!tmux-)|/root|/work/|MARKER|pwned|[<>\\\x00-\x1f\ud800-\udfff]|(.)\1{9}")
seen = {}


def pytest_configure():
    found = Code.found

    def noting(code, message, **details):
        finding = found(code, message, **details)
        example = re.sub(LAB, "/tmp", re.sub(f"{LAB}/home", "~", message))
        if not ODD.search(example.replace("~/work/", "")) and finding.severity == code.severity:
            seen.setdefault(code.name, example)
        return finding

    Code.found = noting


def pytest_sessionfinish():
    """Add the codes that have no example yet."""
    known = json.loads(FILE.read_text("utf-8"))
    text = json.dumps(seen | known, indent=0, sort_keys=True, ensure_ascii=False)
    FILE.write_text(text + "\n", encoding="utf-8")
