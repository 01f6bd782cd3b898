"""panelore as a user installs it: in a clean environment, outside the checkout."""

import json
import shutil
import subprocess
import sys

import pytest
from support import ROOT

pytestmark = pytest.mark.release
HEAVY = {"pandas", "matplotlib", "ipywidgets", "libtmux", "nbdev"}


def run(*argv, cwd):
    done = subprocess.run(argv, cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_a_clean_install_works(origin, tmp_path):
    run("git", "clone", "-q", ROOT, "clone", cwd=tmp_path)
    source = f"git+file://{tmp_path}/clone"
    if origin == "wheel":  # by way of the sdist
        run(sys.executable, "-m", "build", "-o", "dist", "clone", cwd=tmp_path)
        (source,) = tmp_path.glob("dist/*.whl")
    run(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    run("env/bin/pip", "install", "-q", source, cwd=tmp_path)
    tracked = {p.relative_to(tmp_path / "clone/nbs") for p in tmp_path.glob("clone/nbs/**/*.ipynb")}
    shutil.rmtree(tmp_path / "clone")

    report = json.loads(run("env/bin/panelore", "demo", "--json", cwd=tmp_path))
    assert not {check["status"] for check in report["checks"]} & {"skipped", "crashed"}
    probe = "import sys, panelore; panelore.diagnose; print(*sys.modules)"
    assert not HEAVY & set(run("env/bin/python", "-c", probe, cwd=tmp_path).split())
    run("env/bin/panelore", "notebooks", "copy", cwd=tmp_path)
    assert {p.relative_to(tmp_path / "copy") for p in tmp_path.glob("copy/**/*.ipynb")} == tracked
