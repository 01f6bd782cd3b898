"""A fleet of the real agents is saved, killed and rebuilt. The scripted model is the witness."""

import pytest
from msgspec.structs import replace
from support import SECRET, cli_json, codes

from panelore import apply_restore, lab, read_snapshot, snapshot
from panelore.host import processes, programs, terminals
from panelore.lab.real.fleets import INSTALLS


def start_fleet(real, crew):
    """Each conversation's server, pane, kind and last exchange with the model, by a name."""
    talks = {}

    def talk(name, server, pane, kind="claude"):
        talks[name] = server, pane, kind, server.tell(pane, f"I-am-{name}-now")

    real.write("app/mcp.json", '{"mcpServers": {}}')
    limits = ("--mcp-config", "mcp.json", "--disallowedTools", "Bash(rm *)")
    talk("plain", real, plain := real.launch("claude"))
    cleared = real.launch("claude", "--model", "claude-haiku-4-5", *limits, beside=plain)
    discarded = real.tell(cleared, "I-am-discarded-now").session
    real.tmux("send-keys", "-t", cleared, "/clear")
    real.shows(cleared, "/clear")
    real.tmux("send-keys", "-t", cleared, "Enter")
    lab.wait_for(lambda: discarded not in snapshot(machine=real).to_json())
    talk("cleared", real, cleared)
    talk(
        "worktree",
        real,
        real.launch("claude", "-w", "cart", "-n", "cart", "--permission-mode", "plan"),
    )
    talk(
        "fork", crew, crew.launch("claude", "--resume", talks["plain"][3].session, "--fork-session")
    )
    codex = crew.launch("codex", "-m", "picked", "-s", "read-only", f"{SECRET} is the first prompt")
    lab.wait_for(lambda: real.model.heard("is the first prompt"))
    talk("codex", crew, codex, "codex")
    talk("gemini", crew, crew.launch("gemini", "-m", "gemini-2.5-flash", "--yolo"), "gemini")
    talk("opencode", real, real.launch("opencode"), "opencode")
    for name in ("copilot", "wingman"):
        talk(name, real, real.launch("copilot"), "copilot")
    return talks


def settled(real):
    """A snapshot, once every agent has written down its conversation."""
    taken = snapshot(machine=replace(real, socket=None))
    return sum(pane.recorded for pane in taken.panes) == 9 and not codes(taken, "warning")


def crash(*servers):
    pids = [row["pid"] for row in cli_json(servers[0], "status")[1]["agents"]]
    for server in servers:
        server.stop()
    lab.wait_for(lambda: not any(map(processes.process, pids)), "the agents to end")


def rebuild(line, *servers):
    """Run a restore, and return what it prints. The servers that it starts end with the lab."""
    try:
        done = programs.run(
            ["/bin/sh", "-c", line], servers[0].env, cwd=servers[0].home, seconds=300
        )
    finally:
        for server in servers:
            server.adopt(int(server.tmux("display", "-p", "#{pid}")))
    return done.status, done.stdout + done.stderr


@pytest.mark.slow
def test_each_agent_goes_on_with_its_own_history_limits_and_layout(real):
    crew = replace(real, socket=real.socket.replace("default", "crew"))
    crew.start()
    talks = start_fleet(real, crew)
    terminals.until(lambda: settled(real), 30)
    shape = ("list-panes", "-aF", "#I.#P #{pane_width}x#{pane_height}")
    shapes = [server.tmux(*shape) for server in (real, crew)]
    spots = {
        name: server.tmux("display", "-p", "-t", pane, "fleet:#I.#P")
        for name, (server, pane, *_) in talks.items()
    }
    _, taken = cli_json(real, "snapshot", "-o", "before.json")
    assert [f["message"] for f in taken["findings"] if f["severity"] != "info"] == []
    before = read_snapshot(real.home / "before.json")
    options = {pane.session: pane.options for pane in before.panes}

    script = "panelore restore before.json --script >rebuild.sh && sh rebuild.sh"
    for line in ("panelore restore before.json --apply", script):
        crash(real, crew)
        recalled = {pane["session"] for pane in cli_json(real, "restore")[1]["panes"]}
        assert recalled >= options.keys() - {None}  # by their own records, as nothing is kept
        status, said = rebuild(line, real, crew)
        assert status == 0 and "started 9 agents" in said, said
        status, said = rebuild(line, real, crew)
        assert status == 0 and "Starting" not in said, said
        assert [server.tmux(*shape) for server in (real, crew)] == shapes
        for name, (server, _, kind, earlier) in talks.items():
            server.shows(spots[name], f"I-am-{name}-now")
            server.shows(spots[name], INSTALLS[kind].ready if kind != "opencode" else "ctrl")
            later = server.tell(spots[name], f"go on, {len(line)}")
            history = str(later.history)
            remembered = {who for who in (*talks, "discarded") if f"I-am-{who}-now" in history}
            assert remembered == ({"fork", "plain"} if name == "fork" else {name})
            assert (later.session, later.answer.model) == (earlier.session, earlier.answer.model)
        assert "plan mode" in real.screen(spots["worktree"])
        status, found = cli_json(real, "restore", "before.json")
        assert (status, [p for p in found["panes"] if p["outcome"] != "restored"]) == (0, [])
        now = snapshot(machine=replace(real, socket=None))
        assert {pane.session: pane.options for pane in now.panes} == options
    assert "cart" in [pane.name for pane in now.panes]
    assert SECRET not in (real.home / "rebuild.sh").read_text() + before.to_json()


def test_an_agent_that_cannot_find_its_conversation_is_not_called_restored(real):
    (shell,) = (taken := snapshot(machine=real)).panes
    session = "af7a51b7-0000-4000-8000-000000000001"
    agent = {"directory": str(real.home / "app"), "options": (), "at_prompt": False}
    panes = [
        replace(
            shell,
            title=kind,
            id=kind,
            window=at,
            agent=kind,
            session=f"{session[:-1]}{at}",
            **agent,
        )
        for at, kind in enumerate(("claude", "codex", "gemini"), 1)
    ]
    applied = apply_restore(replace(taken, panes=tuple(panes)), machine=real)
    assert [pane.outcome for pane in applied.panes] == ["failed"] * 3, applied.panes
