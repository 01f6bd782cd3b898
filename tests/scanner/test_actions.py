"""What shell commands are taken to have done."""

import json
import random

import pytest

from panelore.agents.records import ToolCall
from panelore.scanner.commands import command_events, runs_script
from panelore.scanner.digests import fingerprint, mentions
from panelore.scanner.reading import created, events_of

URL = "https://github.com/a/b/pull/7"
PR = "pr attempt "
CASES = {
    "gh pr create --fill": [PR],
    "git push && url=$(GH_PAGER= gh -R a/b pr  create)": [PR],
    "bash -lc 'gh pr create'": [PR],
    "gh pr create --body 'Closes #4'": ["issue work #4", PR],
    "gh pr create --help": [],
    "echo gh pr create": [],
    "# gh pr create": [],
    "git commit -m 'then gh pr create; claude -p x'": [],
    "cat <<EOF\ngh pr create\ngit worktree add x\nEOF": [],
    "gh issue view 1 && gh issue view '#2' --json title": ["issue #1", "issue #2"],
    "gh issue view --repo a/b https://github.com/a/b/issues/3": ["issue #3"],
    "gh api repos/a/b/issues/3": ["issue #3"],
    "gh issue list": [],
    "for n in {1..2}; do gh issue view $n; done": ["issue #1", "issue #2"],
    'for n in $(seq 5 6); do gh issue view "${n}"; done': ["issue #5", "issue #6"],
    'ns=(1 2); for n in "${ns[@]}"; do gh issue view $n; done': ["issue #1", "issue #2"],
    "for n in $(gh issue list); do gh issue view $n; done": ["issue *"],
    "gh issue view $ISSUE": ["issue ?"],
    "echo 1 2 | xargs -n1 gh issue view": ["issue #1", "issue #2"],
    "printf '%s\\n' 1 2 | xargs -I{} sh -c 'gh issue view {}'": ["issue #1", "issue #2"],
    "seq 2 | while read n; do gh issue view $n; done": ["issue #1", "issue #2"],
    "git worktree add -b fix ../w main": ["worktree /code/w"],
    'git -C ~/app worktree add "my tree"': ["worktree /home/dev/app/my tree"],
    'D="$PWD/.worktrees"; git worktree add "$D/$NAME"': ["worktree /code/shop/.worktrees/*"],
    "mk() { git worktree add ../$1; }; mk a; mk b": ["worktree /code/a", "worktree /code/b"],
    "n=1; git worktree add /w/issue-$n/x-$n": ["worktree /w/issue-1/x-1"],
    "git log | head | cat\ngh pr create 2>&1": [PR],
    "git worktree list; git worktree remove x": [],
    "(cd ../w && nohup claude -p go &); claude -p go": ["launch /code/w", "launch /code/shop"],
    "claude -w fix -p go": ["launch /code/shop/.claude/worktrees/fix"],
    "codex exec -C ../w go": ["launch /code/w"],
    "claude --version; claude mcp list; which claude; ls .claude": [],
    "tmux new-session -ds a -c ../w 'claude go'": ["launch /code/w"],
    "tmux -L x neww -d \\; split-window -c ../w claude go": ["launch /code/w"],
    "tmux send-keys -t a 'cd /code/w && claude' Enter": ["launch /code/w"],
    "tmux send-keys -t a claude C-m": ["launch *"],
    "cmux new-workspace --cwd ../w --command claude": ["launch /code/w"],
    "tmux new-window -n claude": [],
    "cat > CLAUDE.md <<EOF\nhello\nEOF": ["edit /code/shop/CLAUDE.md"],
    "echo app.py | tee docs/plans/a.md": ["plan /code/shop/docs/plans/a.md"],
    "cat <<E | tee docs/plans/2026/a.md\nx\nE": ["plan /code/shop/docs/plans/2026/a.md"],
    "cat > a.py <<E 2>/dev/null\nx\nE": ["edit /code/shop/a.py"],
    "sed -i '' s/a/b/ a.py; sed -n 1p b.py": ["edit /code/shop/a.py"],
    "sed -i .bak s/a/hunter2/ a.py b": ["edit /code/shop/a.py", "edit /code/shop/b"],
    "sed -i --expression s/a/b/ --expression s/c/hunter2/ a.py": ["edit /code/shop/a.py"],
    "sed -i -e s/a/b/ a.py 2>&1": ["edit /code/shop/a.py"],
    "gh pr -R a/b create": [PR],
    "glab mr create": [PR + "glab"],
    "gh api repos/a/b/pulls -f head=x": [PR + "api"],
    "gh api repos/a/b/pulls": [],
    "gh issue -R a/b view 3": ["issue #3"],
    "gh api -X GET 'repos/a/b/issues/3/comments?page=2'": ["issue #3"],
    "gh api repos/a/b/issues/3 -XPATCH": ["issue work #3"],
    "for n in {1,2}; do gh issue view $n; done": ["issue #1", "issue #2"],
    "for ((n=1; n<9; n++)); do gh issue view $n; done": ["issue *"],
    "parallel gh issue view ::: 1 2": ["issue #1", "issue #2"],
    'git worktree \\\n add -fb fix "${TREE:-../w}"': ["worktree /code/w"],
    "git --git-dir .git worktree add ../w": ["worktree /code/w"],
    "git worktree add -h ../w": [],
    "pushd a; cd b; popd; cd c; cd -; git worktree add ../w": ["worktree /code/w"],
    "cd a && make & git worktree add ../w": ["worktree /code/w"],
    "env -C ../w claude": ["launch /code/w"],
    "npx -y @anthropic-ai/claude-code@latest -p go": ["launch /code/shop"],
    "mise exec -- claude; cd ..; mise use claude": ["launch /code/shop"],
    "screen -dmS a bash -c 'cd ../w && claude'": ["launch /code/w"],
    "eval 'cd ../w && claude'": ["launch /code/w"],
    "bash <<'E'\ncd ../w\nclaude -p go\nE": ["launch /code/w"],
    "bash run.sh <<E\nclaude -p go\nE": [],
    "tmux split-window -c../w env A=1 claude": ["launch /code/w"],
    "cmux new-workspace --cwd=../w --command=claude": ["launch /code/w"],
    "claude -p go & claude -p go &": ["launch /code/shop"] * 2,
    "claude --bg go": ["launch /code/shop"],
    "gemini -p go; gemini mcp list; opencode run --dir ../w go": [
        "launch /code/shop",
        "launch /code/w",
    ],
    "stdbuf -oL caffeinate -i npx opencode-ai": ["launch /code/shop"],
    "claude -p --help; claude setup-token; claude --verbose mcp list": [],
}


def actions(script, directory, home):
    return [event for event in command_events(script, directory, home) if event.kind != "script"]


@pytest.mark.parametrize(
    "line",
    [
        "./squad.sh",
        "cat >go <<E\n" + "true\n" * 200 + "E\nsh go",
        "cd a && N=3 bin/go",
        "for n in 1; do sh go $n; done",
        "python3 -m spawn",
        "make squad",
        "spawn-all",
    ],
)
def test_what_may_be_a_launcher(line):
    assert runs_script(line)


@pytest.mark.parametrize(
    "line",
    [
        "cat go.sh",
        "sleep 60",
        "make test",
        "python -m pytest",
        ".venv/bin/pytest",
        "npm run build",
        "git add a/b",
    ],
)
def test_what_is_no_launcher(line):
    assert not runs_script(line)


@pytest.mark.parametrize("script", CASES)
def test_actions(script):
    found = actions(script, "/code/shop", "/home/dev")
    assert [f"{action.kind} {action.target}" for action in found] == CASES[script]


@pytest.mark.parametrize(
    ("tool", "key"),
    [
        ("get_issue", "issue_iid"),
        ("get-issue", "issueNumber"),
        ("get_issue_by_index", "index"),
        ("get_issue_details", "id"),
        ("getJiraIssue", "issueIdOrKey"),
        ("issue_read", "issue_number"),
        ("issues_get", "number"),
    ],
)
def test_mcp_tools_that_read_an_issue(tool, key):
    given = json.dumps({"project_id": 1, key: 12})
    [action] = events_of(ToolCall(0, 1, "1", f"mcp__tracker__{tool}", text=given), "/")
    assert (action.kind, action.target) == ("issue", "#12")
    assert events_of(ToolCall(0, 1, "1", "mcp__tracker__create_issue", text=given), "/") == []


def test_the_words_after_a_subcommand_may_be_one_prompt():
    [launch] = actions("opencode run fix the cart", "/", "/")
    assert fingerprint("fix the cart") in launch.names


def test_names_in_a_plan():
    text = "Edit `./src/a.py:12`, [b](docs/b.md) and the Makefile. See issue 4, #5 and x/issues/6."
    names = ("#4", "#5", "#6", "Makefile", "docs/b.md", "src/a.py")
    assert mentions(text) == tuple(map(fingerprint, names))


@pytest.mark.parametrize(
    ("output", "failed", "expected"),
    [
        (f"Created: {URL}", False, [URL]),
        (f"see {URL}1\n{URL}\r\n", False, [URL]),
        (json.dumps({"body": f"after {URL}1", "html_url": URL}), False, [URL]),
        (f"{URL}\nmerge failed", True, [URL]),
        (f"error near {URL}", True, []),
        (f"a pull request already exists:\n{URL}", False, []),
        ("remote: https://github.com/a/b/pull/new/12", False, []),
    ],
)
def test_created(output, failed, expected):
    assert created(output, failed) == expected


@pytest.mark.parametrize(
    "script",
    [
        "for a in {1..99}; do " * 8 + "gh issue view $a; " + "done; " * 8,
        "f() { f; f; gh pr create; }; f",
        "$(" * 3000 + "gh pr create" + ")" * 3000,
        "a=xx; " + "a=$a$a; " * 60 + "git worktree add $a",
        "gh pr create " + "x" * 3_000_000,
        "echo 1 2 3 | " + "xargs " * 500 + "claude",
    ],
    ids=["loops", "recursion", "nesting", "doubling", "size", "xargs"],
)
def test_explosive_scripts_end(script):
    assert len(actions(script, "/", "/")) < 200


def test_any_text_is_survived():
    rng, pieces = random.Random(6), [word for script in CASES for word in script.split(" ")]
    for _ in range(1500):
        script = " ".join(rng.choices(pieces, k=rng.randint(1, 12))) + "; gh issue view"
        assert all(action.kind for action in actions(script, "/code", "/home"))
