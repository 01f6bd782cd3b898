"""Real agents behind the lab's stand-in cmux: their states, `ask`, dialogs, and coming back."""

import json

import pytest

import panelore
from panelore.host.terminals import until
from panelore.lab.restarts import Tab, session_file
from panelore.lab.surfaces import behind_cmux

LONG = 60  # seconds
ESCALATE = {"cmd": "touch new", "sandbox_permissions": "require_escalated", "justification": "y"}
AGENTS = {  # the arguments, and an order that makes it ask for a permission
    "claude": ((), 'CALL: Write {"file_path": "/nowhere", "content": "x"}'),
    "codex": (("-s", "read-only"), f"CALL: exec_command {json.dumps(ESCALATE)}"),
}


def row_when(app, state, waiting_for=None):
    """The one agent's row, once it is in this state."""

    def rows():
        return [(row.state, row.waiting_for) for row in panelore.status(app).agents]

    assert until(lambda: rows() == [(state, waiting_for)], LONG, longest_pause=1), rows()
    return panelore.status(app).agents[0]


def drop_at_restart(app, row, argv):
    """Restart cmux, which has saved this agent's tab and does not bring it back."""
    shell = Tab("shell", "shell", "fleet", str(app.home))
    tab = Tab("api", "api", "fleet", row.directory, row.session, bound=False)
    before, after = session_file([shell, tab], "0.64.21", 0), session_file([shell], "0.64.21", 1)
    terminal = before["windows"][0]["tabManager"]["workspaces"][0]["panels"][1]["terminal"]
    terminal["agent"] |= {"kind": row.agent, "launchCommand": {"arguments": argv}}
    files = "Library/Application Support/cmux/session-com.cmuxterm.app"
    app.write(f"{files}-previous.json", json.dumps(before))
    app.write(f"{files}.json", json.dumps(after))
    app.stop()
    app.start()
    assert until(lambda: not panelore.status(app).agents, LONG, longest_pause=1)


@pytest.mark.parametrize("kind", AGENTS)
def test_an_agent_behind_cmux_is_seen_asked_spared_and_restored(real, kind):
    app, (arguments, needs_permission) = behind_cmux(real), AGENTS[kind]
    pane = app.launch(kind, *arguments)

    session = app.tell(pane, "SLOW: 600\nSAY: done").session
    row_when(app, "working")
    app.model.hurry.set()
    row = row_when(app, "idle")
    assert (row.pane, row.session, row.address) == (pane, session, f"pl1:cmux:{pane}")
    if not arguments:  # a read-only sandbox could not write the answer down
        assert app.inside(pane, "panelore whoami --address") == row.address
        row_when(app, "idle")
    asked = panelore.ask(row.address, "Two lines:\nSAY: forty-two", timeout=LONG, machine=app)
    assert asked.answer == "forty-two"

    app.tell(pane, needs_permission)
    row_when(app, "waiting", "permission")
    with pytest.raises(panelore.Refused, match="dialog"):
        panelore.send(row.address, "never-sent", machine=app)
    assert panelore.focus_next(app).pane == pane
    row_when(app, "waiting", "permission")
    assert "never-sent" not in app.screen(pane) and not app.model.heard("never-sent")
    assert not (app.home / "app/new").exists()
    app.tmux("send-keys", "-t", pane, "Escape")
    row_when(app, "idle")

    drop_at_restart(app, row, [kind, *arguments])
    applied = panelore.apply_restore(machine=app)
    (back,) = [saved for saved in applied.panes if saved.agent]
    assert (back.outcome, back.made, back.started) == ("restored", True, True), back
    assert row_when(app, "idle").session == session
    assert panelore.ask(back.pane, "Again:\nSAY: back", timeout=LONG, machine=app).answer == "back"
    assert app.model.heard("SAY: back")[0].session == session
    assert app.screen(app.first) == "$"  # nothing ever went to the focused shell
