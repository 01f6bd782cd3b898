"""The reference pages that are generated from the code say what the code says today."""

import re

import nbformat
import pytest
import site_steps
from support import ROOT


@pytest.mark.parametrize("name", ["api", "findings", "limits"])
def test_a_generated_page_is_current(name):
    cells = nbformat.read(ROOT / f"nbs/reference/{name}.ipynb", as_version=4).cells
    *setup, last = [cell for cell in cells if cell.cell_type == "code"]
    body, _, shown = last.source.rpartition("\n")
    scope = {}
    exec("\n".join([*(cell.source for cell in setup), body]), scope)
    assert eval(shown, scope).data == last.outputs[0].data["text/markdown"], "run `make outputs`"


def test_each_finding_code_has_an_entry_with_a_story_and_an_example():
    cells = nbformat.read(ROOT / "nbs/reference/findings.ipynb", as_version=4).cells
    entries = re.split(r"\n## \w+\.", cells[-1].outputs[0].data["text/markdown"])[1:]
    stories = {re.search(r"\[The story\]\((.*?)\)", entry)[1] for entry in entries}
    assert stories and all((ROOT / "nbs/reference" / story).exists() for story in stories)
    source = "".join(file.read_text() for file in ROOT.glob("panelore/**/*.py"))
    defined = re.findall(r'\bCode\(\s*"([\w.-]+)"', source)
    assert sorted(re.search(r"\{#(\S+)", entry)[1] for entry in entries) == sorted(defined)
    assert all(".example" in entry for entry in entries)


def pages(entries):
    for entry in entries:
        entry = entry if isinstance(entry, dict) else {"href": entry}
        yield from [entry["href"]] if "href" in entry else []
        yield from pages(entry.get("contents", []))


def test_the_sidebar_has_every_page_once():
    every = [str(path.relative_to(ROOT / "nbs")) for path in ROOT.glob("nbs/**/*.ipynb")]
    assert sorted(pages(site_steps.sidebar())) == sorted(
        p for p in every if "_checkpoints" not in p
    )


def test_the_sidebar_follows_an_index_pages_list(tmp_path, monkeypatch):
    monkeypatch.setattr(site_steps, "NBS", tmp_path)
    (tmp_path / "part/sub").mkdir(parents=True)
    for name in ("a", "b", "unlisted", "sub/x", "sub/y"):
        (tmp_path / f"part/{name}.ipynb").touch()
    text = "See [a](a.ipynb).\n## Here\n[b](b.ipynb) [y](sub/y.ipynb) [x](sub/x.ipynb) [a](a.ipynb)"
    index = nbformat.v4.new_notebook(cells=[nbformat.v4.new_markdown_cell(text)])
    nbformat.write(index, tmp_path / "part/index.ipynb")
    order = [page[5:-6] for page in pages([site_steps.entry(tmp_path / "part")])]
    assert order == ["index", "b", "sub/y", "sub/x", "a", "unlisted"]


def test_links_lead_somewhere_and_stored_figures_have_alt_text():
    faults = []
    for path in [p for p in ROOT.glob("nbs/**/*.ipynb") if "_checkpoints" not in str(p)]:
        for cell in nbformat.read(path, as_version=4).cells:
            links = re.findall(
                r"\]\(([\w./]+\.ipynb)", cell.source * (cell.cell_type == "markdown")
            )
            wrong = [link for link in links if not (path.parent / link).exists()]
            for data in (output.get("data", {}) for output in cell.get("outputs", [])):
                if "image/png" in data and "<img alt=" not in data.get("text/html", ""):
                    wrong.append("a figure with no alt text")
            faults += [f"{path.relative_to(ROOT)}: {each}" for each in wrong]
    assert not faults, "\n".join(faults)
