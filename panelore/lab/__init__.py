"""Throwaway worlds in which each failure really happens."""

# Hand-written, and lazy like the package's own, so that a stand-in agent starts quickly.
from importlib import import_module

_HOMES = {
    "worlds": "World world wait_for",
    "fleets": "Fleet fleet",
    "conversations": "conversation",
    "shims": "shim_trap",
    "restarts": "restart",
    "histories": "history",
    "showcase": "stories machines",
}
_LAZY = {name: module for module, names in _HOMES.items() for name in names.split()}
__all__ = sorted(_LAZY)


def __getattr__(name: str) -> object:
    if name in _LAZY:
        return getattr(import_module(f".{_LAZY[name]}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
