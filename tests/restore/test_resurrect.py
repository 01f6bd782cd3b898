"""tmux-resurrect's saves, the `last` link, and the evidence for a restart."""

import time

import pytest
from support import codes

from panelore import (
    apply_restore,
    diagnose,
    diff_restore,
    lab,
    read_snapshot,
    restore_script,
    snapshot,
)

FOLDER = ".tmux/resurrect"
AGENTS = [(n, f"job {n}", "/", f"claude -r af7a-{n}") for n in range(3)]
SHELLS = [(n, title, folder, "sh") for n, title, folder, _ in AGENTS]


def save(files, age, panes, first_id=0, session="main"):
    """A save from `age` seconds ago, which `last` then names."""
    stamp = time.strftime("%Y%m%dT%H%M%S", time.localtime(time.time() - age))
    path = files.save(f"{FOLDER}/tmux_resurrect_{stamp}.txt", *panes, first_id=first_id)
    path.write_text(path.read_text().replace("\tmain\t", f"\t{session}\t"))
    (path.parent / "last").unlink(missing_ok=True)
    (path.parent / "last").symlink_to(path.name)
    return path


@pytest.fixture
def live(files, fleet):
    """The same files, in a home whose server has just started."""
    return type(files)(fleet)


@pytest.mark.parametrize(
    ("earlier", "later", "restart"),
    [
        ((AGENTS, 40), (AGENTS[:2], 40), False),
        ((AGENTS, 0), (AGENTS[:2], 0), False),
        ((AGENTS, 40), (SHELLS, 40), False),
        ((AGENTS, 40), (AGENTS[:2], 0), True),
        ((AGENTS, 0), (AGENTS[1:], 0), True),
        ((AGENTS, 0), (SHELLS, 0), True),
        ((AGENTS, 0), (SHELLS[:1], 0, "0"), True),
    ],
)
def test_one_pair_gets_one_verdict(files, world, earlier, later, restart):
    pair = save(files, 1800, *earlier), save(files, 900, *later)
    named = diff_restore(*pair, world)
    assert named.restart == restart == bool(codes(named, "warning", "error"))
    (found,) = diagnose(world)["restore"].results
    assert (found.restart, found.findings) == (named.restart, named.findings)


def test_the_running_servers_start_decides_between_two_saves(live):
    older, newer = save(live, 900, AGENTS), save(live, -900, AGENTS[:2])
    assert diff_restore(older, newer, live.world).restart
    assert not diff_restore(save(live, -600, AGENTS), save(live, -1200, SHELLS), live.world).restart


@pytest.mark.parametrize("saved_since", [False, True])
def test_every_agent_came_back_as_a_shell(live, fleet, brief, saved_since):
    save(live, 1800, AGENTS, session="fleet")
    save(live, 900, AGENTS, session="fleet")
    panes = ["%0", fleet.open("job 1", cwd="/"), fleet.open("job 2", cwd="/")]
    fleet.tmux("send-keys", "-t", "%0", "cd /", "Enter")
    lab.wait_for(lambda: all(fleet.screen(pane).endswith("$") for pane in panes))
    if saved_since:
        save(live, -30, SHELLS, session="fleet")
    assert codes(diagnose(fleet)["restore"], "warning").count("restore.changed-agent") >= 2
    if saved_since:
        assert not codes(apply_restore(machine=fleet), "error")
    else:
        assert fleet.run(f"sh {fleet.write('s', restore_script(machine=fleet))}").status == 0
    expected = [(pane, f"af7a-{n}") for n, pane in enumerate(panes)]
    lab.wait_for(lambda: [(p.id, p.session) for p in snapshot(machine=fleet).panes] == expected)
    assert not codes(diagnose(fleet)["restore"], "warning", "error")


def test_a_pane_closed_since_the_last_save_is_only_information(live, fleet):
    save(live, -30, AGENTS, session="fleet")
    assert diagnose(fleet)["restore"].status == "info"


def test_the_saves_of_a_plugin_that_is_no_longer_used(live, fleet):
    save(live, 90 * 86_400, AGENTS)
    fleet.agent("api")
    assert diagnose(fleet)["restore"].status == "info"


@pytest.mark.parametrize("harm", ["empty", "gone", "cut", "blank", "blank twice"])
def test_a_last_link_that_is_no_good_is_pointed_at_the_good_save(files, world, harm):
    save(files, 3600, AGENTS)
    good = save(files, 2700, AGENTS)
    if harm == "blank twice":
        save(files, 1800, SHELLS[:1], session="0")
    bad = save(files, 900, SHELLS[:1], session="0")
    if "blank" not in harm:
        bad.write_text(good.read_text()[:60] if harm == "cut" else "")
    if harm == "gone":
        bad.unlink()
    (finding,) = [f for f in diagnose(world)["restore"].findings if "last-save" in f.code]
    assert finding.severity == "warning" and good.name in finding.message
    assert world.run(finding.fix).status == 0 and (good.parent / "last").samefile(good)
    assert diagnose(world)["restore"].status == "ok"


def test_a_fleet_that_was_closed_down_to_one_shell_is_not_a_bad_save(files, world):
    save(files, 1800, AGENTS, 40)
    save(files, 900, SHELLS[:1], 40)
    assert diagnose(world)["restore"].status == "info"


def test_lines_that_two_saves_wrote_at_once(files):
    path = save(files, 0, AGENTS)
    whole, lines = read_snapshot(path), path.read_text().splitlines(keepends=True)
    for doubled in (lines * 2, [line * 2 for line in lines]):
        path.write_text("".join(doubled))
        assert read_snapshot(path) == whole


def test_an_unreadable_folder_is_named(files, world, shut):
    shut(save(files, 0, AGENTS).parent)
    check = diagnose(world)["restore"]
    assert check.status == "crashed" and "resurrect: permission denied" in check.summary()
