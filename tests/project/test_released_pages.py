"""The code on the released site's pages still runs, unchanged."""

import json

import nbformat
import pytest
from nbclient import NotebookClient
from support import ROOT

PAGES = json.loads((ROOT / "tests/formats/tutorial-0.1.json").read_text("utf-8"))


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES)
def test_a_released_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.setenv("PANELORE_LAB", "1")
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, PAGES[page])))
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    assert any(cell.outputs for cell in notebook.cells)
