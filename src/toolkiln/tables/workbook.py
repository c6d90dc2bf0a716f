"""Excel and OpenDocument sheets as a grid."""

import io
import re
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from toolkiln.errors import TableError, did_you_mean
from toolkiln.tables.grid import Grid, build_grid
from toolkiln.tables.limits import check_shape
from toolkiln.tables.loaded import Report
from toolkiln.tables.numbers import LARGEST_EXACT
from toolkiln.tables.spellings import AMBIGUOUS_NUMBER, read_number
from toolkiln.tables.xlsx_cells import check_extent, sheet_xml, warn_of_cells_without_value
from toolkiln.wording import counted, listed, quoted

_AMBIGUOUS = re.compile(AMBIGUOUS_NUMBER)


def read_workbook(data: bytes, kind: str, chosen: str | int | None, report: Report) -> Grid:
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))

        def open_sheet(name: str) -> CalamineSheet:
            if kind == "xlsx":
                check_extent(sheet_xml(data, name))
            return book.get_sheet_by_name(name)

        sheet = _first_table(book, open_sheet, report) if chosen is None else open_sheet(_named(book, chosen))
        report.read_as.update(sheet=sheet.name, sheets=book.sheet_names)
        if sheet.start is None:
            raise TableError(
                f"sheet {quoted(sheet.name)} is empty. The sheets are {listed(book.sheet_names, 20)}."
            )
        check_shape(sheet.height, sheet.width)
        rows = sheet.to_python()
    except PasswordError:
        raise TableError("the workbook is protected by a password. Save a copy without one.") from None
    except CalamineError as error:
        raise TableError(
            f"it is not a workbook, or a damaged one ({error}). Save it again as xlsx."
        ) from None
    if kind == "xlsx":
        warn_of_cells_without_value(sheet_xml(data, sheet.name), report)
    _fill_merged_cells(sheet, rows, report)
    return grid_of_values(rows, first=sheet.start[0] + 1)


def grid_of_values(rows: Sequence[Sequence[Any]], first: int = 1) -> Grid:
    """Typed cells are spelled out, so that they take the same way as those of a text file."""
    width = max(map(len, rows))
    check_shape(len(rows), width)
    padded = (row if len(row) == width else [*row, *[None] * (width - len(row))] for row in rows)
    columns = [spelled_column(values) for values in zip(*padded, strict=True)]
    return build_grid([columns], np.arange(first, first + len(rows)), np.fromiter(map(len, rows), int), "row")


def spelled_column(values: Sequence[Any]) -> pa.ChunkedArray:
    cells = [value if type(value) is str else _spelled(value) for value in values]
    stored = [index for index, value in enumerate(values) if type(value) is float]
    if (
        stored
        and sum(type(value) is str and value != "" and not read_number(value) for value in values)
        <= len(stored) + 3
    ):
        for index in stored:  # A stored 1.234 is a fraction for certain; a fourth decimal says so.
            if _AMBIGUOUS.fullmatch(cells[index]):
                cells[index] += "0"
    return pa.chunked_array([pa.array(cells, pa.string())])


def _spelled(value: Any) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < LARGEST_EXACT:
        return str(int(value))
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
        return f"{'-' if value.days < 0 else ''}{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    return "" if value is None else str(value)


def _named(book: CalamineWorkbook, chosen: str | int) -> str:
    names = book.sheet_names
    text = str(chosen)
    by_name = [name for name in names if name == text] or [
        name for name in names if name.strip().casefold() == text.strip().casefold()
    ]
    by_number = [name for number, name in enumerate(names, 1) if str(number) == text]
    if found := (by_number or by_name) if isinstance(chosen, int) else (by_name or by_number):
        return found[0]
    raise TableError(
        f"it has no sheet {quoted(text)}.{did_you_mean(text, names)} Set read_options.sheet to one of "
        f"{listed(names, 20)}, or to its number counting from 1."
    )


def _first_table(
    book: CalamineWorkbook, open_sheet: Callable[[str], CalamineSheet], report: Report
) -> CalamineSheet:
    """The first visible sheet with rows and columns, passing over covers and notes."""
    worksheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    worksheets.sort(key=lambda sheet: sheet.visible != SheetVisibleEnum.Visible)
    best: CalamineSheet | None = None
    used = []
    for metadata in worksheets:
        if best and _is_table(best) and best.height * best.width > 100_000:
            used.append(metadata.name)  # Too slow to open only to see whether it is empty.
            continue
        sheet = open_sheet(metadata.name)
        if sheet.start is not None:
            used.append(metadata.name)
            if best is None or (
                not _is_table(best) and _is_table(sheet) and metadata.visible == SheetVisibleEnum.Visible
            ):
                best = sheet
    if best is None:
        raise TableError("every sheet is empty, so it holds no table.")
    if others := [name for name in used if name != best.name]:
        report.warn(
            f"Read sheet {quoted(best.name)}. The workbook also has {listed(others, 10)}; "
            "set read_options.sheet to read another."
        )
    return best


def _is_table(sheet: CalamineSheet) -> bool:
    return sheet.height > 1 and sheet.width > 1


def _fill_merged_cells(sheet: CalamineSheet, rows: list[list[Any]], report: Report) -> None:
    """A label merged down several rows belongs to each. An amount does not: copies would inflate its sum."""
    top, left = sheet.start or (0, 0)
    merged = []
    for (first, column), (last, _) in sheet.merged_cell_ranges or ():
        if first < last and 0 <= first - top < len(rows) and 0 <= column - left < sheet.width:
            value = rows[first - top][column - left]
            below = [
                row
                for row in rows[first - top + 1 : last - top + 1]
                if any(isinstance(cell, int | float) for cell in row) or first > top
            ]
            if value != "" and below and (column == left or not isinstance(value, int | float)):
                merged.append(first + 1)
                for row in below:
                    if any(cell != "" for cell in row):
                        row[column - left] = value
    if merged:
        report.warn(
            f"Filled {counted(len(merged), 'merged cell')} down the rows spanned, from row {min(merged)} on."
        )
