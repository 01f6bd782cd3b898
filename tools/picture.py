"""Draw the README's picture from a real report. `make outputs` runs this."""

import io
from pathlib import Path

from rich.console import Console
from rich.text import Text

import panelore
from panelore.views.toolkit.terminal import text

SVG = """\
<svg class="{unique_id}" viewBox="0 0 {width} {height}" xmlns="http://www.w3.org/2000/svg">
<style>
.{unique_id}-matrix {{ font: {char_height}px Menlo, "DejaVu Sans Mono", monospace; }}
.{unique_id}-title {{ font: bold 18px sans-serif; }}
{styles}
</style>
<defs>{lines}</defs>{chrome}
<g transform="translate({terminal_x}, {terminal_y})" class="{unique_id}-matrix">{matrix}</g>
</svg>
"""  # rich's own template fetches a web font

with panelore.lab.stories() as machine:
    report = text(panelore.diagnose(machine), colour=True)
console = Console(record=True, width=80, file=io.StringIO())
console.print(Text.from_ansi(report))
picture = console.export_svg(title="panelore demo", code_format=SVG, unique_id="report")
Path(__file__).parents[1].joinpath("report.svg").write_text(picture, encoding="utf-8")
