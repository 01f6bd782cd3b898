"""The pool, with real processes that are killed, stopped and interrupted."""

import json
import os
import pty
import select
import signal
import subprocess
import sys
from contextlib import suppress
from types import SimpleNamespace

import psutil
import pytest
from support import codes

import panelore
from panelore.core.text import command
from panelore.host import workers
from panelore.lab import wait_for
from panelore.lab.histories import Recording
from panelore.scanner.reading import history

TASKS = """
import os, signal, time

def echo(text: str) -> str:
    if text.startswith("SIG"):
        os.kill(os.getpid(), getattr(signal, text))
    return text * 100_000

def hang(marker: str) -> str:
    open(marker, "w").close()
    time.sleep(600)
"""


@pytest.fixture
def tasks(world, monkeypatch):
    monkeypatch.syspath_prepend(world.write("pool_tasks.py", TASKS).parent)


@pytest.fixture
def sessions(world):
    for number in range(6):
        Recording(world, str(number), "shop").say("Hello.")
    return world


@pytest.mark.parametrize(
    ("name", "seconds", "cause"), [("SIGKILL", 60, "signal 9"), ("SIGSTOP", 3, "did not answer")]
)
def test_a_job_that_ends_two_workers_is_given_up(tasks, name, seconds, cause):
    with workers.Pool("pool_tasks:echo", 1, seconds) as pool:
        answers = dict(workers.share(pool, [name, "a", "b", "c", "d"]))
    assert answers == {at: text * 100_000 for at, text in enumerate("abcd", 1)}
    assert [(death.job, cause in death.cause) for death in pool.deaths] == [(0, True)] * 2
    assert not any(psutil.pid_exists(death.pid) for death in pool.deaths)


@pytest.mark.parametrize(("kills", "counted", "fate"), [(1, 6, "read again"), (2, 5, "skipped")])
def test_a_killed_worker_is_named(sessions, monkeypatch, kills, counted, fate):
    give, killed = workers.Worker.give, []

    def kill_then_give(worker, number, job):
        if len(killed) < kills and worker.process.pid not in killed:
            killed.append(worker.process.pid)
            worker.process.kill()
        give(worker, number, job)

    monkeypatch.setattr(workers.Worker, "give", kill_then_give)
    result = panelore.scan(sessions, workers=2)
    [message] = [each.message for each in result.findings if each.code == "scanner.worker-died"]
    assert f"pid {killed[0]}" in message and fate in message
    assert (result.sessions.human, len(result.skipped)) == (counted, 6 - counted)


@pytest.mark.parametrize("python", ["/no/such/python", "/usr/bin/false"])
def test_the_scan_finishes_where_no_worker_can_start(sessions, monkeypatch, python):
    monkeypatch.setattr(sys, "executable", python)
    result = panelore.scan(sessions, workers=3)
    assert result.sessions.human == 6 and "scanner.skipped" not in codes(result)


def test_a_script_with_no_guard(sessions):
    code = """
import sys, threading, time, panelore
threading.Thread(target=time.sleep, args=(600,), daemon=True).start()
print("started")
result = panelore.scan(workers=3)
print(result.sessions.human, len(result.findings), "pandas" in sys.modules)
"""
    done = sessions.run(command(sys.executable, sessions.write("script.py", code)))
    assert (done.stdout, done.stderr) == ("started\n6 1 False\n", "")


def test_ctrl_c_leaves_no_process(world, tasks):
    code = """
import signal, threading, time
threading.Thread(target=time.sleep, args=(600,), daemon=True).start()
from panelore.host.workers import Pool, share
signal.signal(signal.SIGINT, signal.default_int_handler)
with Pool("pool_tasks:hang", 2, 600) as pool:
    list(share(pool, ["a", "b", "c"]))
"""
    argv = [sys.executable, world.write("script.py", code)]
    parent = psutil.Process(world.spawn(argv))
    wait_for(lambda: all((world.home / name).exists() for name in "abc"))
    children = parent.children()
    os.killpg(parent.pid, signal.SIGINT)
    world.children[-1].wait(30)
    assert len(children) == 2 and not any(child.is_running() for child in children)


def test_progress_shows_only_on_a_terminal(sessions):
    code = "import panelore as p, panelore.scanner.reading.history as s; s.QUIET_SECONDS = 0"
    argv = [sys.executable, "-c", f"{code}; print(p.scan().to_json())"]
    env = sessions.env.changed(TERM="xterm")
    assert subprocess.run(argv, env=env, capture_output=True, check=True).stderr == b""
    ours, theirs = pty.openpty()
    child = subprocess.Popen(argv, env=env, stdout=subprocess.PIPE, stderr=theirs)
    os.close(theirs)
    shown = b""
    with open(ours, "rb", 0) as terminal, suppress(OSError):
        while data := terminal.read(4096):
            shown += data
    assert b"Reading transcripts" in shown
    assert json.loads(child.communicate()[0])["sessions"]["human"] == 6


def test_a_short_scan_shows_no_progress(monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr(history, "QUIET_SECONDS", 3600)
    with history.progress(10) as advance:
        advance(5)
    assert capsys.readouterr() == ("", "")


def test_a_pool_never_waits_when_no_worker_owes_an_answer(tasks, monkeypatch):
    waits = []
    with monkeypatch.context() as patch, workers.Pool("pool_tasks:echo", 0, 30) as pool:
        patch.setattr(select, "poll", lambda: SimpleNamespace(poll=lambda s: waits.append(s) or []))
        assert sorted(number for number, _ in workers.share(pool, ["a", "b"])) == [0, 1]
    assert set(waits) == {0}


@pytest.mark.parametrize("size", [0, 1])
def test_an_early_worker_is_used_or_ended(tasks, monkeypatch, size):
    monkeypatch.setattr(workers, "cores", lambda: 2)
    with workers.head_start("pool_tasks:echo"):
        early = workers.EARLY["pool_tasks:echo"]
        early.heard -= 600  # however long it has waited for its first job
        with workers.Pool("pool_tasks:echo", size, 60) as pool:
            assert len(dict(workers.share(pool, ["a", "b", "c"]))) == 3
            assert (pool.workers, pool.deaths) == ([early] * size, [])
    assert not workers.EARLY and not psutil.pid_exists(early.process.pid)


def test_the_command_hides_typing_extensions_only_while_it_loads(world):
    code = "import sys, panelore.cli; print('typing_extensions' in sys.modules)"
    done = world.run(command(sys.executable, "-c", f"{code}; import typing_extensions"))
    assert (done.status, done.stdout) == (0, "False\n")
