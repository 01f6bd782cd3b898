"""The rules of the source tree. `make lint` checks the order of imports."""

import ast
import graphlib
import json
import re
import sys
from pathlib import Path

import grimp
import pytest
from support import ROOT

import panelore
from panelore.agents.recognise import AGENTS


def name_of(path, top):
    return ".".join(path.relative_to(ROOT / top).with_suffix("").parts)


def cells_of(path):
    cells = json.loads(path.read_text("utf-8"))["cells"]
    return [cell | {"source": "".join(cell["source"])} for cell in cells]


MODULES = {
    name_of(path, "panelore"): path.read_text("utf-8") for path in ROOT.glob("panelore/**/[!_]*.py")
}
NOTEBOOKS = {
    name_of(path, "nbs"): cells_of(path)
    for path in ROOT.glob("nbs/**/*.ipynb")
    if ".ipynb_checkpoints" not in path.parts
}


def code(name):
    return [cell["source"] for cell in NOTEBOOKS[name] if cell["cell_type"] == "code"]


def modules_with(pattern):
    return {name for name, source in MODULES.items() if re.search(pattern, source)}


def test_no_imports_run_in_a_circle():
    graph = grimp.build_graph("panelore", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) > len(MODULES)


@pytest.mark.parametrize("package", [panelore, panelore.lab])
def test_every_public_name_loads_and_no_module_hides_one(package):
    assert not set(package.__all__) & {path.stem for path in Path(package.__path__[0]).iterdir()}
    for name in package.__all__:
        assert getattr(package, name).__name__ == name


def test_a_notebooks_path_is_its_modules_path():
    assert len(MODULES) > 40
    for name in MODULES:
        assert f"#| default_exp {name}" in code(name), name


def test_a_notebook_opens_with_only_a_title_and_a_summary():
    """nbdev leaves anything else in the first cell off the site."""
    for name, cells in NOTEBOOKS.items():
        assert re.fullmatch(r"# .+\n\n> .+", cells[0]["source"]), name


def test_a_source_notebook_shows_an_output_and_asserts():
    silent = [name for name in MODULES if not any(c.get("outputs") for c in NOTEBOOKS[name])]
    demos = {name: [c for c in code(name) if not c.startswith("#| export")] for name in MODULES}
    unchecked = [name for name in MODULES if "assert " not in "".join(demos[name])]
    assert (silent, unchecked) == ([], [])


def test_no_cell_passes_60_lines_unless_it_is_one_class():
    def is_long(source):
        lines = len(re.sub(r"(?m)^#\|.*\n", "", source).splitlines())
        is_class = [type(node) for node in ast.parse(source).body] == [ast.ClassDef]
        return lines > (140 if is_class else 60)

    assert [name for name in NOTEBOOKS for cell in code(name) if is_long(cell)] == []


def test_stored_outputs_come_from_the_lab():
    for name, cells in NOTEBOOKS.items():
        outputs = [output for cell in cells for output in cell.get("outputs", [])]
        for output in outputs:
            assert output["output_type"] != "error", name
            output.get("data", {}).pop("image/png", None)
        text = json.dumps(outputs)
        assert "jupyter.widget" not in text, f"store {name} with `make outputs`"
        assert f"{ROOT}/" not in text and f"{sys.prefix}/lib" not in text, name
        assert not re.search(r"(?<![\w-])/(root|home/(?!dev\b)\w+|Users/(?!dev\b)\w+)/", text), name


def test_no_two_types_share_a_name():
    homes = {}
    for name, source in MODULES.items():
        for found in re.findall(r"(?m)^class ([A-Z]\w*)", source):
            homes.setdefault(found, []).append(name)
    assert {found: names for found, names in homes.items() if len(names) > 1} == {}


def test_only_the_machine_reads_ambient_state():
    readers = modules_with(r"os\.environ|os\.getenv|Path\.home|expanduser")
    readers -= {name for name in readers if name.startswith("lab.")}
    assert readers == {"host.machine", "cli.doctor", "agents.variables"}


def compares_with(words, source):
    """Whether a module has a comparison, or a `case`, that holds one of these strings."""
    tests = (n for n in ast.walk(ast.parse(source)) if isinstance(n, ast.Compare | ast.MatchValue))
    constants = (n for test in tests for n in ast.walk(test) if isinstance(n, ast.Constant))
    return any(constant.value in words for constant in constants)


def test_only_an_agents_folder_and_the_lab_test_its_name():
    own = ("lab.", *(f"agents.{agent}." for agent in AGENTS))
    testers = [name for name, source in MODULES.items() if compares_with(AGENTS, source)]
    assert [name for name in testers if not name.startswith(own)] == []
    assert compares_with(AGENTS, "if kind in ('codex', 'other'): pass")


def test_only_cmuxs_own_stories_test_for_cmux():
    """Those are its shim, in `hops`, and its session files."""
    own = ("lab.", "multiplexers.", "hops.", "restore.formats.", "restore.live")
    testers = {name for name, source in MODULES.items() if compares_with(["cmux"], source)}
    testers |= modules_with(r"""["']CMUX_SURFACE_ID["']|import .*\bSURFACE_ID""")
    assert [name for name in testers if not name.startswith(own)] == []
