"""Synthetic screens, laid out as each agent draws its own."""

import random

import pytest

from panelore.agents.recognise import AGENTS, shell_role
from panelore.agents.screen import find_dialog, has_draft, parse_screen, read_prompt, without_echo

RULE, SIGN, CODEX = "─" * 30, "\u276f", "\u203a"


def claude(text, above="● Finished.", sign=SIGN):
    return f"{above}\n\n\x1b[2m{RULE}\x1b[0m\n{sign}\xa0{text}\n{RULE}\n  ? for shortcuts"


def codex(text, above="• Finished."):
    return f"{CODEX} an earlier request\n\n{above}\n\n\x1b[1m{CODEX}\x1b[0m {text}\n\n  80% left"


def gemini(text, sign=">"):
    return f"╭{RULE}╮\n│ {sign} {text}   │\n╰{RULE}╯\n~/app   no sandbox"


MENU = f"Do you want to proceed?\n{SIGN} 1. Yes\n  2. No"
QUESTION = f"  Question 1/1\n  Do you want to ship?\n\n  {CODEX} 1. Push\n    2. Merge"
HOOKS = f"""  Hooks need review
  Hooks can run outside the sandbox after you trust them.

{CODEX} 1. Review hooks
  2. Trust all and continue
  3. Continue without trusting

  enter confirm · esc skip"""
SCREENS = [
    ("", "idle"),
    ("ready", "idle"),
    ("> ", "idle"),
    ("> quoted earlier\nand answered", "idle"),
    ("> half typed", "draft"),
    ("you> half typed", "draft"),
    (claude(""), "idle"),
    (claude("\x1b[7m \x1b[0m"), "idle"),
    (claude('Try "fix the tests"'), "idle"),
    (claude("\x1b[7mo\x1b[0;2mpen the pull request\x1b[0m"), "idle"),
    (claude("\x1b[38;5;246mopen the pull request\x1b[39m"), "idle"),
    (claude("", above="✻ Working… (esc to interrupt)"), "idle"),
    (claude("", above=MENU), "idle"),
    (claude("", above="● 1. First\n  2. Second\nGo on? (y/n)"), "idle"),
    (claude("open the\x1b[7m \x1b[0m"), "draft"),
    (claude("\x1b[7mx\x1b[0m"), "draft"),
    (claude("\x1b[38;2;2;2;2mdark, not dim"), "draft"),
    (claude("\n  on the second line"), "draft"),
    (claude("1. the first point"), "draft"),
    (claude("[Pasted text #1 +40 lines]"), "draft"),
    (claude("", sign="!"), "draft"),
    (codex("\x1b[2mExplain this module\x1b[0m"), "idle"),
    (codex("explain this"), "draft"),
    (gemini("  Type your message or @path/to/file"), "idle"),
    (gemini("  Type your message or @path/to/file", sign="*"), "idle"),
    (gemini("  Type your shell command", sign="!"), "draft"),
    (gemini("list the"), "draft"),
    (f"{'▀' * 30}\n > list the\n{'▄' * 30}", "draft"),
    (f"{RULE}\n a hint\n >   Type your message or @path/to/file", "idle"),
    (f"{RULE}\n a hint\n * a first line\n   and a second", "draft"),
    ('  ┃  Ask anything... "Fix a TODO"', "idle"),
    ("  ┃  fix the", "draft"),
    (f"{RULE}\n Bash command\n   make\n{MENU}\n Esc to cancel", "permission"),
    (f"{claude('')}\n{MENU}", "permission"),
    (f"Do you want to proceed?\n  1. Yes\n{SIGN} 2. No", "permission"),
    (f"Do you want to make this edit?\n{SIGN} Yes\n  No", "permission"),
    (
        f"╭{RULE}╮\n│ Do you want to proceed? │\n│ {SIGN} 1. Yes │\n│   2. No │\n╰{RULE}╯",
        "permission",
    ),
    (f"Is this a project you trust?\n{SIGN} No, exit\n  Yes\n\nEnter to confirm", "trust"),
    (
        f"{CODEX} deploy\n\nWould you like to run it?\n{CODEX} 1. Yes, proceed\n  2. No",
        "permission",
    ),
    (f"{gemini('old')}\n│ Allow execution? │\n│ ● 1. Allow once │\n│   2. No │", "permission"),
    ("  ┃ Permission required\n  ┃ Allow once   Allow always   Reject\n  ┃", "permission"),
    (f"Which one?\n{SIGN} 1. Postgres\n     the default\n  2. SQLite", "question"),
    ("Settings\n  Theme  dark\n\n↓ to navigate · esc to go back", "menu"),
    (f"● Do you trust the cache?\n{RULE}\n  git trust\n{MENU}", "permission"),
    (HOOKS, "trust"),
    (f"{CODEX} plan\n\n{QUESTION}\n\n  tab to add notes | enter to submit answer", "question"),
    ("Overwrite config.json? [Y/n] ", "question"),
    ("[sudo] password for dev: ", "question"),
]


@pytest.mark.parametrize(("text", "expected"), SCREENS, ids=range(len(SCREENS)))
def test_verdict(text, expected):
    screen = parse_screen(text)
    assert (find_dialog(screen) or ("draft" if has_draft(screen) else "idle")) == expected


def test_a_dialog_that_is_laid_out_like_codexs_draft():
    asks = f"{CODEX} plan\n\n{QUESTION}\n\n  enter to submit answer | esc to interrupt"
    for text, kind in ((HOOKS, "trust"), (asks, "question")):
        assert find_dialog(parse_screen(f"{text}\n\n", (text.count("\n"), 26))) == kind


def test_the_notes_of_a_question_are_no_prompt():
    text = f"{QUESTION}\n  {RULE}\n  {CODEX} Add notes\n  {RULE}\n  enter to submit answer"
    screen = parse_screen(text, cursor=(6, 4))
    assert find_dialog(screen) == "question" and not read_prompt(screen, AGENTS["codex"].prompt)


@pytest.mark.parametrize(
    ("drawn", "holds"),
    [
        ("listens on :80", True),
        ("on :80", True),
        ("[Pasted text #1 +9 lines]", True),
        ("it [Pasted text #1][Pasted text #2] :80", True),
        ("listens on :8ball:", False),
        ("mine [Pasted text #1]", False),
        ("", False),
    ],
)
def test_which_drafts_are_the_message(drawn, holds):
    box = read_prompt(parse_screen(claude(drawn), (3, 2 + len(drawn))), AGENTS["claude"].prompt)
    assert box.holds("it listens\non :80") is holds


def test_a_wrapped_draft_is_found_from_its_tail():
    assert has_draft(parse_screen("> 12345678\n90", cursor=(1, 2), width=10))
    assert not has_draft(parse_screen("> 1234567\n", cursor=(1, 0), width=10))


def test_only_the_echo_of_a_message_is_taken_for_it():
    message = f"[panelore id=0123456789 from=none] It says:\n{MENU}"
    for text, scrolled, expected in [
        (message, False, None),
        (f"> {message}\n{message}", False, None),
        (MENU, True, None),
        (MENU, False, "permission"),
        (f"{message}\n{MENU}", False, "permission"),
        (f"{message[:34]}…\n{MENU}", False, "permission"),
    ]:
        found = find_dialog(without_echo(parse_screen(text), message, scrolled))
        assert found == expected, text


def test_a_prompt_counts_only_while_it_holds_the_cursor():
    text = claude("", above=MENU)
    boxes = [read_prompt(parse_screen(text, (row, 2)), AGENTS["claude"].prompt) for row in range(9)]
    assert [row for row, box in enumerate(boxes) if box] == [5] and boxes[5].empty
    assert not read_prompt(parse_screen(text, (5, 3)), AGENTS["claude"].prompt).empty


@pytest.mark.parametrize(
    ("shown", "empty"),
    [
        ("\x1b[2mopen the pull request\x1b[0m", True),
        ("\x1b[38;5;248ma field that is new to us\x1b[39m", False),
        ("typed, and the cursor moved home", False),
        ("\n  on the second line", False),
    ],
)
def test_only_a_dim_suggestion_leaves_a_prompt_empty(shown, empty):
    assert read_prompt(parse_screen(claude(shown), (3, 2)), AGENTS["claude"].prompt).empty is empty


def test_any_screen_gets_a_verdict_and_is_never_shown():
    rng = random.Random(3)
    for _ in range(2000):
        first, second = (rng.choice(SCREENS)[0] for _ in range(2))
        text = first[: rng.randrange(80)] + second[rng.randrange(80) :]
        screen = parse_screen(text, (rng.randrange(9), rng.randrange(40)), rng.randrange(1, 40))
        assert find_dialog(screen) in (None, "trust", "permission", "question", "menu")
        assert has_draft(screen) in (True, False)
        assert repr(screen) == f"<Screen of {len(screen.rows)} rows>"


@pytest.mark.parametrize(
    ("line", "role"),
    [
        ("-bash", "prompt"),
        ("/bin/bash --noprofile --norc -i", "prompt"),
        ("bash -o vi", "prompt"),
        ("bash -s argument", "prompt"),
        ("busybox sh", "prompt"),
        ("fish -C greet", "prompt"),
        ("zsh -ic claude", "command"),
        ("sh -eu inbox.sh", "script"),
        ("ssh host", None),
    ],
)
def test_shell_roles(line, role):
    assert shell_role("program", line.split()) == role


def test_the_box_of_copilots_question_is_not_its_prompt():
    rule, hint = "─" * 40, " enter accept · ctrl+d decline · esc cancel"
    screen = parse_screen(f"{rule}\n Name?\n {rule}\n \u276f\n {rule}\n\n{hint}\n{rule}", (3, 3))
    assert read_prompt(screen, AGENTS["copilot"].prompt) is None
    assert find_dialog(screen) == "question"
