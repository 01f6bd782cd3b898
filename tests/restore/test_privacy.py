"""No secret reaches an output, and hostile text stays text."""

import json
import platform
import random
import re
import string

import pytest
from support import HOSTILE, SECRET, codes, every_form

from panelore import InputError, diff_restore, forecast_restore, lab, read_snapshot, snapshot
from panelore.core.text import ACTIVE
from panelore.lab.restarts import Tab
from panelore.restore.model import safe_title

API, WEB = Tab("a", "api", "shop", "/srv", "af7a51b7"), Tab("w", "web", "shop", "/srv", "4fbeaa03")


def assert_private(before, after, machine):
    results = [before, diff_restore(before, after, machine), forecast_restore(before, machine)]
    assert "restore.dropped-agent" in [finding.code for finding in results[1].findings]
    assert SECRET not in "".join(map(every_form, results))


def test_cmux_files(files, world):
    def plant(workspaces):
        (workspace,) = workspaces
        agent, shell = workspace["panels"]
        private = {"environment": {"TOKEN": SECRET, "CLAUDE_CONFIG_DIR": SECRET}}
        workspace.update(private, processTitle=f"mysql -p{SECRET}", customTitle=None)
        agent["terminal"].update(scrollback=SECRET, textBoxDraft=SECRET, tmuxStartCommand=SECRET)
        agent["terminal"]["agent"]["launchCommand"] = {"arguments": ["claude", SECRET], **private}
        agent["terminal"]["resumeBinding"].update(
            private, name=SECRET, command=f"KEY={SECRET} claude -r af7a51b7 '{SECRET}'"
        )
        agent.update(title=f"✳ {SECRET}", notifications=[{"body": SECRET}])
        shell.update(title=f"deploy {SECRET}")
        shell["terminal"] = {"resumeBinding": {"command": f"env A={SECRET} deploy {SECRET}"}}
        browser = {"urlString": f"https://example.com/{SECRET}"}
        workspace["panels"].append({"id": "B", "type": "browser", "title": SECRET, **browser})

    world.write(".claude.json", json.dumps({"key": SECRET, "projects": {SECRET: {"x": SECRET}}}))
    before = read_snapshot(files.cmux([API, WEB], 0, edit=plant))
    assert_private(before, files.cmux([Tab("x", "x", "x", "/x", "0ther")]), world)


def test_resurrect_saves(files, world):
    agent = (1, f"app: claude {SECRET}", "/srv", f"claude {SECRET}\n{SECRET} spilled")
    job = (2, f"job {SECRET[:9]}...", "/srv", f"job {SECRET}")
    before = read_snapshot(files.save("a", agent, job))
    assert [pane.title for pane in before.panes] == ["app: claude …", "job …"]
    assert_private(before, files.save("b", (9, "x", "/x", "zsh")), world)


def test_a_live_server(fleet):
    agent = fleet.agent(f"claude {SECRET}", "--resume", "af7a51b7", SECRET, TOKEN=SECRET)
    fleet.tmux("send-keys", "-t", "%0", f"# {SECRET}", "Enter")
    before = snapshot("~/before.json", fleet)
    fleet.tmux("kill-pane", "-t", agent.pane)
    assert SECRET not in (fleet.home / "before.json").read_text()
    assert_private(before, None, fleet)


def test_words_of_a_prompt_in_a_save_are_not_options(files):
    lines = ["claude never use --dangerously-skip-permissions", "claude --model opus"]
    save = files.save("a", *((n, "t", "/srv", line) for n, line in enumerate(lines)))
    assert [pane.options for pane in read_snapshot(save).panes] == [(), ("--model", "opus")]


@pytest.mark.parametrize("title", [f"{SECRET} is the... | app", f"{SECRET} is the key"])
def test_a_title_that_starts_with_the_prompt(title):
    assert SECRET not in safe_title(title, ["codex", f"{SECRET} is the key to it"], "/srv/app")


def test_a_prompt_in_a_title_or_a_window_name_is_not_kept(fleet):
    agent = fleet.agent("web", kind="codex")
    fleet.tmux("send-keys", "-t", agent.pane, SECRET, "Enter")
    lab.wait_for(lambda: SECRET in fleet.tmux("display", "-p", "-t", agent.pane, "#{pane_title}"))
    fleet.tmux("rename-window", "-t", agent.pane, "#{pane_title}")
    fleet.tmux("rename-window", "-t", "%0", f"api_key={SECRET} ./run")
    assert SECRET not in snapshot(machine=fleet).to_json()


def test_errors_do_not_quote_the_file(world):
    own = {"format": "panelore-snapshot", "source": SECRET, "workspaces": [], "panes": []}
    values = [{"version": SECRET, "windows": []}, {"version": 1, "windows": SECRET}, own]
    for text in (SECRET, f'{{"a": {SECRET}', f"pane\t{SECRET}", *map(json.dumps, values)):
        with pytest.raises(InputError) as caught:
            read_snapshot(world.write("bad", text))
        assert SECRET not in str(caught.value)


@pytest.mark.parametrize(
    "title",
    [
        "vault login hvs.CAESIHUSH1xQ9rT2mW7kLp4",
        "ngrok config add-authtoken 2aHUSH2kQ9rT2mW7_5xYz",
        "~/a: tool 'xHUSHq81mZ0pLk'",
        "dev@mac: /srv/app/xHUSHq81mZ0pLk",
        "tool --password HUSH",
        "mysql -pHUSH",
        "curl -u me:HUSH",
        "A_KEY=HUSH b",
        "on http://a/HUSH",
        "dev@mac: Db_pass=HUSH ./run",
        "Deploy it with --token=HUSH",
        'settings {"key": "HUSH"}',
    ],
)
def test_what_is_not_plain_is_cut_from_a_title(title):
    assert "HUSH" not in safe_title(title, directory="/srv/app")


def test_no_random_token_survives_in_a_title():
    chance = random.Random(5)
    for alphabet in (string.ascii_letters + string.digits, string.hexdigits[:16]):
        for _ in range(500):
            token = "".join(chance.choices(alphabet, k=chance.randint(20, 60)))
            assert token[:12] not in safe_title(f"tool login {token}")


@pytest.mark.parametrize(
    "title",
    [
        "api server",
        "aws billing",
        "python 3 port",
        "docker v2 upgrade",
        'fix "login" bug',
        "✳ Fix the --force flag",
        "dev@mac: ~/my app",
        "dev@mac: /tmp/build-550e8400",
        "claude worker 1",
        "a - b",
        "api:dev",
        "worker-3f9a",
        "修复购物车",
        platform.node(),
    ],
)
def test_plain_titles_are_kept(title):
    assert safe_title(title, ["claude", "--resume", "af7a51b7"], "/tmp/build-550e8400") == title


def test_an_unsupported_agent_is_saved_and_held_and_its_title_is_not(fleet):
    fleet.write(".local/bin/aider", "#!/bin/sh\necho ready; read line\n", executable=True)
    pane = fleet.open("rename the secret project", "aider")
    lab.wait_for(lambda: "ready" in fleet.screen(pane))
    taken = snapshot(machine=fleet)
    assert (taken.panes[1].agent, taken.panes[1].title) == ("aider", "aider")
    (finding,) = taken.findings
    assert finding.code == "restore.held" and "aider is not supported yet" in finding.message


@pytest.mark.parametrize("text", HOSTILE)
def test_hostile_text_stays_text(files, world, text):
    folder = world.write(f"in {text}/file", "").parent
    diff = files.diff([Tab("a", text, text, str(folder), text), WEB], [WEB])
    assert "<img" not in diff._repr_html_()
    assert not re.search(ACTIVE, str(diff).replace("\n", ""))
    assert "\n=" not in diff.to_frame().to_csv(index=False) and diff.plot()._repr_png_()
    world.write(".local/bin/claude", '#!/bin/sh\nprintf "%s|" "$PWD" "$@"', executable=True)
    assert world.run(diff.findings[0].fix).stdout == f"{folder}|--resume|{text}|"
    assert not list(world.root.rglob("pwned"))


@pytest.mark.parametrize(
    "record", [{"kind": "reboot", "sessionId": "af7a"}, {"kind": "claude", "sessionId": "--yolo"}]
)
def test_a_file_cannot_choose_the_program_or_its_options(files, world, record):
    def edit(workspaces):
        workspaces[0]["panels"][0]["terminal"] = {"agent": record}

    (finding,) = diff_restore(
        files.cmux([API, WEB], 0, edit=edit), files.cmux([WEB]), world
    ).findings
    assert (finding.severity, finding.fix) == ("error", None)


def test_a_list_that_has_lost_its_quotes_holds_its_agent(files, world):
    line = "claude --dangerously-skip-permissions --disallowedTools Edit Bash(rm *)"
    (pane,) = read_snapshot(files.save("a", (1, "t", world.home, line))).panes
    assert pane.options == () and "restore.held" in codes(forecast_restore(world.home / "a", world))
