"""Chooses what a prompt shows of a table. A short prompt matters: reading it is most of a model's time."""

from collections.abc import Collection
from dataclasses import dataclass

from toolkiln.question.linking import LinkedQuestion
from toolkiln.tools.data import Column, Profile, Scalar

MOST_COLUMNS = 40  # Of a wider table, only the `_NARROW` most relevant columns are shown.
_NARROW = 16  # Up to this width, every column shows its type.
_MOST_DETAILED = 8
_MOST_VALUES = 6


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


def view_tables(question: LinkedQuestion, picked: Collection[str] = ()) -> list[TableView]:
    """What a prompt shows of each table. `picked` columns count as relevant even if they are not named."""
    relevance = question.relevance()
    relevance |= {name: max(0.9, relevance.get(name, 0)) for name in picked}
    return [_view(name, profile, question, relevance) for name, profile in question.profiles.items()]


def _view(name: str, profile: Profile, question: LinkedQuestion, relevance: dict[str, float]) -> TableView:
    ranked = sorted(profile.names, key=lambda column: -relevance.get(column, 0))
    shown = set(ranked if len(ranked) <= MOST_COLUMNS else ranked[:_NARROW])
    detailed = {column for column in ranked[:_MOST_DETAILED] if column in relevance}
    columns = [
        _column(column, question, relevant=column.name in detailed)
        if column.name in detailed or len(ranked) <= _NARROW
        else ColumnView(column.name, None, [], False)
        for column in profile.columns
        if column.name in shown
    ]
    return TableView(name, columns, len(ranked) - len(shown))


def _column(column: Column, question: LinkedQuestion, relevant: bool) -> ColumnView:
    distinct = column.distinct or len(column.values)
    count = _sample_size(column, distinct, relevant)
    named = [value for name, value in question.named_cells if name == column.name]
    values = list(dict.fromkeys([*named, *column.values[:count]]))[: max(count, len(named))]
    kind = {"integer": "number", "other": "object"}.get(column.type, column.type)
    return ColumnView(column.name, kind, values, bool(values) and len(values) < distinct)


def _sample_size(column: Column, distinct: int, relevant: bool) -> int:
    """How many of a column's commonest values to show."""
    if column.type not in ("text", "other"):
        return distinct if relevant and column.numeric and distinct <= 3 else 0
    if distinct <= _MOST_VALUES:
        return _MOST_VALUES if relevant else 3
    return 2 if relevant else 0
