"""Keeps amounts and times such as "9 kg" or "17:05" from being ordered or summed as text."""

import builtins
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from toolkiln.sandbox.worker.faults import TextAmountError, in_source
from toolkiln.sandbox.worker.watch.hooks import Record, entry_point, guard, module_of
from toolkiln.tables.amounts import are_amounts, misordered
from toolkiln.wording import listed, quoted

_SAMPLE = 500
_SUMS = ("sum", "cumsum")
_ORDERINGS = ("min", "max", "cummin", "cummax", "idxmin", "idxmax", "argmin", "argmax", "rank")
_TEXT = pd.arrays.ArrowStringArray


def install() -> None:
    guard(pd.DataFrame, "sort_values", _sort_frame)
    for name in ("sort_values", "argsort", "rank", "idxmin", "idxmax", "argmin", "argmax"):
        guard(pd.Series, name, _order_series)
    guard(_TEXT, "_reduce", _reduce)
    guard(_TEXT, "_accumulate", _reduce)
    guard(_TEXT, "_groupby_op", _by_group)
    guard(_TEXT, "_cmp_method", _compare)


def problem(cells: Any, summed: bool = False, beside: tuple[str, ...] = ()) -> str | None:
    """What is wrong with ordering or summing these cells, if anything."""
    cells = getattr(cells, "array", cells)
    if isinstance(cells, pd.Categorical) and not cells.ordered:  # As from Parquet, in no order of meaning.
        cells = cells.categories.array
    if not isinstance(cells, _TEXT):
        return None
    texts = cells.__arrow_array__()
    if len(texts) > _SAMPLE:
        texts = texts.take(np.linspace(0, len(texts) - 1, _SAMPLE, dtype=int))
    if not pc.any(pc.match_substring_regex(texts, r"\d")).as_py():
        return None
    return _problem(texts.drop_null().unique().to_pylist(), summed, beside)


def _problem(values: list[str], summed: bool = False, beside: tuple[str, ...] = ()) -> str | None:
    if summed:
        return (
            f"such as {quoted(values[0])}, which a sum would join, not add" if are_amounts(values) else None
        )
    pair = misordered([*values, *beside])
    return pair and f"so {listed(pair)} would be ordered by the alphabet"


def refuse(name: Any, found: str | None) -> None:
    if found:
        subject = f"Column {quoted(name)} is" if isinstance(name, str) else "The values are"
        raise TextAmountError(
            f"{subject} text, {found}. Convert them in the code, or set read_options.types to 'number', "
            "'duration' or a date format for the column."
        )


def _sort_frame(original: Any, frame: pd.DataFrame, by: Any, *args: Any, **kwargs: Any) -> Any:
    if kwargs.get("key") is None and in_source(_caller()):
        for name in by if isinstance(by, list) else [by]:
            if isinstance(name, str) and name in frame.columns:
                refuse(name, problem(frame._get_column_array(frame.columns.get_indexer_for([name])[0])))
    return original(frame, by, *args, **kwargs)


def _order_series(original: Any, cells: pd.Series, *args: Any, **kwargs: Any) -> Any:
    if kwargs.get("key") is None and in_source(_caller()):
        refuse(cells.name, problem(cells))
    return original(cells, *args, **kwargs)


def _reduce(original: Any, cells: Any, name: str, *args: Any, **kwargs: Any) -> Any:
    result = original(cells, name, *args, **kwargs)
    return _blank(result) if _is_void(cells, name) else result


def _by_group(original: Any, cells: Any, **kwargs: Any) -> Any:
    result = original(cells, **kwargs)
    return _blank(result) if _is_void(cells, kwargs["how"]) else result


def _blank(result: Any) -> Any:
    return result.take([-1] * len(result), allow_fill=True) if isinstance(result, _TEXT) else np.nan


def _is_void(cells: Any, operation: str) -> bool:
    """Refuses the operation, unless it sweeps a whole table, whose other columns may be what is wanted."""
    if operation not in _SUMS + _ORDERINGS or entry_point(sys._getframe()) is None:
        return False
    if not (found := problem(cells, summed=operation in _SUMS)):
        return False
    subject, record = _subject(), Record.current
    if getattr(subject, "ndim", 1) == 1 or record is None or operation not in (*_SUMS, "min", "max"):
        refuse(getattr(getattr(subject, "obj", subject), "name", None), found)
    assert record
    value, spoken = cells.dropna()[0], f"{record.code} {record.arguments}"
    for frame in record.inputs.values():
        for name, column in frame.select_dtypes("str").items():
            if (
                any(form in spoken for form in (f"'{name}'", f'"{name}"', f".{name}"))
                and (column == value).any()
            ):
                refuse(name, found)
    record.notes.append(f"The {operation} of a column was left empty: it is text, {found}.")
    return True


def _compare(original: Any, cells: Any, other: Any, operator: Any) -> Any:
    if entry_point(sys._getframe()) and getattr(subject := _subject(), "ndim", 0) == 1:
        if operator.__name__ in ("lt", "le", "gt", "ge"):
            others = (
                (other,)
                if isinstance(other, str)
                else tuple(other.dropna()[:50])
                if isinstance(other, _TEXT)
                else ()
            )
            refuse(subject.name, problem(cells, beside=others))
        elif type(other) in (int, float) and problem(cells, summed=True):
            refuse(subject.name, f"such as {quoted(cells.dropna()[0])}, and never equals the number {other}")
    return original(cells, other, operator)


def _caller() -> FrameType:
    frame = sys._getframe(1)
    while frame.f_back and module_of(frame).startswith(__package__):
        frame = frame.f_back
    return frame


def _subject() -> Any:
    """The pandas object whose method the code called."""
    frame: FrameType | None = sys._getframe(1)
    subject = None
    while frame and not in_source(frame):
        if module_of(frame).startswith("pandas"):
            subject = frame.f_locals.get("self", subject)
        frame = frame.f_back
    return subject


def _checked_builtin(name: str) -> Callable[..., Any]:
    original = getattr(builtins, name)

    def checked(*args: Any, **kwargs: Any) -> Any:
        if len(args) == 1 and "key" not in kwargs and isinstance(args[0], pd.Series):
            refuse(args[0].name, problem(args[0]))
        return original(*args, **kwargs)

    return checked


BUILTINS = {name: _checked_builtin(name) for name in ("sorted", "min", "max")}
