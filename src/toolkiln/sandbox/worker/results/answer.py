"""Sorts whatever the code returned into values, tables and charts."""

import inspect
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, MappingView
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from toolkiln.sandbox.worker.faults import NoAnswerError
from toolkiln.sandbox.worker.results.charts import Charts, figure_of
from toolkiln.sandbox.worker.results.grids import Grid, grid_of
from toolkiln.sandbox.worker.results.libraries import named_parts
from toolkiln.sandbox.worker.results.limits import MAX_NESTING, MAX_VALUES
from toolkiln.sandbox.worker.results.plain import SEQUENCES, distinct, is_scalar, label, ordered
from toolkiln.sandbox.worker.results.sheet import Sheet
from toolkiln.sandbox.worker.results.summary import summarise

_LONGEST_ITERATOR = 1_000_000
_UNFINISHED = ("GroupBy", "Groupby", "Resampler", "Rolling", "Expanding", "Window")


class Answer:
    def __init__(self, sheet: Sheet, charts: Charts) -> None:
        self._sheet = sheet
        self._charts = charts
        self._sentences: list[str] = []
        self._told_values: set[str] = set()  # What those sentences already cover.
        self._told_tables: set[str] = set()

    def summary(self) -> str:
        sheet = self._sheet
        values = {name: value for name, value in sheet.values.items() if name not in self._told_values}
        covered = self._told_tables | sheet.lengths.keys()
        tables = [table for table in sheet.tables if table["name"] not in covered]
        plots = 0 if self._sentences else len(self._charts.plots)
        own = summarise(values, sheet.lengths, tables, plots)
        return " ".join(filter(None, [*self._sentences[:3], own]))

    def add(self, thing: Any, name: str = "", depth: int = 0) -> None:
        """`name` is the path to `thing` through the dicts and tuples that hold it."""
        if depth > MAX_NESTING:
            raise NoAnswerError("The result is nested too deeply, or holds itself. Return a flatter one.")
        if is_scalar(thing):
            self._sheet.add_scalar(name or "value", thing)
        elif isinstance(thing, pd.Series) and thing.dtype == object and _holds_parts(thing):
            self._add_entries(thing.items(), name, depth)
        elif isinstance(thing, pd.Series | pd.DataFrame):
            self._sheet.add_table(name or "result", grid_of(thing))
        elif _is_kit_result(thing):
            self._add_kit_result(thing, name, depth)
        elif isinstance(thing, type):
            raise NoAnswerError(_advice(thing, name))
        elif (parts := named_parts(thing)) is not None:
            self._add_mapping(parts, name, depth)
        elif isinstance(thing, Mapping):
            self._add_mapping(thing, name, depth)
        elif (figure := figure_of(thing)) is not None:
            self._charts.add(figure)
        elif type(thing).__module__.startswith("matplotlib") and not isinstance(thing, SEQUENCES):
            return  # What a drawing call gives back; its figure is still open.
        elif type(thing).__name__ == "Styler":
            self.add(thing.data, name, depth + 1)
        elif isinstance(thing, np.ndarray | pd.MultiIndex):
            self._add_array(thing, name, depth)
        elif (items := _items_of(thing)) is not None:
            self._add_items(items, name, depth)
        elif _reads_as_text(thing):
            self._sheet.add_scalar(name or "value", str(thing))
        else:
            raise NoAnswerError(_advice(thing, name))

    def _add_kit_result(self, result: Any, name: str, depth: int) -> None:
        values, tables = set(self._sheet.values), {table["name"] for table in self._sheet.tables}
        for parts in (result.values, result.tables):
            for key, part in parts.items():
                self.add(part, _within(name, key), depth + 1)
        for figure in result.figures:
            self._charts.add(figure)
        self._sheet.warnings += result.warnings
        if result.summary:
            self._sentences.append(f"{name}: {result.summary}" if name else result.summary)
            self._told_values |= self._sheet.values.keys() - values
            self._told_tables |= {table["name"] for table in self._sheet.tables} - tables

    def _add_mapping(self, mapping: Mapping[Any, Any], name: str, depth: int) -> None:
        if not mapping and name:
            self._sheet.add_list(name, [])
        elif len(mapping) > MAX_VALUES and all(map(_is_plain, mapping.values())):
            grid = Grid(["key", "value"], [list(mapping), list(mapping.values())], len(mapping))
            self._sheet.add_table(name or "result", grid)
        else:
            self._add_entries(mapping.items(), name, depth)

    def _add_entries(self, entries: Iterable[tuple[Any, Any]], name: str, depth: int) -> None:
        # Flat entries go first, so that a nested one can never take their names.
        for key, part in sorted(entries, key=lambda entry: not _is_plain(entry[1])):
            self.add(part, _within(name, label(key)), depth + 1)

    def _add_array(self, array: Any, name: str, depth: int) -> None:
        if isinstance(array, pd.MultiIndex):
            self.add(array.to_frame(index=False, allow_duplicates=True), name, depth + 1)
        elif array.size == 1 and array.ndim != 1:
            self.add(array.flat[0], name, depth + 1)
        elif array.dtype == object and array.size and figure_of(array.flat[0]) is not None:
            self._add_items(list(array.flat), name, depth)
        elif isinstance(array, np.ma.MaskedArray):
            self.add(np.ma.filled(array.astype(object), np.nan), name, depth + 1)
        elif array.ndim == 2 or array.dtype.names:
            self.add(pd.DataFrame(array), name, depth + 1)
        else:
            self._add_items(array, name, depth)

    def _add_items(self, items: Any, name: str, depth: int) -> None:
        typed = getattr(items, "dtype", np.dtype(object)) != np.dtype(object) or isinstance(items, range)
        if typed or all(map(_is_plain, items)):
            self._sheet.add_list(name or "value", items)
        elif (grid := _records(items)) is not None:
            self._sheet.add_table(name or "result", grid)
        else:
            self._add_mixed(list(items), name, depth)

    def _add_mixed(self, items: list[Any], name: str, depth: int) -> None:
        """Parts are numbered by their place only where their own names would clash."""
        kinds = [None if item is None else _kind(item) for item in items]
        for place, (item, kind) in enumerate(zip(items, kinds, strict=True), start=1):
            clash = kind in kinds[: place - 1] or kind in kinds[place:]
            if item is not None:  # What print() and plt.show() give back.
                self.add(item, f"{name or kind}_{place}" if clash else name, depth + 1)


def _is_kit_result(thing: Any) -> bool:
    kit = sys.modules.get("toolkiln.kit")  # Loaded only by code that uses it.
    return kit is not None and isinstance(thing, kit.KitResult)


def _within(name: str, key: str) -> str:
    return f"{name}.{key}" if name else key


def _is_plain(thing: Any, depth: int = 0) -> bool:
    """A scalar, or lists of them."""
    if is_scalar(thing):
        return True
    if isinstance(thing, np.ndarray):
        return thing.ndim <= 1 and (thing.dtype != object or all(map(is_scalar, thing.flat)))
    nests = type(thing) in (list, tuple, set, frozenset) and depth < MAX_NESTING
    return nests and all(_is_plain(item, depth + 1) for item in thing)


def _holds_parts(series: pd.Series) -> bool:
    """`groupby.apply(test)` and `groupby.plot()` give a Series of results or of Axes."""
    first = series.iloc[0] if len(series) else None
    return not is_scalar(first) and (
        isinstance(first, pd.Series | pd.DataFrame)
        or _is_kit_result(first)
        or figure_of(first) is not None
        or named_parts(first) is not None
    )


def _kind(item: Any) -> str:
    if isinstance(item, pd.Series | pd.DataFrame):
        return "table"
    if figure_of(item) is not None:
        return "chart"
    return "value" if _is_plain(item) else "part"


def _records(items: Any) -> Grid | None:
    """A list of dicts or named tuples is a table, one row each."""
    rows = []
    for item in items:
        row = item if isinstance(item, Mapping) else named_parts(item)
        if not row or not all(map(_is_plain, row.values())):
            return None
        rows.append(row)
    keys = list(dict.fromkeys(key for row in rows for key in row))
    names = distinct(label(key, "_") for key in keys)
    return Grid(names, [[row.get(key) for row in rows] for key in keys], len(rows))


def _items_of(thing: Any) -> Any | None:
    if isinstance(thing, SEQUENCES):
        return thing
    if isinstance(thing, set | frozenset):
        return ordered(thing)
    if not isinstance(thing, Iterator | MappingView | deque):
        return None
    items = list(islice(thing, _LONGEST_ITERATOR + 1))  # type: ignore[arg-type]
    if len(items) > _LONGEST_ITERATOR:
        raise NoAnswerError(f"The result is an iterator of over {_LONGEST_ITERATOR:,} items. Return a table.")
    return items


def _reads_as_text(thing: Any) -> bool:
    """Such as a statsmodels summary, a path or a UUID."""
    if callable(thing) or inspect.ismodule(thing) or isinstance(thing, BaseException):
        return False
    if hasattr(thing, "fit") or type(thing).__module__.startswith("pandas"):
        return False
    return " at 0x" not in str(thing)


def _advice(thing: Any, name: str) -> str:
    subject = f"{name!r} in the result" if name else "The result"
    kind = type(thing).__name__
    if inspect.iscoroutine(thing):
        thing.close()
        return f"{subject} is a coroutine. Write `def`, not `async def`."
    if inspect.ismodule(thing):
        return f"{subject} is the module {thing.__name__}, not an answer. Return a value computed with it."
    if isinstance(thing, BaseException):
        return f"{subject} is an error that was caught, {kind}: {thing}. Let it be raised, or fix its cause."
    if any(word in kind for word in _UNFINISHED):
        return f"{subject} is a {kind} with nothing computed. Finish it, as with .mean() or .size()."
    if inspect.isroutine(thing) or isinstance(thing, type):
        called = getattr(thing, "__name__", "it")
        return f"{subject} is the function {called} itself, not its value. Call it: {called}(...)."
    if hasattr(thing, "fit"):
        return (
            f"{subject} is a {kind} model with no fitted results. Return what .fit() gives, or its numbers."
        )
    return f"{subject} is a {kind} object, not an answer. Return a number, text, list, dict, table or figure."
