"""Run notebooks on a real kernel and store their outputs: `make outputs [NBS=...]`."""

import os
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import nbformat
from nbclient import NotebookClient

ROOT = Path(__file__).resolve().parents[1]
WIDGET = "application/vnd.jupyter.widget-view+json"


def refresh(path):
    """Store the outputs of one notebook, less its widgets, which are blank without a kernel."""
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(
        notebook,
        timeout=300,
        record_timing=False,
        extra_arguments=["--log-level=ERROR"],
        store_widget_state=False,
        coalesce_streams=True,
        resources={"metadata": {"path": path.parent}},
    ).execute()
    notebook.metadata.pop("language_info", None)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [out for out in cell.outputs if WIDGET not in out.get("data", {})]
            for counted in (cell, *cell.outputs):
                if "execution_count" in counted:
                    counted.execution_count = None
    # Every lab has a random folder. One fixed name keeps it out of the diffs.
    text = re.sub(r"panelore-lab-[0-9a-f]{6}", "panelore-lab-000000", nbformat.writes(notebook))
    path.write_text(text + "\n", encoding="utf-8")
    return path


if __name__ == "__main__":
    if os.environ.get("PANELORE_LAB") != "1":
        sys.exit("Use `make outputs`: stored outputs must come from the lab.")
    paths = [Path(name) for name in sys.argv[1:]] or sorted(ROOT.glob("nbs/**/[!.]*.ipynb"))
    with ProcessPoolExecutor() as pool:
        for done in pool.map(refresh, [p for p in paths if ".ipynb_checkpoints" not in p.parts]):
            print("stored", done)
