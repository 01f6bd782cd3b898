"""The `panelore` command."""

from .parser import COMMANDS, command_parser, main, parse

__all__ = ["COMMANDS", "command_parser", "main", "parse"]
