"""Tells a filter that honestly matches nothing from one that was written wrongly."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from toolkiln.prompts.rendering import as_data
from toolkiln.question.words import fold, squash
from toolkiln.toolcode.syntax import called_name
from toolkiln.tools.data import Column
from toolkiln.tools.result import EmptyFilter
from toolkiln.verify.context import Context, checker
from toolkiln.verify.expected import is_expected
from toolkiln.verify.finding import Finding, doubt, error

_LOOKING_FOR_A_VALUE = ("==", "!=", "isin", "contains", "startswith", "endswith")
# Careful code looks for these whether or not the file has them.
_PLACEHOLDERS = ("", "-", "?", "none", "nan", "null", "na", "n/a", "unknown", "missing")
_FINDING_GAPS = ("isna", "isnull", "notna", "notnull", "fillna", "dropna")


@checker("filter values exist")
def wrong_filters(context: Context) -> Iterator[Finding] | None:
    empties = context.observations.empty_filters
    if not context.sql:
        return _findings(context, empties)
    from toolkiln.verify.sql_probes import empty_filters

    in_sql = empty_filters(context, context.sql)
    return _findings(context, chain(in_sql or (), empties)) if in_sql or empties else None


def _findings(context: Context, empties: Iterable[EmptyFilter]) -> Iterator[Finding]:
    for empty in empties:
        column = context.columns.get(empty.column)
        if column and empty.operator in _LOOKING_FOR_A_VALUE and (found := _judge(context, empty, column)):
            yield found


def _judge(context: Context, empty: EmptyFilter, column: Column) -> Finding | None:
    value = empty.value[0] if isinstance(empty.value, list) and empty.value else empty.value
    start = f"The filter for {as_data(value)} in {as_data(column.name)} matched no row."
    examples = f"{start} Its values are like {', '.join(as_data(cell, 40) for cell in column.values[:8])}."
    search = f"If that is meant, use .str.contains({as_data(value)}, regex=False)."
    if context.sql:
        search = "If that is meant, use contains(column, text)."

    if isinstance(value, str) and value.strip().casefold() in _PLACEHOLDERS:
        finds_gaps = any(called_name(node) in _FINDING_GAPS for node in context.parsed.nodes)
        finds_gaps |= bool(context.sql and re.search(r"(?i)\bis (not )?null|coalesce", context.parsed.code))
        if empty.operator == "==" and column.missing and not finds_gaps:
            test = "IS NULL" if context.sql else ".isna()"
            return doubt(f"{start} {column.missing} of its cells are empty. If those are meant, use {test}.")
        return None
    if empty.operator == "==" and any(str(cell).startswith("[") for cell in column.values[:3]):
        return error(f"{start} Its cells look like lists, which may hold it. {search}")
    if empty.near_value is not None:
        return _near_miss(context, str(value), empty.near_value, start)
    if empty.held_by is not None and squash(column.name) not in squash(context.question):
        return error(f"{start} That value is in the column {as_data(empty.held_by)}.")
    if column.type in ("text", "integer", "number", "boolean") and _is_another_type(value, column, context):
        return error(examples)
    if isinstance(value, str) and empty.operator == "==":
        if len(value) > 2 and any(fold(value) in fold(str(cell)) for cell in column.values):
            return doubt(f"{start} It is part of longer values. {search}")
        if fold(value) not in fold(context.question):
            return error(examples)
    return None


def _is_another_type(value: object, column: Column, context: Context) -> bool:
    """Whether the value's type cannot match the column's. A text column's length may be a number."""
    if isinstance(value, str):
        return column.type != "text"
    plain = f"The filter {column.name!r} "
    return column.type == "text" and any(note.startswith(plain) for note in context.result.warnings)


def _near_miss(context: Context, value: str, near: str, start: str) -> Finding | None:
    if near in context.literals:
        return None  # The code allows for both spellings.
    question, expected = fold(context.question), context.expected
    if squash(near) == squash(value):
        # If the result is the one that the caller expects, "Shh" is no mistake for "SHH".
        tables = context.parsed.profiles
        if expected is not None and is_expected(context.result, expected, context.question, tables):
            return None
    elif fold(value) in question and fold(near) not in question:
        # The question itself has the odd value. A typo or another thing? Only its author knows.
        message = f"{start} The nearest value is {as_data(near)}: ask again with that if you meant it."
        return Finding(severity="refusal", message=message)
    return error(f"{start} Use {as_data(near)} if that is the value meant.")
