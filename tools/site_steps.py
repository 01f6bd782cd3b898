"""Steps of the site's build, named by `doc_procs` in pyproject.toml."""


def html_as_markdown(cell):
    """Hand HTML outputs to Quarto as raw blocks. As HTML, they make it load jQuery from a CDN."""
    for output in cell.get("outputs", []):
        if html := output.get("data", {}).get("text/html"):
            output["data"] = {"text/markdown": ["````{=html}\n", *html, "\n````"]}


def fold_long_source(cell):
    """Fold a definition that would fill more than a screen."""
    if cell.cell_type == "code" and "exports" in cell.directives_ and cell.source.count("\n") > 60:
        cell.source = f'#| code-fold: true\n#| code-summary: "Show the source"\n{cell.source}'
