"""The rules of the source tree: import order, and what stored notebooks may hold."""

import ast
import json
import re
import sys
from pathlib import Path

import pytest
from support import ROOT

import panelore

CHAPTERS = ["identity", "linting", "hops", "restore", "scanner"]
LAYERS = [
    ["core"],
    ["host"],
    ["shell", "cmux"],
    ["agents"],
    [*CHAPTERS, "lab"],
    ["doctor"],
    ["views"],
    ["jupyter"],
    ["cli"],
]
RANK = {name: rank for rank, layer in enumerate(LAYERS) for name in layer}
EXCEPTIONS = {("core.findings", "views")}  # a result's one lazy call
MODULES = sorted(
    path for path in (ROOT / "panelore").rglob("*.py") if not path.name.startswith("_")
)
NOTEBOOKS = sorted(p for p in ROOT.glob("nbs/**/*.ipynb") if ".ipynb_checkpoints" not in p.parts)


def imported(module, source):
    """The top-level parts of panelore that a module imports, lazily and by name too."""
    package = ["panelore", *module.split(".")[:-1]]
    names = re.findall(r"""import_module\(f?["'](panelore\.\w+)""", source)
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else []
            names += [".".join(filter(None, [*base, node.module, a.name])) for a in node.names]
    parts = [[*name.split("."), "cli"] for name in names]  # the front door is as high as they
    return {p[1] if p[1] in RANK else "cli" for p in parts if p[0] == "panelore"}


def violations(module, source):
    own = module.split(".")[0]
    return {
        other
        for other in imported(module, source) - {own}
        if (module, other) not in EXCEPTIONS
        and (RANK[other] >= RANK[own] or (other == "lab" and own != "cli"))
    }


def dotted(path):
    return ".".join(path.relative_to(ROOT / "panelore").with_suffix("").parts)


def test_imports_run_one_way():
    assert len(MODULES) > 40
    found = {dotted(path): violations(dotted(path), path.read_text("utf-8")) for path in MODULES}
    assert {module: others for module, others in found.items() if others} == {}


@pytest.mark.parametrize(
    ("module", "source", "expected"),
    [
        ("core.text", "from ..host import tmux", {"host"}),
        ("hops.tracer", "from ..identity.locate import whoami", {"identity"}),
        ("hops.tracer", "def f():\n from panelore import whoami", {"cli"}),
        ("doctor", "from . import lab", {"lab"}),
        ("host.tmux", "import_module('panelore.views.display')", {"views"}),
        ("hops.tracer", "from ..core import limits\nfrom .search import find", set()),
    ],
)
def test_the_import_check_can_fail(module, source, expected):
    assert violations(module, source) == expected


@pytest.mark.parametrize("package", [panelore, panelore.lab])
def test_every_public_name_loads_and_no_module_hides_one(package):
    folder = Path(package.__file__).parent
    assert not set(package.__all__) & {path.stem for path in folder.iterdir()}
    typed = set(re.findall(r" as (\w+)$", (folder / "__init__.py").read_text(), re.M))
    assert typed - {"jupyter", "lab"} == set(package.__all__)
    for name in package.__all__:
        assert getattr(package, name).__name__ == name


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: str(path.relative_to(ROOT / "nbs")))
def test_a_notebook_opens_with_only_a_title_and_a_summary(path):
    """nbdev leaves anything else in the first cell off the site."""
    first = "".join(json.loads(path.read_text("utf-8"))["cells"][0]["source"])
    assert re.fullmatch(r"# .+\n\n> .+", first)


def test_only_the_machine_reads_ambient_state():
    ambient = re.compile(r"os\.environ|os\.getenv|Path\.home|expanduser")
    readers = {dotted(path) for path in MODULES if ambient.search(path.read_text("utf-8"))}
    assert {name for name in readers if not name.startswith("lab.")} == {
        "host.machine",
        "cli.doctor",
    }


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: str(path.relative_to(ROOT / "nbs")))
def test_stored_outputs_come_from_the_lab(path):
    cells = json.loads(path.read_text("utf-8"))["cells"]
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    for output in outputs:
        assert output["output_type"] != "error"
        output.get("data", {}).pop("image/png", None)
    text = json.dumps(outputs)
    assert "jupyter.widget" not in text, "store outputs with `make outputs`"
    assert f"{ROOT}/" not in text and f"{sys.prefix}/lib" not in text
    assert not re.search(r"(?<![\w-])/(root|home/(?!dev\b)\w+|Users/(?!dev\b)\w+)/", text)


def cells_of(path):
    cells = json.loads(path.read_text("utf-8"))["cells"]
    return [cell | {"source": "".join(cell["source"])} for cell in cells]


def module_of(path):
    sources = (cell["source"] for cell in cells_of(path) if cell["cell_type"] == "code")
    found = re.search(r"(?m)^#\| default_exp (\S+)", "\n".join(sources))
    return found and found[1]


SOURCES = [path for path in NOTEBOOKS if module_of(path)]
FOLDERS = sorted({path.parent for path in SOURCES} - {ROOT / "nbs"})


def within_nbs(path):
    return str(path.relative_to(ROOT / "nbs"))


def test_a_notebooks_path_is_its_modules_path():
    paths = {within_nbs(path.with_suffix("")).replace("/", "."): path for path in SOURCES}
    assert {name: module_of(path) for name, path in paths.items()} == {n: n for n in paths}
    assert set(paths) == set(map(dotted, MODULES))


def test_modules_and_types_are_named_for_their_job():
    vague = {"warden", "culprits", "present", "losses", "advice", "tutorial", "reader", "readers"}
    assert not vague & {path.stem for path in MODULES}
    homes = {}
    for path in MODULES:
        source = path.read_text("utf-8")
        for names in re.findall(r"(?m)^class ([A-Z]\w*)|^([A-Z][a-z]\w*) = ", source):
            homes.setdefault("".join(names), []).append(dotted(path))
    assert {name: modules for name, modules in homes.items() if len(modules) > 1} == {}


@pytest.mark.parametrize("folder", FOLDERS, ids=within_nbs)
def test_a_folder_is_small_and_a_large_one_has_an_index(folder):
    own = [path for path in NOTEBOOKS if path.parent == folder and path.stem != "index"]
    assert len(own) <= 14
    if len(own) >= 5:
        text = "\n".join(cell["source"] for cell in cells_of(folder / "index.ipynb"))
        assert [path.name for path in own if f"({path.name}" not in text] == []


@pytest.mark.parametrize("path", NOTEBOOKS, ids=within_nbs)
def test_no_cell_passes_60_lines(path):
    code = [cell["source"] for cell in cells_of(path) if cell["cell_type"] == "code"]
    lengths = [len(re.sub(r"(?m)^#\|.*\n", "", source).splitlines()) for source in code]
    assert max(lengths, default=0) <= 60


@pytest.mark.parametrize("path", SOURCES, ids=within_nbs)
def test_a_source_notebook_shows_an_output_before_its_first_definition(path):
    cells = cells_of(path)
    shown = next((at for at, c in enumerate(cells) if c["source"].startswith("#| exports")), None)
    assert any(cell.get("outputs") for cell in cells[:shown])


def test_no_chapter_tests_an_agents_name():
    test = re.compile(r"""(==|!=|\bin) \(?["'](claude|codex|gemini|opencode)["']""")
    chapters = [path for path in MODULES if dotted(path).split(".")[0] in CHAPTERS]
    assert [dotted(path) for path in chapters if test.search(path.read_text("utf-8"))] == []
