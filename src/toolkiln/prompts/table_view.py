"""Chooses what a prompt shows of a table. Reading a prompt is most of a small model's time."""

from collections.abc import Collection
from dataclasses import dataclass

from toolkiln.question import Reading
from toolkiln.tools.data import Column, Profile, Scalar

MOST_COLUMNS = 40
NARROW = 16  # Up to this width, even columns that the question does not point to show their type and values.
MOST_VALUES = 6


@dataclass(frozen=True)
class ColumnView:
    name: str
    type: str | None
    values: list[Scalar]
    more_values: bool


@dataclass(frozen=True)
class TableView:
    name: str
    columns: list[ColumnView]
    hidden: int


def view_tables(reading: Reading, also: Collection[str] = ()) -> list[TableView]:
    """`also` are columns to treat as relevant though the question's words do not point to them."""
    relevance = {**dict.fromkeys(also, 0.9), **reading.related}
    return [_view(name, profile, reading, relevance) for name, profile in reading.profiles.items()]


def _view(name: str, profile: Profile, reading: Reading, relevance: dict[str, float]) -> TableView:
    ranked = sorted(profile.names, key=lambda column: -relevance.get(column, 0))
    shown = set(ranked[: MOST_COLUMNS if len(ranked) <= MOST_COLUMNS else NARROW])
    detailed = {column for column in ranked[:8] if column in relevance}
    narrow = len(ranked) <= NARROW
    columns = [
        _column(column, reading, column.name in detailed, narrow)
        for column in profile.columns
        if column.name in shown
    ]
    return TableView(name, columns, len(ranked) - len(shown))


def _column(column: Column, reading: Reading, relevant: bool, narrow: bool) -> ColumnView:
    if not relevant and not narrow:
        return ColumnView(column.name, None, [], False)
    distinct = column.distinct or len(column.values)
    if column.type in ("text", "other"):
        count = (
            (MOST_VALUES if distinct <= MOST_VALUES else 2)
            if relevant
            else (3 if distinct <= MOST_VALUES else 0)
        )
    else:
        count = distinct if relevant and column.numeric and distinct <= 3 else 0
    named = [mention.value for mention in reading.values if column.name in mention.columns]
    values = list(dict.fromkeys([*named, *column.values[:count]]))[: max(count, len(named))]
    kind = {"integer": "number", "other": "object"}.get(column.type, column.type)
    return ColumnView(column.name, kind, values, bool(values) and len(values) < distinct)
