"""What all results share: the default view, the report's page, and the figures' toolkit."""

import base64
import random
import re
from html import unescape

import msgspec
import pytest
from rich.cells import cell_len

import panelore
from panelore import Check, Finding, Report, Result, lab
from panelore.core.findings import Code
from panelore.views.toolkit.figures import canvas, labels
from panelore.views.toolkit.markup import page
from panelore.views.toolkit.tables import figures_of


class Job(msgspec.Struct):
    name: str
    minutes: int


class Queue(Result, frozen=True, kw_only=True):
    owner: str
    jobs: tuple[Job, ...] = ()


@pytest.fixture(scope="module")
def report():
    with lab.stories() as machine:
        return panelore.diagnose(machine)


def test_a_users_subclass_prints_displays_and_gives_a_frame():
    late = Finding("mine.late", "warning", "The build is late.")
    queue = Queue(owner="<ops>", jobs=(Job("build", 90),), findings=(late,))
    assert repr(queue) == "<Queue: 1 warning.>"
    for shown in (str(queue), unescape(queue._repr_html_())):
        assert all(text in shown for text in ("<ops>", "build", "90", "The build is late."))
    assert queue.to_frame().to_dict("records") == [{"name": "build", "minutes": 90}]
    assert queue.to_dict()["owner"] == "<ops>"
    with pytest.raises(panelore.InputError, match="no such figure"):
        queue.plot()


def test_a_subclass_with_nothing_or_only_a_kind_works_too():
    class Bare(Result, frozen=True):
        kind = "my own"

    assert str(Bare()) == "No findings." and Bare().to_frame().empty
    assert list(Queue(owner="ops").to_frame().field) == ["owner", "jobs"]


def test_a_cut_table_names_a_call_that_works():
    queues = tuple(Queue(owner="ops", jobs=(Job("build", 1),) * size) for size in (40, 50))
    check = Check(name="mine", status="ok", results=queues)
    for result in (queues[0], check, Report(checks=(check,))):
        named = re.findall(r"and (\d+) more.*?to_frame\('(.*?)'\)", unescape(page(result)))
        assert named and all(len(result.to_frame(name)) == 30 + int(more) for more, name in named)


def test_the_page_leads_with_the_worst_and_says_what_to_do(report):
    html = page(report)
    top = html.partition("<section")[0].split('<div class="finding">')[1:]
    severities = [re.search(r'"tag (\w+)', each)[1] for each in top]
    assert severities == sorted(f.severity for f in report.findings if f.severity != "info")
    for each in top:
        assert re.search("<b>(Fix|Mended)</b>.+?<button|<b>Remedy</b>", each)
        target = re.search('href="#([a-z]+)', each)[1]
        assert f'<section id="{target}">' in html
    assert re.search(rf"Made on \d{{4}}-.* by panelore {panelore.__version__}\.", html)


def test_every_problem_in_the_terminal_has_a_fix_or_a_remedy(report):
    problems = re.split(r"(?m)^  (?:error|warning)  \S+$", str(report))[1:]
    assert len(problems) >= 5 and all(re.search("fix: |remedy: ", each) for each in problems)


def test_a_note_does_not_hide_the_remedy_of_a_warning_with_its_code(monkeypatch):
    monkeypatch.setattr("panelore.core.findings.REMEDIES", {})
    late = Code("mine.late", "warning", "It is late.", "Hurry.")
    findings = (late.found("Late."), late.found("Later."), late.found("Soon.", severity="info"))
    assert str(Result(findings=findings)).count("remedy: Hurry.") == 1


def test_a_notebook_folds_the_reports_notes_and_drops_none(report):
    shown = report._repr_html_()
    assert any(finding.severity == "info" for finding in report.findings)
    assert shown.count('<div class="finding">') == len(report.findings)


def test_a_long_path_in_a_message_stays_whole():
    path = "/srv" + "/folder" * 20
    assert path in str(Result(findings=(Finding("mine.gone", "error", f"{path} is gone."),)))


def test_a_mended_line_does_not_spell_the_home():
    finding = Finding("mine.bare", "error", "Bare.", {"mended": "tmux -S /home/dev/socket ls"})
    shown = page(Result(findings=(finding,), home="/home/dev"))
    assert "/home/dev" not in shown and '"fix">tmux -S ~/socket ls<' in shown


def test_one_column_is_no_formula_either():
    jobs = Queue(owner="ops", jobs=(Job("=1+1", 90),)).to_frame()
    assert jobs["name"].to_csv(index=False) == "name\n'=1+1\n"
    assert jobs.groupby("name")["minutes"].sum().to_csv() == "name,minutes\n'=1+1,90\n"
    assert jobs["name"].to_frame().to_csv(index=False) == "name\n'=1+1\n"


def test_a_cell_that_holds_several_texts_holds_no_escape_code():
    frame = Queue(owner="ops", jobs=(Job(("\x1b[2J", "b"), 90),)).to_frame()
    assert "\x1b" not in str(frame) and frame["name"][0] == ("\\x1b[2J", "b")


def test_every_figure_has_alt_text_and_no_tiny_print(report):
    charts = [draw() for check in report.checks for draw in figures_of(check).values()]
    assert len(charts) >= 5
    for chart in charts:
        alt, data = re.search('alt="(.*?)".*base64,(.*?)"', chart._repr_html_()).groups()
        sizes = re.findall(r"font(?:-size)?:[^;]*?([\d.]+)px", base64.b64decode(data).decode())
        assert chart.alt and chart.alt in unescape(alt)
        assert min(map(float, sizes)) >= 9, chart.get_suptitle()


def test_chinese_reaches_the_page_as_text(caplog):
    chart, _ = canvas("重构支付模块", 1)
    data = re.search('base64,(.*?)"', chart._repr_html_())[1]
    assert ">重构支付模块</text>" in base64.b64decode(data).decode()
    assert chart._repr_png_() and "findfont" not in caplog.text


@pytest.mark.parametrize("seed", range(10))
def test_different_titles_get_different_labels_that_fit(seed):
    chance = random.Random(seed)
    pieces = ["feature/", "checkout-", "支付模块", "a", "b", " ", "x" * 30]
    titles = ["".join(chance.choices(pieces, k=chance.randint(1, 8))) for _ in range(24)] * 2
    width = chance.randint(10, 30)
    shown = labels(titles, width=width)
    assert len(set(shown)) == len(set(titles)) and shown[:24] == shown[24:]
    assert max(map(cell_len, shown)) <= width
