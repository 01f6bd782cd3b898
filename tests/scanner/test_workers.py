"""The pool, forked and not, with real processes that are killed, stopped and interrupted."""

import json
import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest
from support import codes

import panelore
from panelore.core.text import command
from panelore.host import workers
from panelore.lab import wait_for
from panelore.lab.histories import Recording
from panelore.scanner import history

SCRIPT = """
import os, signal, sys, threading, time
from panelore.host.workers import Pool, can_fork

def job(text):
    if text.startswith("SIG"):
        os.kill(os.getpid(), getattr(signal, text))
    if text.startswith("hang"):
        with open(text, "w") as file:
            print(os.getpid(), file=file)
        time.sleep(600)
    return text.upper()

way, seconds, *jobs = sys.argv[1:]
if way == "loky":
    threading.Thread(target=time.sleep, args=(600,), daemon=True).start()
assert can_fork() == (way == "fork" and sys.platform == "linux")
signal.signal(signal.SIGINT, signal.default_int_handler)
pool = Pool(2, float(seconds))
print(*dict(pool.map(job, [jobs[:2], jobs[2:]])).values(), pool.deaths)
"""
both_ways = pytest.mark.parametrize("way", ["fork", "loky"])


@pytest.fixture
def sessions(world):
    for number in range(6):
        Recording(world, str(number), "shop").say("Hello.")
    return world


@both_ways
@pytest.mark.parametrize(
    ("name", "seconds"), [("SIGKILL", 60), pytest.param("SIGSTOP", 3, marks=pytest.mark.slow)]
)
def test_only_the_job_that_ends_two_workers_is_given_up(world, way, name, seconds):
    script = world.write("script.py", SCRIPT)
    done = world.run(command(sys.executable, script, way, str(seconds), "a", name, "b", "c"))
    assert (done.stdout, done.stderr) == ("A B C 2\n", "")


@both_ways
@pytest.mark.parametrize("end", [signal.SIGINT, signal.SIGKILL])
def test_no_worker_outlives_its_parent(world, way, end):
    script = world.write("script.py", SCRIPT)
    parent = world.spawn([sys.executable, script, way, "600", "hang1", "a", "hang2"])
    marks = [world.home / name for name in ("hang1", "hang2")]
    wait_for(lambda: all(mark.exists() and mark.read_text() for mark in marks))
    children = [psutil.Process(int(mark.read_text())) for mark in marks]
    os.kill(parent, end)
    world.children[-1].wait(30)

    def ended(child):
        with suppress(psutil.NoSuchProcess):
            return child.status() == psutil.STATUS_ZOMBIE
        return True

    wait_for(lambda: all(map(ended, children)))


def test_a_lost_worker_and_the_file_that_ended_it_are_named(sessions, monkeypatch):
    def fragile(agent, records):
        records = list(records)
        if records[-1].id == doomed.id:
            os._exit(1)
        return [records]

    from panelore.scanner.report import assess

    monkeypatch.setattr(workers, "can_fork", lambda: False)  # only loky can send a local function
    doomed = Recording(sessions, "doomed", "shop").say("Hello.")
    result = assess(history.Search(sessions, workers=2, change=fragile), None)
    assert (result.sessions.human, list(result.skipped)) == (6, [str(doomed.file)])
    assert codes(result, "warning") == ["scanner.skipped", "scanner.worker-died"]


def test_the_scan_finishes_where_no_worker_can_start(sessions, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError(13, "no shared memory")

    monkeypatch.setattr("loky.ProcessPoolExecutor", refuse)  # first: importing it needs SemLock
    monkeypatch.setattr("_multiprocessing.SemLock", refuse)
    result = panelore.scan(sessions, workers=3)
    assert result.sessions.human == 6 and not codes(result, "warning")


def test_a_script_with_no_guard(sessions):
    code = """
import sys, threading, time, panelore
threading.Thread(target=time.sleep, args=(600,), daemon=True).start()
print("started")
result = panelore.scan(workers=3)
print(result.sessions.human, len(result.findings), "pandas" in sys.modules)
"""
    done = sessions.run(command(sys.executable, sessions.write("script.py", code)))
    assert (done.stdout, done.stderr) == ("started\n6 2 False\n", "")


def test_progress_shows_only_on_a_terminal(sessions):
    code = "import panelore as p, panelore.scanner.history as s; s.QUIET_SECONDS = 0"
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
