"""One set of promises, held by every multiplexer."""

import os
from contextlib import suppress

import pytest

from panelore import Unavailable, lab
from panelore.host import processes
from panelore.lab.surfaces import behind_cmux
from panelore.multiplexers.discovery import multiplexer_at
from panelore.multiplexers.interface import ScreenGuard
from panelore.multiplexers.tmux import Tmux, layout_size

RECORDER = """
import os, tty
tty.setraw(0)
os.write(1, b"\\x1b[?2004h\\x1b[2mfaint\\x1b[0m ready\\r\\n> ")
with open(sys.argv[1], "ab", buffering=0) as log:
    while data := os.read(0, 4096):
        log.write(data)
"""
AWKWARD = ["#(touch ran) #{pid} ## C#", "#[bold]x ##[y]", "ends;", "-x $work 100%s ", "café\\;"]


@pytest.fixture(scope="module", params=["tmux", "other-tmux", "stand-in cmux"])
def bench(request):
    """A lab, and the multiplexer that holds its panes."""
    other = None
    if request.param == "other-tmux":
        other = os.environ.get("PANELORE_OTHER_TMUX") or pytest.skip("needs PANELORE_OTHER_TMUX")
    with lab.fleet(other) as fleet:
        if request.param == "stand-in cmux":
            fleet = behind_cmux(fleet)
        yield fleet, multiplexer_at(fleet, fleet.socket)


def now(pane):
    return pane.multiplexer.list_panes().pane(pane.id)


def recorder(fleet, multiplexer):
    """A pane whose program logs its input, and a function that waits for that log to end so."""
    log = fleet.write(f"log-{os.urandom(4).hex()}", "")
    pane = multiplexer.new_session(log.name, str(fleet.home))
    assert multiplexer.run_line(pane, f"exec {fleet.script(f'{log.name}.py', RECORDER)} {log}")
    lab.wait_for(lambda: " ready\n>" in multiplexer.read_screen(pane).text.replace("\x1b[0m", ""))

    def received(end):
        lab.wait_for(lambda: log.read_bytes().endswith(end), f"{end} in the log")
        return log.read_bytes()

    return now(pane), received


def test_a_paste_is_bracketed_and_keys_are_exact(bench):
    fleet, multiplexer = bench
    pane, received = recorder(fleet, multiplexer)
    text = "two\nlines\twith \\n, é and #{pid};"
    assert multiplexer.paste(pane, text)
    assert multiplexer.press(pane, "backspace", "ctrl+u", "ctrl+k", "ctrl+c", "enter")
    assert received(b"\r") == f"\x1b[200~{text}\x1b[201~\x7f\x15\x0b\x03\r".encode()


def test_a_screen_has_styles_and_a_cursor_that_guards_keys(bench):
    fleet, multiplexer = bench
    pane, received = recorder(fleet, multiplexer)
    shown = multiplexer.read_screen(pane)
    row, column = shown.cursor
    assert column == 2 and "\x1b[2mfaint" in shown.text.split("\n")[row - 1]
    for moved in (ScreenGuard((row, 3)), ScreenGuard((row, 2), shown.scrolled + 1)):
        assert not multiplexer.press(pane, "enter", only_if=moved)
    still = ScreenGuard(shown.cursor, shown.scrolled)
    assert multiplexer.press(pane, "tab", only_if=still)
    assert received(b"\t") == b"\t"


def test_exact_bytes_or_a_refusal_by_name(bench):
    fleet, multiplexer = bench
    pane, received = recorder(fleet, multiplexer)
    data = bytes(range(256))
    if "write" in multiplexer.lacks():
        with pytest.raises(Unavailable, match="exact bytes"):
            multiplexer.write(pane, data)
    else:
        assert multiplexer.write(pane, data)
        assert received(b"\xff") == data


def test_new_panes_start_where_asked_and_leave_the_focus(bench):
    fleet, multiplexer = bench
    folder = fleet.write("C# #(x);/file", "").parent
    focused = [pane.id for pane in multiplexer.list_panes().panes if pane.focused]
    first = multiplexer.new_session("made", str(folder))
    second = multiplexer.new_window(first, str(folder))
    third = multiplexer.split(second, str(folder))
    for pane in (first, second, third):
        lab.wait_for(lambda: processes.directory(now(pane).pid) == str(folder))  # noqa: B023
        assert now(pane).session == "made"
    assert now(third).window_id == now(second).window_id
    assert all(multiplexer.list_panes().pane(pane).focused for pane in focused)
    assert not now(third).focused
    multiplexer.focus(third)
    assert now(third).focused and not now(first).focused
    assert len(multiplexer.list_panes().find("made")) == 3


def test_a_title_stays_text(bench):
    fleet, multiplexer = bench
    pane = multiplexer.new_session("titles", str(fleet.home))
    for title in AWKWARD[:-1]:
        multiplexer.label(pane, title=title)
        assert now(pane).title == title
    assert not (fleet.home / "ran").exists()


def test_a_closed_pane_is_never_replaced_by_the_focused_one(bench):
    fleet, multiplexer = bench
    focused, received = recorder(fleet, multiplexer)
    closed = multiplexer.split(focused, str(fleet.home))
    multiplexer.close(closed)
    multiplexer.focus(focused)
    assert now(closed) is None
    for act in (lambda: multiplexer.paste(closed, "x"), lambda: multiplexer.press(closed, "enter")):
        with suppress(Unavailable):
            assert not act()
    with pytest.raises(Unavailable):
        multiplexer.read_screen(closed)
    assert multiplexer.read_screens([closed, focused]) == {
        focused.id: multiplexer.read_screen(focused)
    }
    multiplexer.press(focused, "tab")
    assert received(b"\t") == b"\t"


def test_tmux_starts_a_server_and_remakes_names_numbers_and_layouts(tmux_bin):
    with lab.fleet(tmux_bin) as fleet:
        home = str(fleet.home)
        for name in [*AWKWARD, "a\\b", "v1.2:x"]:
            escaped = name.replace("#", "##").replace("####[", "##[").replace("##[b", "#[b")
            escaped = escaped.removesuffix(";") + "\\;" * name.endswith(";")
            pane = fleet.tmux("new-session", "-dPF", "#{pane_id}", "-s", escaped)
            fleet.tmux("rename-window", "-t", pane, "--", escaped)
        window = fleet.tmux("new-session", "-dP", "-s", "wide")
        fleet.tmux("resize-window", "-t", window, "-x", "120", "-y", "40")
        fleet.tmux("split-window", "-ht", window, ";", "split-window", "-t", window, "-l", "5")
        old = Tmux(fleet, fleet.socket).list_panes()
        fleet.stop()

        tmux = Tmux(fleet, fleet.socket)
        for pane in old.panes[:-3]:
            new = tmux.new_session(pane.session, home, window=4, size=(100, 30))
            tmux.label(new, window_name=pane.window_name, mark="m1")
            new = now(new)
            assert (new.session, new.window_name) == (pane.session, pane.window_name)
            assert (new.window, new.mark, layout_size(new.layout)) == (4, "m1", (100, 30))
        layout = old.find("wide")[0].layout
        first = tmux.new_window(new, home, window=4, size=layout_size(layout))
        assert first.window != 4
        tmux.split(tmux.split(first, home), home, before=True)
        tmux.set_layout(first, layout)
        sizes = fleet.tmux("list-panes", "-t", first.id, "-F", "#{pane_width}x#{pane_height}")
        assert sizes.split() == ["60x40", "59x34", "59x5"]
        with pytest.raises(Unavailable):
            tmux.set_layout(first, "nonsense")
        tmux.group_session("zz view", first)
        assert now(first).grouped == ("zz view",)


def test_tmux_lists_a_dead_pane_and_writes_to_neither_it_nor_its_successor(tmux_bin):
    with lab.fleet(tmux_bin) as fleet:
        fleet.tmux("set", "-g", "remain-on-exit", "on")
        tmux, pane_id = Tmux(fleet, fleet.socket), fleet.open("short", "exec sleep 60")
        pane = tmux.list_panes().pane(pane_id)
        os.kill(pane.pid, 9)
        dead = lab.wait_for(lambda: now(pane).dead and now(pane))
        assert not tmux.paste(pane, "x") and not tmux.paste(dead, "x")
        fleet.tmux("respawn-pane", "-t", pane_id, "sleep 60")
        assert not tmux.press(pane, "enter")
        assert fleet.tmux("list-buffers") == ""


def test_tmux_shows_an_attached_user_the_pane_and_the_notice_as_text(tmux_bin):
    with lab.fleet(tmux_bin) as fleet, lab.fleet() as outside:
        tmux = Tmux(fleet, fleet.socket)
        pane = tmux.new_session("other", str(fleet.home))
        assert not tmux.focus(pane) and not tmux.notify(pane, "a", "b")
        user = outside.open(
            "user", f"TMUX= {fleet.root}/bin/tmux -S {fleet.socket} attach -t fleet"
        )
        lab.wait_for(tmux.clients)
        assert not now(pane).attached
        assert tmux.focus(pane) and now(pane).attached
        text = "#(touch ran) #{pid} ## #[bold] 100%d;"
        assert tmux.notify(pane, "-api", text)
        lab.wait_for(lambda: f"-api: {text}" in outside.screen(user), "the notice")
