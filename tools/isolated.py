"""Run a command where it cannot see your home or your tmux: `python tools/isolated.py CMD...`.

panelore also finds a server through its ancestors, so the command is cut off from those too.
"""

import os
import signal
import subprocess
import sys
import tempfile

from panelore.agents.recognise import AGENTS
from panelore.host.machine import HOME_VARIABLES

PREFIXES = ("TMUX", "CMUX_", "XDG_", *(name.upper() for name in AGENTS))
AMBIENT = (*PREFIXES, *HOME_VARIABLES, "BASH_ENV", "GIT_DIR")


def isolate(folder):
    """Point this process's environment at an empty home in `folder`, and at the lab."""
    for name in [name for name in os.environ if name.startswith(AMBIENT)]:
        del os.environ[name]
    os.environ.update(
        HOME=folder, TMUX_TMPDIR=folder, PANELORE_SYSTEM_ROOT=folder, PANELORE_LAB="1"
    )


def run_orphaned(command):
    """Run `command` under a parent that has exited, and return its exit status."""
    reader, writer = os.pipe()
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the command; wait for it
    if os.fork() == 0:
        try:
            if os.fork() == 0:
                os.write(writer, bytes([subprocess.call(command) & 0xFF]))
        except OSError as error:
            print(error, file=sys.stderr)
        finally:
            os._exit(0)
    os.close(writer)
    os.wait()
    return (os.read(reader, 1) or b"\x7f")[0]


if __name__ == "__main__":
    # A socket's path holds about 100 bytes, and macOS's own temporary folder takes half.
    with tempfile.TemporaryDirectory(prefix="home-", dir="/tmp") as home:
        isolate(home)
        sys.exit(run_orphaned(sys.argv[1:]))
