"""The reference pages that are generated from the code say what the code says today."""

import nbformat
import pytest
from support import ROOT


@pytest.mark.parametrize("name", ["api", "findings", "limits"])
def test_a_generated_page_is_current(name):
    cells = nbformat.read(ROOT / f"nbs/reference/{name}.ipynb", as_version=4).cells
    *setup, last = [cell for cell in cells if cell.cell_type == "code"]
    body, _, shown = last.source.rpartition("\n")
    scope = {}
    exec("\n".join([*(cell.source for cell in setup), body]), scope)
    assert eval(shown, scope).data == last.outputs[0].data["text/markdown"], "run `make outputs`"
