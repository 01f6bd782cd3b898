"""The doctor for fleets of coding agents in tmux and cmux panes."""

# Hand-written. Each name is imported on first use, so `import panelore` costs almost nothing.
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from . import jupyter as jupyter
    from . import lab as lab
    from .core.errors import InputError as InputError
    from .core.errors import LimitError as LimitError
    from .core.errors import NothingToCheck as NothingToCheck
    from .core.errors import PaneloreError as PaneloreError
    from .core.errors import Refused as Refused
    from .core.errors import Unavailable as Unavailable
    from .core.findings import Finding as Finding
    from .core.findings import Result as Result
    from .doctor import Check as Check
    from .doctor import Report as Report
    from .doctor import diagnose as diagnose
    from .fleet.delivery import Delivery as Delivery
    from .fleet.delivery import reply as reply
    from .fleet.delivery import send as send
    from .fleet.messages import MessageAudit as MessageAudit
    from .fleet.messages import audit_messages as audit_messages
    from .fleet.status import FleetStatus as FleetStatus
    from .fleet.status import status as status
    from .hops.checkup import Routes as Routes
    from .hops.path.blame import Blame as Blame
    from .hops.path.blame import blame_path as blame_path
    from .hops.path.environments import Comparison as Comparison
    from .hops.path.environments import compare_environments as compare_environments
    from .hops.spawn.triage import Triage as Triage
    from .hops.spawn.triage import triage_spawn as triage_spawn
    from .hops.tracing.tracer import Trace as Trace
    from .hops.tracing.tracer import trace as trace
    from .host.machine import Machine as Machine
    from .identity.address import Address as Address
    from .identity.claims import PaneAudit as PaneAudit
    from .identity.claims import audit_panes as audit_panes
    from .identity.locate import Identity as Identity
    from .identity.locate import whoami as whoami
    from .linting.linter import Lint as Lint
    from .linting.linter import Linted as Linted
    from .linting.linter import lint as lint
    from .restore.capture import snapshot as snapshot
    from .restore.diff import RestoreDiff as RestoreDiff
    from .restore.diff import diff_restore as diff_restore
    from .restore.forecast import Forecast as Forecast
    from .restore.forecast import forecast_restore as forecast_restore
    from .restore.formats.detection import read_snapshot as read_snapshot
    from .restore.model import Snapshot as Snapshot
    from .restore.script import restore_script as restore_script
    from .scanner.experiment import Experiment as Experiment
    from .scanner.experiment import goodhart as goodhart
    from .scanner.report import Scan as Scan
    from .scanner.report import SquadDetail as SquadDetail
    from .scanner.report import scan as scan
    from .scanner.settings import Settings as Settings
    from .views.messaging import side_by_side as side_by_side


_HOMES = {
    "core.errors": "PaneloreError InputError LimitError NothingToCheck Refused Unavailable",
    "core.findings": "Finding Result",
    "host.machine": "Machine",
    "doctor": "diagnose Report Check",
    "fleet.status": "status FleetStatus",
    "identity.locate": "whoami Identity",
    "identity.claims": "audit_panes PaneAudit",
    "identity.address": "Address",
    "fleet.delivery": "send reply Delivery",
    "fleet.messages": "audit_messages MessageAudit",
    "linting.linter": "lint Lint Linted",
    "hops.checkup": "Routes",
    "hops.tracing.tracer": "trace Trace",
    "hops.path.blame": "blame_path Blame",
    "hops.path.environments": "compare_environments Comparison",
    "hops.spawn.triage": "triage_spawn Triage",
    "restore.model": "Snapshot",
    "restore.capture": "snapshot",
    "restore.formats.detection": "read_snapshot",
    "restore.diff": "diff_restore RestoreDiff",
    "restore.forecast": "forecast_restore Forecast",
    "restore.script": "restore_script",
    "views.messaging": "side_by_side",
    "scanner.settings": "Settings",
    "scanner.report": "scan Scan SquadDetail",
    "scanner.experiment": "goodhart Experiment",
}
_LAZY = {name: module for module, names in _HOMES.items() for name in names.split()}
__all__ = sorted(_LAZY)


def __getattr__(name: str) -> object:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name in ("jupyter", "lab"):
        return import_module(f".{name}", __name__)
    if name in _LAZY:
        return getattr(import_module(f".{_LAZY[name]}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "jupyter", "lab"]
