"""`snapshot --keep`, and what a bare `restore` and the doctor make of it."""

import random
import stat
import time

import pytest
from support import cli, cli_json, codes

from panelore import InputError, diagnose, diff_restore, lab, restore_script, snapshot
from panelore.restore import kept
from panelore.restore.model import SavedPane, SavedWorkspace, Snapshot


def keep(fleet, times=1):
    return [snapshot(machine=fleet, keep=True) for _ in range(times)][-1]


def outcomes(diff):
    return {pane.title: pane.outcome for pane in diff.panes}


def test_an_empty_fleet_never_pushes_out_the_good_one(fleet):
    fleet.agent("api", "--resume", "af7a51b7")
    assert cli(fleet, "snapshot", "--keep").returncode == 0
    assert diagnose(fleet)["restore"].status == "ok"
    for _ in range(3):
        lab.reboot(fleet)
        keep(fleet, 4)
    folder = fleet.home / ".local/state/panelore/snapshots"
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir())]
    assert modes == [0o700, *[0o600] * 4]
    status, found = cli_json(fleet, "restore")
    assert (status, found["panes"][1]["outcome"]) == (1, "dropped")
    assert "restore.dropped-agent" in codes(diagnose(fleet)["restore"], "error")

    assert fleet.run("panelore restore --script | sh").status == 0
    lab.wait_for(lambda: diff_restore(machine=fleet).summary() == "2 of 2 panes restored.")


def test_with_no_server_nothing_is_kept_and_everything_is_dropped(fleet):
    fleet.agent("api")
    path = keep(fleet).path
    fleet.stop()
    assert cli(fleet, "snapshot", "--keep").returncode == 2
    diff = diff_restore(machine=fleet)
    assert (diff.before, set(outcomes(diff).values())) == (path, {"dropped"})


def test_agents_that_die_before_their_server(fleet):
    agent = fleet.agent("api", "--resume", "af7a51b7")
    keep(fleet)
    fleet.tmux("kill-pane", "-t", agent.pane)
    keep(fleet, 5)
    assert codes(diff_restore(machine=fleet)) == codes(diff_restore(machine=fleet), "info")
    lab.reboot(fleet)
    assert codes(diff_restore(machine=fleet), "error") == ["restore.dropped-agent"]


def test_what_came_back_and_was_closed_later_is_no_loss(fleet):
    for name in ("api", "web"):
        fleet.agent(name, "--resume", f"af7a-{name}")
    keep(fleet)
    lab.reboot(fleet)
    api = fleet.agent("api", "--resume", "af7a-api")
    keep(fleet)
    fleet.tmux("kill-pane", "-t", api.pane)
    keep(fleet, 5)
    diff = diff_restore(machine=fleet)
    assert outcomes(diff) == {"shell": "restored", "api": "closed", "web": "dropped"}
    assert "af7a-api" not in restore_script(machine=fleet)
    fleet.agent("web", "--resume", "af7a-web")
    keep(fleet)
    assert not diff_restore(machine=fleet).restart


def test_a_loss_can_be_dismissed_and_is_old_news_after_a_week(fleet, monkeypatch):
    fleet.agent("api")
    keep(fleet, 2)
    lab.reboot(fleet)
    keep(fleet)
    with monkeypatch.context() as later:
        later.setattr(time, "time", lambda now=time.time: now() + kept.WEEK + 60)
        assert not codes(diff_restore(machine=fleet), "warning", "error")
    (fix,) = [each.fix for each in diff_restore(machine=fleet).findings if "kept" in each.code]
    assert fleet.run(fix).status == 0
    assert not diff_restore(machine=fleet).findings


def test_the_state_folder_can_be_moved_and_damage_is_named(fleet, shut):
    cli(fleet, "snapshot", "--keep", XDG_STATE_HOME=f"{fleet.home}/state")
    assert len(list(fleet.home.glob("state/panelore/snapshots/*"))) == 1
    damaged = fleet.write(kept.kept_folder(fleet) / "20260101T000000.0Z.json", '{"format')
    keep(fleet, 5)
    assert damaged.exists() and codes(diff_restore(machine=fleet)) == ["restore.unreadable"]
    shut(damaged.parent)
    with pytest.raises(InputError, match="snapshots: permission denied"):
        diff_restore(machine=fleet)


def test_the_recipe_for_tmux(fleet):
    fleet.agent("api")
    loop = "while sleep 0.2; do panelore snapshot --keep >/dev/null 2>&1; done"
    fleet.tmux("source-file", str(fleet.write("conf", f"run-shell -b '{loop}'\n")))
    lab.wait_for(lambda: kept.read_kept(fleet, []))
    fleet.stop()
    assert outcomes(diff_restore(machine=fleet))["api"] == "dropped"


def test_the_recipe_for_cron(fleet):
    fleet.agent("api")
    crons = f"env -i HOME=$HOME PATH=/usr/bin:/bin TMUX_TMPDIR={fleet.root}"
    assert fleet.run(f"{crons} {fleet.root}/bin/panelore snapshot --keep").status == 0
    assert [pane.agent for pane in kept.read_kept(fleet, [])[0].panes] == [None, "claude"]


def test_each_sockets_last_fleet_survives_any_history():
    for seed in range(200):
        chance, files, truth, life = random.Random(seed), [], {}, {"a": 0, "b": 0}
        for moment in range(8 * 5):
            for socket in life:
                life[socket] += chance.random() < 0.1
            running = chance.sample(sorted(life), chance.randint(1, 2))
            homes = tuple(SavedWorkspace("w", {}, each, f"{each}@{life[each]}") for each in running)
            panes = tuple(
                SavedPane(title="", workspace=at, agent=chance.choice(["claude", None, None]))
                for at in range(len(homes))
            )
            new = Snapshot(source="tmux", taken_at=moment, workspaces=homes, panes=panes)
            truth |= {running[pane.workspace]: moment for pane in panes if pane.agent}
            moments = {each.taken_at: each for each in kept.worth_keeping([*files, new])}
            files = [moments[each] for each in sorted(moments)]
            assert set(truth.values()) <= moments.keys(), seed
            assert len(files) <= kept.NEWEST + kept.GOOD
