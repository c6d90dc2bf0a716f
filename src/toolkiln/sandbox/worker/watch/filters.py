"""Conditions that were true for no row."""

import functools
import sys
from dataclasses import dataclass
from types import FrameType
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.typing import SeriesGroupBy
from pandas.core.indexing import _LocIndexer
from pandas.core.strings.accessor import StringMethods

from toolkiln.sandbox.worker.faults import source_line
from toolkiln.sandbox.worker.results.plain import is_scalar
from toolkiln.sandbox.worker.watch.columns import use_expression
from toolkiln.sandbox.worker.watch.record import Record, in_source, module_of, observe

_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
TEXT_SEARCHES = ("contains", "startswith", "endswith", "match", "fullmatch")
_MOST_MISSES = 20
_MOST_LISTED = 100
_ORIGIN = "_toolkiln_conditions"  # Set on a mask: the conditions that it was built from.


@dataclass(frozen=True)
class Condition:
    identity: Any  # The same each time one condition is tried on another group of rows.
    column: str
    operator: str
    value: Any
    line: int | None

    @property
    def texts(self) -> list[str]:
        values = self.value if isinstance(self.value, list) else [self.value]
        spelt = self.operator in ("==", "!=", "isin", *TEXT_SEARCHES)
        return [value for value in values if isinstance(value, str)] if spelt else []


@dataclass(frozen=True)
class Miss:
    condition: Condition
    tested: pd.Series | None = None
    parts: tuple[Condition, ...] = ()  # Of a combination.
    only_if_misspelt: bool = False


def install() -> None:
    for name, symbol in _COMPARISONS.items():
        for method in (name, f"__{name}__"):
            observe(pd.Series, method, functools.partial(_tested, symbol), source_only=False)
    for name in ("isin", "between"):
        observe(pd.Series, name, functools.partial(_tested, name), source_only=False)
    for name in TEXT_SEARCHES:
        observe(StringMethods, name, functools.partial(_tested, name), source_only=False)
    for method, observer in (("and", _both), ("iand", _both), ("or", _either), ("ior", _either)):
        observe(pd.Series, f"__{method}__", observer, source_only=False)
    observe(pd.Series, "__invert__", _either, source_only=False)
    for owner in (pd.DataFrame, pd.Series, _LocIndexer):
        observe(owner, "__getitem__", _selected)
    for name in ("query", "eval"):
        _watch_expression(name)


def _site(record: Record, caller: FrameType) -> Any:
    """Where the code asked for this operation; None if a library did."""
    if in_source(caller):
        return caller.f_code, caller.f_lasti
    if record.query_site and module_of(caller).startswith("pandas.core.computation"):
        return record.query_site
    return None


def _any(mask: pd.Series) -> bool:
    values = mask.values
    plain = isinstance(values, np.ndarray) and values.dtype == bool
    return bool(values.any() if plain else mask.fillna(False).astype(bool).any())


def _origin(mask: Any) -> tuple[Condition, ...]:
    return tuple(vars(mask).get(_ORIGIN, ())) if isinstance(mask, pd.Series) else ()


def _miss(record: Record, miss: Miss) -> None:
    if len(record.misses) < _MOST_MISSES and miss.condition.identity not in record.hits:
        record.misses.setdefault(miss.condition.identity, miss)


def _hit(record: Record, identity: Any) -> None:
    record.hits.add(identity)
    record.misses.pop(identity, None)


def _operand(operator: str, args: Any, kwargs: Any) -> Any:
    given = [*args[1:], *kwargs.values()]
    if operator == "between":
        return [bound if is_scalar(bound) else None for bound in given[:2]]
    if isinstance(given[0], list | tuple | set) and len(given[0]) <= _MOST_LISTED:
        return sorted(given[0], key=repr) if isinstance(given[0], set) else list(given[0])
    return given[0] if is_scalar(given[0]) else None


def _grouped_column(caller: FrameType, tested: pd.Series) -> Any:
    """Inside `groupby(...)[column].apply`, pandas names each piece after its group instead."""
    frame = caller.f_back
    while frame is not None and module_of(frame).startswith("pandas.core.groupby"):
        owner = frame.f_locals.get("self")
        if isinstance(owner, SeriesGroupBy):
            is_piece = tested.name is not None and tested.name in owner._grouper.result_index
            return owner.obj.name if is_piece else None
        frame = frame.f_back
    return None


def _tested(operator: str, record: Record, caller: FrameType, mask: Any, args: Any, kwargs: Any) -> None:
    site = _site(record, caller)
    if site is None or not isinstance(mask, pd.Series) or not len(mask):
        return
    tested = args[0]._orig if operator in TEXT_SEARCHES else args[0]
    value = _operand(operator, args, kwargs)
    if (column := _grouped_column(caller, tested)) is not None:
        tested = tested.rename(column)
    if not isinstance(tested.name, str) or value is None:
        return  # Not plainly about a column; reported only if it is then used to select rows.
    if operator == "isin" and len(value) == 1 and not in_source(caller):
        operator, value = "==", value[0]  # How `query` spells equality with text.
    # A threshold may be worked out afresh for each group, so only text is part of the identity.
    spelling = repr(value) if isinstance(value, str | list) and operator != "between" else None
    condition = Condition(
        (site, tested.name, operator, spelling), tested.name, operator, value, source_line(caller)
    )
    object.__setattr__(mask, _ORIGIN, (condition,))
    if not _any(mask):
        _miss(record, Miss(condition, tested.copy(deep=False)))
    elif condition.texts and (operator == "isin" or (operator == "!=" and mask.all())):
        record.hits.add(condition.identity)
        if len(record.misses) < _MOST_MISSES:
            record.misses[condition.identity] = Miss(
                condition, tested.copy(deep=False), only_if_misspelt=True
            )
    else:
        _hit(record, condition.identity)


def _both(record: Record, caller: FrameType, mask: Any, args: Any, kwargs: Any) -> None:
    site = _site(record, caller)
    if site is None or not isinstance(mask, pd.Series) or not len(mask):
        return
    parts = _origin(args[0]) + _origin(args[1])
    if not parts:
        return
    identity = (site, tuple(part.identity for part in parts))
    columns = ", ".join(dict.fromkeys(part.column for part in parts))
    combined = Condition(identity, columns, "&", None, source_line(caller))
    if _any(mask):
        _hit(record, identity)
    elif not _explained(record, parts):
        whole = all(_origin(side) for side in args)
        _miss(record, Miss(combined, parts=parts if whole else ()))
        parts += (combined,)
    object.__setattr__(mask, _ORIGIN, parts[-_MOST_MISSES:])


def _either(record: Record, caller: FrameType, mask: Any, args: Any, kwargs: Any) -> None:
    """In `(x < low) | (x > high)` or `~(x < 0)` an empty part is ordinary, unless it is text."""
    if _site(record, caller) is None or not isinstance(mask, pd.Series):
        return
    parts = tuple(part for side in args for part in _origin(side))
    if parts and _any(mask):
        for part in parts:
            miss = record.misses.get(part.identity)
            if miss and part.texts:
                record.misses[part.identity] = Miss(part, miss.tested, only_if_misspelt=True)
            elif miss:
                _hit(record, part.identity)
        parts = ()
    object.__setattr__(mask, _ORIGIN, parts[-_MOST_MISSES:])


def _explained(record: Record, parts: tuple[Condition, ...]) -> bool:
    misses = (record.misses.get(part.identity) for part in parts)
    return any(miss and not miss.only_if_misspelt for miss in misses)


def _selected(record: Record, caller: FrameType, rows: Any, args: Any, kwargs: Any) -> None:
    source, key = args
    if type(key) is str:
        return
    if isinstance(source, _LocIndexer):
        source, key = source.obj, key[0] if type(key) is tuple else key
    is_mask = isinstance(key, pd.Series | np.ndarray) and key.dtype.kind == "b"
    if (is_mask or callable(key)) and isinstance(rows, pd.Series | pd.DataFrame) and len(source):
        parts = _origin(key)
        identity = (_site(record, caller), tuple(part.identity for part in parts))
        if len(rows):
            _hit(record, identity)
        elif not _explained(record, parts) and not _explained_on(record, caller.f_lineno):
            name = getattr(key, "name", None)
            column = name if isinstance(name, str) else ""
            _miss(record, Miss(Condition(identity, column, "mask", None, caller.f_lineno)))


def _explained_on(record: Record, line: int | None) -> bool:
    return any(miss.condition.line == line and not miss.only_if_misspelt for miss in record.misses.values())


def _watch_expression(name: str) -> None:
    original = getattr(pd.DataFrame, name)

    @functools.wraps(original)
    def watched(self: pd.DataFrame, expr: str, **kwargs: Any) -> Any:
        kwargs["level"] = kwargs.get("level", 0) + 1  # So that @name is still looked up in the caller.
        record, caller = Record.current, sys._getframe(1)
        if record is None or not in_source(caller):
            return original(self, expr, **kwargs)
        site = record.query_site = (caller.f_code, caller.f_lasti, expr)
        had_rows = len(self) > 0
        try:
            result = original(self, expr, **kwargs)
        finally:
            record.query_site = None
        use_expression(record, self, expr)
        if name == "query" and had_rows:
            if len(self if result is None else result):
                _hit(record, site)
            elif not _explained_on(record, caller.f_lineno):
                _miss(record, Miss(Condition(site, "", "query", expr, caller.f_lineno)))
        return result

    setattr(pd.DataFrame, name, watched)
