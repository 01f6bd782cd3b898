"""What host/ reads of real processes and a real tmux."""

import os
import signal
from pathlib import Path

import psutil
import pytest

from panelore import lab
from panelore.core.errors import NoServer, Unavailable
from panelore.host import processes
from panelore.multiplexers import tmux


def test_panes_know_their_window(tmux_bin):
    with lab.fleet(tmux_bin) as fleet:
        fleet.open("right", beside="%0")
        fleet.tmux("rename-window", "-t", fleet.open("apart"), "mine")
        left, right, apart = tmux.read_server(fleet, fleet.socket).panes
        layout = fleet.tmux("display", "-p", "-t", "%0", "#{window_layout}")
    assert (left.window_id, right.window_id, apart.window_id) == ("@0", "@0", "@1")
    assert left.layout == right.layout == layout != apart.layout
    assert left.auto_named and not apart.auto_named


def test_only_a_socket_where_nothing_listens_means_no_server(fleet):
    with pytest.raises(Unavailable, match="can't find pane") as raised:
        tmux.call(fleet, fleet.socket, "capture-pane", "-t", "%99")
    assert type(raised.value) is Unavailable
    with pytest.raises(NoServer):
        tmux.read_server(fleet, f"{fleet.socket}-typo")
    pid = tmux.listener(fleet.socket)
    os.kill(pid, signal.SIGKILL)
    lab.wait_for(lambda: tmux.listener(fleet.socket) is None)
    with pytest.raises(NoServer):
        tmux.read_server(fleet, fleet.socket)


def test_open_files_are_files_and_not_pipes(world):
    held = world.write("a b/rollout.jsonl", "")
    pid = world.spawn(["python3", "-c", f"file = open({str(held)!r}); input()"])
    lab.wait_for(lambda: str(held) in processes.open_files(pid))
    assert all(os.path.exists(path) for path in processes.open_files(pid))
    with pytest.raises(Unavailable, match="not running"):
        processes.open_files(2**22 + 1)


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux counts ticks")
def test_ticks_are_not_misled_by_a_name_with_brackets(world):
    (program := world.home / "a) 1 (b").symlink_to("/bin/sleep")
    pid = world.spawn([program, "300"])
    assert "(a) 1 (b)" in Path(f"/proc/{pid}/stat").read_text()
    assert processes.ticks(pid) * 100 // os.sysconf("SC_CLK_TCK") == processes.process(pid).born
    assert processes.ticks(2**22 + 1) is None


@pytest.mark.parametrize("name", ["short", "longer-than-the-kernel-keeps", "né(e)"])
def test_a_process_reads_as_psutil_reads_it(world, name):
    (program := world.home / name).symlink_to("/bin/sleep")
    live = psutil.Process(world.spawn([program, "300"]))
    live.suspend()
    found = lab.wait_for(lambda: (now := processes.process(live.pid)).stopped and now)
    assert (found.name, found.parent, found.tty) == (name, live.ppid(), live.terminal())
    assert found.started == pytest.approx(live.create_time(), abs=1)
    if not psutil.MACOS:  # which hides that of its own programs
        assert processes.environment(live.pid) == live.environ()
    assert processes.command_line(live.pid) == tuple(live.cmdline())
    assert processes.directory(live.pid) == live.cwd()
    assert processes.executable(live.pid) == live.exe()
    assert processes.memory(live.pid) == live.memory_info().rss
    live.resume()


@pytest.mark.parametrize("title", ["claude", "npm exec pi", "x" * 3000])
def test_so_does_one_that_has_rewritten_its_arguments(world, title):
    script = f"$0 = '{title}'; mkdir 'gone'; chdir 'gone'; rmdir '../gone'; open F, '>../up'; sleep"
    live = psutil.Process(world.spawn(["perl", "-e", script]))
    lab.wait_for((world.home / "up").exists)
    assert processes.command_line(live.pid) == tuple(live.cmdline())
    assert processes.directory(live.pid) == live.cwd() == str(world.home / "gone")
