"""Words the warning for a condition that matched no rows, with what was probably meant."""

import re
from collections.abc import Iterator
from typing import Any

import pandas as pd

from toolkiln.errors import nearest
from toolkiln.sandbox.worker.results.json_values import JsonConverter
from toolkiln.sandbox.worker.watch.filters import TEXT_SEARCHES, Condition, EmptyMatch
from toolkiln.sandbox.worker.watch.hooks import Record
from toolkiln.wording import listed, quoted

_MOST_COMPARED = 2_000  # Distinct values searched for a near match, which is slow.
_MOST_LISTED = 8


def empty_filters(record: Record) -> Iterator[tuple[dict[str, Any], str]]:
    """Yields each as the fields of an `EmptyFilter`, with its warning."""
    for empty in record.empty_matches.values():
        yield from explained(empty, record)


def explained(empty: EmptyMatch, record: Record) -> Iterator[tuple[dict[str, Any], str]]:
    if empty.only_if_misspelt:
        yield from _misspellings(empty, record)
    else:
        yield _explain(empty, record)


def _entry(condition: Condition, value: Any, near: str | None, holder: str | None) -> dict[str, Any]:
    return {
        "column": condition.column,
        "operator": condition.operator,
        "value": JsonConverter(200)(value),
        "near_value": near,
        "held_by": holder,
    }


def _misspellings(empty: EmptyMatch, record: Record) -> Iterator[tuple[dict[str, Any], str]]:
    """Warns of values that look like typos, in a filter whose other values matched rows."""
    condition = empty.condition
    known = _known_texts(empty, record)
    for text in condition.texts:
        if _occurs(text, known, condition.operator):
            continue
        near = _nearest_value(
            text, [value for value in known if value not in condition.texts], condition.operator
        )
        if near is not None:
            yield (
                _entry(condition, text, near, None),
                f"The value {quoted(text)} in the filter on {quoted(condition.column)} matched no rows. "
                f"Did you mean {quoted(near)}?",
            )


def _explain(empty: EmptyMatch, record: Record) -> tuple[dict[str, Any], str]:
    condition, near, holder, advice = empty.condition, None, None, ""
    if empty.tested is None:
        return _entry(condition, condition.value, None, None), _explain_combination(empty)
    known = _known_texts(empty, record) if condition.operator in ("==", "isin", *TEXT_SEARCHES) else []
    absent = [text for text in condition.texts if not _occurs(text, known, condition.operator)]
    if absent and condition.operator != "!=":
        near = next(filter(None, (_nearest_value(text, known, condition.operator) for text in absent)), None)
        holder = _column_holding(absent[0], condition.column, record)
    if near:
        advice += f" Did you mean {quoted(near)}?"
    if holder:
        advice += f" Column {quoted(holder)} holds that value."
    if not advice:
        advice = _describe_values(empty.tested)
    if _is_source_column(empty.tested, record):
        subject = f"The filter {_format_condition(condition)}"
    else:
        subject = (
            f"The filter {_format_comparison(condition)} on values computed from {quoted(condition.column)}"
        )
    return _entry(condition, condition.value, near, holder), f"{subject} matched no rows.{advice}"


def _explain_combination(empty: EmptyMatch) -> str:
    condition = empty.condition
    if empty.parts:
        together = " and ".join(_format_condition(part) for part in empty.parts)
        return f"The filter {together} matched no rows: each part matches some, but no row meets them all."
    if condition.operator == "query":
        return f"The filter {_format_value(condition.value)} matched no rows."
    return f"The filter on line {condition.line} matched no rows."


def _format_comparison(condition: Condition) -> str:
    return f"{condition.operator} {_format_value(condition.value)}"


def _format_condition(condition: Condition) -> str:
    return f"{quoted(condition.column)} {_format_comparison(condition)}"


def _source_column(tested: pd.Series, record: Record) -> pd.Series | None:
    """The input column of which `tested` is an unaltered part."""
    sample = tested.iloc[:100]
    for frame in record.inputs.values():
        if tested.name in frame.columns:
            column = frame[tested.name]
            if column.dtype == tested.dtype and column.dtype != object and sample.isin(column).all():
                return column
    return None


def _is_source_column(tested: pd.Series, record: Record) -> bool:
    is_new_column = not any(tested.name in frame.columns for frame in record.inputs.values())
    return is_new_column or tested.dtype == object or _source_column(tested, record) is not None


def _texts_in(column: pd.Series) -> list[str]:
    if column.dtype.kind in "iufbmM":
        return []
    if column.dtype == object:
        return list(dict.fromkeys(value for value in column if isinstance(value, str)))
    return [value for value in column.unique().tolist() if isinstance(value, str)]


def _known_texts(empty: EmptyMatch, record: Record) -> list[str]:
    """The texts of the whole column, since a value that an earlier filter removed is not misspelt."""
    if empty.tested is None:
        return []
    whole = _source_column(empty.tested, record)
    return _texts_in(empty.tested if whole is None else whole)


def _occurs(text: str, known: list[str], operator: str) -> bool:
    return any(text in value for value in known) if operator in TEXT_SEARCHES else text in known


def _normalised(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.casefold())


def _nearest_value(text: str, known: list[str], operator: str) -> str | None:
    wanted = _normalised(text)
    if not wanted:
        return None
    if operator in TEXT_SEARCHES:
        for value in known:
            if found := re.search(re.escape(text), value, re.IGNORECASE):
                return found.group()
    candidates = {_normalised(value): value for value in known}
    if wanted in candidates:
        return candidates[wanted]
    # Codes and years that differ in a digit are different things, not typos.
    digits = re.findall(r"\d+", wanted)
    # Nor are "paid" and "unpaid", or "west" and "east": a typo seldom hits the first letter.
    starting = [key for key in candidates if key[:1] == wanted[0]][:_MOST_COMPARED]
    alike = [key for key in starting if re.findall(r"\d+", key) == digits]
    shortened = [key for key in alike if key.startswith(wanted) or wanted.startswith(key)]
    match = shortened[0] if len(shortened) == 1 else nearest(wanted, alike, cutoff=0.8)
    return candidates[match] if match else None


def _column_holding(text: str, column: str, record: Record) -> str | None:
    for frame in record.inputs.values():
        for name, values in frame.items():
            is_text = isinstance(values.dtype, pd.StringDtype | pd.CategoricalDtype)
            if is_text and name != column and (values == text).any():
                return str(name)
    return None


def _describe_values(tested: pd.Series) -> str:
    present = tested.dropna()
    if present.empty:
        return " Every value tested is missing."
    if present.dtype.kind in "iufmM":
        return (
            f" The values tested run from {_format_value(present.min())} to {_format_value(present.max())}."
        )
    distinct = _texts_in(present) if present.dtype == object else present.unique().tolist()
    if 0 < len(distinct) <= _MOST_LISTED:
        return f" The values tested are {listed(distinct)}."
    return ""


def _format_value(value: object) -> str:
    return quoted(JsonConverter()(value))
