"""A machine that lacks something is told what, in one line."""

import shutil
import subprocess

import pytest
from support import ROOT


@pytest.mark.needs("make")
@pytest.mark.parametrize(
    ("present", "advice"),
    [(["git"], "tmux is missing"), (["git", "tmux"], "Python 3.11 or later is missing")],
)
def test_a_missing_program_gets_one_line(present, advice, tmp_path):
    for name in ("Makefile", "settings.ini", "setup.py", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    for program in present:
        (tmp_path / program).symlink_to(shutil.which(program))
    (tmp_path / "python3").symlink_to(shutil.which("false"))  # fails the version test
    done = subprocess.run(
        [shutil.which("make"), "demo"],
        cwd=tmp_path,
        env={"PATH": tmp_path},
        capture_output=True,
        text=True,
    )
    (line,) = (done.stdout + done.stderr).splitlines()
    assert done.returncode != 0 and advice in line


@pytest.mark.needs("make")
def test_make_notebook_opens_a_copy_that_git_ignores():
    plan = subprocess.run(
        ["make", "-n", "--no-print-directory", "notebook"], cwd=ROOT, capture_output=True, text=True
    )
    *_, copying, opening = map(str.split, plan.stdout.splitlines())
    assert copying[-2] == "notebooks" and opening[-1] == f"{copying[-1]}/diagnose.ipynb"
    assert f"{copying[-1]}/" in (ROOT / ".gitignore").read_text().split()
