"""Chains of real wrappers are built from a seed and really run. `trace` must agree, or not know."""

import os
import random
import shutil
import subprocess
from collections import Counter

import pytest

from panelore import trace
from panelore.core.text import quote

# NEXT is the next hop's bare name, FOLDER its folder, FILE its path, and UP the way to FOLDER from
# the wrapper's own. DECOY is a program that must not be reported unless it really runs.
BY_PATH = [
    'exec FILE "$@"',
    'FILE "$@"',
    'FILE "$@"\nexit $?',
    'FILE "$@"\nstatus=$?\nrm -f "$HOME/lock"\nexit "$status"',
    'MODE="a b" exec FILE --flag "$@"',
    'exec "$(dirname "$0")"/UP/NEXT "$@"',
    'exec "`dirname "$0"`"/UP/NEXT ${1+"$@"}',
    'exec "${0%/*}"/UP/NEXT "$@"',
    'here=$(cd "$(dirname "$0")" && pwd)\nexec "$here"/UP/NEXT "$@"',
    'here=$(dirname "$(readlink -f "$0")")\nexec "$here"/UP/NEXT "$@"',
    'cd FOLDER || exit 1\nexec ./NEXT "$@"',
    'PATH=FOLDER:$PATH\nexport PATH\nexec NEXT "$@"',
    'export PATH="$PATH":FOLDER\nNEXT "$@"',
    'PATH=FOLDER:"$PATH" exec NEXT "$@"',
    'exec env PATH=FOLDER:"$PATH" A=1 NEXT "$@"',
    'exec env -i PATH=/usr/bin:/bin HOME="$HOME" FILE "$@"',
    'case ":$PATH:" in *:FOLDER:*) ;; *) PATH=FOLDER:$PATH ;; esac\nexec NEXT "$@"',
    'if [ -x FILE ]; then exec FILE "$@"; else exec DECOY "$@"; fi',
    '[ -f /no/such/file ] && exec DECOY\nexec FILE "$@"',
    'if [ -n "$PICK" ]; then\n  exec DECOY\nelif [ "$#" -gt 5 ]; then\n  exit 3\nfi\nexec FILE',
    'case "${1:-}" in\n  -V | --version) exec DECOY ;;\n  *) exec FILE "$@" ;;\nesac',
    'for d in /no/where FOLDER; do\n  test -x "$d/NEXT" && exec "$d/NEXT" "$@"\ndone\nexit 127',
    'run() {\n  local tool="$1"; shift\n  exec "$tool" "$@"\n}\nrun FILE "$@"',
    'tool=DECOY\n(tool=/bin/false; cd /)\ntool=FILE\n"$tool" "$@" 2>&1',
    ': "${TOOL_UNSET:=FILE_IN_QUOTES}"\nexec "$TOOL_UNSET" "$@"',
    'set -- FILE "$@"\nexec "$@"',
    "[ -t 1 ] && export COLOUR=1\nexec FILE",
    "# exec DECOY\ncat >/dev/null <<END\nexec DECOY\nEND\nexec FILE\nexec DECOY",
    'FILE "$@" &\nwait',
    'exec nice -n 1 FILE "$@"',
    'exec /bin/sh -c \'exec "$0" "$@"\' FILE "$@"',
    'exec \\\n  FILE \\\n  "$@"',
    "export HANDED=FILE\nexec /bin/sh -ec '\"$HANDED\"'",
    'depth=$((${DEPTH:-0} + 1))\n[ "$depth" -lt 9 ] || exit 1\nDEPTH=$depth exec FILE',
]
BY_NAME = [
    'exec NEXT "$@"',
    'NEXT "$@"',
    'command NEXT "$@"',
    'exec "${OVERRIDE:-NEXT}" __compat "$@"',
    'exec "${EMPTY:-NEXT}" "$@"',
    'exec ${UNSET_ONE:-${UNSET_TWO-NEXT}} "$@"',
    'exec env NEXT "$@"',
    'tool=$(command -v NEXT) || exit 127\nexec "$tool" "$@"',
    'if command -v NEXT >/dev/null 2>&1; then exec NEXT "$@"; fi\nexec DECOY',
    'command -v NEXT >/dev/null || { echo "no tool" >&2; exit 1; }\nNEXT "$@"',
    'name=x-NEXT.sh\nname=${name#x-}\nexec "${name%.sh}" "$@"',
    'eval "exec NEXT \\"\\$@\\""',
]
BASH_BY_PATH = [
    'exec -a "$0" FILE "$@"',
    'here="$(cd -P -- "$(dirname -- "${BASH_SOURCE[0]}")" && pwd)"\nexec "$here"/UP/NEXT "$@"',
    'words=(FILE --flag)\nwords+=("$@")\nexec "${words[@]}"',
    'if [[ -x FILE && $PICK != y* ]]; then exec FILE "$@"; fi\nexec DECOY',
]
# Nix writes this for a bash of its own. In bash 3.2 even a quoted slash ends the pattern.
if subprocess.run("bash -c '((BASH_VERSINFO > 3))'", shell=True, env={}).returncode == 0:
    BASH_BY_PATH.append(
        "PATH=${PATH:+':'$PATH':'}\nPATH=${PATH/':'FOLDER':'/':'}\nPATH=FOLDER$PATH\n"
        "PATH=${PATH#':'}\nPATH=${PATH%':'}\nexport PATH\nexec NEXT"
    )
# These have the next hop's name, and find it by stepping over themselves on PATH.
SAME_NAME = [
    'PATH=${PATH#*:}\nexec NEXT "$@"',
    'me=$(dirname "$0")\nIFS=:\nfor d in $PATH; do\n  [ "$d" = "$me" ] && continue\n'
    '  if [ -x "$d/NEXT" ]; then exec "$d/NEXT" "$@"; fi\ndone\nexit 127',
    'PATH=$(printf %s "$PATH" | sed "s|${0%/*}:||")\nexec "${0##*/}" "$@"',
]
BASH_SAME_NAME = [
    'me=${0%/*}\nPATH=":$PATH:"\nPATH=${PATH//":$me:"/:}\nPATH=${PATH#:}\nPATH=${PATH%:}\n'
    "exec NEXT",
    'IFS=: read -ra all <<<"$PATH"\nkept=\nfor d in "${all[@]}"; do\n'
    '  [[ $d -ef ${0%/*} ]] || kept+="${kept:+:}$d"\ndone\nPATH=$kept exec NEXT "$@"',
]
OPAQUE = [
    'exec "$(echo FILE | grep -v "^$" | head -1)"',
    "exec \"$(echo FILE | awk '{print}')\"",
    "if awk 'BEGIN {exit 1}'; then DECOY; else FILE; fi",
]
SH = ["#!/bin/sh", "#! /bin/sh -e", "#!/usr/bin/env sh", "#!/bin/sh\nset -e"]
BASH = ["#!/bin/bash", "#!/usr/bin/env bash\nset -eo pipefail", "#!/usr/bin/env -S A=b bash -e"]
SAYS_ITS_NAME = 'echo "ran $(readlink -f "$0")"\n'


class Builder:
    """One chain, built from its last file back to its first."""

    def __init__(self, root, rng):
        self.root, self.rng, self.path, self.made = root, rng, [], 0
        self.decoy = self.write("decoy", f"#!/bin/sh\n{SAYS_ITS_NAME}")

    def place(self, name):
        self.made += 1
        folder = self.root / self.rng.choice(["bin{}", "my tools {}", "café{}"]).format(self.made)
        folder.mkdir(parents=True)
        return folder / name

    def write(self, name, text, mode=0o755):
        file = self.place(name)
        file.write_bytes(text.encode())
        file.chmod(mode)
        return file

    def leaf(self):
        kind = self.rng.choices(
            ["sh", "perl", "gone", "crlf", "mode", "shebang"], [14, 3, 1, 1, 1, 1]
        )
        if kind == ["gone"]:
            return self.place("leaf")
        if kind == ["perl"]:
            file = self.write("leaf", "")
            file.write_text(f'#!/usr/bin/env -S perl -w\nprint "ran {file}\\n";\n')
            return file
        first = {"crlf": "#!/bin/sh\r", "shebang": "#!/usr/bin/env absent"}.get(
            kind[0], "#!/bin/sh"
        )
        return self.write("leaf", f"{first}\n{SAYS_ITS_NAME}", 0o644 if kind == ["mode"] else 0o755)

    def expose(self, file):
        """Put a file's folder on PATH, perhaps with a namesake before or after it."""
        if self.rng.random() < 0.95:
            self.path.insert(0, str(file.parent))
        if self.rng.random() < 0.2:
            twin = self.write(file.name, self.decoy.read_text(), self.rng.choice([0o755, 0o644]))
            self.path.insert(self.rng.randint(0, 1), str(twin.parent))

    def wrap(self, inner, first):
        rng, name, bash = self.rng, f"tool{self.made}", self.rng.random() < 0.5
        kind = rng.choices(["link", "path", "name", "same", "opaque"], [15, 50, 25, 20 * first, 1])
        if kind == ["link"]:
            link = self.place(name)
            # A wrapper that goes by $0 still finds its way: every folder is as deep as the rest.
            link.symlink_to(rng.choice([inner, os.path.relpath(inner, link.parent)]))
            return link
        bodies = {
            "path": BY_PATH + BASH_BY_PATH * 2 * bash,
            "name": BY_NAME,
            "same": SAME_NAME + BASH_SAME_NAME * bash,
            "opaque": OPAQUE,
        }[kind[0]]
        if kind in (["name"], ["same"]):
            self.expose(inner)
        body = rng.choice(bodies).replace("FILE_IN_QUOTES", str(inner))
        words = {"FILE": inner, "FOLDER": inner.parent, "DECOY": self.decoy, "NEXT": inner.name}
        for word, value in {**words, "UP": f"../{inner.parent.name}"}.items():
            body = body.replace(word, quote(value))
        text = f"{rng.choice(BASH if bash else SH)}\n{body}" + rng.choice(["", "\n"])
        return self.write(inner.name if kind == ["same"] else name, text)

    def build(self):
        file = self.leaf()
        for remaining in reversed(range(self.rng.randint(1, 5))):
            file = self.wrap(file, first=not remaining)
        env = {"HOME": str(self.root), "EMPTY": "", "LANG": "C.UTF-8"}
        env["PATH"] = ":".join([str(file.parent), *self.path, "/usr/bin", "/bin"])
        for variable, value in (("PICK", "yes"), ("OVERRIDE", str(self.decoy))):
            if self.rng.random() < 0.15:
                env[variable] = value
        return file.name, env, self.rng.choice([[], [], ["a b", "c"], ["-V"]])


def really_run(name, env, args, cwd):
    """The file that says it ran, or None."""
    argv = [shutil.which("bash"), "-c", 'exec "$0" "$@"', name, *args]
    done = subprocess.run(
        argv, env=env, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, timeout=60
    )
    said = [line for line in done.stdout.decode().splitlines() if line.startswith("ran ")]
    return said[-1].removeprefix("ran ") if said else None


@pytest.mark.needs("bash", "awk", "perl")
@pytest.mark.parametrize(
    ("seed", "chains"),
    [(1, 100), *(pytest.param(n, 200, marks=pytest.mark.slow) for n in range(3))],
)
def test_trace_agrees_with_the_run(seed, chains, tmp_path):
    statuses, wrong = Counter(), []
    for number in range(chains):
        root = tmp_path.resolve() / str(number)
        name, env, args = Builder(root, random.Random(f"{seed} {number}")).build()
        result = trace(name, env=env, cwd=root, args=args)
        ran = really_run(name, env, args, root)
        statuses[result.status] += 1
        if result.status != "unknown" and result.target != ran:
            wrong.append((str(root), ran, result.target))
    print(dict(statuses))
    assert not wrong
    assert statuses["unknown"] <= 0.05 * chains
    assert statuses["ok"] > chains / 2 and statuses["broken"] > chains / 10
