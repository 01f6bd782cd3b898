"""The manual's code, pasted as a reader would paste it: into `zsh -i`, and into `python -i`."""

import json
import re
import subprocess
import sys

import pytest
from support import ROOT

STORIES = ["identity/index", "hops/index", "restore/index", "scanner/index"]
TUTORIAL = [
    "index",
    "fleet/index",
    *STORIES,
    "lab/index",
    "reference/recipes",
    "reference/findings",
]
REFERENCE = [f"reference/{name}" for name in ("api", "formats", "limits", "benchmarks")]
PROGRAMS = ["panelore", "tmux", "make", "python3", "pip", "pipx", "uv", "source", "ln", "mkdir"]


def cells(page):
    return json.loads((ROOT / f"nbs/{page}.ipynb").read_bytes())["cells"]


def prose(page):
    if page.endswith(".md"):
        return (ROOT / page).read_text("utf-8")
    written = [cell["source"] for cell in cells(page) if cell["cell_type"] == "markdown"]
    outputs = [out.get("data", {}) for cell in cells(page) for out in cell.get("outputs", [])]
    return "\n".join(map("".join, [*written, *(out.get("text/markdown", "") for out in outputs)]))


def shown_code(page):
    sources = ["".join(cell["source"]) for cell in cells(page) if cell["cell_type"] == "code"]
    return [source for source in sources if not source.startswith(("#| hide", "#| echo: false"))]


def paste(argv, text, world):
    return subprocess.run(
        argv,
        input=text,
        env=world.env.changed(PS1="", PS2=""),
        cwd=world.home,
        capture_output=True,
        text=True,
        timeout=300,
        start_new_session=True,
    )


def calls(shell, block, world):
    """The words that each command of a block receives. The programs only record them."""
    log = world.write("calls", "")
    record = "printf '[%s]' \"$@\" >>~/calls; echo >>~/calls"
    stubs = "".join(f"{name}() {{ {record}; }}\n" for name in PROGRAMS)
    done = paste(shell, stubs + block, world)
    return log.read_text(), re.findall(r"(?:zsh|bash):.*", done.stderr)


@pytest.mark.needs("zsh")
def test_every_shell_block_means_in_zsh_what_it_does_in_a_script(world):
    pages = ["README.md", "diagnose", *TUTORIAL, *REFERENCE]
    blocks = [b for page in pages for b in re.findall(r"(?s)```sh\n(.*?)```", prose(page))]
    assert len(blocks) > 15
    for block in blocks:
        expected, complaints = calls(["bash"], block, world)
        assert expected and not complaints, block
        assert calls(["zsh", "-f", "-i"], block, world) == (expected, []), block


@pytest.mark.needs("zsh")
@pytest.mark.parametrize("block", ["panelore demo  # try it\n", "pip install .[jupyter]\n"])
def test_the_zsh_check_can_fail(block, world):
    assert calls(["zsh", "-f", "-i"], block, world) != calls(["bash"], block, world)


@pytest.mark.slow
@pytest.mark.parametrize("page", TUTORIAL)
def test_a_page_can_be_pasted_into_python(page, world):
    done = paste([sys.executable, "-qi"], "\n\n".join(shown_code(page)) + "\n\n", world)
    assert not re.search(r"Traceback|Error", done.stderr), done.stderr
    assert done.stdout and not re.search(r"(?m)^<(?!Figure .*\.show\(\))\w+[: ].*>$", done.stdout)


@pytest.mark.parametrize("page", [*TUTORIAL, "diagnose"])
def test_the_tutorial_imports_only_public_names(page):
    code = "\n".join(shown_code(page))
    assert re.findall(r"(?:from|import) panelore\.(?!(?:lab|jupyter)\s)\S+", code) == []


def test_at_a_prompt_a_result_prints_whole_and_a_figure_can_be_shown(world):
    code = "import panelore\nr = panelore.trace('no-such-tool')\nr\nr.plot().show()\n"
    done = paste(["env", f"TMPDIR={world.home}", sys.executable, "-qi"], code, world)
    (page,) = world.home.glob("panelore-*.html")
    assert "error  hops." in done.stdout and f"Wrote {page}" in done.stdout
    assert '<img alt="' in page.read_text()
