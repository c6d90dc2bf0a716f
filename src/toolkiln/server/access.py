"""Exported servers import `Access` from here."""

from toolkiln.sources.access import Access

__all__ = ["Access"]
