"""The script, run against real tmux servers that hold stand-in agents."""

import shutil

import pytest
from msgspec.structs import replace
from support import HOSTILE, PANELORE, ROOT, SECRET, cli, codes

from panelore import diff_restore, lab, read_snapshot, restore_script, snapshot
from panelore.core.text import command

SHAPE = "#{session_name}:#{window_index}.#{pane_index} #{pane_width}x#{pane_height}"


@pytest.fixture
def servers(tmux_bin):
    """A fleet that looks at every socket, and ends whatever servers a script starts."""
    with lab.fleet(tmux_bin) as fleet:
        fleet.write(".tmux.conf", "set -g default-command 'exec /bin/sh'\n")
        yield fleet
        for name in ("default", "crew"):
            fleet.run(f"tmux -L {name} kill-server")


def everywhere(fleet):
    return replace(fleet, socket=None)


def shape(fleet, name="default", more=""):
    return fleet.run(command("tmux", "-L", name, "list-panes", "-aF", SHAPE + more)).stdout


def rebuild(fleet, before, times=1, shell="sh"):
    fleet.write("rebuild.sh", restore_script(before, machine=everywhere(fleet)))
    runs = [fleet.run(f"{shell} rebuild.sh") for _ in range(times)]
    assert [(run.status, run.stderr) for run in runs] == [(0, "")] * times
    return runs[0].stdout


def agents(taken):
    panes = [pane for pane in taken.panes if pane.agent]
    return sorted((taken.place(p), p.session, p.options, p.directory, p.config_home) for p in panes)


def wait_for_agents(fleet, before):
    lab.wait_for(
        lambda: agents(snapshot(machine=everywhere(fleet))) == agents(before), "the agents"
    )


def test_two_servers_come_back_with_windows_layouts_and_options(servers):
    fleet, config = servers, servers.write("app/mcp.json", "{}")
    api = fleet.agent("api", "--model", "opus", "--mcp-config", "mcp.json", cwd=config.parent)
    editor = fleet.open("editor", "exec cat", beside=api.pane)
    fleet.agent("web", "--settings", f'{{"key": "{SECRET}"}}', SECRET, beside=editor)
    fleet.agent("own", CLAUDE_CONFIG_DIR=f"{fleet.home}/work")
    fleet.tmux("select-layout", "-t", api.pane, "main-vertical", ";", "movew", "-s", "2", "-t", "7")
    fleet.tmux("rename-window", "-t", api.pane, "shop front")
    fleet.run("tmux -L crew new -d -s crew -n tests 'exec codex --no-daemon resume 019a-77'")
    lab.wait_for(lambda: "stand-in" in fleet.run("tmux -L crew capture-pane -p").stdout)
    names = " #{?automatic-rename,,#{window_name}}"
    shapes = [shape(fleet, name, names) for name in ("default", "crew")]
    before = snapshot("~/before.json", everywhere(fleet))
    assert "--settings" in next(f.message for f in before.findings if "left-out" in f.code)
    fleet.run("tmux -L crew kill-server")
    fleet.stop()
    shutil.rmtree(fleet.socket.rpartition("/")[0])  # as a reboot empties /tmp

    said = rebuild(fleet, before.path, times=2)
    wait_for_agents(fleet, before)
    assert [shape(fleet, name, names) for name in ("default", "crew")] == shapes
    assert "editor (fleet:1.1): it ran cat" in said and "without --settings" in said
    assert SECRET not in (fleet.home / "rebuild.sh").read_text() + before.to_json()
    assert not codes(diff_restore(before, machine=everywhere(fleet)), "warning", "error")
    rebuild(fleet, before.path)
    assert [shape(fleet, name, names) for name in ("default", "crew")] == shapes


def test_what_is_back_is_left_alone_and_a_bare_shell_is_reused(fleet):
    first = fleet.agent("first", "--resume", "af7a51b7")
    fleet.agent("second", "--resume", "4fbeaa03", beside=first.pane)
    fleet.agent("third", "--resume", "7c2ae762")
    before = snapshot(machine=fleet)
    lab.reboot(fleet)
    back, shell = fleet.agent("second", "--resume", "4fbeaa03"), fleet.open("third")
    lab.wait_for(lambda: "$" in fleet.screen(shell))
    fleet.tmux("send-keys", "-t", shell, "touch half-typed ")
    assert rebuild(fleet, before, times=2).split() == ["first:", "started", "third:", "started"]
    wait_for_agents(fleet, before)
    assert "stand-in" in fleet.screen(shell) and not back.received()
    assert len(shape(fleet).splitlines()) == 4 and not (fleet.home / "half-typed").exists()
    assert "Nothing is missing" in rebuild(fleet, before)


def test_a_pane_that_is_in_use_gets_no_keys(fleet):
    fleet.agent("api", "--resume", "af7a51b7")
    before = snapshot(machine=fleet)
    lab.reboot(fleet)
    shell = fleet.open("api")
    lab.wait_for(lambda: "$" in fleet.screen(shell))
    fleet.write("rebuild.sh", restore_script(before, machine=fleet))
    fleet.tmux("send-keys", "-t", shell, "sh -c 'echo reading; read x; touch typed'", "Enter")
    lab.wait_for(lambda: "\nreading" in fleet.screen(shell))
    assert "left alone" in fleet.run("sh rebuild.sh").stdout
    assert "claude" not in fleet.screen(shell)


def test_a_pane_on_another_conversation_is_kept_and_the_old_one_opened_beside_it(fleet):
    fleet.agent("api", "--resume", "af7a51b7")
    before = snapshot(machine=fleet)
    lab.reboot(fleet)
    other = fleet.agent("api", "--resume", "4fbeaa03")
    rebuild(fleet, before, times=2)
    expected = {None, "af7a51b7", "4fbeaa03"}
    lab.wait_for(lambda: {pane.session for pane in snapshot(machine=fleet).panes} == expected)
    assert not other.received() and len(shape(fleet).splitlines()) == 3


def test_the_script_can_be_run_in_the_very_pane_that_it_reuses(fleet):
    fleet.tmux("send-keys", "-t", "%0", "claude --resume af7a51b7", "Enter")
    lab.wait_for(lambda: "stand-in" in fleet.screen("%0"))
    before = snapshot("~/before.json", fleet)
    lab.reboot(fleet)
    line = f"{command(*PANELORE)} restore before.json --script | sh"
    fleet.tmux("send-keys", "-t", "%0", line, "Enter")
    wait_for_agents(fleet, before)
    assert len(shape(fleet).splitlines()) == 1


def test_only_the_server_that_restarted_has_lost_anything(servers):
    closed = servers.agent("closed", "--resume", "af7a51b7")
    servers.run("tmux -L crew new -d -s fleet 'exec claude --resume 4fbeaa03'")
    lab.wait_for(lambda: "stand-in" in servers.run("tmux -L crew capture-pane -p").stdout)
    before = snapshot(machine=everywhere(servers))
    servers.tmux("kill-pane", "-t", closed.pane)
    servers.run("tmux -L crew kill-server")
    lab.wait_for(lambda: not shape(servers, "crew"))
    found = diff_restore(before, machine=everywhere(servers)).findings
    assert {f.evidence["session"]: f.severity for f in found} == {
        "af7a51b7": "info",
        "4fbeaa03": "error",
    }


def test_what_cannot_come_back_is_said(fleet):
    fleet.agent("mate", "--agent-name", "mate", "--team-name", "t", "--lead-verify-key", SECRET)
    fleet.agent("unknown", STANDIN_RECORDS="none")
    before = snapshot(machine=fleet)
    assert "restore.teammate" in codes(before, "warning")
    lab.reboot(fleet)
    said = rebuild(fleet, before)
    assert "mate (fleet:1.0): a teammate" in said and "mate: started" not in said
    assert "unknown (fleet:2.0): its conversation is unknown" in said


def test_an_agent_that_does_not_start_is_a_failure_and_can_be_tried_again(fleet):
    fleet.agent("api", "--resume", "af7a51b7")
    before = snapshot(machine=fleet)
    lab.reboot(fleet)
    program = fleet.home / ".local/bin/claude"
    hidden = program.rename(fleet.home / "hidden")
    fleet.write("rebuild.sh", restore_script(before, machine=fleet).replace("-lt 100", "-lt 20"))
    failed = fleet.run("sh rebuild.sh")
    assert failed.status == 1 and "api: did not start" in failed.stderr
    hidden.rename(program)
    rebuild(fleet, before)
    wait_for_agents(fleet, before)


@pytest.mark.parametrize("shell", ["sh", pytest.param("zsh", marks=pytest.mark.needs("zsh"))])
def test_hostile_names_stay_names(fleet, shell):
    for number, text in enumerate([*HOSTILE, "ends;", "-dash"]):
        folder = fleet.write(f"in {text}/file", "").parent
        fleet.agent("agent", "--name", text, "--resume", f"af7a-{number}", cwd=folder)
    taken = snapshot(machine=fleet)
    (home,) = taken.workspaces
    windows = tuple(replace(window, name="#(touch pwned) it's;") for window in home.windows)
    before = replace(taken, workspaces=(replace(home, name="#S `a b`;", windows=windows),))
    lab.reboot(fleet)
    rebuild(fleet, before, times=2, shell=shell)
    wait_for_agents(fleet, before)
    assert fleet.tmux("list-windows", "-aF", "#W").count("#(touch pwned) it's;") == len(windows)
    assert not list(fleet.root.rglob("pwned"))


def test_a_version_1_snapshot_is_rebuilt(fleet):
    stored = (ROOT / "tests/formats/snapshot-1.json").read_text("utf-8")
    fleet.write("old.json", stored.replace("/home/dev/my shop", str(fleet.home)))
    done = cli(fleet, "restore", "old.json", "--script", "--socket", fleet.socket, LANG="C")
    assert (done.returncode, done.stderr) == (0, "")
    assert fleet.run(command("sh", fleet.write("rebuild.sh", done.stdout))).status == 0
    session = read_snapshot(fleet.home / "old.json").panes[0].session
    lab.wait_for(lambda: session in [pane.session for pane in snapshot(machine=fleet).panes])
    assert "shop:1.1" in shape(fleet)


def test_for_cmux_it_only_says_what_to_run():
    with lab.restart(lose="search") as mac:
        said = mac.run(command("sh", mac.write("s", restore_script(machine=mac)))).stdout
        assert not mac.run("tmux ls").stdout
    assert said.startswith("search (storefront): open a tab") and "claude --resume" in said
