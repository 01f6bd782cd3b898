"""The `panelore` command."""

import sys

# msgspec imports typing_extensions if it can, and needs it only before Python 3.11.
# That is a sixth of a command's start, so it is hidden while msgspec loads.
_hidden = sys.modules.setdefault("typing_extensions", None) is None  # type: ignore[arg-type]
try:
    from .parser import COMMANDS, command_parser, main, parse
finally:
    if _hidden:
        del sys.modules["typing_extensions"]

__all__ = ["COMMANDS", "command_parser", "main", "parse"]
