"""A fleet of the real agents is saved, killed and rebuilt. The scripted model is the witness."""

from msgspec.structs import replace
from support import SECRET, cli, cli_json, codes

from panelore import lab, read_snapshot, snapshot
from panelore.host import processes, terminals
from panelore.lab.real.fleets import INSTALLS


def start_fleet(real, crew):
    """Each conversation's server, pane, kind and last exchange with the model, by a name."""
    talks = {}

    def talk(name, server, pane, kind="claude"):
        talks[name] = server, pane, kind, server.tell(pane, f"I-am-{name}-now")

    real.write("app/mcp.json", '{"mcpServers": {}}')
    private = ("--settings", f'{{"env": {{"KEY": "{SECRET}"}}}}', "--mcp-config", "mcp.json")
    talk("plain", real, plain := real.launch("claude"))
    cleared = real.launch("claude", "--model", "claude-haiku-4-5", *private, beside=plain)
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
    return talks


def settled(real):
    """A snapshot, once every agent has written down its conversation."""
    taken = snapshot(machine=replace(real, socket=None))
    return sum(pane.recorded for pane in taken.panes) == 7 and not codes(taken, "warning")


def test_each_agent_goes_on_with_its_own_history_and_model(real):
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
    assert "cart" in [pane.name for pane in before.panes]
    pids = [row["pid"] for row in cli_json(real, "status")[1]["agents"]]
    real.stop(), crew.stop()
    lab.wait_for(lambda: not any(map(processes.process, pids)), "the agents to end")
    assert {p["outcome"] for p in cli_json(real, "restore", "before.json")[1]["panes"]} == {
        "dropped"
    }

    script = cli(real, "restore", "before.json", "--script").stdout
    assert SECRET not in script + (real.home / "before.json").read_text()
    real.write("rebuild.sh", script)
    try:
        runs = [real.run("sh rebuild.sh") for _ in range(2)]
    finally:
        for server in (real, crew):
            real.adopt(int(server.tmux("display", "-p", "#{pid}")))
    assert [(run.status, run.stderr) for run in runs] == [(0, "")] * 2
    assert [server.tmux(*shape) for server in (real, crew)] == shapes
    for name, (server, _, kind, earlier) in talks.items():
        server.shows(spots[name], f"I-am-{name}-now")
        server.shows(spots[name], INSTALLS[kind].ready if kind != "opencode" else "ctrl")
        later = server.tell(spots[name], "go on")
        remembered = {
            each for each in (*talks, "discarded") if f"I-am-{each}-now" in str(later.history)
        }
        assert remembered == ({"fork", "plain"} if name == "fork" else {name})
        assert (later.session, later.answer.model) == (earlier.session, earlier.answer.model)
    assert "plan mode" in real.screen(spots["worktree"])
    status, found = cli_json(real, "restore", "before.json")
    assert (status, [pane for pane in found["panes"] if pane["outcome"] != "restored"]) == (0, [])
    assert "cart" in [pane.name for pane in snapshot(machine=real).panes]
