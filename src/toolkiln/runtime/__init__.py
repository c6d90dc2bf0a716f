"""What runs a tool or snippet inside the sandbox and turns what it returns into a result."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from toolkiln.runtime.execution import execute
    from toolkiln.runtime.warming import warm_up

__all__ = ["execute", "warm_up"]

# Lazy, so that the host can name this package without importing pandas.
_HOMES = {"execute": "toolkiln.runtime.execution", "warm_up": "toolkiln.runtime.warming"}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
