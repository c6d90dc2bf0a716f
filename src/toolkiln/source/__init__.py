"""Reads and rewrites a tool's source without running it."""

from toolkiln.source.syntax import SourceError

__all__ = ["SourceError"]
