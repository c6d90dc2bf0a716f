"""Delimited text as grids. Arrow's CSV reader splits every file, a block at a time."""

import io
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from toolkiln.errors import TableError
from toolkiln.tables.body import Body
from toolkiln.tables.dialect import chosen_delimiter, find_dialect, sample_rows, usual_width
from toolkiln.tables.grid import TEXT, Grid, Numbers, as_mask, tidied
from toolkiln.tables.limits import MEGABYTE, check_width
from toolkiln.tables.not_tables import refuse_other_text
from toolkiln.tables.parallel import in_parallel
from toolkiln.tables.quoting import ONE_COLUMN, Block, Dialect, blocks_of, count_lines
from toolkiln.tables.report import Report

_SEP_LINE = re.compile(rb'"?sep=([^\r\n"\w])"?[,;\t ]*(?=[\r\n])', re.IGNORECASE)
_FORMULA_TEXT = '^="([^"]*)"$'  # How exports keep a spreadsheet from dropping leading zeros.
_SAMPLE_LINES = 400
BLOCK_BYTES = 8 * MEGABYTE
_MOST_RESERVED = 96 * MEGABYTE
_BLOCK_BYTES_A_COLUMN = 8192  # Each column of each block has a cost of its own.


def read_delimited(pieces: Callable[[], Iterator[bytes]], head: bytes, suffix: str, report: Report) -> Body:
    """`pieces` gives the text as UTF-8, and `head` is its first piece."""
    options = report.options
    declared = _SEP_LINE.match(head)
    start, delimiter = (declared.end(), declared[1].decode("latin-1")) if declared else (0, None)
    if options.delimiter:
        delimiter = chosen_delimiter(options.delimiter)
    sample = _first_lines(head[start:], (options.header_row or 1) - 1)
    if not any(line.strip() for line in sample):
        raise TableError("it is empty, so it holds no table.")
    dialect = find_dialect(sample, delimiter)
    rows = sample_rows(sample, dialect)
    width = usual_width(rows)
    check_width(width)
    if delimiter is None and options.header_row is None and (len(head) < MEGABYTE / 2 or len(sample) > 2):
        refuse_other_text(sample, rows, dialect, suffix)
    report.read_as["delimiter"] = None if dialect.delimiter == ONE_COLUMN else dialect.delimiter

    def grids() -> Iterator[Grid]:
        text = pieces()
        size = max(BLOCK_BYTES, width * _BLOCK_BYTES_A_COLUMN)
        blocks = blocks_of(chain([next(text)[start:]], text), dialect, size)
        before = 0
        for grid, lines in in_parallel(partial(_split, dialect, width), blocks):
            yield replace(
                grid, lines=grid.lines + before, misquoted=[line + before for line in grid.misquoted]
            )
            before += lines

    # R quotes every name. Otherwise a comma too many is as likely to be a decimal one.
    return Body(grids, report, row_names=dialect.delimiter != "," or head.startswith(b'"'))


def _first_lines(text: bytes, skipped: int) -> list[str]:
    start = min(max(0, skipped), len(text))
    head = list(islice(io.TextIOWrapper(io.BytesIO(text), "utf-8", newline=""), start + _SAMPLE_LINES))
    return head[start:] if any(line.strip() for line in head[start:]) else head


def _split(dialect: Dialect, width: int, block: Block) -> tuple[Grid, int]:
    """The block's cells, and how many lines it has."""
    columns, fields = _columns(block.text, dialect, width)
    spans = np.ones(len(fields), np.int64)
    if dialect.quote.encode() in block.text:
        ended = block.text.endswith((b"\n", b"\r"))
        if count_lines(block.text) + (not ended) > len(fields):
            spans += sum(pc.count_substring_regex(cells, r"\r\n?|\n").to_numpy() for cells in columns)
    lines = np.cumsum(spans)
    grid = Grid([], lines - spans + 1, fields, misquoted=[line + 1 for line in block.misquoted])
    has_formulas = b"=" in block.text and b'="' in block.text
    for index, cells in enumerate(columns):
        if has_formulas and (wrapped := as_mask(pc.match_substring_regex(cells, _FORMULA_TEXT))).any():
            cells = pc.replace_substring_regex(cells, _FORMULA_TEXT, r"\1")
            grid.declared[index] = wrapped * TEXT
        grid.columns.append(tidied(cells, grid.where))
    return grid, int(lines[-1])


def _columns(text: bytes, dialect: Dialect, width: int) -> tuple[list[pa.Array], Numbers]:
    """Arrow wants rows of one width. It hands over the others, which are padded and read in a second go."""
    ragged: list[pyarrow.csv.InvalidRow] = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        ragged.append(row)
        return "skip"

    check_width(width)
    names = list(map(str, range(width)))
    pa.enable_signal_handlers(False)  # They need a pipe, which the sandbox forbids.
    # Arrow wants the end of the first line.
    text = text if text.endswith(b"\n") else text + b"\n"
    # For plain text, Arrow reserves the whole block's size for each column, which counts against the limit.
    kind = pa.string() if width * len(text) < _MOST_RESERVED else pa.dictionary(pa.int32(), pa.string())
    table = pyarrow.csv.read_csv(
        pa.BufferReader(text),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(text) + 1),
        pyarrow.csv.ParseOptions(
            delimiter=dialect.separator,
            quote_char=dialect.quote,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, kind), check_utf8=False),
    )
    columns = [cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks() for cells in table.columns]
    columns = [cells.cast(pa.string()) for cells in columns]
    fields = np.full(table.num_rows + len(ragged), width, np.int32)
    if not ragged:
        return columns, fields
    places = np.array([row.number - 1 for row in ragged])
    fields[places] = [row.actual_columns for row in ragged]
    widest = int(fields.max(initial=width))
    check_width(widest)
    padded = "".join(f"{row.text}{dialect.separator * (widest - row.actual_columns)}\n" for row in ragged)
    others = _columns(padded.encode(), dialect, widest)[0]
    columns += [pa.repeat("", table.num_rows)] * (widest - width)
    order = np.argsort(np.concatenate([np.delete(np.arange(len(fields)), places), places]), kind="stable")
    return [pa.concat_arrays(pair).take(order) for pair in zip(columns, others, strict=True)], fields
