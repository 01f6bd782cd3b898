"""What shell commands are taken to have done."""

import json
import random

import pytest

from panelore.scanner.actions import WORDS, actions, names_in
from panelore.scanner.transcripts import created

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
}


@pytest.mark.parametrize("script", CASES)
def test_actions(script):
    found = actions(script, "/code/shop", "/home/dev")
    assert [f"{action.kind} {action.target}" for action in found] == CASES[script]
    assert not found or any(word in json.dumps(script).encode() for word in WORDS)


def test_names_in_a_plan():
    text = "Edit `./src/a.py:12`, [b](docs/b.md) and the Makefile. See issue 4, #5 and x/issues/6."
    assert names_in(text) == ("#4", "#5", "#6", "Makefile", "docs/b.md", "src/a.py")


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
