"""Decides each column's type from all of its cells, and says what that changed."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from toolkiln.tables.arrow_file import text_array
from toolkiln.tables.conventions import Conventions
from toolkiln.tables.dates import FIRST_SHORT_YEAR, DateColumn, iso_dates, read_dates
from toolkiln.tables.grid import Mask, Numbers, as_mask
from toolkiln.tables.loaded import Report
from toolkiln.tables.numbers import (
    LARGEST_EXACT,
    MARKERS,
    NumberColumn,
    plain_numbers,
    read_numbers,
    without_markers,
)
from toolkiln.tables.spellings import AMBIGUOUS_NUMBER, MISSING_MARKERS, is_date, read_number
from toolkiln.tables.text import few_categories, look_alikes, text_cells
from toolkiln.wording import counted, listed, quoted

_SAMPLE_CELLS = 60
_EMPTY = pa.array([""])
_TRUE = pa.array(["True", "TRUE", "true"])
_BOOLEANS = pa.array(["True", "TRUE", "true", "False", "FALSE", "false"])
_AMBIGUOUS = re.compile(AMBIGUOUS_NUMBER)
_DATE_NAME = re.compile(r"(?i:(?<![a-z])dat(?:e|um)(?![a-z]))|[a-z]Date$")
_PLAIN = re.compile(r"[-+]?[0-9.]+(?:[eE][-+]?[0-9]+)?")


@dataclass
class _Column:
    name: str
    cells: pa.ChunkedArray
    where: Callable[[int], str]
    report: Report
    sample: list[str] = field(default_factory=list)

    def example(self, rows: Mask) -> str:
        row = int(rows.argmax())
        return f"{quoted(self.cells[row].as_py())} on {self.where(row)}"

    def warn(self, text: str) -> None:
        self.report.warn(f"Column {quoted(self.name)} {text}")

    def note(self, text: str) -> None:
        self.report.note(self.name, text)


def typed_columns(
    columns: dict[str, pa.ChunkedArray], where: Callable[[int], str], conventions: Conventions, report: Report
) -> dict[str, Any]:
    """Two passes, because one column can settle how another's 1.234 or 01/02/2024 is meant."""
    every = [_Column(name, cells, where, report) for name, cells in columns.items()]
    readings = [_first_pass(column, conventions) for column in every]
    typed = {}
    for column in every:
        reading = readings.pop(0)
        if isinstance(reading, NumberColumn):
            reading = _numbers(column, reading, conventions)
        elif isinstance(reading, DateColumn):
            reading = _dates(column, reading, conventions)
        if isinstance(reading, np.ndarray) and _DATE_NAME.search(column.name):
            _warn_of_serial_dates(column, reading)
        typed[column.name] = reading
    conventions.explain(report)
    return typed


def _first_pass(column: _Column, conventions: Conventions) -> Any:
    """A sample only chooses which types to try. Whether one fits is decided by every cell."""
    cells = column.cells
    sample, markers = _sample(cells)
    column.sample = sample
    if not sample:
        if markers or len(cells) == 0:
            words = as_mask(pc.match_substring_regex(text_cells(cells), r"^\pL+$"))
            if words.any() or len(cells) == 0:
                return _text(column)
        _note_markers(column)
        return np.full(len(cells), np.nan)

    def present() -> pa.ChunkedArray:
        return without_markers(cells, MARKERS if markers else _EMPTY)

    if all(text.lower() in ("true", "false") for text in sample):
        return _booleans(column)
    if all(map(_PLAIN.fullmatch, sample)):
        whole = all(text.lstrip("-").isdigit() for text in sample)
        proves_point = any("." in text and not _AMBIGUOUS.fullmatch(text) for text in sample)
        quick = whole or (proves_point and conventions.options.decimal != ",")
        if quick and (values := plain_numbers(present(), whole)) is not None:
            conventions.marks.update("." if proves_point else "")
            if markers:
                _note_markers(column)
            return values
    if sum(read_number(text) is not None for text in sample) >= len(sample) / 4:
        numbers = read_numbers(cells)
        if not _are_numbers(column, numbers):
            return _text(column)
        conventions.marks.update(numbers.marks)
        return numbers
    if sum(map(is_date, sample)) >= len(sample) / 2:
        if all(map(is_date, sample)) and (stamps := iso_dates(present(), sample[0])) is not None:
            return stamps
        dates = read_dates(cells)
        conventions.orders.update(dates.orders)
        return dates
    return _text(column)


def _sample(cells: pa.ChunkedArray) -> tuple[list[str], bool]:
    """Some cells that are not missing, and whether a marker was seen in place of one."""

    def some(source: pa.ChunkedArray) -> list[str]:
        rows = range(len(source))
        if len(source) > _SAMPLE_CELLS:  # Steps of the golden ratio spread evenly and follow no period.
            return [source[int(step * 0.6180339887 % 1 * len(rows))].as_py() for step in range(_SAMPLE_CELLS)]
        return list(source.to_pylist())

    seen = some(cells)
    sample = [text for text in seen if text not in MISSING_MARKERS]
    markers = any(text in MISSING_MARKERS for text in seen if text)
    if len(sample) < len(seen) / 2:
        rest = without_markers(cells).drop_null()
        return some(rest), len(rest) < pc.sum(pc.not_equal(cells, "")).as_py()
    return sample, markers


def _text(column: _Column) -> Any:
    categories = few_categories(column.cells, column.sample)
    if pair := look_alikes(categories or []):
        column.warn(
            f"has values that are nearly the same, such as {listed(pair, 5)}. "
            "They count as different values unless the code makes them one."
        )
    return text_array(text_cells(column.cells, categories))


def _booleans(column: _Column) -> Any:
    missing = as_mask(pc.is_in(column.cells, MARKERS))
    if not (missing | as_mask(pc.is_in(column.cells, _BOOLEANS))).all():
        return _text(column)
    values = as_mask(pc.is_in(column.cells, _TRUE))
    _note_markers(column)
    return pd.arrays.BooleanArray(values, missing) if missing.any() else values


def _note_markers(column: _Column) -> None:
    markers = column.cells.filter(pc.and_(pc.is_in(column.cells, MARKERS), pc.not_equal(column.cells, "")))
    if len(markers):
        column.note(f"{listed(sorted(markers.unique().to_pylist()), 5)} read as missing")


def _are_few(strays: int, fitting: int) -> bool:
    return strays <= (strays + fitting) / 10 or (strays <= 3 and fitting >= 3 * strays)


def _are_numbers(column: _Column, numbers: NumberColumn) -> bool:
    count, strays = numbers.count, int(numbers.is_stray.sum())
    fractions = bool(numbers.marks or numbers.units or numbers.is_ambiguous.any())
    zero_led = numbers.rows_matching("0[0-9]+")
    if zero_led.any() and not numbers.units and (not fractions or zero_led.sum() >= count / 20):
        column.note("kept as text for its leading zeros")
        if (
            zero_led.sum() < count / 20
            and len(pc.utf8_length(without_markers(column.cells).drop_null()).unique()) > 1
        ):
            column.warn(f"was kept as text because of leading zeros, as in {column.example(zero_led)}.")
        return False
    long = numbers.rows_matching("[0-9]{16,}")
    if long.any() and not fractions:
        values = numbers.values(".")
        if np.nanmax(values) >= LARGEST_EXACT and (values.dtype.kind == "f" or long.sum() == count):
            column.note("kept as text so that its long identifiers keep every digit")
            return False
    if not strays:
        return True

    words = column.cells.filter(numbers.is_stray).unique()
    # Among whole numbers, C536379, 3+ and the X of chromosomes are values like any other: keep them.
    code_like = pc.any(pc.match_substring_regex(words, r"^(?:\pL\pL?|[^#<>]*[0-9].*)$")).as_py()
    few = _are_few(strays, count)
    if few and (fractions or not code_like):
        return True
    if few or (count >= strays and (fractions or (len(words) <= 5 and not code_like))):
        column.warn(
            f"was kept as text: beside {counted(count, 'number')} it has {counted(strays, 'other value')}, "
            f"such as {column.example(numbers.is_stray)}."
        )
    return False


def _numbers(column: _Column, numbers: NumberColumn, conventions: Conventions) -> Any:
    ambiguous = numbers.is_ambiguous[numbers.spelling_of_row]
    decimal = conventions.decimal_for(column.name, numbers, column.example(ambiguous))
    values = numbers.values(decimal)
    _note_markers(column)
    _warn_of_strays(column, numbers.is_stray, "number")
    if contrary := numbers.marks - {decimal}:
        rows = numbers.rows_matching(f".*[{contrary.pop()}].*") & ~ambiguous
        column.warn(
            f"has numbers whose decimal mark is not {decimal!r}, such as {column.example(rows)}. Each was "
            f"read by its own mark, and any like 1{decimal}234 as a fraction; see read_options.decimal."
        )
    if numbers.dressed or decimal == ",":
        column.note(f"numbers with the decimal mark {decimal!r}")
    if numbers.units:
        column.note(f"{listed(numbers.units, 5)} removed")
    if len(numbers.units) > 1:
        column.warn(
            f"mixes {listed(numbers.units, 5)}. The signs were removed and the amounts not converted."
        )
    elif percents := numbers.units.get("%"):
        rows = as_mask(pc.match_substring(column.cells, "%"))
        bare = (
            f" {counted(numbers.count - percents, 'value')} had no % sign."
            if percents < numbers.count
            else ""
        )
        column.warn(
            f"is in percent: {column.example(rows)} was read as {values[rows.argmax()]:g}, "
            f"not divided by 100.{bare}"
        )
    return values


def _dates(column: _Column, dates: DateColumn, conventions: Conventions) -> Any:
    chosen = conventions.options.day_first
    if len(dates.orders) > 1 and chosen is None:
        column.warn(
            "was kept as text: some of its dates have the day first and others the month. "
            "Set read_options.day_first to read one kind."
        )
        return _text(column)
    day_first, sure = conventions.day_first_for(dates)
    values = dates.values(day_first)
    is_stray = values.isna().to_numpy() & ~dates.is_missing
    count, strays = int(values.count()), int(is_stray.sum())
    if not _are_few(strays, count) and not (chosen is not None and len(dates.orders) > 1):
        advice = " Check read_options.day_first." if dates.orders == {not day_first} else ""
        if count >= strays or advice:
            column.warn(
                f"was kept as text: beside {counted(count, 'date')} it has {counted(strays, 'other value')}, "
                f"such as {column.example(is_stray)}.{advice}"
            )
        return _text(column)

    _note_markers(column)
    _warn_of_strays(column, is_stray, "date")
    if dates.separators:
        column.note("dates with the day first" if day_first else "dates with the month first")
    if not sure and (ambiguous := dates.is_ambiguous).any():
        conventions.doubt_order(
            column.name, column.example(ambiguous), values[int(ambiguous.argmax())], day_first
        )
    if any(30 <= year < 69 for year in dates.short_years):  # Where spreadsheets and programs disagree.
        column.warn(f"has two-digit years, read as {FIRST_SHORT_YEAR} to {FIRST_SHORT_YEAR + 99}.")
    if len(np.unique(dates.offset[values.notna().to_numpy()])) > 1:
        column.warn(
            "mixes time zones, so every time was converted to UTC; one with no zone was taken as UTC."
        )
    return values


def _warn_of_serial_dates(column: _Column, values: Numbers) -> None:
    present = ~np.isnan(values)
    if present.any() and ((values[present] > 25_000) & (values[present] < 55_000)).all():
        column.warn(
            f"was read as numbers, but {column.example(present)} may be a spreadsheet's count of days since "
            "1899-12-30. If so, format the column as dates and save it again."
        )


def _warn_of_strays(column: _Column, is_stray: Mask, kind: str) -> None:
    if is_stray.any():
        words = column.cells.filter(is_stray).unique()
        others = f" The others: {listed(words[1:6].to_pylist(), 5)}." if len(words) > 1 else ""
        if is_stray[0] and is_stray.sum() == 1:
            others = " If that is the column's name, set read_options.header_row."
        column.warn(
            f"holds {kind}s, so {counted(int(is_stray.sum()), 'other value')} became missing, "
            f"such as {column.example(is_stray)}.{others}"
        )
