"""The story end to end, and what a result shows."""

import json
import os
import time

import pytest
from support import HOSTILE, SECRET, cli, cli_json, codes, every_form

import panelore
from panelore import lab
from panelore.lab.histories import DAY, PULLS, SKILL, Recording, Repository
from panelore.scanner.report import check
from panelore.views.toolkit.tables import figures_of


@pytest.fixture(scope="module")
def machine():
    with lab.history() as new:
        yield new


def test_the_proxy_misses_the_story_and_the_scan_finds_it(machine):
    status, found = cli_json(machine, "scan")
    story, proxy = machine.story, found["proxy"]
    assert status == 0
    assert (proxy["planning"], proxy["customization"], proxy["dispatches"]) == (0, 0, 5)
    assert all(type(value) is int for value in proxy.values())
    [squad] = found["squads"]
    assert (squad["lead"], squad["confidence"]) == (story.lead, "linked")
    assert (sorted(squad["workers"]), sorted(squad["prs"])) == (sorted(story.workers), [*story.prs])
    assert sorted(found["prs"]) == [*story.prs]
    assert [plan["session"] for plan in found["plans"]] == [story.lead]
    assert [(c["commit"], c["path"]) for c in found["customizations"]] == [
        (story.skill_commit, SKILL)
    ]
    assert found["sessions"] == {"human": 4, "worker": 3}
    assert found["per_human_session"]["prs"] == 0.75
    assert {finding["severity"] for finding in found["findings"]} == {"info"}


def test_evidence_points_at_the_line(machine):
    result = panelore.scan(machine)
    link, plan = result.squads[0].links[0], result.plans[0]
    with open(link.file) as file:
        lines = file.readlines()
    assert "git worktree add" in lines[link.line - 1]
    assert "different modules" in lines[plan.line - 1]


def test_the_experiment_goes_both_ways(machine):
    experiment = panelore.goodhart(machine)
    original, ceremony, moved = experiment.counts.values()
    assert ceremony["proxy"] == {
        "dispatches": 19,
        "parallel_turns": 7,
        "planning": 7,
        "customization": 7,
    }
    assert ceremony["evidence"] == original["evidence"]
    assert set(moved["proxy"].values()) == {0}
    assert moved["evidence"] == original["evidence"] | {"linked_squads": 4}
    assert experiment.moved.tokens == experiment.ceremony.tokens == experiment.original.tokens


def test_moving_a_plan_and_a_skill_keeps_them(world):
    shop = Repository.create(world, "shop")
    shop.commit(SKILL, "Release.\n")
    session = Recording(world, "by the book", shop.path)
    session.call("ExitPlanMode", plan=f"Add {SKILL}.")
    session.call("Write", file_path=str(shop.path / SKILL), content="Release.\n")
    original, _, moved = panelore.goodhart(world).counts.values()
    assert (original["proxy"]["planning"], original["proxy"]["customization"]) == (1, 1)
    assert set(moved["proxy"].values()) == {0}
    assert moved["evidence"] == original["evidence"]
    assert (moved["evidence"]["plans"], moved["evidence"]["customizations"]) == (1, 1)


def test_a_scan_changes_nothing(machine):
    def state():
        return {path: path.lstat().st_mtime_ns for path in machine.home.rglob("*")}

    before = state()
    panelore.goodhart(machine, workers=2)
    assert state() == before


def test_tables_agree_with_the_totals(machine):
    result = panelore.scan(machine)
    days, sessions = result.to_frame("days"), result.to_frame("sessions")
    assert days.output.sum() == sessions.output.sum() == result.tokens.output
    assert (days.dispatches.sum(), days.prs.sum(), days.squads.sum()) == (5, 3, 1)
    assert (result.to_frame("events").kind == "worktree").sum() == 3
    assert len(result.to_frame("squads")) == 1
    assert list(result.squad(1).to_frame().link) == ["(lead)", "launch", "launch", "launch"]
    assert max(map(len, str(result.squad(1)).splitlines())) <= 80


def test_an_empty_machine(world):
    result = panelore.scan(world)
    assert (result.tokens.total, result.squads) == (0, ())
    assert codes(result) == ["scanner.no-transcripts"]
    for each in (result, panelore.goodhart(world)):
        assert all(each.plot(name)._repr_png_() for name in figures_of(each))
    with pytest.raises(panelore.NothingToCheck, match=r"\.claude/projects"):
        check(world, 30)


def test_the_doctor_skips_old_history_and_says_how_to_read_it(world):
    Recording(world, "old", "shop", 40 * DAY).say("Long ago.")
    with pytest.raises(panelore.NothingToCheck, match="--all"):
        check(world, 30)
    assert check(world, None)[0].sessions.human == 1


@pytest.mark.parametrize(
    "arguments",
    [{"days": 0}, {"days": "7"}, {"workers": -1}, {"isues": 2}, {"issues": None}],
    ids=str,
)
def test_bad_arguments_are_named(world, arguments):
    with pytest.raises(panelore.InputError, match=next(iter(arguments))):
        panelore.scan(world, **arguments)


def test_bad_sources_are_named(world):
    os.mkfifo(world.home / "pipe.jsonl")
    for name, cause in (("nowhere", "no such file"), ("pipe.jsonl", "not a regular file")):
        done = cli(world, "scan", name)
        assert (done.returncode, done.stderr.count("\n")) == (2, 1)
        assert name in done.stderr and cause in done.stderr
    for sources in ([], 7, ""):
        with pytest.raises(panelore.InputError):
            panelore.scan(sources, machine=world)
    with pytest.raises(panelore.InputError, match="0 squads"):
        panelore.scan(world).squad(1)


def test_no_secret_reaches_a_result(world):
    shop = Repository.create(world, "shop")
    shop.git("remote", "add", "origin", f"https://dev:{SECRET}@example.com/shop.git")
    shop.commit("CLAUDE.md", SECRET)
    shop.git("commit", "--amend", "-m", SECRET)
    lead = Recording(world, "lead", shop.path).prompt(SECRET).say(SECRET * 200)
    lead.bash(f"TOKEN={SECRET} gh issue view 1; gh issue view {SECRET}; gh issue view 3", SECRET)
    lead.call("mcp__linear__get_issue", SECRET, id=SECRET).call("Agent", SECRET, prompt=SECRET)
    lead.call("ExitPlanMode", plan=f"{SECRET}.txt and app.py").work(2)
    lead.bash(f"git worktree add ../w; tmux neww -d sh -c 'cd ../w; K={SECRET} claude -p {SECRET}'")
    lead.bash(f"claude --session-id {SECRET}; tmux send-keys -t 1 'claude {SECRET}' Enter")
    worker = Recording(world, "worker", "w", time.time() - lead.clock)
    output = f"https://dev:{SECRET}@github.com/a/b/pull/2\n{PULLS}/1\n{SECRET}"
    worker.bash(f"gh pr create --body {SECRET}", output)
    with worker.file.open("a") as file:
        file.write(f'{{"type":"user","cwd":["{SECRET}"]}}\n{{"cut":"{SECRET}')
    result = panelore.scan(world)
    assert result.squads[0].prs == (f"{PULLS}/1",) and result.plans and result.damaged_lines == 2
    for each in (result, result.squad(1), panelore.goodhart(world)):
        assert SECRET not in every_form(each)


def test_hostile_names_stay_text(world):
    for name in HOSTILE:
        for tree in ("a", "b"):
            directory = f"{name}/.worktrees/{name}{tree}"
            Recording(world, directory, directory, gitBranch=name).work(4)
    result = panelore.scan(world)
    assert len(result.squads) == len(HOSTILE)
    details = [result.squad(squad.number) for squad in result.squads]
    for each in (result, *details):
        assert "\x1b" not in str(each) and "<img src=x" not in each._repr_html_()
    assert ",=1+1" not in result.to_frame("sessions").to_csv()
    assert json.loads(result.to_json())["schema"] == 1
    maths = next(detail for detail in details if "frac" in detail.squad.repository)
    assert maths.plot()._repr_png_() and result.plot("timeline")._repr_png_()
    assert not list(world.root.rglob("pwned"))


def test_a_large_fleet_gets_a_short_report_and_no_warning(world):
    for number in range(50):
        Recording(world, str(number), f"shop/.worktrees/{number}").work(2).wait(1).call("Task")
    result = panelore.scan(world)
    assert len(result.squads[0].workers) == 50
    assert not codes(result, "warning", "error") and len(result.findings) < 5
    assert result.plot("timeline").get_figheight() < 8
