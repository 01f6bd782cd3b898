"""The doctor's check: wherever an agent's hooks are set, they are linted."""

import json
import os

import pytest
from support import SECRET, codes, every_form

import panelore
from panelore.agents.census import take_census
from panelore.agents.context import agent_contexts
from panelore.core import limits
from panelore.linting.linter import check

BARE = "#!/bin/sh\ntmux display -p '#{pane_id}'\n"


def hooks(command):
    entry = {"type": "command", "command": command}
    return json.dumps({"hooks": {"Stop": [{"hooks": [entry]}]}}, indent=1)


def places(machine, census=None):
    """The file and line of each error."""
    (result,) = check(machine, agent_contexts(machine, census))
    found = [f"{f.file}:{f.line}" for f in result.findings if f.severity == "error"]
    return sorted(os.path.relpath(place, machine.home) for place in found)


def test_plugins_that_are_switched_on(world):
    installs = {}
    for name in ("on", "off"):
        folder = world.write(f"store/{name}/bin/ring.sh", '"$ROOT/lib/where.sh"').parents[1]
        world.write(folder / "lib/where.sh", BARE)
        world.write(folder / "lib/unused.sh", BARE)
        world.write(folder / "skills/a/SKILL.md", "Run `tmux display -p '#D'`.")
        world.write(folder / "hooks/hooks.json", hooks("sh ${CLAUDE_PLUGIN_ROOT}/bin/ring.sh"))
        installs[f"{name}@shop"] = [{"scope": "user", "installPath": str(folder)}]
    world.write(".claude/plugins/installed_plugins.json", json.dumps({"plugins": installs}))
    world.write(".claude/settings.json", '{"enabledPlugins": {"on@shop": true, "off@shop": false}}')
    assert places(world) == ["store/on/lib/where.sh:2", "store/on/skills/a/SKILL.md:1"]


def test_the_project_of_a_running_agent(fleet):
    fleet.write("app/.claude/settings.json", hooks('"$CLAUDE_PROJECT_DIR"/tools/mark.sh'))
    fleet.write("app/.claude/settings.local.json", hooks(f"KEY={SECRET} tmux display -p '#D'"))
    fleet.write("app/.mcp.json", '{"mcpServers": {"a": {"command": "sh", "args": ["serve.sh"]}}}')
    fleet.write("app/CLAUDE.md", "Sign with `tmux display -p '#D'`.")
    for name in ("tools/mark.sh", "serve.sh", "tools/unused.sh"):
        fleet.write(f"app/{name}", BARE)
    for name in ("one", "two"):
        fleet.agent(name, cwd="app")
    census = take_census(fleet)
    assert places(fleet, census) == [
        "app/.claude/settings.local.json:8",
        "app/CLAUDE.md:1",
        "app/serve.sh:2",
        "app/tools/mark.sh:2",
    ]
    assert "s3cret" not in every_form(check(fleet, agent_contexts(fleet, census))[0])


def test_the_other_agents(world):
    world.write(
        ".codex/config.toml", 'model = "x"\nnotify = ["sh", "-c", "tmux display -p \'#D\'"]'
    )
    world.write(".codex/AGENTS.md", "Run `tmux display -p '#D'`.")
    world.write(".gemini/settings.json", hooks("~/ring").replace("Stop", "AfterAgent"))
    world.write("ring", BARE)
    world.write(".config/opencode/plugin/a.js", "await $`tmux display -p '#D'`")
    assert places(world) == [
        ".codex/AGENTS.md:1",
        ".codex/config.toml:2",
        ".config/opencode/plugin/a.js:1",
        "ring:2",
    ]


def test_a_hook_that_is_found_through_path(world):
    folder = world.write("tools/ring", BARE, executable=True).parent
    settings = json.loads(hooks("ring done")) | {"env": {"PATH": str(folder)}}
    world.write(".claude/settings.json", json.dumps(settings))
    assert places(world) == ["tools/ring:2"]


def test_a_hook_in_another_language_is_named(world):
    world.write(".claude/settings.json", hooks("fish ~/ring.fish"))
    world.write("ring.fish", "true\nset at (tmux display -p '#I')")
    unread, query = check(world, agent_contexts(world))[0].findings
    assert (unread.code, unread.line) == ("lint.not-read", 2) and "ring.fish" in unread.message
    assert (query.code, query.severity, query.line) == ("lint.bare-query", "error", 2)


def test_a_linked_checkout_keeps_its_gitignore(world):
    world.write("code/sign/.gitignore", "build/\n")
    for name in ("scripts/a.sh", "build/a.sh"):
        world.write(f"code/sign/{name}", BARE)
    skills = world.write(".claude/skills/.gitignore", "*").parent
    (skills / "sign").symlink_to(world.home / "code/sign")
    assert places(world) == [".claude/skills/sign/scripts/a.sh:2"]


def test_a_folder_past_the_limit_says_so(world, monkeypatch):
    monkeypatch.setattr(limits, "LINT_FILES", 3)
    for number in range(4):
        world.write(f".claude/skills/{number}.md", "")
    (result,) = check(world, agent_contexts(world))
    assert len(result.files) == 3 and "limit of 3 files" in result.findings[0].message


@pytest.mark.parametrize("locked", [".claude", ".claude/skills", ".claude/skills/a"])
def test_an_unreadable_folder_is_named_once(world, monkeypatch, locked):
    world.write(".claude/skills/a/SKILL.md", "")
    folder = str(world.home / locked)

    def denying(real, itself):
        def attempt(path, *arguments, **keywords):
            if str(path).startswith(f"{folder}/") or (itself and str(path) == folder):
                raise PermissionError(13, "Permission denied")
            return real(path, *arguments, **keywords)

        return attempt

    with monkeypatch.context() as patched:  # file modes do not stop root
        for name in ("listdir", "open", "stat", "lstat"):
            patched.setattr(os, name, denying(getattr(os, name), name == "listdir"))
        (result,) = check(world, agent_contexts(world))
    assert codes(result, "warning") == ["lint.not-read"]
    assert result.findings[0].message == f"{folder} was not linted: permission denied."


def test_the_doctor_counts_the_errors_that_lint_does(world):
    world.write(".claude/settings.json", hooks("sh ~/bin/ring; tmux display -p '#W'"))
    for name in ("bin/ring", *(f".claude/hooks/{number}.sh" for number in range(6))):
        world.write(name, BARE)
    linted = panelore.lint("~/.claude", "~/bin", machine=world)
    assert len(places(world)) == len(codes(linted, "error")) == 8
