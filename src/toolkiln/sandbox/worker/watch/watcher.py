"""Watches one run and reports on it."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from toolkiln.sandbox.worker.results import row_numbers
from toolkiln.sandbox.worker.watch import columns, conversions, filters, joins, long_integers, overflow
from toolkiln.sandbox.worker.watch.guard import Guards
from toolkiln.sandbox.worker.watch.misses import empty_filters
from toolkiln.sandbox.worker.watch.record import Record


@functools.cache
def _install_watchers() -> None:
    """Outside a run they only pass each call on."""
    for part in (columns, conversions, filters, joins, overflow, long_integers, row_numbers):
        part.install()


class Watch(Record):
    @contextmanager
    def guarding(self) -> Iterator[None]:
        """Lasts until the answer has been read, since a generator that the code returns runs only then."""
        _install_watchers()
        for table in self.handed.values():
            row_numbers.mark_rows(table)
        Guards.active = True
        try:
            yield
        finally:
            Guards.active = False

    @contextmanager
    def watching(self) -> Iterator[None]:
        Record.current = self
        try:
            yield
        finally:
            Record.current = None

    @functools.cached_property
    def _columns(self) -> list[tuple[str, str]]:
        return columns.columns_used(self)

    @functools.cached_property
    def _empty_filters(self) -> list[tuple[dict[str, Any], str]]:
        return list(empty_filters(self))

    def warnings(self) -> list[str]:
        filtered = [warning for _, warning in self._empty_filters]
        return [*filtered, *self.notes, *columns.missing_value_warnings(self, self._columns)]

    def observations(self) -> dict[str, Any]:
        return {
            "columns_used": list(dict.fromkeys(name for _, name in self._columns)),
            "empty_filters": [entry for entry, _ in self._empty_filters],
            "lost_figures": self.lost_figures,
        }
