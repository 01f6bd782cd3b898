"""Seeded restarts whose truth is known: no dropped pane is missed or invented."""

import random
from collections import Counter

import pytest
from msgspec.structs import replace

from panelore import diff_restore
from panelore.lab.restarts import GENERATIONS, Tab, session_file
from panelore.restore.formats.cmux import read_cmux


def fleet_of(chance, numbers):
    """Agents that only a session tells apart, shells with a folder of their own, and twins."""
    tabs = []
    for number in numbers:
        name, workspace = f"tab-{number}", f"space-{chance.randrange(3)}"
        kinds = [
            Tab(name, "Claude Code", workspace, f"/repo/{chance.randrange(2)}", f"s-{number}"),
            Tab(name, name, workspace, f"/own/{number}"),
            Tab(name, "twin", workspace, f"/twins/{chance.randrange(2)}"),
        ]
        tabs.append(chance.choice(kinds))
    return tabs


SEEDS = [range(15), pytest.param(range(15, 150), marks=pytest.mark.slow)]


@pytest.mark.parametrize("seeds", SEEDS, ids=["few", "many"])
@pytest.mark.parametrize("release", GENERATIONS)
def test_shuffle_rename_drop_add_and_twins(release, seeds, world):
    ids_kept = GENERATIONS[release]["id"] == "kept"
    for seed in seeds:
        chance = random.Random(seed)
        before = fleet_of(chance, range(chance.randint(2, 20)))
        before.sort(key=lambda tab: tab.workspace)  # the order in which a file lists them
        gone = chance.sample(before, chance.randrange(len(before) // 2 + 1))
        added = [
            Tab(f"new-{n}", f"new-{n}", "space-0", *chance.choice([("/repo/0", f"n-{n}"), ("/x",)]))
            for n in range(chance.randrange(3))
        ]
        after = [tab for tab in before if tab not in gone] + added
        for at, tab in enumerate(after):
            if tab.title != "twin" and chance.random() < 0.3:
                after[at] = replace(tab, title=f"renamed {at}", workspace=f"space-{at % 4}")
        chance.shuffle(after)
        pair = [read_cmux(session_file(t, release, n), "") for n, t in enumerate((before, after))]
        diff = diff_restore(*pair, world)

        assert len(diff.panes) == len(before) + len(added), seed
        lost, total = (Counter((t.directory, t.workspace) for t in ts) for ts in (gone, before))
        for tab, change in zip(before, diff.panes, strict=False):
            expected = "dropped" if tab in gone else "restored"
            alike = tab.directory, tab.workspace
            if tab.title == "twin" and not ids_kept and 0 < lost[alike] < total[alike]:
                expected = "ambiguous"
            assert (change.title, change.outcome) == (tab.title, expected), seed


@pytest.mark.parametrize("seeds", SEEDS, ids=["few", "many"])
def test_tmux_panes_without_sessions(files, seeds):
    """Titles are reset and some windows are lost; the window number decides among twins."""
    for seed in seeds:
        chance = random.Random(seed)
        before = [
            (n, f"title {n}", f"/repo/{chance.randrange(2)}", chance.choice(["claude", "zsh"]))
            for n in range(chance.randint(2, 12))
        ]
        kept = chance.sample(before, chance.randint(1, len(before)))
        after = [(n, "host", folder, line) for n, _, folder, line in kept]
        diff = diff_restore(files.save("a", *before), files.save("b", *after), files.world)
        expected = ["restored" if pane in kept else "dropped" for pane in before]
        assert [change.outcome for change in diff.panes] == expected, seed


@pytest.mark.slow
def test_thousands_of_twins(files):
    twins = [Tab(str(n), "zsh", "one", "/srv") for n in range(3000)]
    assert {change.outcome for change in files.diff(twins, twins).panes} == {"restored"}
    (finding,) = files.diff(twins, twins[2:]).findings
    assert finding.message.startswith("2 of 3,000 look-alike panes did not come back")


def test_twins_that_all_return_elsewhere_or_renamed(files):
    twins = [Tab(name, "zsh", "one", "/srv") for name in "abc"]
    for change in ({"workspace": "two"}, {"title": "other"}):
        diff = files.diff(twins, [*twins[:2], replace(twins[2], **change)])
        assert {change.outcome for change in diff.panes} == {"restored"}


def test_a_look_alike_is_a_doubt_and_not_a_match(files):
    keep, logs = Tab("a", "keep", "one", "/srv"), Tab("b", "logs", "one", "/srv")
    diff = files.diff([keep, logs], [Tab("c", "scratch", "one", "/srv"), keep])
    assert [change.outcome for change in diff.panes] == ["restored", "ambiguous", "new"]


def test_titles_that_are_cut_alike_still_tell_panes_apart(files):
    first, second = (Tab(name, f"vim KEY={name}", "one", "/srv") for name in "ab")
    diff = files.diff([first, second], [second])
    assert [(change.title, change.outcome) for change in diff.panes] == [
        ("vim …", "dropped"),
        ("vim …", "restored"),
    ]


def test_browsers_with_new_ids_and_titles(files):
    def saved(launch, *titles):
        def edit(workspaces):
            workspaces[0]["panels"] += [
                {"id": f"{launch}-{title}", "type": "browser", "title": title} for title in titles
            ]

        return files.cmux([Tab("a", "zsh", "one", "/srv")], launch, "0.64.21", edit)

    def pages(*later):
        diff = diff_restore(saved(0, "Docs", "Mail"), saved(1, *later), files.world)
        return {change.title: change.outcome for change in diff.panes[1:]}

    assert pages("Mail") == {"Docs": "dropped", "Mail": "restored"}
    assert pages("Mail", "Sign in") == {"Docs": "restored", "Mail": "restored"}


def test_agents_with_known_conversations_are_not_confused_with_one_shell(files):
    agents = [(n, "host", "/srv", f"claude -r af7a-{n}") for n in range(3)]
    before = files.save("a", *agents, first_id=9)
    diff = diff_restore(before, files.save("b", (7, "host", "/srv", "zsh")), files.world)
    assert sorted(pane.outcome for pane in diff.panes) == ["changed", "dropped", "dropped"]
    assert all(pane.command for pane in diff.panes)
