"""Throwaway worlds in which each failure really happens."""

# Hand-written, and lazy like the package's own, so that a stand-in agent starts quickly.
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .conversations import conversation as conversation
    from .fleets import Fleet as Fleet
    from .fleets import fleet as fleet
    from .histories import history as history
    from .real.fleets import RealFleet as RealFleet
    from .real.fleets import real_fleet as real_fleet
    from .restarts import reboot as reboot
    from .restarts import restart as restart
    from .shims import shim_trap as shim_trap
    from .showcase import machines as machines
    from .showcase import stories as stories
    from .worlds import World as World
    from .worlds import wait_for as wait_for
    from .worlds import world as world

_HOMES = {
    "worlds": "World world wait_for",
    "fleets": "Fleet fleet",
    "real.fleets": "RealFleet real_fleet",
    "conversations": "conversation",
    "shims": "shim_trap",
    "restarts": "restart reboot",
    "histories": "history",
    "showcase": "stories machines",
}
_LAZY = {name: module for module, names in _HOMES.items() for name in names.split()}
__all__ = sorted(_LAZY)


def __getattr__(name: str) -> object:
    if name in _LAZY:
        return getattr(import_module(f".{_LAZY[name]}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
