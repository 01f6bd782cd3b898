"""The diagnose notebook's controls, driven from Python. test_browser.py drives them by mouse."""

import json
import os
import signal
import threading
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import msgspec
import pexpect
import pytest
from jupyter_client.manager import start_new_kernel
from support import ROOT

from panelore import jupyter, lab, status
from panelore.core import limits
from panelore.host.processes import process
from panelore.jupyter import Monitor, Picker
from panelore.views.jupyter import panels, widgets
from panelore.views.toolkit import markup

FIGURE_HTML = markup.figure_html


@pytest.fixture(scope="module")
def machines():
    with lab.stories() as stories, lab.world() as empty:
        yield {"lab": lambda: stories, "empty": lambda: empty}


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    """Drawing is most of a panel's time, and only one test looks at a figure."""
    monkeypatch.setattr(markup, "figure_html", lambda _: "")


def choose(menu, text):
    menu.label = next(label for label, _ in menu.options if text in label)


def test_every_panel_follows_the_picker(machines):
    picker = Picker(machines)
    made = [
        make(picker)
        for make in (panels.doctor, panels.identity, panels.hops, panels.restore, panels.scanner)
    ]
    on_lab = ["hops.shadowed", "(verified)", "For claude", "6 of 7", "4 human sessions"]
    on_empty = [
        "No tmux server",
        "cannot be placed",
        "For pid",
        "tmux-resurrect",
        "0 human sessions",
    ]
    for name, expected in (("lab", on_lab), ("empty", on_empty), ("lab", on_lab)):
        picker.name.value = name
        for panel, text in zip(made, expected, strict=True):
            assert text in panel.answer.value


def test_each_control_changes_the_answer(machines):
    picker = Picker(machines)
    identity, hops, restore, scanner = (
        make(picker) for make in (panels.identity, panels.hops, panels.restore, panels.scanner)
    )
    choose(identity.controls["pid"], "%2")
    assert "identity.stale-variable" in identity.answer.value
    choose(hops.controls["pid"], "%4")
    assert "hops.missing-dependency" in hops.answer.value
    older, newer = restore.controls["before"].options
    restore.controls["before"].value, restore.controls["after"].value = newer, older
    assert "restore.newest-first" in restore.answer.value
    choose(scanner.controls["squad"], "shop")
    assert "Squad 1" in scanner.answer.value
    choose(scanner.controls["days"], "1 day")
    assert "4 human sessions" not in scanner.answer.value


@pytest.mark.parametrize("end", [Monitor.stop, lambda monitor: monitor.widget.close()])
def test_the_monitor_follows_the_focus_and_stops(machines, end):
    fleet = machines["lab"]()
    fleet.tmux("select-window", "-t", "%0")
    monitor = Monitor(Picker(fleet), seconds=0.02)
    monitor.start()
    assert lab.wait_for(lambda: "They agree" in monitor.answer.value)
    fleet.tmux("select-window", "-t", "%1")
    assert lab.wait_for(lambda: "would be wrong" in monitor.answer.value)
    end(monitor)
    assert lab.wait_for(lambda: not monitor.thread.is_alive())
    assert monitor.note.value == "Stopped."


def test_only_the_lab_is_on_offer_with_panelore_lab(monkeypatch):
    monkeypatch.setenv("PANELORE_LAB", "1")
    assert list(lab.machines()) == ["lab", "healthy lab"]
    monkeypatch.delenv("PANELORE_LAB")
    assert list(lab.machines()) == ["this machine", "lab", "healthy lab"]


def test_the_monitor_follows_a_real_client_from_outside_tmux(fleet):
    fleet.tmux("new-session", "-d", "-s", "work")
    second = fleet.tmux("split-window", "-d", "-t", "work:", "-PF", "#{pane_id}")
    monitor = Monitor(Picker(fleet), seconds=0.02)
    monitor.start()
    lab.wait_for(lambda: "no client is attached" in monitor.answer.value)
    words, env = ["-S", fleet.socket, "attach", "-t", "work"], fleet.env.changed(TERM="xterm")
    with pexpect.spawn(f"{fleet.root}/bin/tmux", words, env=dict(env)) as client:
        lab.wait_for(lambda: "%1</code> in session work" in monitor.answer.value)
        client.send("\x02o")  # the next pane
        lab.wait_for(lambda: f"{second}</code> in session work" in monitor.answer.value)
        client.send("\x02(")  # the other session
        lab.wait_for(lambda: "%0</code> in session fleet" in monitor.answer.value)
    monitor.stop()
    assert "no pane" in monitor.answer.value


def test_the_status_widget_shows_an_agent_that_starts_later(fleet):
    live = jupyter.status(Picker(fleet), seconds=0.05)
    assert live.answer.value and "%1" not in live.answer.value
    live.start()
    fleet.agent("deployer", STANDIN_SHOW="permission")
    lab.wait_for(lambda: "%1" in live.answer.value and "permission" in live.answer.value)
    fleet.stop()
    lab.wait_for(lambda: "%1" not in live.answer.value)
    fleet.start()
    fleet.agent("back")
    lab.wait_for(lambda: "%1" in live.answer.value)
    live.picker.close()
    assert not live.thread.is_alive()


def test_looking_again_finds_a_new_server_and_keeps_every_choice(machines):
    fleet = machines["lab"]()
    picker = Picker(msgspec.structs.replace(fleet, socket=None))
    hops, restore = panels.hops(picker), panels.restore(picker)
    choose(hops.controls["pid"], "%2")
    older, newer = restore.controls["before"].options[-2:]
    restore.controls["before"].value, restore.controls["after"].value = older, newer
    shown = []
    for each in (picker.problem, hops.answer):
        each.observe(lambda change: shown.append(change.new), "value")
    fleet.run("tmux -L second new-session -d /bin/sh")
    picker.again.click()
    fleet.run("tmux -L second kill-server")
    assert [Path(path).name for _, path in picker.server.options] == ["", "default", "second"]
    assert "%2" in hops.controls["pid"].label and "/" not in older
    assert [box.value for box in restore.controls.values()] == [older, newer]
    firsts = [text.split()[0] for text, _ in hops.controls["pid"].options if "%0" in text]
    assert firsts == ["default:", "second:"]
    assert "<progress" in shown[0] and "<progress" in shown[1] and picker.problem.value == ""


def test_a_panel_shows_its_figure(world):
    with mock.patch.object(markup, "figure_html", FIGURE_HTML):
        assert "<img alt=" in panels.hops(Picker(world)).answer.value


def test_the_command_box_takes_a_path(world):
    world.write("shims/mytool", "#!/bin/sh\nexec /bin/echo\n", executable=True)
    panel = panels.hops(Picker(world))
    for typed, expected in (("~/shims/mytool", "bin/echo"), ("/usr/bin", "directory")):
        panel.controls["name"].value = typed
        assert expected in panel.answer.value and "not exist" not in panel.answer.value


def test_another_window_never_shows_another_squad(monkeypatch):
    with lab.history() as history:
        week = panels.scan(machine=history)
        (recent,) = week.squads
        old = msgspec.structs.replace(recent, workers=recent.workers[::-1])
        month = msgspec.structs.replace(
            week, squads=(old, msgspec.structs.replace(recent, number=2))
        )
        monkeypatch.setattr(panels, "scan", lambda machine, days: week if days == 7 else month)
        panel = panels.scanner(Picker(history))
    window, menu = panel.controls.values()
    menu.index, window.value = 2, 7
    assert menu.label.startswith("1:") and "Squad 1" in panel.answer.value
    window.value, menu.index = 30, 1
    window.value = 7
    assert menu.label == "all" and "Squad 1" not in panel.answer.value


def test_leaving_a_lab_closes_it(monkeypatch):
    monkeypatch.delenv("PANELORE_LAB", raising=False)
    picker = Picker(lab.machines())
    picker.name.value = "healthy lab"
    home = picker.machine.home
    assert home.exists()
    picker.name.value = "this machine"
    assert not home.exists()


@pytest.fixture(scope="module")
def kernel():
    """A real Jupyter kernel, in an empty home."""

    def run(code):
        said = []
        reply = client.execute_interactive(code, timeout=120, output_hook=said.append)
        assert reply["content"]["status"] == "ok", reply["content"]
        return "".join(message["content"].get("text", "") for message in said)

    with lab.world() as world:
        env = world.env.changed(PANELORE_LAB="1")
        manager, client = start_new_kernel(env=dict(env), cwd=world.home, startup_timeout=120)
        yield SimpleNamespace(run=run, client=client, interrupt=manager.interrupt_kernel)
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def code_cells(page):
    cells = json.loads((ROOT / f"nbs/{page}.ipynb").read_bytes())["cells"]
    return ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]


def test_an_interrupted_story_leaves_nothing_after_run_all(kernel):
    first, *rest = [
        "from panelore import lab\nfleet = lab.fleet()\nagent = fleet.agent('api')",
        "print(fleet.root, agent.pid, fleet.tmux('display', '-p', '#{pid}'))",
        "fleet.close()",
    ]
    kernel.run(first)
    root, *pids = kernel.run(rest[0]).split()
    kernel.client.execute("fleet.ask('%0', 'touch ~/begun; sleep 300')")
    lab.wait_for(Path(root, "home/begun").exists)
    kernel.interrupt()
    assert kernel.client.get_shell_msg(timeout=60)["content"]["ename"] == "KeyboardInterrupt"
    assert all(process(int(pid)) for pid in pids)
    lab.wait_for(lambda: kernel.client.execute("", reply=True)["content"]["status"] == "ok")
    for cell in (first, *rest):
        kernel.run(cell)
    assert not Path(root).exists()
    lab.wait_for(lambda: not any(process(int(pid)) for pid in pids))


def test_running_the_diagnose_notebook_again_leaves_one_lab_and_every_control_on_it(kernel):
    cells = [cell for cell in code_cells("diagnose") if "import" in cell or "Picker" in cell]
    cells += [cell for cell in code_cells("diagnose") if "jupyter.status" in cell]
    watch = "jupyter.Monitor(picker).start()"
    run_once = "live = jupyter.status(picker); panel = jupyter.identity(picker)"
    threads = "import threading; print(sum(t.name == 'panelore' for t in threading.enumerate()))"
    homes, counts = [], []
    for again in ([*cells, watch, run_once], [watch], [*cells, watch]):
        for cell in again:
            kernel.run(cell)
        homes.append(Path(kernel.run("print(picker.machine.home)").strip()))
        counts.append(int(kernel.run(threads)))
    assert [home.exists() for home in homes] == [False, False, True]
    assert counts == [3, 3, 3]

    kernel.run("assert live.picker is picker and 'deployer' in live.answer.value")
    kernel.run("picker.name.value = 'healthy lab'")
    kernel.run("assert 'deployer' not in live.answer.value and len(picker.followers) == 4")
    home = Path(kernel.run("print(picker.machine.home)").strip())
    assert kernel.run(f"picker.close(); {threads}") == "0\n" and not home.exists()


def test_two_pickers_of_one_cell_keep_their_own_followers(world, monkeypatch):
    made = []
    for run in ("first run", "second run"):
        monkeypatch.setattr(widgets, "current_run", lambda run=run: ("a cell", run))
        made.append([Picker(world), Picker(world)])
    assert made[0] == made[1] and made[0][0] is not made[0][1]


def test_an_interrupted_cell_says_that_its_lab_still_runs(kernel):
    root = kernel.run("from panelore import lab; world = lab.world(); print(world.root)").strip()
    said = []
    kernel.client.execute_interactive(
        "raise KeyboardInterrupt", timeout=60, output_hook=said.append
    )
    assert f"{root} is still running" in "".join(m["content"].get("text", "") for m in said)
    lab.wait_for(lambda: kernel.client.execute("", reply=True)["content"]["status"] == "ok")
    kernel.run("world.close()")


def interrupt(**_):
    raise KeyboardInterrupt


def test_an_interrupt_leaves_the_true_name_and_no_panel_looking(world):
    picker = Picker({"mine": lambda: world, "lab": interrupt})
    made = [panels.doctor(picker), panels.hops(picker)]
    with pytest.raises(KeyboardInterrupt):
        picker.name.value = "lab"
    assert picker.name.value == "mine" and picker.machine.home == world.home
    made[0].ask = interrupt
    with pytest.raises(KeyboardInterrupt):
        picker.refresh()
    assert all(panel.answer.value.startswith("Stopped") for panel in made)


def test_an_interrupt_leaves_the_true_server(fleet, monkeypatch):
    picker = Picker(fleet)
    monkeypatch.setattr(widgets, "take_census", mock.Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        picker.server.index = 1
    assert picker.server.label == "all"


def test_a_bug_in_one_panel_is_shown_there_and_stops_no_other(world):
    picker = Picker(world)
    broken, other = panels.doctor(picker), panels.hops(picker)
    broken.ask = lambda: {}["a secret"]
    picker.refresh()
    assert "KeyError" in broken.answer.value and "secret" not in broken.answer.value
    assert "For " in other.answer.value


def test_a_slow_reading_of_the_last_machine_does_not_outlast_the_choice(world, machines):
    began, answered = threading.Event(), threading.Event()

    def read(machine):
        if machine.home == world.home:
            began.set()
            answered.wait(0.5)  # nothing but a reading that overtakes this one ends the wait early
        return str(machine.home), ""

    picker = Picker({"slow": lambda: world, "empty": machines["empty"]})
    live = widgets.Live(picker, "home", read, seconds=600)
    live.start()
    began.wait()
    picker.name.value = "empty"
    answered.set()
    live.stop()
    assert live.answer.value == str(machines["empty"]().home)


def test_the_command_box_takes_a_whole_line(world):
    panel = panels.hops(Picker(world))
    panel.controls["name"].value = "git status"
    assert "bin/git" in panel.answer.value and "not on" not in panel.answer.value


def test_the_monitor_tells_a_stuck_server_and_two_servers_apart(fleet, monkeypatch):
    fleet.run("tmux -L second new-session -d /bin/sh")
    shell, server = map(int, fleet.tmux("display", "-pt", "%0", "#{pane_pid} #{pid}").split())
    machine = msgspec.structs.replace(fleet, socket=None, pid=shell)
    monitor, env = Monitor(Picker(machine)), dict(fleet.env.changed(TERM="xterm"))
    with pexpect.spawn(f"{fleet.root}/bin/tmux", ["-L", "second", "attach"], env=env):
        lab.wait_for(lambda: monitor.refresh() or "server second" in monitor.answer.value)
    assert "They agree" not in monitor.answer.value
    os.kill(server, signal.SIGSTOP)
    monkeypatch.setattr(limits, "PROBE_SECONDS", 0.3)
    monitor.refresh()
    assert "stopped or stuck" in monitor.answer.value
    assert "stopped or stuck" in Picker(machine).problem.value  # its panes are in no menu


def test_menus_use_the_names_of_status_and_drop_the_dead(fleet):
    fleet.agent("a first prompt", "--name", "api")
    gone = fleet.agent("web", "--name", "web")
    picker = Picker(fleet)
    os.kill(gone.pid, signal.SIGKILL)
    lab.wait_for(lambda: not process(gone.pid))
    labels = " ".join(label for label, _ in panels.process_menu(picker))
    assert "%1 api (claude" in labels and "web" not in labels and "prompt" not in labels


def test_snapshots_are_offered_by_date_and_pane_count(machines):
    older, newer = panels.snapshot_menu(machines["lab"]())
    assert older.endswith(", 7 panes, cmux") and newer.endswith(", 6 panes, cmux") and older < newer


def test_a_snapshot_that_cannot_be_read_is_offered_with_its_cause():
    with lab.restart() as restart:
        restart.after.write_bytes(restart.after.read_bytes()[:200])
        box = (panel := panels.restore(Picker(restart))).controls["before"]
        (box.value,) = [label for label in box.options if "cannot be read" in label]
    assert "cut short" in panel.answer.value


def test_the_live_table_leaves_its_folds_alone_and_offers_to_stop(fleet):
    fleet.agent("asking", STANDIN_SHOW="trust")
    other = fleet.agent("other")
    lab.wait_for(lambda: status(fleet).summary() == "2 agents: 1 waiting, 1 idle.")
    live, redrawn = jupyter.status(Picker(fleet), seconds=0.05), []
    live.details.observe(redrawn.append, "value")
    live.start()
    fleet.tmux("send-keys", "-t", other.pane, "SLOW: 600", "Enter")
    lab.wait_for(lambda: "1 working" in live.answer.value)
    assert live.button.description == "Stop"
    live.stop()
    assert "<details>" in live.details.value and "<details>" not in live.answer.value
    assert not redrawn and live.button.description == "Watch the status"
