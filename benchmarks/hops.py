"""`trace` of a pyenv shim, in process, against `pyenv which`. Needs pyenv on PATH."""

import os
import shutil
import sys

from timing import compare, process

import panelore
from panelore import lab
from panelore.shell import syntax

pyenv = shutil.which("pyenv") or sys.exit("This benchmark needs pyenv on PATH.")
with lab.world() as world:
    python = world.home / ".pyenv/versions/3.12.4/bin/python"
    python.parent.mkdir(parents=True)
    python.symlink_to(sys.executable)
    world.write(".python-version", "3.12.4\n")
    env = world.env.changed(PATH=f"{world.home}/.pyenv/shims:{world.env['PATH']}")
    os.chdir(world.home)
    process([pyenv, "rehash"], env)()

    def ours():
        syntax.parsed.cache_clear()  # each round parses the shim afresh
        assert panelore.trace("python", env=env).target == os.path.realpath(python)

    compare("trace / pyenv which", ours, process([pyenv, "which", "python"], env), target=0.2)
