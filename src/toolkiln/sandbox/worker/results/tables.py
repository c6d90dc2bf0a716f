"""A Series or DataFrame as named columns, and as a CSV file that is safe to open in a spreadsheet."""

import csv
import json
import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from toolkiln.sandbox.worker.results.json_values import JsonConverter, kind_of, label, unique_names
from toolkiln.sandbox.worker.results.row_numbers import are_row_numbers
from toolkiln.tools.result import JSON, TEXT, VERBATIM
from toolkiln.wording import inert

_CHUNK_ROWS = 20_000
_SIGNED_NUMBER = re.compile(r"[+-]\d+(\.\d+)?")


@dataclass
class ColumnTable:
    names: list[str]
    columns: list[Any]  # Lists, or arrays of any kind.
    rows: int

    def cells(
        self, start: int, stop: int, convert: JsonConverter, width: int | None = None
    ) -> list[list[Any]]:
        # Column by column, since a row of mixed types would turn long integers into floats.
        columns = [json_column(column[start:stop], convert) for column in self.columns[:width]]
        return [list(row) for row in zip(*columns, strict=True)]


def json_column(column: Any, convert: JsonConverter) -> list[Any]:
    kind = kind_of(column)
    if isinstance(column, np.ndarray) and (kind in "iub" or (kind == "f" and np.isfinite(column).all())):
        return list((column.astype(float) if kind == "f" else column).tolist())
    if isinstance(column, pd.arrays.ArrowStringArray):
        texts: list[Any] = column.__arrow_array__().to_pylist()
        if None not in texts and max(map(len, texts), default=0) <= (convert.longest_text or math.inf):
            return texts
        return [convert(math.nan if text is None else text) for text in texts]
    cells = [convert(cell) for cell in column]
    if kind == "M" and column.ndim == 1 and any(cell and "T" in cell for cell in cells):
        return [f"{cell}T00:00:00" if cell and "T" not in cell else cell for cell in cells]
    return cells


def column_table(table: Any) -> ColumnTable:
    """An index of keys becomes the first columns. Row numbers are dropped."""
    if isinstance(table, pd.Series):
        # A row taken from a table is named after its position, which says nothing.
        positional = table.name is None or isinstance(table.name, int | np.integer)
        names = ["value" if positional else label(table.name, "_")]
        columns = [_array(table)]
    else:
        names = [label(name, "_") for name in table.columns]
        columns = [_array(column) for _, column in table.items()]
    index = table.index
    if isinstance(index, pd.MultiIndex):
        levels = [(name, index.get_level_values(at), f"level_{at}") for at, name in enumerate(index.names)]
        # groupby.apply and nlargest leave the source's row numbers as the last level.
        if len(levels) > 1 and are_row_numbers(index.levels[-1], columns):
            levels.pop()
    elif index.name is None and columns and (index.empty or are_row_numbers(index, columns)):
        levels = []
    else:
        levels = [(index.name, index, "index")]
    names = [fallback if name is None else label(name, "_") for name, _, fallback in levels] + names
    return ColumnTable(unique_names(names), [_array(level) for _, level, _ in levels] + columns, len(table))


def _array(values: Any) -> Any:
    native = isinstance(values.dtype, np.dtype) and values.dtype.kind not in "mM"
    return values.to_numpy() if native else values.array


def write_csv(table: ColumnTable, path: Path) -> None:
    # The byte order mark makes Excel read the file as UTF-8.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow([_csv_cell(name) for name in table.names])
        for start in range(0, table.rows, _CHUNK_ROWS):
            chunk = [_csv_cells(column[start : start + _CHUNK_ROWS]) for column in table.columns]
            writer.writerows(zip(*chunk, strict=True))


def _csv_cells(column: Any) -> list[Any]:
    if isinstance(column, np.ndarray) and column.ndim == 1 and column.dtype.kind in "iubf":
        return [cell if cell == cell else None for cell in column.tolist()]
    return [_csv_cell(cell) for cell in json_column(column, JsonConverter())]


def _csv_cell(cell: Any) -> Any:
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False)
    if isinstance(cell, str) and not _SIGNED_NUMBER.fullmatch(cell):
        return inert(cell)
    return cell


def cell_types(table: ColumnTable) -> list[str]:
    """Type codes that let `batch.rows` read each cell of the CSV file back as it was.

    For each column, one letter that fits all its cells, or else a letter for each cell.
    """
    return [_column_types(column, table.rows) for column in table.columns]


def _column_types(column: Any, rows: int) -> str:
    kind = kind_of(column)
    if kind in "iubf" or (isinstance(column, np.ndarray) and column.ndim > 1):
        return JSON
    if kind == "M":
        return TEXT
    letters = "".join(
        "".join(map(_cell_type, json_column(column[start : start + _CHUNK_ROWS], JsonConverter())))
        for start in range(0, rows, _CHUNK_ROWS)
    )
    # An empty cell is a missing value under either of these two.
    for letter in (TEXT, JSON):
        if set(letters) <= {letter, " "}:
            return letter
    return letters.replace(" ", JSON)


def _cell_type(cell: Any) -> str:
    if isinstance(cell, str):
        return VERBATIM if cell[:1] in ("", "'") else TEXT
    return " " if cell is None else JSON
