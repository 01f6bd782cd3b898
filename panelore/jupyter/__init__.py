"""The widgets of the diagnose notebook, for any notebook."""

from ..views.jupyter.panels import doctor, hops, identity, restore, scanner
from ..views.jupyter.widgets import Monitor, Picker, overview, progress, show, status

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
