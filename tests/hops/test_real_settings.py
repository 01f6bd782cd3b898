"""What read_config says that each real agent starts, against what it does start."""

import json
import os
import subprocess
from contextlib import suppress

from panelore import lab
from panelore.agents.context import read_config
from panelore.host.machine import Machine
from panelore.host.terminals import until

PROBE = """#!/bin/sh
echo "$1|$(pwd -P)|${MARK-}|${AMBIENT-}|${PATH#*codex-path:}" >>{home}/started.log
"""


def merge(real, name, /, **keys):
    file = real.home / name
    old = json.loads(file.read_text()) if file.exists() else {}
    real.write(name, json.dumps(old | keys, indent=2))


def hooks(line, event="SessionStart", **more):
    return {event: [{"hooks": [{"type": "command", "command": line, **more}]}]}


def server(tag, command="probe", **more):
    return {"command": command, "args": [tag], **more}


def probe(real, *paths):
    for path in (".local/bin/probe", *paths):
        real.write(path, PROBE.replace("{home}", str(real.home)), executable=True)


def agree(real, kind, *arguments, cwd="app", count):
    """Run each listed command as listed, then the agent: both must leave the same log."""
    log, env = real.write("started.log", ""), real.env.changed(AMBIENT="ambient")
    machine = Machine(real.home, env, None, os.getpid())
    found = read_config(kind, machine, str(real.home / cwd), [kind, *arguments])
    assert not found.unreadable
    for each in found.commands:
        with suppress(FileNotFoundError):
            subprocess.run([word.value for word in each.words], env=each.env, cwd=each.cwd)
    expected = set(log.read_text().splitlines())
    log.write_text("")
    pane = real.launch(kind, *arguments, cwd=cwd, AMBIENT="ambient")
    real.tell(pane, "hello")
    until(lambda: set(log.read_text().splitlines()) >= expected, 60)
    assert set(log.read_text().splitlines()) == expected and len(expected) == count


def test_claude(real):
    probe(real, "app/sub/probe")
    for name in ("bell", "off"):
        folder = f"shop/{name}"
        manifest = {"name": name, "version": "1.0", "hooks": "./more.json"}
        manifest["mcpServers"] = {"inline": server(f"{name}-inline", "${CLAUDE_PLUGIN_ROOT}/probe")}
        merge(real, f"{folder}/.claude-plugin/plugin.json", **manifest)
        merge(
            real, f"{folder}/hooks/hooks.json", hooks=hooks(f"${{CLAUDE_PLUGIN_ROOT}}/probe {name}")
        )
        merge(real, f"{folder}/more.json", hooks=hooks(f"probe {name}-more"))
        merge(real, f"{folder}/.mcp.json", bare=server(f"{name}-bare"))
        probe(real, f"{folder}/probe")
    listed = [{"name": name, "source": f"./{name}"} for name in ("bell", "off")]
    merge(
        real,
        "shop/.claude-plugin/marketplace.json",
        name="shop",
        owner={"name": "x"},
        plugins=listed,
    )
    done = real.run(
        "claude plugin marketplace add ./shop && claude plugin install bell@shop"
        " && claude plugin install off@shop && claude plugin disable off@shop"
        " && cd app/sub && claude mcp add local -- probe local"
        " && claude mcp add both -- probe local-wins && claude mcp add -s user both -- probe loses"
        " && claude mcp add -s user user -e MARK=own -- probe user"
        " && claude mcp add -s user user2 -- '${NOPE:-probe}' '${AMBIENT}-${MARK}'"
    )
    assert done.status == 0, done
    merge(
        real,
        ".claude/settings.json",
        env={"MARK": "${HOME}", "PATH": f"{real.env['PATH']}:${{PATH}}"},
        hooks=hooks("probe user-hook") | hooks("'${CLAUDE_PROJECT_DIR}/probe' quoted", "Stop"),
        statusLine={"type": "command", "command": "probe loses"},
        mcpServers={"misplaced": server("misplaced")},
        enableAllProjectMcpServers=True,
        disabledMcpjsonServers=["refused"],
    )
    merge(real, "app/.claude/settings.json", hooks=hooks("probe unread"))
    merge(real, "app/.claude/settings.local.json", hooks=hooks("probe root-local"))
    merge(real, "app/sub/.claude/settings.json", hooks=hooks('"$CLAUDE_PROJECT_DIR"/probe project'))
    merge(
        real,
        "app/sub/.claude/settings.local.json",
        hooks=hooks("${CLAUDE_PROJECT_DIR}/probe", args=["no shell"]),
        statusLine={"type": "command", "command": "probe status"},
    )
    merge(real, "app/.mcp.json", mcpServers={"above": server("above"), "refused": server("no")})
    near = {
        "near": server("near", "./probe", cwd="/tmp"),
        "tilde": server("not expanded", "~/.local/bin/probe"),
        "unset": server("not set yet", "${CLAUDE_PROJECT_DIR}/probe"),
    }
    merge(real, "app/sub/.mcp.json", mcpServers=near)
    merge(real, "extra.json", mcpServers={"extra": server("extra")})
    inline = json.dumps({"hooks": hooks("probe inline")})
    options = ["--settings", inline, f"--mcp-config={real.home}/extra.json"]
    agree(real, "claude", *options, cwd="app/sub", count=17)


def test_codex(real):
    probe(real)
    config = real.home / ".codex/config.toml"
    servers = """
[mcp_servers.user]
command = "probe"
args = ["user-${AMBIENT}"]
env = { MARK = "own" }
cwd = "/tmp"
[mcp_servers.passed]
command = 'probe'
args = ["passed"]
env_vars = ["AMBIENT"]
[mcp_servers.off]
command = "probe"
args = ["off"]
enabled = false
[[hooks.SessionStart]]
hooks = [{ type = "command", command = "probe inline" }]
"""
    real.write(config, f'notify = ["probe", "notify"]\n{config.read_text()}{servers}')
    real.write(
        "app/.codex/config.toml", 'mcp_servers.project = {command="probe", args=["project"]}'
    )
    merge(real, ".codex/hooks.json", hooks=hooks("probe user-hook"))
    merge(real, "app/.codex/hooks.json", hooks=hooks("probe project-hook"))
    merge(real, ".codex/plugins/cache/shop/bell/1.9.0/.codex-plugin/plugin.json", name="bell")
    plugin = ".codex/plugins/cache/shop/bell/1.10.0"
    probe(real, f"{plugin}/probe")
    merge(real, f"{plugin}/.codex-plugin/plugin.json", name="bell", mcpServers="./.mcp.json")
    merge(real, f"{plugin}/.mcp.json", mcpServers={"bell": server("bell", "./probe", cwd=".")})
    merge(real, f"{plugin}/hooks/hooks.json", hooks=hooks("${PLUGIN_ROOT}/probe bell-hook"))
    text = config.read_text().replace("plugins = false", "plugins = true")
    real.write(config, f'{text}[plugins."bell@shop"]\nenabled = true\n')
    agree(real, "codex", "--dangerously-bypass-hook-trust", count=9)


def test_gemini(real):
    probe(real, ".gemini/extensions/bell/probe", "app/my dir/probe")
    merge(
        real,
        ".gemini/settings.json",
        hooks=hooks("probe user-hook") | hooks("probe off", "BeforeAgent", name="quiet"),
        hooksConfig={"disabled": ["quiet"]},
        mcp={"excluded": ["off"]},
        mcpServers={
            "user": server("user-$AMBIENT", env={"MARK": "${AMBIENT}"}, cwd="/tmp"),
            "both": server("loses"),
            "off": server("off"),
        },
    )
    project = hooks("$GEMINI_PROJECT_DIR/probe project-hook")
    merge(
        real, "app/my dir/.gemini/settings.json", hooks=project, mcpServers={"both": server("wins")}
    )
    for name in ("bell", "off"):
        servers = {name + "s": server(name + "s", "${extensionPath}${/}probe")}
        folder = f".gemini/extensions/{name}"
        probe(real, f"{folder}/probe")
        merge(real, f"{folder}/gemini-extension.json", name=name, version="1", mcpServers=servers)
        merge(real, f"{folder}/hooks/hooks.json", hooks=hooks(f"${{extensionPath}}/probe {name}"))
    assert real.run("gemini extensions disable off").status == 0
    agree(real, "gemini", cwd="app/my dir", count=6)


def local(tag, **more):
    return {"type": "local", "command": ["probe", tag], **more}


def test_opencode(real):
    probe(real)
    user = {"user": local("user-{env:AMBIENT}", environment={"MARK": "own"}), "off": local("off")}
    merge(real, ".config/opencode/opencode.json", mcp=user)
    merge(real, "app/opencode.jsonc", mcp={"off": {"enabled": False}, "project": local("project")})
    merge(real, "app/.opencode/opencode.json", mcp={"dot": local("dot")})
    agree(real, "opencode", count=3)


def test_opencode_2(real):
    probe(real)
    (link := real.home / ".local/bin/opencode").unlink()
    link.symlink_to("opencode2")
    user = {"user": local("user-{env:AMBIENT}", environment={"MARK": "own"})}
    merge(real, ".config/opencode/opencode.json", mcp={"servers": user})
    project = {"off": local("off", disabled=True), "project": local("project")}
    merge(real, "app/opencode.jsonc", mcp={"servers": project})
    merge(real, "app/.opencode/opencode.json", mcp={"older": local("older")})
    agree(real, "opencode", count=3)


def test_claudes_matchers_and_the_root_of_a_skill(real):
    live = ["Bash", "Edit|Bash", "Edit, Bash", "*", "", "Ba.*", "Bash(.*)", "Bash(echo)?", "[(]|sh"]
    dead = ["Bash(echo:*)", "Bash(*)", "bash", "*.py", "Bash|(Write"]
    groups = [
        {"matcher": matcher, "hooks": [{"type": "command", "command": f"echo {n} >>~/ran"}]}
        for n, matcher in enumerate(live + dead)
    ]
    merge(real, ".claude/settings.json", hooks={"PreToolUse": groups})
    own = json.dumps(hooks("echo $CLAUDE_PLUGIN_ROOT >~/root", "PreToolUse"))
    real.write(".claude/skills/ring/SKILL.md", f"---\ndescription: Rings\nhooks: {own}\n---\nRing.")
    pane = real.launch("claude")
    real.tmux("send-keys", "-t", pane, "/ring ")
    lab.wait_for(lambda: "/ring" in real.screen(pane))
    real.tmux("send-keys", "-t", pane, "Enter")
    lab.wait_for(lambda: list(real.home.glob(".claude/projects/*/*.jsonl")))
    real.inside(pane, "echo hi")
    assert sorted(map(int, (real.home / "ran").read_text().split())) == list(range(len(live)))
    found = read_config("claude", real, str(real.home))
    assert [entry.cause for entry in found.skipped] == ["mistake"] * len(dead)
    roots = [each.env.get("CLAUDE_PLUGIN_ROOT") for each in found.commands]
    assert set(roots) == {None, (real.home / "root").read_text().strip()}
    assert len(roots) == len(live) + 1
