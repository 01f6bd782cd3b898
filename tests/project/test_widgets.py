"""The diagnose notebook's controls, driven from Python. test_browser.py drives them by mouse."""

import pytest

from panelore import lab
from panelore.views.jupyter import panels
from panelore.views.jupyter.monitor import Monitor
from panelore.views.jupyter.widgets import Picker


@pytest.fixture(scope="module")
def machines():
    with lab.stories() as stories, lab.world() as empty:
        yield {"lab": lambda: stories, "empty": lambda: empty}


def choose(menu, text):
    menu.label = next(label for label, _ in menu.options if text in label)


def test_every_panel_follows_the_picker(machines):
    picker = Picker(machines)
    made = [
        make(picker)
        for make in (panels.doctor, panels.identity, panels.hops, panels.restore, panels.scanner)
    ]
    on_lab = ["hops.shadowed", "(verified)", "For claude", "7 of 7", "4 human sessions"]
    on_empty = [
        "No tmux server",
        "cannot be placed",
        "For pid",
        "No cmux session",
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
    choose(identity.controls["pid"], "reviewer")
    assert "identity.stale-variable" in identity.answer.value
    choose(hops.controls["pid"], "second-lead")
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
    assert lab.wait_for(lambda: "They agree" in monitor.line.value)
    fleet.tmux("select-window", "-t", "%1")
    assert lab.wait_for(lambda: "would be wrong" in monitor.line.value)
    end(monitor)
    assert lab.wait_for(lambda: not monitor.thread.is_alive())
    assert monitor.line.value == "Stopped."


def test_only_the_lab_is_on_offer_with_panelore_lab(monkeypatch):
    monkeypatch.setenv("PANELORE_LAB", "1")
    assert list(lab.machines()) == ["lab", "healthy lab"]
    monkeypatch.delenv("PANELORE_LAB")
    assert list(lab.machines()) == ["this machine", "lab", "healthy lab"]
