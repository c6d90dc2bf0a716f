"""Finds the header among titles and notes."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_high

import numpy as np

from toolkiln.errors import TableError
from toolkiln.tables.grid import Grid
from toolkiln.tables.loaded import Report
from toolkiln.tables.spellings import MISSING_MARKERS, is_date, is_value
from toolkiln.wording import counted

_SAMPLE_ROWS = 400
_BODY_ROWS = 30
_MOST_COLUMNS = 200
_MOST_TIERS = 4
_YEAR = re.compile(r"(?:19|20)\d\d")
_UNIT = re.compile(r"[(\[].*[)\]]")
_RULER = re.compile(r":?[-=+]{2,}:?")


@dataclass(frozen=True)
class Header:
    names: list[str]  # One for each column of the grid; "" where it has none.
    first_row: int  # Of the body.
    fields: int  # How many fields a row should have.
    typed: list[int]  # Columns that hold numbers or dates.
    written: list[str] | None = None  # The header's last line, as it stands in the file.


def is_word(cell: str) -> bool:
    return cell not in MISSING_MARKERS and not is_value(cell)


def filled(row: list[str]) -> int:
    return len(row) - row.count("")


def holds_labels(row: list[str], typed: list[int]) -> bool:
    """Words where the rows below have numbers or dates."""
    cells = [row[column] for column in typed if row[column] not in MISSING_MARKERS]
    return bool(cells) and not any(map(is_value, cells))


def find_header(grid: Grid, chosen: int | None, report: Report) -> Header:
    start = int(np.searchsorted(grid.lines, chosen or 0))
    if chosen and (start == len(grid) or not any(grid.row(start))):
        raise TableError(
            f"read_options.header_row is {chosen}, but {grid.unit} {chosen} is blank or past the end. "
            "It counts from 1; 0 means that there is no header."
        )
    sample = _Sample(grid, start)
    if chosen is None:
        first, tiers = sample.locate()
    else:
        first, tiers = sample.indices[0], sample.indices[: 1 if chosen else 0]
    report.read_as["header_row"] = int(grid.lines[first]) if tiers else 0

    above = [index for index, row in enumerate(grid.rows(0, first)) if any(row)]
    if above:
        report.read_as["rows_above_header"] = len(above)
        if chosen is None:
            report.warn(
                f"Skipped {counted(len(above), grid.unit)} of titles or notes ({grid.example(above[0])}). "
                f"The table starts on {grid.where(first)}; if that is wrong, set read_options.header_row."
            )
    if not tiers:
        if chosen is None:
            report.warn(
                f"The file seems to have no header ({grid.example(first)}), so the columns are named "
                f"column_1, column_2 and so on. If that {grid.unit} holds the names, set "
                f"read_options.header_row to {grid.lines[first]}."
            )
        return Header([""] * len(grid.columns), first, sample.usual_fields, sample.typed)

    written = sample.rows[tiers[-1]]
    names = _joined([sample.rows[tier] for tier in tiers])
    if len(tiers) > 1:
        report.warn(
            f"The header spans {counted(len(tiers), grid.unit)}, joined into one name a column "
            f"({grid.example(tiers[-1])}). To use only one of them, set read_options.header_row."
        )
    fields = int(max(grid.fields[tier] for tier in tiers))
    body = tiers[-1] + 1
    if body in sample.rows and all(_RULER.fullmatch(cell) for cell in sample.rows[body] if cell):
        body += 1
    elif sample.holds_units(body):
        report.warn(f"Skipped 1 {grid.unit} of units below the header ({grid.example(body)}).")
        body += 1
    if report.read_as.get("delimiter") != "," and sample.has_row_names(body, fields):
        report.warn(
            "Every row has one field more than the header, so the first was taken for row names, as in R "
            f"({grid.example(body)}). If a value holds the delimiter instead, put it in quotation marks."
        )
        names, fields = ["", *names[:-1]], fields + 1
    return Header(names, body, fields, sample.typed, written)


def _joined(tiers: list[list[str]]) -> list[str]:
    """A name in an upper line also covers the unnamed columns to its right, as a merged cell does."""
    names = tiers[-1]
    for tier in reversed(tiers[:-1]):
        covering, joined = "", []
        for upper, lower in zip(tier, names, strict=True):
            covering = upper or (covering if lower else "")
            joined.append(lower if covering == lower else f"{covering} {lower}".strip())
        names = joined
    return names


class _Sample:
    """The first rows that hold anything, by their index in the grid."""

    def __init__(self, grid: Grid, start: int) -> None:
        self.grid = grid
        step = max(40, min(_SAMPLE_ROWS, 200_000 // len(grid.columns)))
        self.rows: dict[int, list[str]] = {}
        while not self.rows and start < len(grid):
            self.rows = {
                index: row for index, row in enumerate(grid.rows(start, start + step), start) if any(row)
            }
            start += step
        if not self.rows:
            raise TableError("every cell is empty, so it holds no table.")
        self.indices = list(self.rows)
        wide = [index for index in self.indices if filled(self.rows[index]) > 1] or self.indices
        self.body = wide[len(wide) // 2 :][:_BODY_ROWS] if len(wide) > 5 else wide[1:] or wide
        self.usual_fields = Counter(int(grid.fields[index]) for index in reversed(self.body)).most_common(1)[
            0
        ][0]
        self.usual_filled = median_high(filled(self.rows[index]) for index in self.body)
        self.used = [column for column in range(len(grid.columns)) if self._cells(column)]
        self.typed = [column for column in self.used[:_MOST_COLUMNS] if self._is_typed(column)]

    def locate(self) -> tuple[int, list[int]]:
        """The table's first row, and the rows of its header: none, one or several."""
        position = next((at for at, index in enumerate(self.indices) if self._could_start(index)), 0)
        position = self._past_details(position)
        first = self.indices[position]
        if not self._is_header(first):
            return first, []
        tiers = [first]
        for index in self.indices[position + 1 : position + _MOST_TIERS]:
            if not self._continues_header(index, tiers[-1]):
                break
            tiers = [index] if self._is_title(tiers[-1], index) else [*tiers, index]
        # Group names above repeated ones, as in "control,,fire," over "x,y,x,y".
        upper = self.rows.get(tiers[0] - 1)
        names = [name for name in self.rows[tiers[0]] if name]
        groups = upper and filled(upper) > 1 and len(set(names)) < len(names)
        if groups and self.grid.fields[tiers[0] - 1] == self.grid.fields[tiers[0]]:
            tiers.insert(0, tiers[0] - 1)
        return tiers[0], tiers

    def has_row_names(self, body: int, fields: int) -> bool:
        rows = [index for index in self.indices if index >= body]
        return (
            len(rows) > 1
            and all(self.grid.fields[index] == fields + 1 and self.rows[index][fields] for index in rows)
            and len({self.rows[index][0] for index in rows}) == len(rows)
        )

    def holds_units(self, index: int) -> bool:
        row = self.rows.get(index)
        if row is None or not self.typed or not self._data_follows(index) or any(map(is_value, row)):
            return False
        units = [row[column] for column in self.typed if row[column]]
        if units and all(map(_UNIT.fullmatch, units)):
            return True
        unlabelled = (
            not row[self.used[0]]
            and len(units) == filled(row)
            and len(self._cells(self.used[0])) >= len(self.body) - 1
        )
        named_above = all(name for name, cell in zip(self.rows.get(index - 1, row), row, strict=True) if cell)
        return (
            unlabelled
            and named_above
            and all(len(unit) < 8 and (unit == "-" or is_word(unit)) for unit in units)
        )

    def _cells(self, column: int) -> list[str]:
        return [self.rows[index][column] for index in self.body if self.rows[index][column]]

    def _is_typed(self, column: int) -> bool:
        cells = [cell for cell in self._cells(column) if cell not in MISSING_MARKERS]
        return sum(map(is_value, cells)) > 0.6 * len(cells)

    def _could_start(self, index: int) -> bool:
        row = self.rows[index]
        if len(self.used) == 1:
            following = self.indices[1:2]  # A title above a lone column is set off by a blank row.
            set_off = index == self.indices[0] and following and following[0] > index + 1
            return bool(row[self.used[0]]) and not (
                set_off and holds_labels(self.rows[following[0]], self.typed)
            )
        if row[0].startswith("#") and self.grid.fields[index] != self.usual_fields:
            return False
        if filled(row) == 1:  # A title, unless it is the one name beside an unnamed index.
            return len(self.used) == 2 and bool(row[self.used[1]]) and not self._labels_follow(index)
        return filled(row) > self.usual_filled / 2 or (
            holds_labels(row, self.typed) and self._data_follows(index)
        )

    def _next(self, index: int) -> list[str] | None:
        position = self.indices.index(index) + 1
        return self.rows[self.indices[position]] if position < len(self.indices) else None

    def _labels_follow(self, index: int) -> bool:
        following = self._next(index)
        return following is not None and holds_labels(following, self.typed)

    def _data_follows(self, index: int) -> bool:
        following = self._next(index)
        return following is not None and any(is_value(following[column]) for column in self.typed)

    def _is_complete(self, index: int) -> bool:
        row = self.rows[index]
        return all(row[column] for column in self.used[1:]) and filled(row) > 1

    def _past_details(self, position: int) -> int:
        """Skips lines such as "Exported by,Ann" when a fuller line of names comes after them."""
        first = self.indices[position]
        for at in range(position + 1, min(position + 100, len(self.indices) - 1)):
            index, earlier = self.indices[at], self.indices[position:at]
            row = self.rows[index]
            if index > self.body[0]:
                break
            names = holds_labels(row, self.typed) if self.typed else index - 1 not in self.rows
            if not (names and self._is_complete(index)) or row == self.rows[first]:
                continue
            narrower = all(filled(self.rows[above]) < filled(row) for above in earlier)
            set_off = index - 1 not in self.rows
            marked = all(
                self.rows[above][0].startswith("#") or self.rows[above][0].endswith(":") for above in earlier
            )
            few = bool(self.typed) and set_off and len(earlier) <= 6 and filled(row) == 2
            distinct = len(set(row) - {""}) == filled(row)
            if marked or few or (narrower and (set_off or (distinct and len(earlier) > 1))):
                return at
        return position

    def _is_header(self, index: int) -> bool:
        row, following = self.rows[index], self._next(index)
        if following is None:
            return not all(is_value(cell) for cell in row if cell)
        if not self.typed:
            recurring = sum(row[column] in self._cells(column) for column in self.used[:_MOST_COLUMNS])
            return recurring < max(2, len(self.used) / 2) or row in [self.rows[other] for other in self.body]
        cells = {column: row[column] for column in self.typed if row[column]}
        if any(map(is_word, cells.values())) or not any(map(is_value, cells.values())):
            return True
        if row == ["", "0"]:  # A Series, as pandas saves it.
            return True
        if all(map(is_date, cells.values())):
            return not any(is_date(following[column]) for column in cells)
        years = [column for column, cell in cells.items() if _YEAR.fullmatch(cell)]
        if len(years) == len(cells):
            return not any(_YEAR.fullmatch(following[column]) for column in years)
        return _counts_up(list(cells.values())) and not _counts_up([following[column] for column in cells])

    def _continues_header(self, index: int, above: int) -> bool:
        row = self.rows[index]
        if not holds_labels(row, self.typed) or row == self.rows[above] or index == self.indices[-1]:
            return False
        words = [column for column in self.typed if is_word(row[column])]
        if all(_RULER.fullmatch(cell) for cell in row if cell) or self.holds_units(index):
            return False
        if self._is_title(above, index):
            return True
        gaps = any(row[column] and not self.rows[above][column] for column in self.used[1:])
        # Otherwise it may be a first row of data with "absent" in place of its numbers.
        grouped = len(set(self.rows[above]) - {""}) < filled(self.rows[above])
        kinds = len({row[column] for column in words})
        return gaps or (len(words) == len(self.typed) and kinds >= (2 if grouped else 3))

    def _is_title(self, upper: int, lower: int) -> bool:
        row, names = self.rows[upper], [cell for cell in self.rows[lower] if cell]
        if not self._is_complete(lower) or len(set(names)) < len(names):
            return False
        if any(cell and cell == below for cell, below in zip(row, self.rows[lower], strict=True)):
            return False  # A name merged down both rows.
        stops_short = not row[self.used[-1]] and not any(not cell for cell in row[: filled(row)])
        return stops_short or lower > upper + 1 or self.grid.fields[upper] != self.grid.fields[lower]


def _counts_up(cells: list[str]) -> bool:
    """0,1,2 or 1,2,3: columns that were numbered rather than named."""
    if len(cells) < 2 or not all(cell.isdecimal() and len(cell) < 9 for cell in cells):
        return False
    numbers = [int(cell) for cell in cells]
    long_enough = len(numbers) >= (2 if numbers[0] == 0 else 4)
    return long_enough and all(after - before == 1 for before, after in pairwise(numbers))
