"""Cells as they stand in the file, before anything is known about headers or types."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from toolkiln.tables.limits import MAX_CELL_CHARACTERS, cell_too_long, check_shape
from toolkiln.wording import quoted

Mask = NDArray[np.bool_]
Numbers = NDArray[Any]
_COMBINING = "[\u0300-\u036f\u3099\u309a\u1160-\u11ff]"  # Accents, kana voicing marks and Hangul vowels.


@dataclass(frozen=True)
class Grid:
    columns: list[pa.ChunkedArray]  # Text without surrounding spaces; "" for an empty or absent cell.
    lines: Numbers  # Where each row starts in the file, counting from 1.
    fields: Numbers  # How many fields each row had.
    unit: str = "line"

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
        columns = [column[start:stop] for column in self.columns]
        return Grid(columns, self.lines[start:stop], self.fields[start:stop], self.unit)

    def without(self, rows: Sequence[int] | Numbers) -> "Grid":
        if len(rows) == 0:
            return self
        keep = np.ones(len(self), dtype=bool)
        keep[np.asarray(rows)] = False
        mask = pa.array(keep)
        return Grid(
            [column.filter(mask) for column in self.columns], self.lines[keep], self.fields[keep], self.unit
        )

    def rows_equal_to(self, cells: Sequence[str]) -> Numbers:
        """Narrows column by column, so an ordinary file costs one comparison of its first column."""
        found = np.flatnonzero(as_mask(pc.equal(self.columns[0], cells[0])))
        for column, cell in zip(self.columns[1:], cells[1:], strict=True):
            if len(found) == 0:
                break
            found = found[as_mask(pc.equal(column, cell))[found]]
        return found


def as_mask(flags: pa.Array | pa.ChunkedArray) -> Mask:
    return np.asarray(flags.fill_null(False), dtype=bool)


def is_filled(cells: pa.ChunkedArray) -> Mask:
    return as_mask(pc.not_equal(cells, ""))


def build_grid(
    blocks: list[list[pa.ChunkedArray]], lines: Numbers, fields: Numbers, unit: str = "line"
) -> Grid:
    """Stacks blocks of columns, which may differ in width."""
    width = max(map(len, blocks), default=0)
    check_shape(len(lines), width)
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    while blocks:
        block = blocks.pop(0)
        padding = pa.chunked_array([pa.repeat("", len(block[0]) if len(block) < width else 0)])
        for column in chunks:  # Popped, so that each untrimmed column is freed as soon as it is copied.
            column.extend(map(_tidy, (block.pop(0) if block else padding).chunks))
    grid = Grid([pa.chunked_array(column) for column in chunks], lines, fields, unit)
    for column in grid.columns:
        if any(
            chunk.nbytes > MAX_CELL_CHARACTERS and np.diff(_offsets(chunk)).max() > MAX_CELL_CHARACTERS
            for chunk in column.chunks
        ):
            long = as_mask(pc.greater(pc.utf8_length(column), MAX_CELL_CHARACTERS))
            if long.any():
                raise cell_too_long(f"on {grid.where(int(long.argmax()))}")
    return grid


def _offsets(cells: pa.Array) -> Numbers:
    width = np.int64 if pa.types.is_large_string(cells.type) else np.int32
    return np.frombuffer(cells.buffers()[1], width, len(cells) + 1, cells.offset * width().itemsize)


def _tidy(cells: pa.Array) -> pa.Array:
    """Without surrounding spaces, and with accents composed, as macOS and Windows spell them differently."""
    if (
        len(cells) > 1000
    ):  # Most text needs neither, and its bytes tell that far sooner than copying it would.
        offsets = _offsets(cells)
        data = np.frombuffer(cells.buffers()[2] or b"", np.uint8)[: offsets[-1]]
        if offsets[0] == offsets[-1]:
            return cells
        if data[offsets[0] :].max() < 128:
            edges = min(
                data.take(offsets[:-1], mode="clip").min(), data.take(offsets[1:] - 1, mode="clip").min()
            )
            return cells if edges > ord(" ") else pc.utf8_trim_whitespace(cells)
    cells = pc.utf8_trim_whitespace(cells)
    if (
        not pc.all(pc.string_is_ascii(cells)).as_py()
        and pc.any(pc.match_substring_regex(cells, _COMBINING)).as_py()
    ):
        return pa.array([unicodedata.normalize("NFC", cell) for cell in cells.to_pylist()], cells.type)
    return cells


def block_of(rows: Sequence[Sequence[str]]) -> list[pa.ChunkedArray]:
    width = max(1, *map(len, rows))
    check_shape(len(rows), width)
    padded = (row if len(row) == width else [*row, *[""] * (width - len(row))] for row in rows)
    return [pa.chunked_array([pa.array(cells, pa.string())]) for cells in zip(*padded, strict=True)]
