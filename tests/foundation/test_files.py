"""Listing a folder tells missing from unreadable, and JSON reads however it was saved."""

import glob
import json
import os
import random
import tempfile
from contextlib import contextmanager
from pathlib import Path

import msgspec
import pytest

from panelore.core.errors import InputError
from panelore.core.files import exists, list_folder, read_json
from panelore.core.settings import read_settings


@contextmanager
def unprivileged():
    """Root reads everything, so be somebody else meanwhile."""
    uid = os.geteuid()
    os.seteuid(uid or 65534)
    try:
        yield
    finally:
        os.seteuid(uid)


@pytest.fixture
def teams():
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        root = Path(name)
        root.chmod(0o755)
        for team in ("api", "locked", "web"):
            (root / team).mkdir()
            (root / team / "config.json").touch()
        (root / "locked").chmod(0)
        yield root


@pytest.mark.parametrize("pattern", ["", "*.json", "config.json", "inner/*"])
def test_a_locked_folder_is_an_error_and_a_missing_one_is_empty(teams, pattern):
    with unprivileged():
        assert list_folder(teams / "none", pattern) == []
        assert list_folder(teams / "api/config.json", pattern) == []
        with pytest.raises(InputError, match=r"/locked.*: permission denied"):
            list_folder(teams / "locked", pattern)


def test_a_locked_folder_does_not_hide_its_neighbours(teams):
    unread = []
    with unprivileged():
        found = list_folder(teams, "*/*.json", unread=unread)
    assert found == [teams / "api/config.json", teams / "web/config.json"]
    assert list(map(str, unread)) == [f"{teams}/locked: permission denied"]


def test_existence_behind_a_locked_folder_is_not_denied(teams):
    with unprivileged():
        assert exists(teams / "locked") and not exists(teams / "none") and not exists("a\0b")
        with pytest.raises(InputError, match="permission denied"):
            exists(teams / "locked/config.json")


def test_a_readable_tree_lists_as_glob_does(tmp_path):
    draw, root = random.Random(1), tmp_path / "[odd] *root"
    folders, files = ["a", "ab", ".a", "c d", "[a]"], ["a.json", ".b.json", "b.txt", "字.json"]
    for _ in range(80):
        folder = root.joinpath(*draw.choices(folders, k=draw.randint(0, 2)))
        folder.mkdir(parents=True, exist_ok=True)
        (folder / draw.choice(files)).touch()
    parts, matched = ["*", "a*", "*.json", ".*", "a", "?b", "[ac]*", "a.json", "none"], 0
    for _ in range(300):
        pattern = "/".join(draw.choices(parts, k=draw.randint(1, 3)))
        expected = sorted(root / name for name in glob.glob(pattern, root_dir=root))
        assert list_folder(root, pattern) == expected, pattern
        matched += bool(expected)
    assert matched > 100


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_json_reads_the_same_however_it_was_saved(tmp_path, encoding, end):
    lines = ["{", '"url": "https://café/*x*/", // why', '"none": null,', '"tabs": [1, 2,],', "}"]
    (tmp_path / "a.json").write_bytes(end.join(lines).encode(encoding))
    assert read_json(tmp_path / "a.json", dict) == {"url": "https://café/*x*/", "tabs": [1, 2]}


def test_half_an_emoji_in_settings_spoils_no_other_escape(tmp_path):
    class Wanted(msgspec.Struct):
        folder: str

    path = tmp_path / "state.json"
    path.write_text(json.dumps({"folder": "/한/😀", "history": ["cut \ud83d", "\ude00 cut"]}))
    assert read_settings(path, Wanted).folder == "/한/😀"
