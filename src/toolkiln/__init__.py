"""Turn a question about a table into a checked, sandboxed, reusable tool."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from toolkiln.app.kiln import Kiln
    from toolkiln.errors import ToolkilnError

__version__ = "0.1.0"
__all__ = ["Kiln", "ToolkilnError", "__version__"]

# Lazy, so that `from toolkiln import kit` inside a tool loads nothing else.
_MODULES = {"Kiln": "toolkiln.app.kiln", "ToolkilnError": "toolkiln.errors"}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return getattr(import_module(_MODULES[name]), name)
    raise AttributeError(f"module 'toolkiln' has no attribute {name!r}")
