"""Exported servers import `Access` from here."""

from toolkiln.tables.access import Access

__all__ = ["Access"]
