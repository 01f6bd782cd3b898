"""Startup files: the reading against the real shell, and logins that misbehave."""

import json
import os
import random
import shutil
import signal
import subprocess

import msgspec
import psutil
import pytest
from support import PANELORE, SECRET, codes, every_form

from panelore import blame_path, lab
from panelore.core import limits
from panelore.hops.path.blame import with_lines_read
from panelore.hops.path.login import differences, run_login
from panelore.hops.path.startup import read_login
from panelore.host import processes

FILES = {"bash": ".bash_profile", "zsh": ".zshrc"}
SHELLS = ["bash", pytest.param("zsh", marks=pytest.mark.needs("zsh"))]
both_shells = pytest.mark.parametrize("shell", SHELLS)
both_ways = pytest.mark.parametrize("look", [read_login, run_login])


def using(world, shell, **env):
    return msgspec.structs.replace(world, env=world.env.changed(SHELL=shutil.which(shell), **env))


def changes(world, login):
    """The changes made by files in the home, as `~/file:line action entry`."""
    return [
        f"{origin.file}:{origin.line} {origin.action} {entry}".replace(str(world.home), "~")
        for entry, origin in login.changes
        if origin.file.startswith(str(world.home))
    ]


MUNGE = """\
pathmunge() {
  case ":$PATH:" in
    *:"$1":*) ;;
    *) if [ "$2" = after ]; then PATH=$PATH:$1; else PATH=$1:$PATH; fi ;;
  esac
}
"""
CASES = {
    'export PATH="$HOME/a b:$PATH"': ["1 added ~/a b"],
    "PATH=~/a:$PATH:~/é\nexport PATH": ["1 added ~/a", "1 added ~/é"],
    'ROOT=/opt/x\nexport A=1 PATH="${ROOT}/bin${PATH:+:$PATH}"': ["2 added /opt/x/bin"],
    "A=1 PATH=/a:$PATH\ntrue": ["1 added /a"],
    'PATH+=":/z"': ["1 added /z"],
    "PATH=$PATH:/z\nPATH=/z:$PATH": ["1 added /z", "2 moved /z"],
    "PATH=/z:$PATH\nPATH=${PATH#/z:}": ["1 added /z", "2 removed /z"],
    'GONE=/z:\nPATH=/z:$PATH\nPATH="${PATH//$GONE/}"': ["2 added /z", "3 removed /z"],
    MUNGE + "pathmunge /a\npathmunge /b after\npathmunge /a": ["7 added /a", "8 added /b"],
    "# PATH=/no:$PATH\necho 'PATH=/no'\nunused() { PATH=/no; }\nMANPATH=/no": [],
    "cat <<X\nPATH=/no\nX\n(PATH=/no)\nx=$(PATH=/no)\nPATH=/no true": [],
    "f() { local PATH=/no; true; }\nf": [],
    '[ -d /nowhere ] && PATH=/no:$PATH\n[ -d "$HOME" ] && PATH=/yes:$PATH': ["2 added /yes"],
    "if [ -d /nowhere ]; then\n PATH=/no\nelif true; then\n PATH=/b:$PATH\nfi": ["4 added /b"],
    "for d in /a /b; do\n  PATH=$PATH:$d\ndone": ["2 added /a", "2 added /b"],
    "case $- in *i*) ;; *) return;; esac\nPATH=/a:$PATH\nreturn\nPATH=/no": ["2 added /a"],
    '[[ ":$PATH:" != *":/a:"* ]] && export PATH="/a:$PATH"': ["1 added /a"],
    'export PATH="${NOT_SET:-$HOME/.tool}/bin:$PATH"': ["1 added ~/.tool/bin"],
    "eval 'A=1\nPATH=/a:$PATH'": ["1 added /a"],
    "f() { shift; PATH=$1:$PATH; }\nf /no /a": ["2 added /a"],
    "for d in /a /no; do PATH=$d:$PATH; break 2; done\nPATH=/b:$PATH": ["1 added /a", "2 added /b"],
    "PATH=/no:$PATH jobs": [],
    "set -u\ntrap ': mine' EXIT\nread -r answer\nPATH=/a:$PATH": ["4 added /a"],
}


@both_shells
@pytest.mark.parametrize("look", [read_login, pytest.param(run_login, marks=pytest.mark.slow)])
def test_each_way_to_edit_path(world, shell, look):
    for script, expected in CASES.items():
        world.write(FILES[shell], script + "\n")
        found = changes(world, look(using(world, shell)))
        assert found == [f"~/{FILES[shell]}:{each}" for each in expected], script


@both_shells
def test_each_way_to_edit_path_in_one_real_login(world, shell):
    files = [world.write(f"case{at}", script + "\n") for at, script in enumerate(CASES)]
    world.write(FILES[shell], "".join(f"PATH=/usr/bin:/bin\n. ~/{file.name}\n" for file in files))
    found = changes(world, run_login(using(world, shell)))
    expected = [f"~/case{at}:{each}" for at, case in enumerate(CASES.values()) for each in case]
    assert [change for change in found if change.startswith("~/case")] == expected


@both_shells
def test_a_doubt_inside_a_condition_is_a_doubt_about_its_branch(world, shell):
    script = "if sh -c : || false; then PATH=/a:$PATH; fi\n[ -t 0 ] && true || PATH=/b:$PATH\n"
    file = str(world.write(FILES[shell], script))
    login = read_login(using(world, shell))
    mine = [(entry, origin.certain) for entry, origin in login.changes if origin.file == file]
    assert mine == [("/a", False), ("/b", False)]
    assert [gap.line for gap in login.gaps if gap.file == file] == [1, 2]


def test_a_variable_that_a_gap_may_have_set_is_not_taken_for_empty(world):
    script = 'eval "$(sh -c :)"\nPATH=$GOROOT/bin:${XDG_BIN:-/default}:$PATH\n'
    world.write(".bash_profile", script)
    assert changes(world, read_login(using(world, "bash"))) == ["~/.bash_profile:2 added /default"]


def test_an_unknown_zdotdir_is_a_gap(world):
    world.write(".zshenv", "ZDOTDIR=$(sh -c :)\n")
    world.write(".zshrc", "PATH=/no:$PATH\n")
    login = read_login(msgspec.structs.replace(world, env=world.env.changed(SHELL="zsh")))
    assert "/no" not in login.path and any("ZDOTDIR" in gap.cause for gap in login.gaps)


def test_zsh_does_not_take_its_own_name_for_the_file(world):
    file = str(world.write(".zshrc", 'PATH="$(dirname "$0")/bin:$PATH"\n'))
    login = read_login(msgspec.structs.replace(world, env=world.env.changed(SHELL="zsh")))
    assert "./bin" not in login.path and file in [gap.file for gap in login.gaps]


@pytest.mark.needs("zsh")
@both_ways
def test_zsh_arrays_files_and_zdotdir(world, look):
    world.write(".zshenv", "export ZDOTDIR=$HOME/z\npath=(/env $path)\n")
    world.write("z/.zprofile", "typeset -U path PATH\npath+=(/late ~/b)\n")
    world.write("z/.zshrc", 'path=(\n  /late\n  "$path[@]"\n)\npath=(${path:#/env})\n')
    world.write("z/.zlogin", 'path+=/one\npath=("/two" "${path[@]}")\n')
    login = look(using(world, "zsh"))
    assert changes(world, login) == [
        "~/.zshenv:2 added /env",
        "~/z/.zprofile:2 added /late",
        "~/z/.zprofile:2 added ~/b",
        "~/z/.zshrc:1 moved /late",
        "~/z/.zshrc:5 removed /env",
        "~/z/.zlogin:1 added /one",
        "~/z/.zlogin:2 added /two",
    ]
    assert login.path.count("/late") == 1


@both_shells
@both_ways
def test_the_sourced_file_holds_the_blame(world, shell, look):
    world.write("profile.d/10 a.sh", MUNGE + "PATH=/a:$PATH\n")
    world.write("profile.d/20.sh", "\npathmunge /b\n")
    world.write("last", "PATH=/c:$PATH")
    loop = 'for f in ~/profile.d/*.sh; do [ -r "$f" ] && . "$f"; done\n'
    world.write(FILES[shell], loop + 'load() { source "$1"; }\nload "$HOME/last"\npathmunge /d\n')
    machine = using(world, shell)
    assert changes(world, with_lines_read(look(machine), machine)) == [
        "~/profile.d/10 a.sh:7 added /a",
        "~/profile.d/20.sh:2 added /b",
        "~/last:1 added /c",
        f"~/{FILES[shell]}:4 added /d",
    ]


@both_ways
def test_bash_reads_only_its_first_profile(world, look):
    world.write(".profile", "PATH=/profile:$PATH\n")
    assert changes(world, look(using(world, "bash"))) == ["~/.profile:1 added /profile"]
    world.write(".bash_profile", "true\n")
    assert changes(world, look(using(world, "bash"))) == []


@both_shells
@pytest.mark.parametrize("seeds", [2, pytest.param(12, marks=pytest.mark.slow)])
def test_the_reading_agrees_with_the_shell_on_random_files(world, shell, seeds):
    lines = [
        "export PATH={0}:$PATH",
        'PATH="$PATH:{0}"',
        "pathmunge {0}",
        "pathmunge {0} after",
        "D={0}",
        'PATH="${{D:-/d}}:$PATH"',
        '[ -n "$D" ] || PATH={0}:$PATH',
        "PATH={0}:/usr/bin:/bin",
        ". ~/other",
    ]
    for seed in range(seeds):
        rng = random.Random(seed)
        for file, choices in ((FILES[shell], lines), ("other", lines[:-1])):
            body = [rng.choice(choices).format(f"/{rng.choice('abcde')}") for _ in range(8)]
            world.write(file, MUNGE + "\n".join(body) + "\n")
        read, ran = read_login(using(world, shell)), run_login(using(world, shell))
        assert changes(world, read) == changes(world, ran), seed


def test_differences_account_for_every_entry_that_came_or_went():
    for seed in range(500):
        rng = random.Random(seed)
        before, after = (rng.choices("abcdef", k=rng.randrange(7)) for _ in range(2))
        actions = dict(differences(before, after))
        assert {e for e in actions if actions[e] == "removed"} == set(before) - set(after)
        assert all(actions[entry] == "added" for entry in set(after) - set(before))
        assert not list(differences(before, before))


def test_a_prompt_tool_cannot_take_the_trap(world):
    world.write(".bash_profile", "trap ': preexec' DEBUG\nPATH=/a:$PATH\n")
    assert changes(world, run_login(using(world, "bash"))) == ["~/.bash_profile:2 added /a"]


DAEMONS = """\
PATH=/early:$PATH
sleep 600 & echo $! >>~/pids
sh -c 'setsid sleep 600 & echo $! >>~/pids'
{tmux} new-session -d -P -F '#{{pid}} #{{pane_pid}}' 'sleep 600' >>~/pids
"""


def survivors(world):
    pids = [int(pid) for pid in (world.home / "pids").read_text().split()]
    assert len(pids) == 4
    if not psutil.LINUX:  # macOS cannot adopt the daemon that left both its group and its parent
        world.adopt(pids.pop(1))
    return [pid for pid in pids if processes.process(pid)]


@both_shells
@pytest.mark.needs("setsid")
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("sleep 600", "timed out"),
        pytest.param("until read -r answer; do :; done", "timed out", marks=pytest.mark.slow),
        ('[ -z "$TMUX" ] && exec {tmux}', "with tmux"),
        ("exec sh", "another program"),
        ("exit 3", "exits"),
    ],
)
def test_a_login_that_never_finishes(world, monkeypatch, shell, line, cause):
    monkeypatch.setattr(limits, "STARTUP_SECONDS", 3 if cause == "timed out" else 30)
    script = (DAEMONS + line + "\nPATH=/late:$PATH\n").format(tmux=world.root / "bin/tmux")
    file = world.write(FILES[shell], script)
    world.write(".bash_logout", "true\n")
    blame = blame_path(using(world, shell), run_startup=True, name="no-such-tool")
    (finding,) = [each for each in blame.findings if each.code == "hops.startup-cut-off"]
    assert (finding.file, finding.line) == (str(file), 5) and cause in finding.message
    assert "/early" in [entry.dir for entry in blame.entries]
    assert blame.resolution.status == "unknown"
    lab.wait_for(lambda: not survivors(world))
    assert not os.path.exists(world.socket)


@both_shells
def test_inside_tmux_a_guarded_exec_is_skipped(world, shell):
    world.write(FILES[shell], '[ -z "$TMUX" ] && exec tmux\nPATH=/a:$PATH\n')
    login = run_login(using(world, shell, TMUX=f"{world.socket},1,0"))
    assert not login.gaps and login.path[0] == "/a"


@pytest.mark.needs("setsid")
def test_ctrl_c_leaves_nothing(world):
    script = DAEMONS.format(tmux=world.root / "bin/tmux") + "touch ~/ready\nsleep 600\n"
    world.write(".bash_profile", script)
    (scratch := world.root / "tmp").mkdir()
    env = using(world, "bash", TMPDIR=str(scratch)).env
    with subprocess.Popen([*PANELORE, "path", "--run-startup"], env=env) as child:
        lab.wait_for((world.home / "ready").exists)
        child.send_signal(signal.SIGINT)
    assert child.returncode == 130 and not list(scratch.iterdir())
    lab.wait_for(lambda: not survivors(world))


@both_shells
@pytest.mark.parametrize("run_startup", [False, True])
def test_no_secret_gets_out(world, shell, run_startup):
    lines = [
        f"export TOKEN={SECRET} PATH=/a:$PATH",
        f"echo {SECRET}; echo {SECRET} >&2; set -x",
        f'eval "$(echo : {SECRET})"',
        f'PATH="$(echo /b || echo {SECRET}):$PATH"',
        f"exec true {SECRET}",
    ]
    file = world.write(FILES[shell], "\n".join(lines) + "\n")
    machine = using(world, shell, TMPDIR=str(world.root), API_KEY=SECRET)
    blame = blame_path(machine, run_startup=run_startup, name="git")
    assert blame.gaps and SECRET not in every_form(blame)
    files = [each for each in world.root.rglob("*") if each.is_file() and not each.is_symlink()]
    assert [each for each in files if SECRET.encode() in each.read_bytes()] == [file]


@both_shells
def test_reading_runs_nothing(world, shell):
    script = 'touch ~/ran\nPATH="$(touch ~/ran):$PATH"\neval "$(touch ~/ran)"\n. <(touch ~/ran)\n'
    world.write(FILES[shell], script)
    login = read_login(using(world, shell))
    assert [gap.line for gap in login.gaps if str(world.home) in gap.file] == [2, 3, 4]
    assert not (world.home / "ran").exists()


@both_shells
def test_as_an_unprivileged_user(world, shell):
    file = world.write(FILES[shell], MUNGE + "pathmunge /mine\n")
    for folder in (world.root, world.home):
        folder.chmod(0o755)
    nobody = {"user": 65534, "group": 65534, "extra_groups": []} if os.getuid() == 0 else {}
    try:
        done = subprocess.run(
            [*PANELORE, "path", "--run-startup", "--json"],
            env=using(world, shell).env,
            cwd="/",
            capture_output=True,
            **nobody,
        )
    except PermissionError:
        pytest.skip("another user may not run this Python")
    origins = {entry["dir"]: entry["origins"] for entry in json.loads(done.stdout)["entries"]}
    assert [(each["file"], each["line"]) for each in origins["/mine"]] == [(str(file), 7)]


def test_a_shell_that_cannot_be_traced_is_read_instead(world):
    world.write(".profile", "PATH=$HOME/.local/bin:$PATH\n")
    blame = blame_path(world, pid=os.getpid(), run_startup=True)
    assert blame.method == "static" and codes(blame, "warning") == ["hops.startup-not-run"]
    assert blame.entries[0].origins[0].line == 1


FISH = {
    "set -gx PATH $HOME/a $PATH": ["1 added ~/a"],
    "set -x PATH $PATH '/b c' # PATH": ["1 added /b c"],
    "set --export --prepend PATH ~/a": ["1 added ~/a"],
    "set -a PATH /z\nset -p PATH /z": ["1 added /z", "2 moved /z"],
    'set -gx ROOT ~/a\nset -gx PATH "$ROOT/bin:$PATH"': ["2 added ~/a/bin"],
    "fish_add_path -g ~/a /nowhere\nfish_add_path -aP ~/b": ["1 added ~/a", "2 added ~/b"],
    "set -g fish_user_paths ~/a $fish_user_paths": ["1 added ~/a"],
    "if test -d ~/a\n    fish_add_path -g {$HOME}/a\nend": ["2 added ~/a"],
    "contains /a $PATH; or set PATH /a $PATH": ["1 added /a"],
    "# set PATH /no\nset -q PATH\nset MANPATH /no\necho 'it''s": [],
}


@pytest.mark.parametrize("script", FISH)
def test_the_usual_lines_of_fish(world, script):
    for folder in "ab":
        (world.home / folder).mkdir()
    world.write(".config/fish/config.fish", script + "\n")
    login = read_login(msgspec.structs.replace(world, env=world.env.changed(SHELL="fish")))
    assert changes(world, login) == [f"~/.config/fish/config.fish:{each}" for each in FISH[script]]
    if fish := shutil.which("fish"):
        real = world.run(f"{fish} -c 'string join : $PATH'", PATH="/usr/bin:/bin")
        assert ":".join(login.path) == real.stdout.strip()


@pytest.mark.parametrize(
    "line",
    [
        'export PATH="/a:$PATH"',
        "test -d /nowhere; and set PATH /a $PATH",
        "set A 1; set PATH /a $PATH",
        ". ~/more.fish",
    ],
)
def test_a_line_of_fish_that_is_not_followed_for_certain_is_a_gap(world, line):
    world.write(".config/fish/config.fish", f"set EDITOR vi\n{line}\n")
    login = read_login(msgspec.structs.replace(world, env=world.env.changed(SHELL="fish")))
    assert [gap.line for gap in login.gaps] == [2]


@pytest.mark.needs("fish")
def test_what_fish_stored_and_what_only_a_run_could_tell(world):
    (world.home / "é b").mkdir()
    world.run("fish -c 'fish_add_path ~/é\\ b'")
    script = "eval (/opt/homebrew/bin/brew shellenv)\nset PATH (go env)/bin $PATH\nfnm env | source"
    world.write(".config/fish/conf.d/a.fish", script)
    login = read_login(using(world, "fish"))
    assert login.path[:3] == ("/opt/homebrew/bin", "/opt/homebrew/sbin", f"{world.home}/é b")
    assert login.changes[0][1].file.endswith("fish_variables")
    assert [gap.line for gap in login.gaps] == [2, 3]
