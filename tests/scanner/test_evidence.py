"""Squads and plans. The repositories are real, and the transcripts are synthetic."""

import shutil
import time

import pytest

import panelore
from panelore.lab.histories import ANALYSIS, DAY, HOUR, Recording, Repository


def squads(world, **options):
    found = panelore.scan(world, **options).squads
    return [(squad.confidence, squad.lead, set(squad.workers)) for squad in found]


def after(world, lead, directory, later=0, **fields):
    ago = time.time() - lead.clock - later
    return Recording(world, f"{directory}{later}{fields}", directory, ago, **fields).work(6)


@pytest.mark.parametrize(
    ("line", "failed", "later", "linked"),
    [
        ("git worktree add ../w", False, 5 * 60, True),
        ("git worktree add ../w", False, 5 * HOUR, False),
        ("git worktree add ../$NAME", False, 60, True),
        ("git worktree add ../w", False, 3 * DAY, False),
        ("git worktree add ../w", False, -2 * HOUR, False),
        ("git worktree add ../w", True, 60, False),
        ("git worktree add ../other", False, 60, False),
        ("echo git worktree add ../w", False, 60, False),
        ("cd ../w && claude -p go &", False, 5, True),
        ("cd ../w && claude -p go", False, HOUR, False),
        ("cd ../w && claude -p go", True, 60, False),
        ("tmux send-keys -t w claude Enter", False, 5, False),
    ],
)
def test_links(world, line, failed, later, linked):
    shop = Repository.create(world, "shop")
    shop.worktree("w", "w")
    lead = Recording(world, "lead", "shop", 5 * DAY).bash(line, failed=failed)
    worker = after(world, lead, "w", later)
    assert squads(world) == [("linked", lead.id, {worker.id})] * linked
    assert panelore.scan(world).sessions.worker == linked


def test_a_launch_into_another_repository_is_no_squad(world):
    for name in ("shop", "blog"):
        Repository.create(world, name)
    lead = Recording(world, "lead", "shop").bash("cd ../blog && claude -p go")
    after(world, lead, "blog", entrypoint="sdk-cli")
    assert squads(world) == []
    assert panelore.scan(world).sessions.worker == 1


def test_a_headless_launch_does_not_claim_a_person_in_the_same_folder(world):
    lead = Recording(world, "lead", "shop").bash("claude -p go &")
    worker = after(world, lead, "shop", entrypoint="sdk-cli")
    after(world, lead, "shop")
    assert squads(world) == [("linked", lead.id, {worker.id})]


@pytest.mark.parametrize("shown", ["call", "result", "lines", "implicit"])
def test_teams(world, shown):
    lead = Recording(world, "lead", "shop", 9 * DAY)
    team = f"session-{lead.id[:8]}" if shown == "implicit" else "red"
    if shown == "call":
        lead.call("TeamCreate", team_name=team)
    elif shown == "result":
        blocks = [{"type": "tool_result", "tool_use_id": "1"}]
        lead.write("user", message={"content": blocks}, toolUseResult={"team_name": team})
    elif shown == "lines":
        lead.fields["teamName"] = team
    lead.say("Go.")
    mates = {after(world, lead, "shop", teamName=team, agentName=name).id for name in "ab"}
    after(world, lead, "blog", teamName=team, agentName="elsewhere")
    after(world, lead, "shop", 4 * DAY, teamName=team, agentName="days later")
    after(world, lead, "shop").write("agent-name", agentName="only a label")
    assert squads(world) == [("linked", lead.id, mates)]


@pytest.mark.parametrize("shown", ["founder", "address", "lines"])
def test_teammates_with_no_names(world, shown):
    lead = Recording(world, "lead", "shop", DAY, teamName="red")
    if shown == "founder":
        lead.fields["agentName"] = "architect"
        lead.call("TeamCreate", team_name="red")
    elif shown == "address":
        blocks = [{"type": "tool_result", "tool_use_id": "1"}]
        lead.write("user", message={"content": blocks}, toolUseResult={"agent_id": "a@red"})
    mates = {after(world, lead, "shop", later, teamName="red").id for later in (5, 10)}
    if shown == "lines":
        lead.work(6)
    assert squads(world) == [("linked", lead.id, mates)]
    assert panelore.scan(world).sessions.human == 1


def test_a_lead_that_starts_afresh_is_not_its_own_teammate(world):
    after(world, Recording(world, "lead", "shop", teamName="red"), "shop", 30, teamName="red")
    assert squads(world) == []


def test_a_plan_that_only_the_result_quotes(world):
    session = Recording(world, "lead", "shop")
    call = {"type": "tool_use", "id": "1", "name": "ExitPlanMode", "input": {}}
    result = {"type": "tool_result", "tool_use_id": "1", "content": "## Approved Plan:\ncart.py"}
    session.write("assistant", message={"content": [call]})
    session.write("user", message={"content": [result]}).bash("sed -i s/a/b/ cart.py")
    assert [plan.kind for plan in panelore.scan(world).plans] == ["plan mode"]


def test_a_lead_that_returns_days_later_leads_two_squads(world):
    lead = Recording(world, "lead", "shop", 9 * DAY).bash("git worktree add ../a")
    first = after(world, lead, "a")
    second = after(world, lead.wait(3 * 24 * 60).bash("git worktree add ../b"), "b")
    assert squads(world) == [("linked", lead.id, {first.id}), ("linked", lead.id, {second.id})]


@pytest.mark.parametrize(
    ("one", "other", "joined"),
    [
        ("shop", "shop/.claude/worktrees/a", True),
        ("shop/.worktrees/a/src", "shop/.worktrees/b", True),
        ("shop-worktrees/a", "shop-worktrees/b", True),
        ("conductor/workspaces/shop/a", "conductor/workspaces/shop/b", True),
        ("code/shop", ".marvin/worktrees/shop/a", True),
        ("code/shop", ".codex/worktrees/1f2e/shop", True),
        ("code/shop", "code/wt/shop/a", True),
        ("shop/.worktrees/a", "shop/.worktrees/a/src", False),
        ("shop", "shop", False),
        ("shop", "shop/src", False),
        ("shop", "shop-docs", False),
        ("worktrees/a", "worktrees/b", False),
        ("one/shop/.worktrees/a", "two/shop/.worktrees/b", False),
        ("conductor/workspaces/shop/a", "conductor/workspaces/blog/b", False),
    ],
)
def test_layouts_with_nothing_on_disk(world, one, other, joined):
    ids = {Recording(world, name, path).work(6).id for name, path in (("1", one), ("2", other))}
    assert squads(world) == [("concurrent", None, ids)] * joined


@pytest.mark.parametrize("fate", ["kept", "deleted", "removed"])
def test_worktrees_find_their_repository(world, fate):
    shop, ids = Repository.create(world, "code/shop"), set()
    for name in ("one", "two"):
        tree = shop.worktree(f"code/shop-{name}", name)
        ids.add(Recording(world, name, tree.path, gitBranch=name).work(6).id)
        if fate == "deleted":
            shutil.rmtree(tree.path)
        elif fate == "removed":
            shop.git("worktree", "remove", tree.path)
    Recording(world, "unrelated", "code/shop-docs", gitBranch="main").work(6)
    assert squads(world) == [("concurrent", None, ids)]


def test_a_worktree_record_names_the_repository(world):
    for name in ("a", "b"):
        state = {"originalCwd": str(world.home / "shop"), "worktreePath": f"/anywhere/{name}"}
        session = Recording(world, name, "shop").write("worktree-state", worktreeSession=state)
        session.work(6).write("worktree-state", worktreeSession=None)
    assert [confidence for confidence, _, _ in squads(world)] == ["concurrent"]


def test_idle_time_forks_and_background_agents_are_no_overlap(world):
    idle = Recording(world, "idle", "shop/.worktrees/a", DAY + HOUR).work(4).wait(180).work(4)
    Recording(world, "busy", "shop/.worktrees/b").work(20)
    Recording(world, "background", "shop/.worktrees/c", sessionKind="bg").work(20)
    fork = Recording(world, "fork", "shop/.worktrees/d", HOUR)
    copied = idle.file.read_text().replace(idle.id, fork.id)
    fork.file.write_text(copied.replace(".worktrees/a", ".worktrees/d"))
    fork.say("On we go.")
    assert squads(world) == []
    assert len(squads(world, idle_minutes=600)) == 1


def test_a_resumed_session_does_not_join_days(world):
    long = Recording(world, "long", "shop", 5 * DAY)
    monday = after(world, long, "shop/.worktrees/a")
    thursday = after(world, long.work(6).wait(3 * 24 * 60), "shop/.worktrees/b")
    long.work(6)
    assert [ids for _, _, ids in squads(world)] == [{long.id, monday.id}, {long.id, thursday.id}]


STEPS = {
    "three": lambda s: s.bash("gh issue view 1; gh issue view 2").bash("gh issue view 3"),
    "two": lambda s: s.bash("gh issue view 1; gh issue view 2").bash("gh issue view 2 -c"),
    "failed": lambda s: s.bash("for n in 1 2 3; do gh issue view $n; done", failed=True),
    "mcp": lambda s: [s.call("mcp__github__issue_read", issue_number=n) for n in (1, 2, 3)],
    "long": lambda s: s.say(ANALYSIS),
    "split": lambda s: s.reply(*[{"type": "text", "text": "x" * 800}] * 2),
    "short": lambda s: s.say("x" * 800).say("x" * 800),
    "spawn": lambda s: s.call("Task"),
    "days": lambda s: s.wait(8 * 24 * 60),
    "plan": lambda s: s.call("ExitPlanMode", plan="Change src/cart.py for #7."),
    "empty": lambda s: s.call("ExitPlanMode", plan=""),
    "file": lambda s: s.call("Write", file_path=f"{s.directory}/PLAN.md", content="src/cart.py"),
    "shell": lambda s: s.bash("cat > docs/plans/cart.md <<EOF\nsrc/cart.py\nEOF"),
    "edit": lambda s: s.work(2, "src/cart.py"),
    "other": lambda s: s.work(2, "lib/cart.py"),
    "refused": lambda s: s.call("Edit", failed=True, file_path=f"{s.directory}/src/cart.py"),
    "close": lambda s: s.bash("gh pr create --body 'Closes #7'"),
}
PLANS = {
    "three long spawn": 1,
    "mcp split spawn spawn": 1,
    "two long spawn": 0,
    "failed long spawn": 0,
    "three short spawn": 0,
    "three long": 0,
    "spawn three long": 0,
    "three long days spawn": 0,
    "plan edit": 1,
    "plan close": 1,
    "file plan plan edit": 1,
    "shell edit": 1,
    "plan edit plan edit": 2,
    "edit plan": 0,
    "plan other": 0,
    "plan refused": 0,
    "plan days edit": 0,
    "empty edit": 0,
}


@pytest.mark.parametrize("steps", PLANS)
def test_plans(world, steps):
    session = Recording(world, "planner", "shop", 20 * DAY)
    for step in steps.split():
        STEPS[step](session)
    plans = panelore.scan(world).plans
    assert [plan.session for plan in plans] == [session.id] * PLANS[steps]


def test_thresholds_are_settings(world):
    session = Recording(world, "planner", "shop")
    for step in ("two", "short", "spawn"):
        STEPS[step](session)
    assert len(panelore.scan(world, issues=2, analysis_characters=800).plans) == 1


@pytest.mark.parametrize(("directory", "followed"), [("shop/.worktrees/a", 1), ("blog", 0)])
def test_a_plan_is_followed_only_in_its_own_repository(world, directory, followed):
    STEPS["plan"](Recording(world, "planner", "shop"))
    STEPS["edit"](Recording(world, "builder", directory, HOUR))
    assert len(panelore.scan(world).plans) == followed
