"""A batch of cells as they stand in the file, before anything is known about headers or types."""

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from toolkiln.tables.limits import MAX_CELL_CHARACTERS, cell_too_long, check_shape
from toolkiln.tables.report import Report
from toolkiln.wording import quoted

Mask = NDArray[np.bool_]
Numbers = NDArray[Any]
LARGEST_EXACT = 2**53
# What a file declares of a cell; 0 is nothing, as in a CSV file.
TEXT, STORED = 1, 2
_COMBINING = "[\u0300-\u036f\u3099\u309a\u1160-\u11ff]"  # Accents, kana voicing marks and Hangul vowels.


@dataclass(frozen=True)
class Grid:
    # Text without surrounding spaces, "" for an empty cell. Past the layout, also columns that have a type.
    columns: list[pa.Array]
    lines: Numbers  # Where each row starts in the file, counting from 1.
    fields: Numbers  # How many fields each row had.
    unit: str = "line"
    declared: dict[int, Numbers] = field(default_factory=dict)  # By column, for each cell.
    misquoted: Sequence[int] = ()  # Lines.

    def __len__(self) -> int:
        return len(self.lines)

    def rows(self, start: int, stop: int) -> list[list[str]]:
        cells = [column[start:stop].to_pylist() for column in self.columns]
        return [list(row) for row in zip(*cells, strict=True)]

    def row(self, index: int) -> list[str]:
        return [column[int(index)].as_py() for column in self.columns]

    def where(self, index: int) -> str:
        return f"{self.unit} {self.lines[index]}"

    def example(self, index: int) -> str:
        return f"{self.where(index)}: {quoted(', '.join(cell for cell in self.row(index) if cell))}"

    def cut(self, start: int, stop: int) -> "Grid":
        return self._part([column[start:stop] for column in self.columns], slice(start, stop))

    def without(self, rows: Sequence[int] | Numbers) -> "Grid":
        if len(rows) == 0:
            return self
        keep = np.ones(len(self), dtype=bool)
        keep[np.asarray(rows)] = False
        mask = pa.array(keep)
        return self._part([column.filter(mask) for column in self.columns], keep)

    def _part(self, columns: list[pa.Array], rows: slice | Mask) -> "Grid":
        declared = {column: kinds[rows] for column, kinds in self.declared.items()}
        return Grid(columns, self.lines[rows], self.fields[rows], self.unit, declared)

    def widened(self, width: int) -> "Grid":
        lacking = width - len(self.columns)
        return (
            replace(self, columns=self.columns + [pa.repeat("", len(self))] * lacking)
            if lacking > 0
            else self
        )

    def rows_equal_to(self, cells: Sequence[str], start: int = 0) -> Numbers:
        """Narrows column by column, so an ordinary file costs one comparison of one column."""
        found = np.flatnonzero(as_mask(pc.equal(self.columns[start], cells[start])))
        for column, cell in zip(self.columns[start + 1 :], cells[start + 1 :], strict=False):
            if len(found) == 0:
                break
            found = found[as_mask(pc.equal(column.take(found), cell))]
        return found


class Rows:
    """A table's rows of data, in batches. They can be gone through again and again."""

    def __init__(self, names: list[str] | None, batches: Callable[[], Iterator[Grid]]) -> None:
        self.names = names  # None: the file has no header.
        self._batches = batches

    def __iter__(self) -> Iterator[Grid]:
        return self._batches()

    def revise(self) -> bool:
        """Called after each pass. True if it turned out to have had rows that are not data."""
        return False

    def explain(self, report: Report) -> None:
        """Tells what the last pass left out."""


def as_mask(flags: pa.Array) -> Mask:
    mask: Mask = (flags.fill_null(False) if flags.null_count else flags).to_numpy(zero_copy_only=False)
    return mask


def is_filled(cells: pa.Array) -> Mask:
    return np.diff(buffers(cells)[0]) > 0


def buffers(cells: pa.Array) -> tuple[Numbers, Numbers]:
    """Where each cell starts, counting from 0, and the bytes of them all."""
    _, starts, data = cells.buffers()
    offsets = np.frombuffer(starts, np.int32, len(cells) + 1, 4 * cells.offset)
    content = np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]]
    return offsets - offsets[0] if offsets[0] else offsets, content


def text_of(offsets: Numbers, content: Numbers) -> pa.Array:
    return pa.Array.from_buffers(
        pa.string(), len(offsets) - 1, [None, *map(pa.py_buffer, (offsets, content))]
    )


def tidied(cells: pa.Array, where: Callable[[int], str]) -> pa.Array:
    """Without surrounding spaces, and with accents composed, as macOS and Windows spell them differently."""
    offsets, content = buffers(cells)
    if len(content) == 0:
        return cells
    if len(content) > MAX_CELL_CHARACTERS and np.diff(offsets).max() > MAX_CELL_CHARACTERS:
        long = as_mask(pc.greater(pc.utf8_length(cells), MAX_CELL_CHARACTERS))
        if long.any():
            raise cell_too_long(f"on {where(int(long.argmax()))}")
    if content.max() < 128:  # Most text needs neither, and its bytes tell that sooner than copying it would.
        padded = content.min() <= ord(" ") and any(
            content.take(edges, mode="clip").min() <= ord(" ") for edges in (offsets[:-1], offsets[1:] - 1)
        )
        return pc.utf8_trim_whitespace(cells) if padded else cells
    cells = pc.utf8_trim_whitespace(cells)
    if pc.any(pc.match_substring_regex(cells, _COMBINING)).as_py():
        return pa.array([unicodedata.normalize("NFC", cell) for cell in cells.to_pylist()], cells.type)
    return cells


class Spelled(str):
    """A stored value, as its format shows it."""


def grid_of_values(rows: Sequence[Sequence[Any]], first: int = 1, declares: bool = True) -> Grid:
    """Cells with types are spelled out, so that they take the same way as those of a text file."""
    width = max(map(len, rows))
    check_shape(len(rows), width)
    padded = (row if len(row) == width else [*row, *[None] * (width - len(row))] for row in rows)
    grid = Grid([], np.arange(first, first + len(rows)), np.fromiter(map(len, rows), int), "row")
    for values in zip(*padded, strict=True):
        add_values(grid, values, declares)
    return grid


def add_values(grid: Grid, values: Sequence[Any], declares: bool = True) -> None:
    if declares:
        kinds = [TEXT if type(value) is str else STORED for value in values]
        grid.declared[len(grid.columns)] = np.array(kinds, np.int8)
    cells = [value if isinstance(value, str) else _spelled(value) for value in values]
    grid.columns.append(tidied(pa.array(cells, pa.string()), grid.where))


def _spelled(value: Any) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < LARGEST_EXACT:
        return str(int(value))
    if isinstance(value, timedelta):
        days, rest = divmod(abs(value), timedelta(days=1))
        return f"{'-' if value.days < 0 else ''}{days} days {rest}"
    return "" if value is None else str(value)
