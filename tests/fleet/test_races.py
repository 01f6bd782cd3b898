"""What can happen between the first look and the Enter. The receivers are stand-ins."""

import json
import os
import random
import signal
import subprocess

import pytest
from support import PANELORE, codes, shell_ran_nothing

import panelore
from panelore import lab
from panelore.core import limits
from panelore.fleet import handover

pytestmark = pytest.mark.flaky(reruns=0)

QUOTE = "It asks:\nDo you want to proceed?\n\u276f 1. Yes\n  2. No"

# A stand-in agent with a quirk, which sees each key first and may swallow it.
QUIRKY = r"""
import os, signal, time
from panelore.lab import standin
press, seen = standin.StandInPrompt.press, []
def ask(self):
    self.dialog = standin.DIALOGS["permission"]
    os.write(1, ("\x1b[H\x1b[J" + standin.draw(self, 200)).encode())
def quirk(self, key):
    seen.append(key)
    pasted, first_enter = key == "\x1b[201~", key == "\r" and seen.count(key) == 1
    {}
    return press(self, key)
standin.StandInPrompt.press = quirk
standin.main()
"""
# A program that is no agent. It opens a dialog as soon as it has read something.
ASKS = r"""
import os, tty
tty.setraw(0)
os.write(1, b"ready\r\n")
with open("got", "ab", buffering=0) as got:
    got.write(text := os.read(0, 65536))
    echo = text + b"\n" if "echo" in sys.argv else b""
    os.write(1, (echo + text.partition(b"\n")[2]).replace(b"\n", b"\r\n"))
    while True:
        got.write(os.read(0, 65536))
"""
# It draws the stand-in's prompt, reads `argv[1]` bytes, and exits `argv[2]` seconds after the next.
LEAVES = r"""
import os, select, termios, time, tty
from panelore.lab import standin
cooked = termios.tcgetattr(0)
if "lines" not in sys.argv:
    tty.setraw(0)
os.write(1, ("\x1b[H\x1b[J" + standin.draw(standin.StandInPrompt(), 200)).encode())
for _ in range(int(sys.argv[1])):
    os.read(0, 1)
select.select([0], [], [])
time.sleep(float(sys.argv[2]))
if "killed" in sys.argv:
    os.kill(os.getpid(), 9)
termios.tcsetattr(0, termios.TCSANOW, cooked)
os.write(1, b"\x1b[H\x1b[J")
"""


def quirky(fleet, line, kind="claude"):
    fleet.script(f".local/bin/{kind}", QUIRKY.replace("{}", line))
    return fleet.agent("api", kind=kind)


def refused(fleet, pane, text):
    with pytest.raises(panelore.Refused) as caught:
        panelore.send(pane, text, machine=fleet)
    return str(caught.value), caught.value.result


def before_the_enter(monkeypatch, act):
    """Call `act` once, after the last look and before tmux is asked for the Enter."""
    enter, pending = handover.DeliveryAttempt.enter, [act]

    def late(*arguments):
        if pending:
            pending.pop()()
        return enter(*arguments)

    monkeypatch.setattr(handover.DeliveryAttempt, "enter", late)


def test_an_agents_dialog_is_not_taken_for_the_message_that_quotes_it(fleet):
    agent = quirky(fleet, "if pasted: ask(self)", "gemini")
    said, sent = refused(fleet, agent.pane, QUOTE)
    assert said.startswith("Typed, but not submitted") and codes(sent) == ["identity.dialog"]
    assert agent.received() == [] and "2. No" in fleet.screen(agent.pane)


@pytest.mark.parametrize("echo", ["echo", "silent"])
def test_nor_is_another_programs(fleet, monkeypatch, echo):
    pane = fleet.open("asks", f"exec {fleet.script('asks', ASKS)} {echo}")
    lab.wait_for(lambda: "ready" in fleet.screen(pane))
    drawn = 2 if echo == "echo" else 1
    before_the_enter(
        monkeypatch, lambda: lab.wait_for(lambda: fleet.screen(pane).count("2. No") == drawn)
    )
    assert codes(refused(fleet, pane, QUOTE)[1]) == ["identity.dialog"]
    assert b"\r" not in (fleet.home / "got").read_bytes()


def test_a_dialog_that_is_drawn_after_the_last_look_gets_no_enter(tmux_bin, monkeypatch):
    with lab.fleet(tmux_bin) as fleet:
        agent = quirky(fleet, "signal.signal(signal.SIGUSR1, lambda *_: ask(self))", "gemini")

        def open_dialog():
            os.kill(agent.pid, signal.SIGUSR1)
            lab.wait_for(lambda: "2. No" in fleet.screen(agent.pane))

        before_the_enter(monkeypatch, open_dialog)
        assert codes(refused(fleet, agent.pane, "hello")[1]) == ["identity.dialog"]
        assert agent.received() == []


@pytest.mark.parametrize("kind", ["claude", "codex"])
def test_a_dialog_that_opens_with_the_last_key_is_not_answered(fleet, monkeypatch, kind):
    monkeypatch.setattr(limits, "CONFIRM_SECONDS", 0.1 if kind == "codex" else 15)
    monkeypatch.setattr(handover, "PATIENCE", 0.3)
    agent = quirky(fleet, 'if key in "\\r\\t": ask(self)', kind)
    if kind == "claude":
        assert panelore.send(agent.pane, "hello", machine=fleet).confirmed
    else:
        assert codes(refused(fleet, agent.pane, "hello")[1]) == ["identity.unconfirmed"]
    lab.wait_for(lambda: "2. No" in fleet.screen(agent.pane))
    assert "(approved)" not in agent.received()


@pytest.mark.parametrize("tries", [3, pytest.param(30, marks=pytest.mark.slow)])
def test_whenever_a_dialog_opens_the_sender_is_told_the_truth(fleet, tries):
    rng = random.Random(13)
    timer = "signal.signal(signal.SIGALRM, lambda *_: ask(self)); signal.setitimer(0, {})"
    for _ in range(tries):
        agent = quirky(fleet, "if pasted: " + timer.format(rng.uniform(0.001, 0.1)))
        assert panelore.send(agent.pane, "hello", machine=fleet).confirmed
        assert [each.partition("] ")[2] for each in agent.received(1)] == ["hello"]
        fleet.tmux("kill-pane", "-t", agent.pane)


NO_BRACKETS = "env INPUTRC=inputrc bash --norc"


@pytest.mark.parametrize(
    ("line", "shell"),
    [
        ("claude 0 0", "sh"),
        ("claude 1 0.5", "sh"),
        ("claude 0 0 killed", "sh"),
        ("claude 50 0", "bash --norc --noediting"),
        ("claude 0 0", "bash --norc"),
        ("claude 60 0", NO_BRACKETS),
        ("inbox 0 0", "sh"),
        ("inbox 0 0.5", NO_BRACKETS),
        ("inbox 0 0 lines", "sh"),
        ("inbox 0 0 lines", NO_BRACKETS),
        ("inbox 50 0 lines", "sh"),
    ],
)
def test_nothing_runs_when_the_recipient_exits_without_reading(fleet, line, shell):
    fleet.write("inputrc", "set enable-bracketed-paste off\n")
    fleet.script(f".local/bin/{line.split()[0]}", LEAVES)
    pane = fleet.open("shell", f"exec {shell}")
    fleet.tmux("send-keys", "-t", pane, line, "Enter")
    lab.wait_for(lambda: "calls no model" in fleet.screen(pane))
    said, sent = refused(fleet, pane, "; touch ran" + "\ntouch ran" * 5)
    assert said.startswith("Not sent") and not sent.typed
    assert shell_ran_nothing(fleet, pane)


def test_an_agent_that_is_only_slow_gets_the_whole_message_as_one_paste(tmux_bin):
    quirk = "time.sleep(0.5 if len(seen) == 1 else 0); assert seen.count('\\x1b[200~') < 2"
    with lab.fleet(tmux_bin) as fleet:
        fleet.script(".local/bin/claude", QUIRKY.replace("{}", quirk))
        fleet.tmux("send-keys", "-t", "%0", "STANDIN_INBOX=inbox claude", "Enter")
        lab.wait_for(lambda: "calls no model" in fleet.screen("%0"))
        text = "".join(f"\tlínea {n} \\\n\n" for n in range(20)) + "漢字🙂" * 400
        assert panelore.send("%0", text, machine=fleet).confirmed
        inbox = fleet.home / "inbox"
        lab.wait_for(lambda: inbox.exists() and inbox.read_text().endswith("\n"))
        assert json.loads(inbox.read_text()).endswith(f"] {text}")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_delivery_is_taken_back_and_the_user_is_told(fleet, number):
    stop = f"os.kill(int(open('sender').read()), {int(number)})"
    agent = quirky(fleet, f"if pasted and seen.count(key) == 1: {stop}")
    sender = subprocess.Popen(
        [*PANELORE, "send", agent.pane],
        env=fleet.env,
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    fleet.write("sender", str(sender.pid))
    said = sender.communicate("first\nmessage", timeout=120)[1]
    assert sender.returncode == 128 + number
    assert said == "panelore: Interrupted. Not sent: the text was taken back.\n"
    assert panelore.send(agent.pane, "second", machine=fleet).confirmed
    assert [each.partition("] ")[2] for each in agent.received(1)] == ["second"]


def test_an_interrupt_never_erases_a_persons_draft(fleet, monkeypatch):
    agent = fleet.agent("api")

    def overtaken(*_, **__):
        fleet.tmux("send-keys", "-t", agent.pane, "my own words")
        raise KeyboardInterrupt

    monkeypatch.setattr(handover, "paste_text", overtaken)
    with pytest.raises(KeyboardInterrupt) as caught:
        panelore.send(agent.pane, "hello", machine=fleet)
    fleet.tmux("send-keys", "-t", agent.pane, "Enter")
    assert (caught.value.__notes__, agent.received(1)) == (["Not sent."], ["my own words"])


def test_text_that_the_prompt_changes_is_taken_back(tmux_bin, monkeypatch):
    monkeypatch.setattr(handover, "SHOW_SECONDS", 0.5)
    with lab.fleet(tmux_bin) as fleet:
        agent = quirky(fleet, "key = key.replace(':80', '8')")
        said, sent = refused(fleet, agent.pane, "listens on :80")
        assert said.startswith("Not sent: the text was taken back") and not sent.typed
        assert agent.received() == [] and "listens" not in fleet.screen(agent.pane)


def test_text_that_changes_after_the_enter_is_not_confirmed(fleet):
    agent = quirky(fleet, "if first_enter: self.draft = self.draft.replace(':80', '8')")
    said, sent = refused(fleet, agent.pane, "listens on :80")
    assert "has changed it" in said and (sent.typed, sent.confirmed) == (True, False)


def test_an_enter_that_gemini_drops_is_pressed_again(fleet, monkeypatch):
    monkeypatch.setattr(handover, "PATIENCE", 0.3)
    agent = quirky(fleet, "if first_enter: return None", "gemini")
    assert panelore.send(agent.pane, "hello", machine=fleet).confirmed
    assert len(agent.received(1)) == 1


def test_an_enter_that_became_a_line_break_is_pressed_again(fleet, monkeypatch):
    monkeypatch.setattr(handover, "PATIENCE", 0.3)
    grown = "standin.BOXES['claude'][2].insert(0, ''); return None"
    agent = quirky(fleet, f"if first_enter: {grown}")
    assert panelore.send(agent.pane, "hello", machine=fleet).confirmed
    assert len(agent.received(1)) == 1
