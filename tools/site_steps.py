"""Steps of the site's build. The Makefile runs two, and pyproject.toml names the third."""

import json
import os
import re
import sys
from pathlib import Path

NBS = Path(__file__).resolve().parents[1] / "nbs"
STORIES = ["identity", "hops", "restore", "scanner"]
REFERENCE = ["api", "findings", "recipes", "formats", "limits", "benchmarks"]
SOURCE = ["fleet", *STORIES, "linting", "agents", "multiplexers", "shell"]
SOURCE += ["host", "core", "views", "cli", "lab"]
MANUAL = ["fleet", *STORIES, "linting", "lab"]  # the folders whose index page is for users
RULE = {"text": "---"}


def html_as_markdown(cell):
    """Hand HTML outputs to Quarto as raw blocks. As HTML, they make it load jQuery from a CDN."""
    for output in cell.get("outputs", []):
        if html := output.get("data", {}).get("text/html"):
            output["data"] = {"text/markdown": ["````{=html}\n", *html, "\n````"]}


def links(index):
    """The notebooks that an index page links to. A story's list is its last section."""
    cells = json.loads(index.read_text("utf-8"))["cells"]
    prose = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "markdown")
    parts = re.split(r"(?m)^## ", prose)
    found = [re.findall(r"\]\(([^)#]+\.ipynb)", part) for part in parts]
    fullest = max(reversed(found), key=lambda each: len({x for x in each if ".." not in x}))
    ordered = [*fullest, *(link for part in found for link in part)]
    return [Path(os.path.normpath(index.parent / link)) for link in ordered]


def in_order(folder):
    """A folder's notebooks and subfolders, in the order of the nearest index page's links."""
    indexes = [each / "index.ipynb" for each in (folder, folder.parent) if each != NBS]
    linked = next((links(index) for index in indexes if index.exists()), [])
    inside = [folder / p.relative_to(folder).parts[0] for p in linked if p.is_relative_to(folder)]
    present = [p for p in sorted(folder.glob("[!._]*")) if p.suffix == ".ipynb" or p.is_dir()]
    return [p for p in dict.fromkeys([*inside, *present]) if p in present and p.stem != "index"]


def entry(path):
    """The sidebar's entry for a notebook or a folder."""
    name = str(path.relative_to(NBS))
    if not path.is_dir():
        return name
    section = {"section": f"{path.name}/", "contents": [entry(each) for each in in_order(path)]}
    if (path / "index.ipynb").exists() and name not in MANUAL:  # those are further up
        section["href"] = f"{name}/index.ipynb"
    return section


def sidebar():
    """The manual's sidebar, which lists every page: the manual, then the source."""
    stories = [
        {"text": f"{number}. {name.capitalize()}", "href": f"{name}/index.ipynb"}
        for number, name in enumerate(STORIES, 1)
    ]
    source = ["doctor.ipynb", *(entry(NBS / name) for name in SOURCE)]
    return [
        *({"text": "Overview", "href": "index.ipynb"}, "fleet/index.ipynb", RULE),
        *(*stories, "linting/index.ipynb", "diagnose.ipynb", RULE),
        *(f"reference/{name}.ipynb" for name in REFERENCE),
        *("lab/index.ipynb", RULE, {"section": "The source", "contents": source}),
    ]


def folder_sidebar(name):
    """The sidebar of one folder's source pages. The whole one would double their time to render.

    A page gets the first sidebar with its exact address, so these links to the manual avoid that.
    """
    section = {"href": f"/{name}/", **entry(NBS / name)}
    return [{"text": "All pages", "href": "/#"}, RULE, section]


def before():
    """Write the sidebars."""
    listed = {name: folder_sidebar(name) for name in SOURCE} | {"manual": sidebar()}
    sidebars = [
        {"id": name, "style": "docked", "collapse-level": 1, "contents": contents}
        for name, contents in listed.items()
    ]
    config = {"website": {"sidebar": sidebars}}
    (NBS / "sidebar.yml").write_text(json.dumps(config, indent=1) + "\n")  # JSON is YAML


def after():
    """Leave only the manual in the search index, so that no source page comes before it."""
    index = NBS.parent / "_docs/search.json"
    manual = ("index.", "diagnose.", "reference/", *(f"{name}/index." for name in MANUAL))
    entries = json.loads(index.read_text("utf-8"))
    index.write_text(json.dumps([entry for entry in entries if entry["href"].startswith(manual)]))


if __name__ == "__main__":
    {"before": before, "after": after}[sys.argv[1]]()
