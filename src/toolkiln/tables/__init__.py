"""Reads tables as people save them. Lazy, so that the host can use `locate` and `limits` without pandas."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from toolkiln.tables.loaded import LoadedTable
    from toolkiln.tables.profiling import profile_table
    from toolkiln.tables.reading import read_table

__all__ = ["LoadedTable", "profile_table", "read_table"]

_MODULES = {"LoadedTable": "loaded", "profile_table": "profiling", "read_table": "reading"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
