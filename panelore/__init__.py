"""The doctor for fleets of coding agents in tmux and cmux panes."""

# Hand-written. Each name in __init__.pyi is imported on first use, so this costs almost nothing.

from collections.abc import Callable
from importlib import import_module
from pathlib import Path


def _lazily(package: str, file: str) -> tuple[Callable[[str], object], list[str]]:
    """A package's `__getattr__` and its names, from the imports in its stub."""
    rows = map(str.split, Path(f"{file}i").read_text("utf-8").splitlines())
    homes = {row[3]: row[1] for row in rows if row[:1] == ["from"]}

    def load(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        if homes[name] == ".":
            return import_module(f".{name}", package)
        return getattr(import_module(homes[name], package), name)

    return load, sorted(homes)


_load, _names = _lazily(__name__, __file__)
__all__ = [name for name in _names if name not in ("jupyter", "lab")]


def __getattr__(name: str) -> object:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    return _load(name)


def __dir__() -> list[str]:
    return _names
