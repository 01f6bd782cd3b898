"""The doctor and spawn on real agents: what breaks is found, and the printed fix heals it."""

import json
import os
import signal
from contextlib import suppress

import pytest
from support import SECRET, cli_json, codes, every_form

from panelore import diagnose, lab, triage_spawn
from panelore.agents.census import take_census
from panelore.agents.recognise import AGENTS

TEAMS = "CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS"
NVM = ".nvm/versions/node/v22.1.0/bin"
NO_PANE = "Could not determine current tmux pane/window"
SERVER = """
import json
for line in sys.stdin:
    asked = json.loads(line)
    about = {"serverInfo": {"name": "docs", "version": "1"}, "capabilities": {}, "tools": []}
    about["protocolVersion"] = asked.get("params", {}).get("protocolVersion")
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": about}), flush=True)
"""


def merge(real, name, **keys):
    file = real.home / name
    return real.write(name, json.dumps(json.loads(file.read_text()) | keys, indent=2))


def hooks(line, event="Stop"):
    return {event: [{"hooks": [{"type": "command", "command": line}]}]}


def loud(real):
    _, report = cli_json(real, "doctor")
    assert SECRET not in json.dumps(report)
    mine = [each for each in report["findings"] if each["code"].startswith("hops.")]
    return {each["code"]: each for each in mine if each["severity"] != "info"}


def test_a_broken_hook_and_a_broken_server_heal_with_the_printed_fixes(real):
    real.write(f"{NVM}/notifier", "#!/bin/sh\n: >~/notified\n", executable=True)
    real.script(f"{NVM}/docs-server", SERVER)
    settings = merge(real, ".claude/settings.json", hooks=hooks(f"notifier {SECRET}"))
    assert (
        real.run(f"claude mcp add -s user docs -e K={SECRET} -- docs-server {SECRET}").status == 0
    )
    pane = real.launch("claude")
    real.tell(pane, "hello")
    real.shows(pane, "Stop hook failed")
    assert "Failed to connect" in real.run("claude mcp list").stdout

    found = loud(real)
    hook, server = found.pop("hops.broken-hook"), found.pop("hops.broken-server")
    assert not found and (hook["file"], server["file"]) == (
        str(settings),
        f"{real.home}/.claude.json",
    )
    assert "notifier" in settings.read_text().split("\n")[hook["line"] - 1]
    assert "hook failed" in hook["message"] and "Failed to connect" in server["message"]
    assert real.run(f"{hook['fix']} && {server['fix']}").status == 0

    real.tell(pane, "again")
    lab.wait_for((real.home / "notified").exists)
    assert "Connected" in real.run("claude mcp list").stdout and not loud(real)


LINGERS = f"""
import signal, time
signal.signal(signal.SIGHUP, signal.SIG_IGN)
print(file=open("serving", "a"), flush=True)
{SERVER}
time.sleep(600)
"""


def orphans(real):
    found = [finding for finding in diagnose(real)["stale"].findings if finding.severity != "info"]
    assert {finding.code for finding in found} <= {"hops.orphan"}
    return found


def test_codex_leaves_its_daemon_behind_and_fails_without_its_key(real):
    pane = real.launch("codex", LAB_KEY="")
    real.tmux("send-keys", "-t", pane, "hello")
    real.shows(pane, "hello")
    lab.wait_for(
        lambda: real.tmux("send-keys", "-t", pane, "Enter") or "LAB_KEY" in real.screen(pane)
    )
    (missing,) = diagnose(real)["stale"].findings
    assert missing.evidence["variable"] == "LAB_KEY" and "daemon" in missing.message
    real.tmux("kill-pane", "-t", pane)
    lab.wait_for(lambda: not take_census(real).agents)
    with lab.fleet() as elsewhere:  # a Codex with another home does not use this daemon
        elsewhere.agent("other", kind="codex")
        (finding,) = lab.wait_for(lambda: orphans(real))
    assert "daemon of Codex" in finding.message
    real.run(finding.fix)
    lab.wait_for(lambda: not orphans(real))


def test_two_agents_that_write_in_one_checkout(real):
    def write(pane, name):
        call = {"file_path": f"{real.home}/app/{name}", "content": "x"}
        real.tell(pane, f"CALL: Write {json.dumps(call)}")
        lab.wait_for((real.home / "app" / name).exists)

    first, second = (real.launch("claude", "--permission-mode", "acceptEdits") for _ in "ab")
    write(first, "a")
    assert not diagnose(real)["stale"].findings
    write(second, "b")
    lab.wait_for(lambda: codes(diagnose(real)["stale"]) == ["hops.shared-checkout"])


def lead_of(real, **env):
    pane = real.launch("claude", "--teammate-mode", "tmux", **{TEAMS: "1"}, **env)
    return pane, take_census(real).in_pane(real.socket, pane)[0].process.pid


def ask_for(real, pane, name):
    call = {"name": name, "description": "d", "prompt": "hi", "subagent_type": "general-purpose"}
    real.tell(pane, f"CALL: Agent {json.dumps(call)}")


def once_running(real, pid):
    def running():
        result = triage_spawn(pid, real)
        return result if [mate.state for mate in result.teammates] == ["running"] else None

    return lab.wait_for(running, "a teammate")


def test_a_path_spoiled_by_the_settings_heals(real):
    merge(real, ".claude/settings.json", env={"PATH": "~/tools:${PATH}"})
    pane, pid = lead_of(real)
    ask_for(real, pane, "checker")
    real.shows(pane, NO_PANE)
    result = triage_spawn(pid, real)
    assert result.verdict == "missing-dependency" and NO_PANE in result.findings[0].message
    spoiled = loud(real)["hops.settings-path"]
    assert result.findings[0].fix == spoiled["fix"] and real.run(spoiled["fix"]).status == 0
    real.tmux("kill-pane", "-t", pane)
    pane, pid = lead_of(real)
    ask_for(real, pane, "checker")
    assert once_running(real, pid).verdict == "path-healthy" and not loud(real)


def test_a_teammate_from_its_start_to_its_death(real):
    pane, pid = lead_of(real, PATH=f"{real.env['PATH']}:{real.home}")
    assert "manual mode" in real.screen(pane) and triage_spawn(pid, real).verdict == "path-healthy"
    ask_for(real, pane, "checker")
    result = once_running(real, pid)
    assert result.verdict == "path-healthy" and not codes(result, "warning", "error")
    assert "cmux" not in every_form(result)

    (mate,) = result.teammates
    os.kill(mate.pid, signal.SIGKILL)
    # After a kill, tmux does not always print its "Pane is dead".
    lab.wait_for(lambda: real.tmux("display", "-p", "-t", mate.pane, "#{pane_dead}") == "1")
    for state in ("dead", "no agent"):
        result = triage_spawn(pid, real)
        (warning,) = [each for each in result.findings if each.severity != "info"]
        assert warning.evidence == {"pane": mate.pane, "state": state}
        real.tmux("respawn-pane", "-k", "-t", mate.pane, "/bin/sh")


@pytest.mark.needs("zsh")
def test_a_teammate_whose_shell_resets_path(real):
    tools = real.write("tools/x", "").parent
    pane, pid = lead_of(real, PATH=f"{tools}:{real.env['PATH']}")
    real.write(".zshenv", f"PATH={real.env['PATH']}\n")
    real.tmux("set", "-g", "default-shell", real.run("command -v zsh").stdout.strip())
    ask_for(real, pane, "checker")
    (warning,) = [each for each in once_running(real, pid).findings if each.severity != "info"]
    assert warning.evidence["lacks"] == [str(tools)]


def test_an_ask_rule_is_waiting_and_another_product_s_shim_is_shadowed(real):
    shim = real.write("mux/tmux", "#!/bin/sh\necho %1\n", executable=True)
    env = {"PATH": f"{real.env['PATH']}:{shim.parent}", "TMUX": f"{real.root}/none,1,0"}
    pane, pid = lead_of(real, **env)
    ask_for(real, pane, "checker")
    real.shows(pane, NO_PANE)
    result = triage_spawn(pid, real)
    assert result.verdict == "shadowed" and NO_PANE in result.findings[0].message
    merge(
        real, ".claude/settings.json", permissions={"ask": ["Agent"], "disableAutoMode": "disable"}
    )
    pane, pid = lead_of(real)
    ask_for(real, pane, "checker")
    lab.wait_for(lambda: triage_spawn(pid, real).evidence["screen"] == "permission")
    assert triage_spawn(pid, real).verdict == "waiting"


def furnish(real):
    real.script(".local/bin/docs-server", LINGERS)
    docs = {"docs": {"command": "docs-server"}}
    status = {"type": "command", "command": "cat | wc -c"}
    merge(real, ".claude/settings.json", hooks=hooks("git status >/dev/null"), statusLine=status)
    merge(real, ".claude.json", mcpServers=docs)
    merge(real, ".gemini/settings.json", mcpServers=docs, hooks=hooks("cat", "SessionEnd"))
    local = {"docs": {"type": "local", "command": ["docs-server"]}}
    merge(real, ".config/opencode/opencode.json", mcp=local)
    config = real.home / ".codex/config.toml"
    real.write(config, f'{config.read_text()}\n[mcp_servers.docs]\ncommand = "docs-server"\n')
    real.write(".copilot/mcp-config.json", json.dumps({"mcpServers": docs}))


@pytest.fixture(scope="module")
def furnished(real_agents):
    """One of each agent, with hooks, and with a server that outlasts it."""
    with lab.real_fleet() as real:
        furnish(real)
        serving = real.write("app/serving", "")
        for kind in AGENTS:
            before = serving.read_text()
            real.launch(kind)
            lab.wait_for(lambda before=before: serving.read_text() != before, f"{kind}'s server")
        yield real


@pytest.mark.xdist_group("furnished")
def test_a_healthy_fleet_gets_no_warning_and_a_lost_server_is_seen_by_all(furnished):
    check = diagnose(furnished)["hops"]
    assert not codes(check, "warning", "error")
    assert [each.status for each in check.results[0].started] == ["ok"] * 8
    program = furnished.home / ".local/bin/docs-server"
    lost = program.rename(furnished.root / "lost")
    loud_codes = codes(diagnose(furnished)["hops"], "warning", "error")
    lost.rename(program)
    assert loud_codes == ["hops.broken-server"] * 5


@pytest.mark.xdist_group("furnished")
@pytest.mark.parametrize("kind", ["claude", "gemini", "opencode", "copilot"])
def test_a_killed_agent_leaves_its_server_behind(furnished, kind):
    assert not orphans(furnished)
    (agent,) = [agent for agent in take_census(furnished).agents if agent.agent == kind]
    for pid in reversed(agent.agent_pids):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    (finding,) = lab.wait_for(lambda: orphans(furnished))
    assert "`docs`" in finding.message and finding.evidence["memory"] > 1e6
    furnished.run(finding.fix)
    lab.wait_for(lambda: not orphans(furnished))
