"""Keeps promoted tools: readable files are the truth, and SQLite is an index of them."""

from toolkiln.registry.store import Registry, ToolEditedError

__all__ = ["Registry", "ToolEditedError"]
