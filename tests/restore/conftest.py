"""Synthetic cmux files and tmux-resurrect saves, written into an empty world."""

import json
import os

import pytest

from panelore import diff_restore
from panelore.lab.restarts import session_file
from panelore.restore import apply


class Files:
    def __init__(self, world):
        self.world = world

    def cmux(self, tabs, launch=1, release="0.64.16", edit=None):
        """A session file. `edit` gets its workspaces, to change them in place."""
        session = session_file(tabs, release, launch)
        if edit:
            edit(session["windows"][0]["tabManager"]["workspaces"])
        return self.world.write(f"launch-{launch}.json", json.dumps(session))

    def diff(self, before, after, release="0.64.16", edit=None, **options):
        pair = self.cmux(before, 0, release), self.cmux(after, 1, release, edit)
        return diff_restore(*pair, self.world, **options)

    def save(self, name, *panes, first_id=0):
        """A save of one-pane windows, each given as (window, title, directory, command line)."""
        lines = [
            f"pane\tmain\t{window}\t0\t:\t0\t{title}\t:{folder}\t1\t{line.split()[0]}\t:{line}"
            for window, title, folder, line in panes
        ]
        lines += [
            f"window\tmain\t{window}\t:w\t0\t:\tb25d,80x24,0,0,{first_id + at}\t:"
            for at, (window, *_) in enumerate(panes)
        ]
        return self.world.write(name, "\n".join([*lines, "state\tmain\t\n"]))


@pytest.fixture
def shut(monkeypatch):
    """A function that makes a folder unreadable, even to root."""

    def refuse(folder):
        def listdir(path, real=os.listdir):
            if str(path) == str(folder):
                raise PermissionError(13, "Permission denied")
            return real(path)

        monkeypatch.setattr(os, "listdir", listdir)

    return refuse


@pytest.fixture
def brief(monkeypatch):
    """A stand-in agent that has come up stays up, so it need not be watched for long."""
    monkeypatch.setattr(apply, "STEADY_SECONDS", 0.3)


@pytest.fixture
def files(world):
    return Files(world)
