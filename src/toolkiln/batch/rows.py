"""Flattens one file's result into rows of the combined table."""

import csv
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from toolkiln.batch.report import FileResult
from toolkiln.tools.result import Table
from toolkiln.wording import inert

SOURCE = "source_file"
LEADING = (SOURCE, "source_table")
TRAILING = ("plots", "warnings", "error")
_LONGEST_CELL = 2**31 - 1


def rows_of(file: FileResult) -> Iterator[dict[str, Any]]:
    """One row for each row of the result's tables, with its values beside; one row if it has no tables."""
    result = file.reply.result if file.reply else None
    if result is None:
        yield {SOURCE: file.data_path, "error": file.error}
        return
    own: dict[str, Any] = {SOURCE: file.data_path, "warnings": " | ".join(result.warnings) or None}
    if result.plots:
        own["plots"] = " | ".join(plot.path for plot in result.plots)
    taken = {*LEADING, *TRAILING}
    # A list that was cut is there in full as a table of the same name.
    whole = {table.name for table in result.tables if table.path and not table.rows}
    values = {_free(name, taken): _cell(value) for name, value in result.values.items() if name not in whole}
    empty = True
    for table in result.tables:
        used = set(taken)
        columns = [_free(name, used) for name in table.columns]
        label = {"source_table": table.name} if len(result.tables) > 1 else {}
        if not table.path and len(table.rows) < table.total_rows:
            cut = f"Only {len(table.rows):,} of the {table.total_rows:,} rows of {table.name} are here."
            own["warnings"] = " | ".join([*result.warnings, cut])
        for cells in _saved_rows(table, table.path) if table.path else table.rows:
            empty = False
            yield own | label | dict(zip(columns, map(_cell, cells), strict=False)) | values
    if empty:
        yield own | values


def _free(name: str, taken: set[str]) -> str:
    while name in taken:
        name = f"result_{name}"
    taken.add(name)
    return name


def _cell(value: Any) -> Any:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value


def _saved_rows(table: Table, path: str) -> Iterator[list[Any]]:
    """The whole of a table whose reply was cut. The rows in the reply tell which columns are text."""
    is_text = [any(isinstance(cell, str) for cell in column) for column in zip(*table.rows, strict=False)]
    is_text += [False] * (len(table.columns) - len(is_text))
    csv.field_size_limit(_LONGEST_CELL)
    with open(path, encoding="utf-8-sig", errors="replace", newline="") as saved:
        rows = csv.reader(saved)
        next(rows, None)
        for row in rows:
            yield [_typed(cell, text) for cell, text in zip(row, is_text, strict=False)]


def _typed(cell: str, is_text: bool) -> Any:
    if not is_text:
        if cell in ("True", "False"):
            return cell == "True"
        with suppress(ValueError):
            if re.fullmatch(r"-?\d[\d.eE+-]*", cell):
                return json.loads(cell)
    return cell[1:] if cell.startswith("'") and inert(cell[1:]) == cell else cell or None
