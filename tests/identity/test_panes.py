"""The pane audit, team configs, and the doctor's identity check."""

import json
import os
import signal
import time

import pytest
from support import HOSTILE, SECRET, cli_json, codes, every_form

import panelore
from panelore import lab
from panelore.agents.census import take_census
from panelore.agents.recognise import recognise
from panelore.core import limits
from panelore.doctor import run_check
from panelore.identity.checkup import check
from panelore.lab.fleets import plant_wrong_address
from panelore.multiplexers import tmux


def doctor(machine):
    return run_check("identity", lambda: check(machine, take_census(machine)))


def team(fleet, name, *panes, age=0, **lead):
    members = [{"name": f"m{n}", "tmuxPaneId": p, "prompt": SECRET} for n, p in enumerate(panes)]
    members.append({"name": "lead", "agentId": "lead", "tmuxPaneId": "in-process", **lead})
    config = {"name": name, "leadAgentId": "lead", "members": members}
    config["createdAt"] = (time.time() - age) * 1000
    return fleet.write(f".claude/teams/{len(name)}{name[0]}/config.json", json.dumps(config))


@pytest.mark.parametrize(
    ("name", "argv", "kind"),
    [
        ("2.1.59", ["/home/dev/.local/share/claude/versions/2.1.59"], "claude"),
        ("node", ["node", "/opt/node_modules/@anthropic-ai/claude-code/cli.js"], "claude"),
        ("node", ["node", "--no-warnings", "/usr/local/bin/gemini"], "gemini"),
        ("codex-x86_64-un", ["/opt/codex-x86_64-unknown-linux-musl"], "codex"),
        (".opencode", ["/opt/bin/.opencode"], "opencode"),
        ("node", ["node", "server.js", "claude"], None),
        ("tail", ["tail", "-f", "codex"], None),
    ],
)
def test_agents_are_recognised(name, argv, kind):
    assert recognise(name, argv) == kind


# Not `sleep`, whose environment macOS hides. It marks the moment at which it has started.
SLEEPER = """-S -c 'import os, time; open(f"{os.getpid()}.up", "w"); time.sleep(60)'"""


def test_each_verdict(fleet):
    server = f"{fleet.socket},1,0"
    settings = {
        "agrees": "",
        "differs": "TMUX_PANE=%0",
        "other server": f"TMUX={server}",
        "unset": "-u TMUX_PANE",
        "unreadable": "-i",
    }
    sleeper = f"{fleet.root}/bin/python3 {SLEEPER}"
    panes = {fleet.open(v, f"exec env {words} {sleeper}"): v for v, words in settings.items()}
    lab.wait_for(lambda: len(list(fleet.home.glob("*.up"))) == 5)
    audit = panelore.audit_panes(fleet)
    assert {c.lives_in: c.verdict for c in audit.processes if c.lives_in != "%0"} == panes
    assert codes(audit, "warning") == ["identity.wrong-claim"] * 2
    assert codes(audit, "info") == ["identity.unreadable-environment"]
    assert doctor(fleet).status == "warning"


def test_the_command_lists_children_and_orphans(fleet):
    orphan = int(fleet.ask("%0", f"(TMUX_PANE=%5 python3 {SLEEPER} & echo $!)"))
    fleet.adopt(orphan)
    lab.wait_for((fleet.home / f"{orphan}.up").exists)
    _, audit = cli_json(fleet, "panes", "--socket", fleet.socket)
    (found,) = [each for each in audit["processes"] if each["pid"] == orphan]
    assert (found["lives_in"], found["claims"]) == ("%0", "%5")


def test_the_doctor_speaks_of_its_own_pane_only_when_that_is_wrong(fleet):
    healthy = doctor(fleet)
    assert healthy.status == "ok" and [result.kind for result in healthy.results] == ["panes"]
    agent = fleet.agent("api", TMUX_PANE="%0")
    inside = doctor(panelore.Machine(fleet.home, fleet.env, fleet.socket, agent.pid))
    assert "identity.stale-variable" in codes(inside, "warning")


def test_the_planted_story_is_one_warning(fleet):
    agent = plant_wrong_address(fleet)
    (finding,) = doctor(fleet).findings
    assert (finding.severity, finding.evidence["pids"]) == ("warning", [agent.pid])


def test_many_wrong_panes_share_one_finding(fleet):
    for _ in range(8):
        fleet.open("wrong", f"exec env TMUX_PANE=%0 python3 {SLEEPER}")
    lab.wait_for(lambda: len(list(fleet.home.glob("*.up"))) == 8)
    (finding,) = panelore.audit_panes(fleet).findings
    assert len(finding.evidence["pids"]) == 8


@pytest.mark.parametrize("panes", [12, pytest.param(200, marks=pytest.mark.slow)])
def test_a_healthy_fleet_takes_one_call_and_gets_no_warning(fleet, monkeypatch, panes):
    fleet.agent("api")
    for _ in range(2):
        fleet.tmux(*["new-window", "-d", "exec sleep 600", ";"] * (panes // 2 - 1))
    fleet.tmux("new-session", "-d", "-t", "fleet")  # a grouped session lists each pane again
    calls, run = [], tmux.run
    monkeypatch.setattr(tmux, "run", lambda *a, **k: calls.append(a) or run(*a, **k))
    audit = panelore.audit_panes(fleet)
    assert (audit.panes, audit.agents, len(calls)) == (panes, 1, 1)
    assert codes(audit, "warning", "error") == []


def test_nested_and_neighbouring_servers_are_no_alarm(fleet):
    pane = fleet.open("outer", "TMUX= exec tmux -L inner -f /dev/null new claude")
    lab.wait_for(lambda: "stand-in" in fleet.screen(pane))
    everywhere = panelore.Machine(fleet.home, fleet.env, None, fleet.pid)
    audit = panelore.audit_panes(everywhere)
    assert (len(audit.servers), audit.agents, audit.findings) == (2, 1, ())
    assert "socket" in audit.to_frame().columns
    assert panelore.audit_panes(fleet).agents == 0
    assert doctor(everywhere).status == "ok"


def test_dead_and_shared_team_panes(fleet):
    api, web = fleet.agent("api").pane, fleet.open("web")
    team(fleet, "shop", api, web, "", "leader")
    assert panelore.audit_panes(fleet).findings == ()
    team(fleet, "shop", api, api, "%99")
    audit = panelore.audit_panes(fleet)
    assert codes(audit, "warning") == ["identity.team-dead-pane", "identity.team-shared-pane"]
    team(fleet, "shop", api)
    team(fleet, "other", api)
    assert codes(panelore.audit_panes(fleet)) == ["identity.team-shared-pane"]


def test_a_team_without_a_name_goes_by_its_folder(fleet):
    members = [{"name": name, "tmuxPaneId": "%0"} for name in ("api", "web")]
    fleet.write(".claude/teams/shop/config.json", json.dumps({"members": members}))
    (finding,) = panelore.audit_panes(fleet).findings
    assert finding.message.startswith("api@shop and web@shop share the pane %0.")


def test_a_finished_team_is_only_a_note(fleet):
    api = fleet.agent("api")
    team(fleet, "before this server", api.pane, api.pane, "%99", age=86_400)
    team(fleet, "shut down", "%98", "%99")
    audit = panelore.audit_panes(fleet)
    assert (codes(audit), codes(audit, "warning")) == (["identity.team-left-over"], [])


def test_a_running_lead_makes_its_dead_teammates_count(fleet):
    fleet.agent("lead")
    team(fleet, "shop", "%99", cwd=str(fleet.home))
    assert codes(panelore.audit_panes(fleet)) == ["identity.team-dead-pane"]


@pytest.mark.parametrize("text", ["", '{"members": [', '{"members": 3}', "\0\0\0", None])
def test_a_damaged_team_is_named_and_the_rest_checked(fleet, text):
    path = team(fleet, "broken")
    path.unlink()
    os.mkfifo(path) if text is None else path.write_text(text)
    team(fleet, "shop", "%0", "%0")
    audit = panelore.audit_panes(fleet)
    assert codes(audit) == ["identity.team-unreadable", "identity.team-shared-pane"]
    assert str(path) in audit.findings[0].message


def test_private_and_inert(fleet):
    agent = fleet.agent("api", SECRET, TOKEN=SECRET, TMUX_PANE="".join(HOSTILE))
    team(fleet, "".join(HOSTILE), agent.pane, agent.pane)
    audit = panelore.audit_panes(fleet)
    assert len(audit.findings) == 2 and SECRET not in every_form(audit)
    assert "\x1b" not in str(audit) and "<img" not in audit._repr_html_()


def test_arguments_in_a_process_name_stay_private(fleet):
    program = fleet.write(f"npm exec {SECRET}", "#!/bin/sh\necho up; read -r _", executable=True)
    pane = fleet.open("server", f"exec '{program}'")
    lab.wait_for(lambda: "up" in fleet.screen(pane))
    assert SECRET[:5] not in every_form(panelore.audit_panes(fleet))


def test_a_stopped_server_is_a_warning_whose_fix_works(fleet, monkeypatch):
    os.kill(int(fleet.tmux("display", "-p", "#{pid}")), signal.SIGSTOP)
    with monkeypatch.context() as patch:
        patch.setattr(limits, "PROBE_SECONDS", 0.3)
        stuck = doctor(fleet)
    (finding,) = stuck.findings
    assert stuck.status == "warning" and "stopped" in finding.message
    fleet.run(finding.fix)
    assert doctor(fleet).status == "ok"


def test_nothing_to_look_at_names_the_cause(fleet, monkeypatch):
    fleet.stop()
    stale = doctor(fleet)
    assert stale.status == "skipped" and fleet.socket in stale.summary()
    os.unlink(fleet.socket)
    assert (
        "no socket in" in doctor(panelore.Machine(fleet.home, fleet.env, None, fleet.pid)).summary()
    )
    monkeypatch.setattr(tmux, "USUAL_PLACES", ())
    bare = panelore.Machine(fleet.home, fleet.env.changed(PATH=""), None, fleet.pid)
    assert doctor(bare).status == "skipped" and "not installed" in doctor(bare).summary()
