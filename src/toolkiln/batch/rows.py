"""Flattens one file's result into rows of the combined table."""

import json
import math
from collections.abc import Iterator
from typing import Any

from toolkiln.batch.report import FileResult
from toolkiln.batch.saved_tables import whole_table

SOURCE = "source_file"
LEADING = (SOURCE, "source_table")
TRAILING = ("plots", "warnings", "error")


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
        rows = whole_table(table, table.path) if table.path else iter([table.columns, *table.rows])
        columns = [_free(name, used) for name in next(rows)]
        label = {"source_table": table.name} if len(result.tables) > 1 else {}
        if not table.path and len(table.rows) < table.total_rows:
            cut = f"Only {len(table.rows):,} of the {table.total_rows:,} rows of {table.name} are here."
            own["warnings"] = " | ".join([*result.warnings, cut])
        for cells in rows:
            empty = False
            row = own | label | dict(zip(columns, map(_cell, cells), strict=False)) | values
            if math.inf in cells or -math.inf in cells:  # Beyond the rows that the result's warnings cover.
                row = {name: None if cell in (math.inf, -math.inf) else cell for name, cell in row.items()}
                row["warnings"] = " | ".join([*result.warnings, "An infinite value is shown as null."])
            yield row
    if empty:
        yield own | values


def _free(name: str, taken: set[str]) -> str:
    while name in taken:
        name = f"result_{name}"
    taken.add(name)
    return name


def _cell(value: Any) -> Any:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value
