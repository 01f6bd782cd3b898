"""The `panelore` command."""

import sys
from functools import partial

# msgspec imports typing_extensions if it can, and needs it only before Python 3.11.
# That is a sixth of a command's start, so it is hidden while msgspec loads.
_hidden = sys.modules.setdefault("typing_extensions", None) is None  # type: ignore[arg-type]
try:
    from . import command, doctor, fleet
finally:
    if _hidden:
        del sys.modules["typing_extensions"]

COMMANDS = fleet.COMMANDS | doctor.COMMANDS
command_parser = partial(command.command_parser, COMMANDS)
parse = partial(command.parse, COMMANDS)
main = partial(command.main, COMMANDS)

__all__ = ["COMMANDS", "command_parser", "main", "parse"]
