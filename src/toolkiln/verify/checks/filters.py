"""Tells a filter that honestly matches nothing from one that was written wrongly."""

import re
from collections.abc import Iterator

from toolkiln.prompts.rendering import as_data
from toolkiln.question.words import fold, squash
from toolkiln.tools.data import Column
from toolkiln.tools.result import EmptyFilter
from toolkiln.verify.checks.subject import Subject
from toolkiln.verify.finding import Finding

CHECK = "filter values exist"


def wrong_filters(subject: Subject, vouched: bool) -> Iterator[Finding]:
    """`vouched`: the result is the one that the caller expects, so "Shh" is no slip for "SHH"."""
    for empty in subject.observations.empty_filters:
        if vouched and empty.near_value and squash(empty.near_value) == squash(str(empty.value)):
            continue
        column = subject.reading.columns.get(empty.column)
        if column and empty.operator in ("==", "!=", "isin", "contains", "startswith", "endswith"):
            finding = _judge(subject, empty, column)
            if finding:
                yield finding


def _judge(subject: Subject, empty: EmptyFilter, column: Column) -> Finding | None:
    value = empty.value[0] if isinstance(empty.value, list) and empty.value else empty.value
    start = f"No row has {as_data(value)} in {as_data(column.name)}."
    held = ", ".join(as_data(cell, 40) for cell in column.values[:8])
    question = fold(subject.reading.question)
    asked = fold(str(value)) in question

    if empty.operator == "==" and any(str(cell).startswith("[") for cell in column.values[:3]):
        return _error(f"{start} Its cells are lists: use .str.contains({as_data(value)}, regex=False).")
    if empty.operator == "==" and column.missing and _stands_for_a_gap(value, question):
        advice = f"{column.missing} of its cells are empty: use .isna() for those."
        return Finding(check=CHECK, severity="doubt", message=f"{start} {advice}")
    if empty.near_value is not None:
        near = empty.near_value
        if asked and squash(near) != squash(str(value)) and fold(near) not in question:
            # The question itself has the odd value. A typo or another thing? Only its author knows.
            message = f"{start} The nearest value is {as_data(near)}: ask again with that if you meant it."
            return Finding(check=CHECK, severity="refusal", message=message)
        return _error(f"{start} Use {as_data(near)} if that is the value meant.")
    if empty.held_by is not None and column.name not in (
        name for m in subject.reading.named for name in m.columns
    ):
        return _error(f"{start} That value is in the column {as_data(empty.held_by)}.")
    if isinstance(value, str) != (column.type == "text") and column.type in (
        "text",
        "integer",
        "number",
        "boolean",
    ):
        return _error(f"{start} Its values are like {held}.")
    if isinstance(value, str) and empty.operator == "==":
        if any(fold(value) in fold(str(cell)) for cell in column.values) and len(value) > 2:
            advice = f"It is part of longer values: use .str.contains({as_data(value)}, regex=False)."
            return Finding(check=CHECK, severity="doubt", message=f"{start} {advice}")
        if not asked:
            return _error(f"{start} Its values are like {held}.")
    return None


def _stands_for_a_gap(value: object, question: str) -> bool:
    """The rows with "no bonus" are those where it is empty, if it is nowhere 0."""
    if value == 0 and not isinstance(value, bool):
        return not re.search(r"(?<![\w.])0(?!\w|\.\d*[1-9])|zero", question)
    return str(value).strip().casefold() in ("", "none", "nan", "null", "na", "n/a")


def _error(message: str) -> Finding:
    return Finding(check=CHECK, severity="error", message=message)
