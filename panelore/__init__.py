"""The doctor for fleets of coding agents in tmux and cmux panes."""

# Hand-written. Each name is imported on first use, so `import panelore` costs almost nothing.
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from . import lab as lab
    from .core.errors import InputError as InputError
    from .core.errors import LimitError as LimitError
    from .core.errors import NothingToCheck as NothingToCheck
    from .core.errors import PaneloreError as PaneloreError
    from .core.errors import Refused as Refused
    from .core.errors import Unavailable as Unavailable
    from .core.findings import Finding as Finding
    from .core.findings import Result as Result
    from .doctor import diagnose as diagnose
    from .hops.blame import blame_path as blame_path
    from .hops.environments import compare_environments as compare_environments
    from .hops.tracer import trace as trace
    from .hops.triage import triage_spawn as triage_spawn
    from .host.machine import Machine as Machine
    from .identity.address import Address as Address
    from .identity.claims import audit_panes as audit_panes
    from .identity.delivery import reply as reply
    from .identity.delivery import send as send
    from .identity.linter import lint as lint
    from .identity.locate import whoami as whoami
    from .identity.messages import audit_messages as audit_messages
    from .restore.capture import snapshot as snapshot
    from .restore.diff import diff_restore as diff_restore
    from .restore.forecast import forecast_restore as forecast_restore
    from .restore.readers import read_snapshot as read_snapshot
    from .scanner.experiment import goodhart as goodhart
    from .scanner.report import scan as scan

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
    "hops.environments": "compare_environments",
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
