"""Shows the tables to DuckDB, so that each cell means in SQL what it means in pandas.

They go through Arrow. DuckDB's own scan of a frame guesses types from a sample and counts 30 days as a month.
"""

import json
from collections import Counter
from collections.abc import Iterable
from itertools import chain
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa

from toolkiln.errors import InputError
from toolkiln.sandbox.worker.results.json_values import encodable
from toolkiln.tables.arrow_file import StoredTable
from toolkiln.wording import listed

_MICROSECONDS_A_DAY = 86_400_000_000
_INTERVAL = np.dtype([("months", "i4"), ("days", "i4"), ("nanoseconds", "i8")])


def folded(name: str) -> bytes:
    """Equal for names that DuckDB takes for the same. It ignores the case of ASCII letters alone."""
    return name.encode(errors="replace").lower()


def sql_names(names: Iterable[str]) -> dict[str, str]:
    """Each column's name in SQL. Those that differ only in case are numbered, all of them.

    Left to itself, DuckDB renames only the later ones, and then answers for "A" with the cells of "a".
    """
    found = {name: name for name in names}
    counts = Counter(map(folded, found))
    taken, number = set(counts), 0
    for name in [name for name in found if counts[folded(name)] > 1]:
        while folded(found[name]) in taken:
            number += 1
            found[name] = f"{name}_{number}"
        taken.add(folded(found[name]))
    return found


def is_ordered(column: pd.Series) -> bool:
    kind = column.dtype
    return isinstance(kind, pd.CategoricalDtype) and bool(kind.ordered) and len(kind.categories) > 0


def create_views(
    db: duckdb.DuckDBPyConnection, tables: dict[str, pd.DataFrame], streamed: dict[str, StoredTable]
) -> None:
    if alike := [name for name, in_sql in sql_names(tables).items() if name != in_sql]:
        raise InputError(f"SQL cannot tell the tables {listed(alike)} apart, as it ignores case. Rename one.")
    for table, frame in tables.items():
        names = sql_names(frame.columns)
        arrow = scannable(frame, streamed.get(table), names)
        enums = [_as_enum(names[name], column) for name, column in frame.items() if is_ordered(column)]
        db.register(
            table, db.from_arrow(arrow).project(f"* REPLACE ({', '.join(enums)})") if enums else arrow
        )


def scannable(frame: pd.DataFrame, stream: StoredTable | None, names: dict[str, str]) -> Any:
    """These columns of a table under new names, for DuckDB to scan as often as it likes."""
    if stream:
        return _Stream(stream, names)
    return pa.table({new: _arrow(frame[name]) for name, new in names.items()})


class _Stream:
    """A large table, a batch at a time. Lists and objects stay JSON text, as batches may differ."""

    def __init__(self, table: StoredTable, names: dict[str, str]) -> None:
        self._table, self._names = table, names

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        batches = map(self._converted, self._table.batches())
        first = next(batches)
        return pa.RecordBatchReader.from_batches(first.schema, chain([first], batches)).__arrow_c_stream__()

    def _converted(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        columns = {new: batch[name] for name, new in self._names.items()}
        for name, cells in columns.items():
            if pa.types.is_duration(cells.type):
                columns[name] = _intervals(cells.to_pandas(use_threads=False))
            elif pa.types.is_timestamp(cells.type):
                columns[name] = cells.cast(pa.timestamp("us", cells.type.tz), safe=False)
        return pa.record_batch(columns)


def _as_enum(name: str, column: pd.Series) -> str:
    """Only an ENUM sorts in the order of its categories."""
    identifier = '"' + name.replace('"', '""') + '"'
    labels = ", ".join("'" + label.replace("'", "''") + "'" for label in column.cat.categories)
    return f"{identifier}::ENUM({labels}) AS {identifier}"


def _arrow(column: pd.Series) -> pa.Array | pa.ChunkedArray:
    if column.dtype == object:
        return _from_objects(column)
    if column.dtype.kind == "m":
        return _intervals(column)
    cells = pa.array(column, from_pandas=True)  # NaN becomes NULL, which aggregates skip as pandas does.
    if column.dtype.kind == "M" and not (column.dt.unit == "ns" and column.dt.nanosecond.any()):
        return cells.cast(pa.timestamp("us", cells.type.tz))  # The one unit that every function takes.
    return cells


def _intervals(column: pd.Series) -> pa.Array:
    """Days and the rest, as from subtracting two timestamps. All in the rest, `day(x)` would be 0."""
    total = column.dt.as_unit("us").fillna(pd.Timedelta(0)).to_numpy().astype("m8[us]").view("i8")
    rest = np.fmod(total, _MICROSECONDS_A_DAY)
    cells = np.zeros(len(column), _INTERVAL)
    cells["days"], cells["nanoseconds"] = (total - rest) // _MICROSECONDS_A_DAY, rest * 1000
    present = pa.array(column.notna().to_numpy()).buffers()[1]
    return pa.Array.from_buffers(pa.month_day_nano_interval(), len(column), [present, pa.py_buffer(cells)])


def _from_objects(column: pd.Series) -> pa.Array:
    """Lists and objects as such, where they share a type. Otherwise text, with JSON for what is not."""
    cells = [None if gap else cell for cell, gap in zip(column, column.isna(), strict=True)]
    if _share_a_type(cells):
        try:
            return pa.array(cells, from_pandas=True)
        except (pa.ArrowException, OverflowError, UnicodeError):  # Such as integers too long for their type.
            pass
    return pa.array([cell if cell is None else _as_text(cell) for cell in cells], pa.large_string())


def _as_text(cell: Any) -> str:
    return encodable(cell if isinstance(cell, str) else json.dumps(cell, ensure_ascii=False, default=str))


def _share_a_type(cells: list[Any]) -> bool:
    """Arrow would not object to a mixture: beside a list, it reads "ab" as ["a", "b"]."""
    cells = [cell for cell in cells if cell is not None and cell == cell]
    kinds = set(map(type, cells))
    if kinds == {list}:
        return _share_a_type([item for cell in cells for item in cell])
    if kinds == {dict}:
        fields: dict[str, list[Any]] = {}
        for cell in cells:
            for key, item in cell.items():
                fields.setdefault(key, []).append(item)
        distinct = len(set(map(folded, fields))) == len(fields) > 0 and "" not in fields
        return distinct and all(map(_share_a_type, fields.values()))
    return len(kinds) <= 1 or kinds == {int, float}
