"""Code that was written against release 0.1 still runs."""

import json
from importlib import import_module

import nbformat
import pytest
from nbclient import NotebookClient
from support import ROOT

import panelore
from panelore.core.old_paths import MOVED

PAGES = json.loads((ROOT / "tests/formats/tutorial-0.1.json").read_text("utf-8"))
OLD_HOMES = {
    "doctor": "diagnose Report Check",
    "identity.locate": "whoami Identity",
    "identity.claims": "audit_panes PaneAudit",
    "identity.delivery": "send reply Delivery",
    "identity.messages": "audit_messages MessageAudit",
    "identity.linter": "lint Lint",
    "hops.checkup": "Routes",
    "hops.tracer": "trace Trace",
    "hops.blame": "blame_path Blame",
    "hops.environments": "compare_environments Comparison",
    "hops.triage": "triage_spawn Triage",
    "restore.model": "Snapshot",
    "restore.capture": "snapshot",
    "restore.readers": "read_snapshot",
    "restore.diff": "diff_restore RestoreDiff",
    "restore.forecast": "forecast_restore Forecast",
    "scanner.settings": "Settings",
    "scanner.report": "scan Scan SquadDetail",
    "scanner.experiment": "goodhart Experiment",
}


@pytest.mark.parametrize("module", OLD_HOMES)
def test_a_public_name_imports_from_its_old_module(module):
    for name in OLD_HOMES[module].split():
        assert getattr(import_module(f"panelore.{module}"), name) is getattr(panelore, name)


@pytest.mark.parametrize("old", MOVED)
def test_an_old_path_is_the_new_module(old):
    assert not (ROOT / "panelore" / f"{old.replace('.', '/')}.py").exists()
    assert import_module(f"panelore.{old}").__name__ == f"panelore.{MOVED[old]}"


def test_a_path_that_never_existed_is_still_missing():
    with pytest.raises(ModuleNotFoundError):
        import_module("panelore.hops.nothing")


@pytest.mark.parametrize("page", PAGES)
def test_the_old_tutorial_runs(page, tmp_path, monkeypatch):
    monkeypatch.setenv("PANELORE_LAB", "1")
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, PAGES[page])))
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    assert any(cell.outputs for cell in notebook.cells)
