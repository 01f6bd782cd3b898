"""The widgets of the diagnose notebook, for any notebook."""

from ..views.jupyter.monitor import Monitor, status
from ..views.jupyter.panels import doctor, hops, identity, restore, scanner
from ..views.jupyter.widgets import Picker, overview, progress, show

__all__ = [
    "Monitor",
    "Picker",
    "doctor",
    "hops",
    "identity",
    "overview",
    "progress",
    "restore",
    "scanner",
    "show",
    "status",
]
