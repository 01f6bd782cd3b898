"""The doctor for fleets of coding agents in tmux and cmux panes."""

# Hand-written. Each name is imported on first use, so `import panelore` costs almost nothing.
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .core.errors import PaneloreError as PaneloreError

_HOMES = {
    "core.errors": "PaneloreError InputError LimitError NothingToCheck Refused Unavailable",
    "core.findings": "Finding Result",
    "host.machine": "Machine",
    "doctor": "diagnose",
    "identity.locate": "whoami",
    "identity.claims": "audit_panes",
    "identity.address": "Address",
    "identity.delivery": "send reply",
    "identity.messages": "audit_messages",
    "identity.linter": "lint",
    "hops.tracer": "trace",
    "hops.blame": "blame_path",
    "hops.triage": "triage_spawn",
    "restore.capture": "snapshot",
    "restore.readers": "read_snapshot",
    "restore.diff": "diff_restore",
    "restore.forecast": "forecast_restore",
    "scanner.report": "scan",
    "scanner.experiment": "goodhart",
}
_LAZY = {name: module for module, names in _HOMES.items() for name in names.split()}
__all__ = sorted(_LAZY)


def __getattr__(name: str) -> object:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name == "lab":
        return import_module(".lab", __name__)
    if name in _LAZY:
        return getattr(import_module(f".{_LAZY[name]}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "lab"]
