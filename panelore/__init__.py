"""The doctor for fleets of coding agents in tmux and cmux panes."""

import lazy_loader

# The names are listed in __init__.pyi.
_load, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in _names if name not in ("jupyter", "lab")]


def __getattr__(name: str) -> object:
    if name == "__version__":
        from importlib.metadata import version

        return version(__name__)
    return _load(name)
