"""Steps of the site's build, named by `doc_procs` in pyproject.toml."""

import re

from panelore.core.text import listing


def html_as_markdown(cell):
    """Hand HTML outputs to Quarto as raw blocks. As HTML, they make it load jQuery from a CDN."""
    for output in cell.get("outputs", []):
        if html := output.get("data", {}).get("text/html"):
            output["data"] = {"text/markdown": ["````{=html}\n", *html, "\n````"]}


def fold_long_source(cell):
    """Fold definitions that would fill more than a screen, under their names."""
    if cell.cell_type == "code" and "exports" in cell.directives_ and cell.source.count("\n") > 45:
        names = re.findall(r"(?m)^(?:def|class) ([A-Za-z]\w*)", cell.source)
        summary = f"The source of {listing(names)}" if names else "The source"
        cell.source = f'#| code-fold: true\n#| code-summary: "{summary}"\n{cell.source}'
