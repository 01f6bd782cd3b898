"""cmux's traps and failures, and the census under it. The cmux here is the lab's stand-in."""

import json
import os
import signal
import time

import msgspec
import pytest
from support import cli, cli_json, codes, every_form

import panelore
from panelore import Unavailable, lab
from panelore.agents.census import take_census
from panelore.core import limits
from panelore.host import processes
from panelore.lab.surfaces import CAPABILITY, behind_cmux
from panelore.multiplexers import trial
from panelore.multiplexers.cmux import cli as cmux_cli
from panelore.multiplexers.cmux.cli import Cmux, binary
from panelore.multiplexers.discovery import multiplexer_at
from panelore.multiplexers.interface import Unsupported
from panelore.multiplexers.tmux import listener


@pytest.fixture(scope="module")
def shared():
    with behind_cmux(lab.fleet()) as app:
        yield app, app.agent("api", "--name", "api"), app.agent("web", kind="gemini")


@pytest.fixture
def app(shared):
    yield shared[0]
    shared[0].admit("automation")
    shared[0].take_away()


@pytest.fixture
def api(shared):
    return shared[1]


def anywhere(app, **env):
    """The lab as a process outside cmux has it: no socket named, and none of cmux's variables."""
    return panelore.Machine(app.home, app.env.changed(CMUX_SOCKET_PATH=None, **env), None, app.pid)


def test_the_census_has_panes_titles_and_no_tmux(app, shared):
    census = take_census(anywhere(app))
    assert [server.multiplexer.name for server in census.servers] == ["cmux"]
    assert census.findings == ()
    found = [(agent.pane.id, agent.process.pid, agent.pane.directory) for agent in census.agents]
    assert found == [(agent.pane, agent.pid, str(app.home)) for agent in shared[1:]]
    assert census.agents[0].pane.title == "api"


@pytest.mark.parametrize("bad", ["", "surface:2", "%1", "5EA00001", "{id}\n", " {id}"])
def test_a_malformed_id_never_reaches_cmux(app, api, bad, monkeypatch):
    cmux = Cmux(app, app.socket)
    pane = msgspec.structs.replace(cmux.list_panes().pane(api.pane), id=bad.format(id=api.pane))
    monkeypatch.setattr(cmux_cli, "run", lambda *_: pytest.fail("cmux was called"))
    acts = [
        lambda: cmux.paste(pane, "x"),
        lambda: cmux.press(pane, "enter"),
        lambda: cmux.run_line(pane, "x"),
        lambda: cmux.read_screen(pane),
        lambda: cmux.focus(pane),
        lambda: cmux.close(pane),
    ]
    for act in acts:
        with pytest.raises(Unavailable, match="UUID"):
            act()


def test_an_older_release_is_refused_by_name_and_still_shows_its_text(app, api):
    app.take_away("terminal.paste", "terminal.replay")
    cmux = Cmux(app, app.socket)
    pane = cmux.list_panes().pane(api.pane)
    assert "`terminal.paste`" in cmux.lacks()["paste"] and "press" not in cmux.lacks()
    with pytest.raises(Unsupported, match=r"terminal\.paste"):
        cmux.paste(pane, "x")
    shown = cmux.read_screen(pane)
    assert "stand-in" in shown.text and shown.cursor is None


def test_a_text_too_long_for_one_call_is_refused(app, api):
    cmux = Cmux(app, app.socket)
    with pytest.raises(Unsupported, match="120,000 bytes"):
        cmux.paste(cmux.list_panes().pane(api.pane), "é" * 60_001)


def test_a_denied_socket_is_a_warning_and_the_hook_store_still_places_an_agent(app, api):
    app.admit("cmuxOnly")
    record = {"sessionId": "s1", "surfaceId": api.pane, "pid": api.pid, "updatedAt": time.time()}
    store = app.write(
        ".cmuxterm/claude-hook-sessions.json", json.dumps({"sessions": {"s": record}})
    )
    census = take_census(anywhere(app))
    store.unlink()
    assert codes(census, "warning") == ["host.cmux-silent"]
    (agent,) = census.agents
    assert (agent.pane.id, agent.tracked_session) == (api.pane, "s1")
    assert census.server_of(agent.pane) is None  # so it gets no address


def test_an_agent_that_only_inherited_a_surface_gets_no_address_there(app, api):
    idle = app.script("editor/claude", "input()")
    pid = app.spawn([idle], CMUX_SURFACE_ID=api.pane)
    record = {"sessionId": "s1", "surfaceId": api.pane, "pid": pid, "updatedAt": time.time()}
    store = app.write(
        ".cmuxterm/claude-hook-sessions.json", json.dumps({"sessions": {"s": record}})
    )
    addresses = {row.pid: row.address for row in panelore.status(app).agents}
    store.unlink()
    os.kill(pid, signal.SIGKILL)
    assert (addresses[api.pid], addresses[pid]) == (f"pl1:cmux:{api.pane}", None)


def test_the_shell_below_login_is_a_surfaces_first_process(app):
    login = app.home / "login"
    login.symlink_to("/bin/sh")
    surface = app.open("as on a Mac", f"exec {login} -c 'sleep 300; :'")
    cmux = Cmux(app, app.socket)

    def first_name():
        first = processes.process(cmux.list_panes().pane(surface).pid)
        return first and first.name

    lab.wait_for(lambda: first_name() == "sleep", "the process below login")
    assert cmux.list_panes().pane(surface).command == "sleep"
    app.tmux("kill-pane", "-t", surface)


def test_the_capability_admits_a_caller_and_is_never_shown(app):
    app.admit("cmuxOnly")
    inside = anywhere(app, CMUX_SOCKET_CAPABILITY=CAPABILITY)
    assert len(panelore.status(inside).agents) == 2
    for result in (panelore.status(inside), panelore.diagnose(inside)):
        assert CAPABILITY not in every_form(result)
    assert CAPABILITY not in repr(take_census(inside))


def test_a_stuck_app_is_a_timeout_whose_fix_works(app, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(cmux_cli.run.__kwdefaults__, "seconds", limits.PROBE_SECONDS / 8)
        os.kill(listener(app.socket), signal.SIGSTOP)
        (stuck,) = take_census(app).findings
    app.run(stuck.fix)
    assert stuck.code == "host.server-stuck" and take_census(app).findings == ()


def test_an_app_that_has_quit_is_only_a_note(fleet):
    app = behind_cmux(fleet)
    app.stop()
    assert codes(take_census(app)) == ["host.no-server"]


def test_another_program_named_cmux_is_passed_over(app):
    pypi = app.write(
        "venv/bin/cmux", "#!/bin/sh\n# from cmux_tui._main import main", executable=True
    )
    npm = app.write("node_modules/cmux/bin/cmux", "#!/bin/sh\n", executable=True)
    others = f"{pypi.parent}:{npm.parent}"
    found = binary(anywhere(app, PATH=f"{others}:{app.env['PATH']}"))
    assert found == str(app.home / ".local/bin/cmux")


def test_a_launchers_wrong_pane_is_found_by_the_audit(app):
    focused = Cmux(app, app.socket).list_panes().pane(app.first)
    lead = app.agent("lead", TMUX="/tmp/cmux-claude-teams/default,0,0", TMUX_PANE=focused.alias)
    (finding,) = panelore.audit_panes(app).findings
    app.tmux("kill-pane", "-t", lead.pane)
    assert (finding.code, finding.evidence["pids"]) == ("identity.wrong-claim", [lead.pid])


def test_selftest_holds_on_tmux_and_leaves_nothing(tmux_bin):
    with lab.fleet(tmux_bin) as fleet:
        status, said = cli_json(fleet, "selftest")
        assert fleet.tmux("list-panes", "-aF", "#{session_name} #D") == "fleet %0"
        fleet.stop()
        assert cli(fleet, "selftest").returncode == 2
    not_held = [step["method"] for step in said["methods"] if step["outcome"] != "held"]
    assert (status, not_held) == (0, ["notify"])  # nobody is attached


def test_selftest_fails_a_listing_that_lacks_the_new_pane(fleet, monkeypatch):
    steps = trial.Steps(multiplexer_at(fleet, fleet.socket), fleet.home)
    steps.new_session()
    monkeypatch.setattr(steps, "listed", lambda _: None)
    with pytest.raises(trial.Mismatch, match="not listed"):
        steps.list_panes()


def test_selftest_catches_a_paste_that_presses_return_and_puts_the_focus_back(app, monkeypatch):
    def careless(self, pane, text):
        return self.give(pane, "terminal.paste", text=text)

    monkeypatch.setattr(Cmux, "paste", careless)
    before = multiplexer_at(app, app.socket).list_panes().panes
    result = trial.selftest(app)
    (finding,) = result.findings
    assert finding.severity == "error" and finding.message.startswith("paste: ")
    after = multiplexer_at(app, app.socket).list_panes().panes
    assert [(pane.id, pane.focused) for pane in after] == [(p.id, p.focused) for p in before]
    assert app.notifications()[-1]["title"] == "panelore selftest"
