"""Every public function says what it takes, with an example that runs. The API page is true."""

import doctest
import inspect
import json
import re
import textwrap

import pytest
from support import ROOT

import panelore
from panelore import lab

FUNCTIONS = {
    f"{package.__name__}.{name}": value
    for package in (panelore, lab)
    for name in package.__all__
    if inspect.isfunction(value := getattr(package, name))
}
OWN = [name for name in panelore.__all__ if f"panelore.{name}" in FUNCTIONS]
API = "".join(json.loads((ROOT / "nbs/reference/api.ipynb").read_bytes())["cells"][1]["source"])


def part(function, heading):
    found = re.search(rf"(?m)^{heading}:\n((?: .*\n|\n)+)", inspect.getdoc(function) + "\n")
    return textwrap.dedent(found[1]) if found else ""


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_docstring_explains_every_argument(name):
    explained = re.findall(r"(?m)^\**(\w+): \S", part(FUNCTIONS[name], "Args"))
    assert sorted(explained) == sorted(inspect.signature(FUNCTIONS[name]).parameters)


def run_example(name):
    scope, said = {"panelore": panelore, "lab": lab}, []
    test = doctest.DocTestParser().get_doctest(part(FUNCTIONS[name], "Example"), scope, name, "", 0)
    assert any(each.want for each in test.examples), "an example shows what it prints"
    assert f"{name.rpartition('.')[2]}(" in test.docstring
    runner = doctest.DocTestRunner(False, False, doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert not runner.run(test, out=said.append).failed, "".join(said)


@pytest.mark.parametrize("name", [name for name in FUNCTIONS if not name.endswith(".real_fleet")])
def test_an_example_runs(name):
    run_example(name)


def test_the_real_fleets_example_runs(real_agents):
    run_example("panelore.lab.real_fleet")


@pytest.mark.parametrize("keyword", ["machine", "home", "socket", "pid"])
def test_the_api_page_says_which_functions_take_a_keyword(keyword):
    (said,) = re.findall(rf"(?m)^\| `{keyword}` \|.*\|(.*)\|$", API)
    named = set(re.findall(r"`(\w+)`", said))
    promised = set(OWN) - named if "every function" in said else named
    signatures = {name: inspect.signature(getattr(panelore, name)) for name in OWN}
    assert {name for name in OWN if keyword in signatures[name].parameters} == promised


def test_the_keywords_lead_to_the_lab(fleet):
    """The calls have no machine, so only `home`, `socket` and `pid` can take them there."""
    agent = fleet.agent("api", TMUX_PANE="%0")  # the doctor speaks of its own pane if that is wrong
    where = {"home": fleet.home, "socket": fleet.socket}
    results = [
        panelore.whoami(pid=agent.pid, **where),
        panelore.trace("claude", pid=agent.pid, **where),
        panelore.blame_path(pid=agent.pid, **where),
        panelore.triage_spawn(pid=agent.pid, **where),
        panelore.compare_environments(pid=agent.pid, **where),
        panelore.diagnose(pid=agent.pid, **where),
        panelore.audit_panes(**where),
        panelore.snapshot(**where),
        panelore.forecast_restore(**where),
    ]
    assert {result.home for result in results} == {str(fleet.home)}
    assert results[0].pane == agent.pane and agent.pane in results[5]["identity"].summary()
    assert results[1].hops[0].path.startswith(str(fleet.home))
    assert [pane.id for pane in results[7].panes] == ["%0", agent.pane]


def test_the_api_page_shows_a_reports_fields_and_a_panes_id_as_typed():
    page = (ROOT / "nbs/reference/api.ipynb").read_text("utf-8")
    assert "`checks`" in page and "such as %3" in page and "%%" not in page


def test_every_public_field_has_a_meaning():
    cells = json.loads((ROOT / "nbs/reference/api.ipynb").read_bytes())["cells"]
    scope = {}
    exec("\n".join("".join(c["source"]) for c in cells if c["cell_type"] == "code"), scope)
    rows = [
        (name, *row) for name, cls in scope["TYPES"].items() for row in scope["member_rows"](cls)
    ]
    assert len(rows) > 100
    assert [(name, member) for name, member, text in rows if not re.match(r"[\w`]", text)] == []
