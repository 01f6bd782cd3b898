"""Throwaway worlds in which each failure really happens."""

# Hand-written. Each name in __init__.pyi is imported on first use, so a stand-in starts quickly.

from .. import _lazily

__getattr__, __all__ = _lazily(__name__, __file__)
