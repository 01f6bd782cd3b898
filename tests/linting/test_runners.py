"""Who runs a script decides how loudly lint speaks of it."""

import json
import os
import random

import pytest

import panelore
from panelore import lab

BARE = "#!/bin/sh\npane=$(tmux display -p '#{pane_id}')\n"


def grades(world, *paths):
    result = panelore.lint(*(world.home / path for path in paths), home=world.home)
    return {os.path.basename(each.file): each.severity for each in result.findings}


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("tmux.conf", "bind -n M-j run-shell -b '~/.config/linked/jump.sh #{pane_id}'"),
        ("dot_tmux.conf.tmpl", 'bind j display-popup -E "$XDG_CONFIG_HOME/jump.sh"'),
        (".tmux.conf.local", "set-hook -g after-new-window 'run ~/jump.sh'"),
        ("tmux/conf.d/status.conf", "set -g status-right '#(jump.sh) %H'"),
        ("tmux/tmux.conf", "bind m display-menu \\\n  Jump j 'run #{d:current_file}/../jump.sh'"),
        ("tmux.conf", "if-shell '~/x/jump.sh' { set mouse }"),
        ("tmux.conf", "source-file ~/.dots/keys"),
        ("tmux.conf", "bind j run my-menu"),
        ("a.tmux", 'for key in j k; do tmux bind "$key" run "$HERE/tools/$name.sh"; done'),
        ("setup", '#!/bin/sh\ntmux bind-key j run-shell "$PREFIX/share/jump.sh"'),
        ("keys.py", 'run(["tmux", "set-hook", "-g", "pane-died", f"run {HERE}/jump.sh"])'),
    ],
)
def test_whatever_tmux_starts_wants_focus(world, file, text):
    world.write(f"dots/{file}", text)
    world.write("dots/keys", "bind j run ~/bin/jump.sh")
    world.write("dots/bin/executable_my-menu", '#!/bin/sh\nexec "$HOME/bin/jump.sh"')
    world.write("dots/tools/jump.sh", f'{BARE}. "${{0%/*}}/lib/helper.sh"  # for claude')
    world.write("dots/tools/lib/helper.sh", f'{BARE}tmux kill-pane -t "$TMUX_PANE"; tmux pasteb')
    world.write("dots/hooks/stop.sh", BARE)
    assert grades(world, "dots") == {"stop.sh": "error"}


def test_one_file_is_judged_with_its_repository(world):
    world.write("dots/.git/HEAD", "")
    world.write("dots/config/tmux/tmux.conf", "bind j run ~/.local/bin/jump.sh")
    world.write("dots/scripts/.local/bin/jump.sh", BARE)
    assert grades(world, "dots/scripts/.local/bin/jump.sh") == {}


def test_the_home_that_is_given_has_a_say(world):
    script = world.write("a/b/c/d/e/jump.sh", BARE)
    (world.home / "bin").symlink_to(script.parent)
    assert grades(world, script) == {"jump.sh": "error"}
    world.write(".config/tmux/tmux.conf", "source ~/.config/tmux/keys.conf")
    world.write(".config/tmux/keys.conf", "bind j run ~/bin/jump.sh")
    assert grades(world, script) == {}


def test_names_in_comments_installers_and_prompts_start_nothing(world):
    world.write("app/a.tmux", "# tmux bind j run notify.sh\n$HERE/install.sh")
    world.write("app/install.sh", 'cp "$HERE/hooks/notify.sh" ~/.claude')
    world.write("app/keys.sh", "tmux bind-key x confirm-before -p 'Stop the fleet?' kill-session")
    world.write("app/hooks/notify.sh", BARE)
    world.write("app/hooks/fleet", BARE)
    assert grades(world, "app") == {"notify.sh": "error", "fleet": "error"}


@pytest.mark.parametrize(
    ("file", "text", "grade"),
    [
        ("a.sh", BARE, "error"),
        ("a.sh", "tmux display -p '#I'", "info"),
        ("notify.sh", "tmux display -p '#I'", "error"),
        ("a.sh", f'{BARE}tmux swap-pane -s "$pane" -t :0', "info"),
        ("a.sh", f"{BARE}tmux display-popup -E fzf", "info"),
        ("a.sh", f"{BARE}tmux switch-client -t x; claude", "error"),
        ("a.sh", f"# For a key binding in my claude session\n{BARE}", "info"),
        (".zshrc", f"{BARE}eval $(ssh-agent)", "info"),
        (".zshrc", f"claude() {{\n{BARE}\n}}", "error"),
        (".tmux/a.sh", BARE, "info"),
        ("tests/a.sh", f"{BARE}claude", "info"),
        ("hooks/a.sh", f"{BARE}tmux display-popup done", "error"),
        ("hooks/a.sh", f'{BARE}[ "$pane" = "$TMUX_PANE" ] && exit', "info"),
        ("hooks/a.sh", f'{BARE}[[ "${{TMUX_PANE}}" != "$pane" ]] && ring', "info"),
        ("hooks/a.sh", f'{BARE}[ "$last" = "$TMUX_PANE" ] && exit', "error"),
        ("hooks/a.sh", f"{BARE}other=$TMUX_PANE", "error"),
        ("hooks/a.js", "if (sh(`tmux display -p '#D'`) === process.env.TMUX_PANE) f()", "info"),
        ("a.sh", "tmux paste-buffer", "info"),
        ("hooks/a.sh", "tmux paste-buffer", "warning"),
        ("a.sh", 'p=$(pick | fzf); tmux kill-pane -t "$p"', "warning"),
        ("a.sh", 'p=$(pick | fzf); tmux send-keys -t "$p" Enter', "info"),
    ],
)
def test_signs(world, file, text, grade):
    world.write(f"app/{file}", text)
    assert grades(world, "app") == {os.path.basename(file): grade}


def test_among_dotfiles_only_an_agents_script_is_an_error(world):
    world.write("dots/zshrc", "")
    hooks = {"hooks": {"Stop": [{"hooks": [{"command": "~/.local/bin/ring.sh done"}]}]}}
    world.write("dots/settings.json", json.dumps(hooks))
    world.write("dots/bin/ring.sh", '. "$HOME/lib/where.sh"')
    for name in ("lib/where.sh", "bin/other.sh"):
        world.write(f"dots/{name}", BARE)
    assert grades(world, "dots") == {"where.sh": "error", "other.sh": "info"}


def test_a_chain_of_any_shape_is_followed_and_no_further(world):
    chance = random.Random(7)
    for turn in range(15):
        names = [f"s{number}.sh" for number in range(8)]
        links = {name: chance.sample(names, chance.randint(0, 2)) for name in names}
        for name, others in links.items():
            calls = "".join(f"~/elsewhere/{other}\n" for other in others)
            world.write(f"d{turn}/{chance.choice('abc')}/{name}", BARE + calls)
        world.write(f"d{turn}/tmux.conf", "bind j run ~/bin/s0.sh")
        started = ["s0.sh"]
        for name in started:
            started += [other for other in links[name] if other not in started]
        assert set(grades(world, f"d{turn}")) == set(names) - set(started)


def test_the_advice_would_abort_what_tmux_starts(fleet):
    fleet.write("key.sh", 'tmux display -p -t "${TMUX_PANE:?}" "#D"')
    fleet.tmux("run-shell", "cd; sh key.sh; echo $? >status")
    assert lab.wait_for(lambda: (fleet.home / "status").read_text().strip() or None) != "0"


def test_the_advice_keeps_every_part_of_a_target(fleet):
    pane = fleet.open("worker")
    place = fleet.tmux("display", "-p", "-t", pane, "#S #I #P").split()
    script = fleet.write("name.sh", 'tmux display -p -t "$1:$2.$3" "#D"')
    (finding,) = panelore.lint(script).findings
    assert '-t "$1:$2.$3"' in finding.message
    script.write_text(finding.evidence["replacement"])
    assert fleet.ask("%0", f"sh name.sh {' '.join(place)}") == pane
    assert not panelore.lint(script).findings
