"""Customization, from real repositories."""

import pytest
from support import cli_json, codes

import panelore
from panelore.core import limits
from panelore.host.git import checkout
from panelore.lab.histories import DAY, Recording, Repository

TEXT = "".join(f"rule {number}\n" for number in range(20))


@pytest.fixture
def shop(world):
    Recording(world, "session", "shop", model="claude-sonnet-4-5").say("Hello.")
    return Repository.create(world, "shop")


def changed(world, **options):
    return sorted(change.path for change in panelore.scan(world, **options).customizations)


def evidence(result):
    return next(each.evidence for each in result.comparison if each.name == "customization")


def test_which_files_count(world, shop):
    counted = [".claude/agents/a.md", ".claude/commands/a/b.md", ".claude/hooks/a.sh", ".mcp.json"]
    counted += ["AGENTS.md", 'any/café "x"\n/SKILL.md', "sub/CLAUDE.md"]
    for path in [*counted, "NOT-CLAUDE.md", "src/hooks/use.ts", "commands/a.md"]:
        world.write(shop.path / path, path)
    shop.git("add", "-A")
    shop.git("commit", "-m", "All")
    assert changed(world) == counted


def test_a_change_counts_once_across_rebases_and_picks(world, shop):
    shop.commit("CLAUDE.md", TEXT, ago=60 * DAY)
    tree = shop.worktree("tree", "tree")
    first = tree.commit("CLAUDE.md", TEXT + "mine\n", ago=DAY)
    tree.git("branch", "before-rebase")
    shop.commit("CLAUDE.md", "theirs\n" + TEXT, author="colleague@example.com")
    tree.git("rebase", "main")
    shop.git("cherry-pick", "-x", first)
    Recording(world, "in the worktree", tree.path).say("Hello.")
    assert [change.commit for change in panelore.scan(world).customizations] == [first]
    shop.commit("CLAUDE.md", "theirs\n" + TEXT + "mine\nmore\n")
    assert len(changed(world)) == 2
    assert len(changed(world, days=None)) == 3


def test_any_branch_counts_but_no_stash_or_old_work(world, shop):
    shop.git("worktree", "add", "--detach", "../loose")
    Repository(world, world.home / "loose").commit("a/SKILL.md", "a", author="DEV@example.com")
    shop.commit("b/SKILL.md", "b")
    shop.commit("c/SKILL.md", "c", ago=50 * DAY)  # backdated, on top of a recent commit
    shop.git("commit", "--amend", "--no-edit")
    shop.commit("old.txt", "", ago=50 * DAY)
    shop.commit("d/SKILL.md", "d", author="not-dev@example.com")
    world.write("shop/e/SKILL.md", "e")
    shop.git("add", "e")
    shop.git("stash")
    assert changed(world) == ["a/SKILL.md", "b/SKILL.md"]


def test_given_repositories_and_shallow_clones(world, shop):
    shop.commit("CLAUDE.md", "a")
    shop.commit("app.py", "b")
    for name, option in (("shallow", "--depth=1"), ("bare", "--bare")):
        shop.git("clone", option, "-c", "user.email=dev@example.com", f"file://{shop.path}", name)
    assert changed(world, repos=shop.path / "shallow") == []
    assert changed(world, repos=[shop.path / "bare", "~/shop"]) == ["CLAUDE.md"]


def test_nothing_committed_is_zero_and_a_write_is_unearned(world, shop):
    Recording(world, "writer", "shop").call("Write", file_path="CLAUDE.md", content="x")
    result = panelore.scan(world)
    assert (result.proxy.customization, evidence(result)) == (1, 0)
    assert list(result.to_frame("gaps").side) == ["unearned"]


@pytest.mark.parametrize("cause", ["no git repository", "user.email", "failed", "timed out"])
def test_not_measurable_is_not_zero(world, shop, cause, monkeypatch):
    if cause == "no git repository":
        shop.path.rename(world.home / "moved")
    elif cause == "user.email":
        shop.git("config", "user.email", "")
    elif cause == "failed":
        world.write("shop/.git/config", "[broken")
    else:
        monkeypatch.setattr(limits, "PROBE_SECONDS", 0.2)
        world.write(".local/bin/git", "#!/bin/sh\nexec sleep 60\n", executable=True)
    result = panelore.scan(world)
    assert evidence(result) is None and result.tokens.total
    assert codes(result) == ["scanner.not-measurable"]
    assert cause in result.findings[0].message


def test_no_git(world, shop):
    status, found = cli_json(world, "scan", PATH=str(world.home))
    assert (status, found["repositories"][0]["reason"]) == (0, "git is not installed")


def test_no_configured_program_runs(world, shop):
    shop.commit(".gitattributes", "* diff=trap filter=trap\n")
    for text in ("one\n", "two\n"):
        shop.commit("CLAUDE.md", text)
    shop.git("config", "uploadpack.allowFilter", "true")
    shop.git("clone", "-n", "--filter=blob:none", f"file://{shop.path}", "../partial")
    partial = Repository(world, world.home / "partial")
    trap = world.write("trap", f"#!/bin/sh\ntouch {world.home}/sprung\nexit 1\n", executable=True)
    for hook in ("post-index-change", "reference-transaction"):
        world.write(f"shop/.git/hooks/{hook}", trap.read_text(), executable=True)
    programs = "core.fsmonitor core.pager core.sshCommand diff.external diff.trap.textconv"
    programs += " diff.trap.command filter.trap.clean gpg.program remote.origin.uploadpack"
    settings = dict.fromkeys(programs.split(), trap) | {"user.email": "dev@example.com"}
    settings |= {"log.showSignature": "true", "protocol.file.allow": "always"}
    for repository in (shop, partial):
        for name, value in settings.items():
            repository.git("config", name, value)
    world.write(".gitconfig", f"[trace2]\nnormalTarget = {world.home}/sprung\n")
    for repository in (shop, partial):
        _, found = cli_json(world, "scan", "--repo", repository.path, GIT_EXTERNAL_DIFF=str(trap))
        assert len(found["customizations"]) == 2
    assert not (world.home / "sprung").exists()
    world.run("git -c trace2.normalTarget= --version; rm sprung; GIT_TRACE2=0 git -C shop status")
    assert (world.home / "sprung").exists()  # an ordinary git does run them


def test_an_empty_git_folder_is_no_repository(world):
    world.run("mkdir -p loose/.git loose/app; git init -q real; mkdir -p real/app/.git")
    assert checkout(f"{world.home}/loose/app") is None
    assert checkout(f"{world.home}/real/app").root == f"{world.home}/real"
