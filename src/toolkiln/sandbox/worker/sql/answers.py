"""Turns a relation into what a pandas tool would return for the same answer."""

import re
from datetime import timedelta, tzinfo
from decimal import Decimal
from typing import Any

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from toolkiln.sandbox.worker.faults import NoAnswerError
from toolkiln.sandbox.worker.results.json_values import unique_names
from toolkiln.sandbox.worker.results.tables import ColumnTable
from toolkiln.sandbox.worker.sql.queries import Node, nodes
from toolkiln.tables.arrow_file import text_array
from toolkiln.wording import quoted

# Arrow holds these as bytes, or without their sign or offset.
_OPAQUE = {"bignum", "bit", "geometry", "time with time zone", "uhugeint", "variant"}
_QUOTED_FUNCTION = re.compile(r'"(\w+)"(?=\()')  # DuckDB calls a column with no alias "year"(day).
_NESTED = {"list", "array", "struct", "map", "union"}


def answer(relation: duckdb.DuckDBPyRelation, tree: Node, columns: set[str], zone: tzinfo, key: str) -> Any:
    """One cell is a value, one row of computed figures is a value for each, and the rest is a table.

    `columns` are those of the tables. `key` is the name that the code itself gave to the relation.
    """
    for name, kind in zip(relation.columns, relation.types, strict=True):
        if _is_opaque(kind):
            raise NoAnswerError(f"The column {quoted(name)} is a {kind}. Cast it to VARCHAR or to a number.")
    table = relation.to_arrow_table()
    names = unique_names(
        _QUOTED_FUNCTION.sub(r"\1", name).replace("count_star()", "count(*)") for name in relation.columns
    )
    cells = [_column(column, zone) for column in table.columns]
    if table.shape == (1, 1):
        named = names[0] in columns or any(node.get("alias") == names[0] for node in nodes(tree))
        return {names[0]: cells[0][0]} if named and not key else cells[0][0]
    if table.num_rows == 1 and columns.isdisjoint(names) and not _is_labelled(tree, cells):
        return {name: column[0] for name, column in zip(names, cells, strict=True)}
    return ColumnTable(names, cells, table.num_rows)


def _is_opaque(kind: Any) -> bool:
    parts = [part for _, part in kind.children] if kind.id in _NESTED else []
    return kind.id in _OPAQUE or any(hasattr(part, "id") and _is_opaque(part) for part in parts)


def _is_labelled(tree: Node, cells: list[Any]) -> bool:
    """Whether the row is one of several that there could be, or a name and its value."""
    grouped = tree.get("group_expressions") or tree.get("aggregate_handling") == "FORCE_AGGREGATES"
    pair = len(cells) == 2 and isinstance(cells[0][0], str) != isinstance(cells[1][0], str)
    return bool(grouped or tree.get("modifiers") or pair)


def _column(column: pa.ChunkedArray, zone: tzinfo) -> Any:
    kind, types = column.type, pa.types
    if types.is_float64(kind) or (types.is_integer(kind) and not column.null_count):
        return column.to_numpy()
    if types.is_string(kind):
        return text_array(column)
    if (types.is_timestamp(kind) or types.is_date32(kind)) and _has_infinity(column):
        raise NoAnswerError("The result holds an infinite date. Cast it to VARCHAR.")
    if types.is_timestamp(kind):
        stamps = column.cast(pa.timestamp(kind.unit, kind.tz and "UTC")).to_pandas(use_threads=False).array
        return stamps.tz_convert(zone) if kind.tz else stamps
    if types.is_float32(kind):  # Through text, so that 0.1 does not become 0.10000000149.
        return column.cast(pa.string()).cast(pa.float64()).to_numpy()
    return [_cell(cell) for cell in column.to_pylist(maps_as_pydicts="strict")]


def _has_infinity(column: pa.ChunkedArray) -> bool:
    bits = column.type.bit_width
    return bool(pc.max(pc.abs(column.cast(f"int{bits}"))).as_py() == 2 ** (bits - 1) - 1)


def _cell(cell: Any) -> Any:
    if cell is None:
        return pd.NA
    if isinstance(cell, Decimal) and cell.as_tuple().exponent == 0:  # As is every sum of integers.
        return int(cell)
    if isinstance(cell, pa.MonthDayNano):
        rest = timedelta(days=cell.days, microseconds=cell.nanoseconds // 1000)
        # A month has no fixed length.
        return f"{cell.months} months {pd.Timedelta(rest)}" if cell.months else rest
    if isinstance(cell, list):
        return list(map(_cell, cell))
    if isinstance(cell, dict):
        return {key: _cell(item) for key, item in cell.items()}
    return cell
