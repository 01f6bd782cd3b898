"""What programs may rely on: that which the manual shows. Run this file to add to promises.json."""

import inspect
import json
import re
from pathlib import Path

import pandas as pd
import pytest
from support import ROOT

import panelore
from panelore import lab
from panelore.cli import COMMANDS

FILE = Path(__file__).with_name("promises.json")
FREE_FORM = {"evidence", "skipped", "variables", "env"}  # their keys are data


def parameters(function):
    """One promise for each parameter: its name, its place if positional, and its default."""
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        where = "keyword" if each.kind in (each.KEYWORD_ONLY, each.VAR_KEYWORD) else place
        yield f"{each.replace(annotation=each.empty)} ({where})"


def members(cls):
    return [name for name in dir(cls) if not name.startswith("_")]


def keys(value, prefix=""):
    """Every path of keys in a JSON value."""
    if isinstance(value, list | tuple):
        for item in value:
            yield from keys(item, prefix)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield prefix + key
            if key not in FREE_FORM | {"results"}:
                yield from keys(item, f"{prefix}{key}.")


def results():
    with lab.stories() as machine:
        agent = machine.agent("pinned", "--resume", "af7a51b7")
        lead = next(
            p.pid for p in panelore.audit_panes(machine).processes if p.agent and p.lives_in == "%3"
        )
        me = panelore.whoami(machine, pid=agent.pid)
        envelopes = pd.DataFrame([{"id": 1, "sender": "a", "recipient": "b", "in_reply_to": None}])
        return [
            me,
            panelore.status(machine),
            panelore.diagnose(machine),
            panelore.audit_panes(machine),
            panelore.send(me.address, "hello", machine=machine),
            panelore.ask(me.address, "hello", machine=machine),
            panelore.wait(me.address, machine=machine),
            panelore.focus_next(machine),
            panelore.audit_messages(envelopes),
            panelore.lint(machine.home / ".claude/hooks"),
            panelore.trace("tmux", machine, pid=lead),
            panelore.blame_path(machine, pid=lead, name="tmux"),
            panelore.triage_spawn(lead, machine),
            panelore.compare_environments(lead, machine),
            panelore.snapshot(machine=machine),
            panelore.forecast_restore(machine=machine),
            panelore.diff_restore(machine=machine),
            panelore.scan(machine=machine),
            panelore.goodhart(machine=machine),
        ]


def offered():
    """What this release offers, by subject."""
    now = {f"panelore {name}": command.options for name, command in COMMANDS.items()}
    for package in (panelore, lab):
        for name in package.__all__:
            value = getattr(package, name)
            now[f"{package.__name__}.{name}"] = (
                parameters(value)
                if inspect.isfunction(value)
                else set(members(value)) - set(dir(Exception))
            )
    for result in results():
        now[f"{result.kind} JSON"] = keys(result.to_dict())
    return {subject: sorted(set(promises)) for subject, promises in now.items()}


def documented(subjects, root=ROOT):
    """The promises, less those members of a type that no page of the manual names."""
    patterns = ("nbs/reference/*.ipynb", "nbs/*/index.ipynb", "nbs/index.ipynb")
    manual = "".join(path.read_text("utf-8") for one in patterns for path in root.glob(one))
    named = set(re.findall(r"[`.](\w+)[`( .,\\]", manual))
    types = [subject for subject in subjects if re.search(r"\.[A-Z]\w+$", subject)]
    return subjects | {name: sorted(named.intersection(subjects[name])) for name in types}


@pytest.fixture(scope="module")
def both():
    return json.loads(FILE.read_text()), offered()


def lacking(these, those):
    missing = {name: sorted(set(each) - set(those.get(name, ()))) for name, each in these.items()}
    return {name: each for name, each in missing.items() if each or name not in those}


def test_every_promise_is_kept(both):
    promised, now = both
    assert lacking(promised, now) == {}


def test_all_that_the_manual_shows_is_promised(both):
    promised, now = both
    assert lacking(documented(now), promised) == {}, "run this file to add them"


if __name__ == "__main__":
    promised = json.loads(FILE.read_text())
    for subject, promises in documented(offered()).items():
        promised[subject] = sorted({*promised.get(subject, ()), *promises})
    lines = [f"  {json.dumps(name)}: {json.dumps(each)}" for name, each in sorted(promised.items())]
    FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
