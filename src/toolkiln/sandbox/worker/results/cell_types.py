"""Notes what a table's CSV file cannot say, so that `batch.saved_tables` reads every cell back as it was."""

from typing import Any

import numpy as np

from toolkiln.sandbox.worker.results.grids import Grid, plain_column
from toolkiln.sandbox.worker.results.plain import Converter
from toolkiln.tools.result import JSON, TEXT, VERBATIM

_CHUNK_ROWS = 20_000


def cell_types(grid: Grid) -> list[str]:
    """For each column, one letter that fits all its cells, or else a letter for each cell."""
    return [_column_types(column, grid.rows) for column in grid.columns]


def _column_types(column: Any, rows: int) -> str:
    kind = getattr(getattr(column, "dtype", None), "kind", "O")
    if kind in "iubf" or (isinstance(column, np.ndarray) and column.ndim > 1):
        return JSON
    if kind == "M":
        return TEXT
    letters = "".join(
        "".join(map(_letter, plain_column(column[start : start + _CHUNK_ROWS], Converter())))
        for start in range(0, rows, _CHUNK_ROWS)
    )
    # An empty cell is a missing value under either of these two.
    for letter in (TEXT, JSON):
        if set(letters) <= {letter, " "}:
            return letter
    return letters.replace(" ", JSON)


def _letter(cell: Any) -> str:
    if isinstance(cell, str):
        return VERBATIM if cell[:1] in ("", "'") else TEXT
    return " " if cell is None else JSON
