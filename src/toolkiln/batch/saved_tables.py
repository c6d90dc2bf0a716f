"""Reads the whole of a table whose reply was cut, from its CSV file and the types of its cells."""

import csv
import json
from collections.abc import Iterator
from itertools import repeat
from typing import Any

from toolkiln.errors import StorageError
from toolkiln.tools.result import TEXT, VERBATIM, Table
from toolkiln.wording import inert

LONGEST_CELL = 2**31 - 1
_SPELLINGS = {"True": True, "False": False, "inf": float("inf"), "-inf": float("-inf")}


def whole_table(table: Table, path: str) -> Iterator[list[Any]]:
    """The names of all its columns, and then each row."""
    csv.field_size_limit(LONGEST_CELL)
    letters = [repeat(types) if len(types) == 1 else iter(types) for types in table.cell_types]
    try:
        with open(path, encoding="utf-8-sig", errors="replace", newline="") as saved:
            rows = csv.reader(saved)
            further = next(rows, [])[len(table.columns) :]
            yield [*table.columns, *(name[1:] if inert(name[1:]) == name else name for name in further)]
            for row in rows:
                yield [_typed(cell, next(types, TEXT)) for cell, types in zip(row, letters, strict=True)]
    except (OSError, ValueError, csv.Error, RecursionError) as error:
        raise StorageError(f"Cannot read the saved table {path}: {error}. Run the batch again.") from None


def _typed(cell: str, letter: str) -> Any:
    if letter == VERBATIM:
        return cell
    if not cell:
        return None
    if letter == TEXT:
        return cell.removeprefix("'")
    return _SPELLINGS[cell] if cell in _SPELLINGS else json.loads(cell)
