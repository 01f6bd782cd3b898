"""What counts as plainly a name, a path or ordinary words."""

import random
import string

import pytest

from panelore.core.privacy import is_plain, plain_start


@pytest.mark.parametrize(
    "text",
    [
        *("aws billing", "npm run dev", "✳ Claude Code", "修复登录", "café (2)", "e2e on k8s"),
        *("feat/JIRA-123-fix-login", "dev@laptop:~/shop", "blog: vim .env", "localhost:3000"),
        *(
            "/usr/local/bin/python3.11",
            "x86_64",
            "OnStop",
            "XcodeBuildMCP",
            "OpenCode",
            "README.md",
            "PRs - iOS",
            "it's #12",
        ),
    ],
)
def test_names_paths_and_words_stay_whole(text):
    assert plain_start(text) == text


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("curl https://example.invalid/?key=abc", "curl …"),
        ("psql dev:hunter@db", "psql …"),
        ("deploy --token abc", "deploy …"),
        ("GITHUB_TOKEN=abc gh", "…"),
        ('echo "abc"', "echo …"),
        ("login 550e8400-e29b-41d4-a716-446655440000", "login …"),
    ],
)
def test_anything_else_is_cut(text, shown):
    assert plain_start(text) == shown


@pytest.mark.parametrize(
    "alphabet",
    [
        string.hexdigits[:16],
        string.ascii_letters,
        string.ascii_uppercase + string.digits,
        string.ascii_lowercase + string.digits,
        string.ascii_letters + string.digits + "+/",
        string.ascii_letters + string.digits + "-_",
    ],
)
def test_no_random_key_is_plain(alphabet):
    seeded = random.Random(alphabet)
    keys = ["key_" + "".join(seeded.choices(alphabet, k=24)) for _ in range(2000)]
    assert [key for key in keys if is_plain(key)] == []
