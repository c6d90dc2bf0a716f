"""Reads and rewrites a tool's source without running it."""

from toolkiln.toolcode.syntax import SourceError

__all__ = ["SourceError"]
