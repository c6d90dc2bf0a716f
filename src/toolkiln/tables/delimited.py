"""Delimited text as a grid. Arrow splits the bulk of a large regular file; Python's csv module the rest."""

import io
import re
from collections.abc import Iterable
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from toolkiln.errors import TableError
from toolkiln.tables.dialect import chosen_delimiter, find_dialect
from toolkiln.tables.grid import Grid, Numbers, block_of, build_grid
from toolkiln.tables.limits import MEGABYTE, check_shape
from toolkiln.tables.loaded import Report
from toolkiln.tables.not_tables import refuse_markup, refuse_other_text
from toolkiln.tables.records import ONE_COLUMN, Dialect, Record, split_records
from toolkiln.tools.data import ReadOptions
from toolkiln.wording import counted

_SEP_LINE = re.compile(rb'"?sep=([^\r\n"\w])"?[,;\t ]*(?:\r\n|\r|\n)', re.IGNORECASE)
_SAMPLE_LINES = 400
_SAMPLE_BYTES = MEGABYTE
_ARROW_FROM_BYTES = MEGABYTE
_CELLS_IN_A_BLOCK = 200_000

Block = tuple[list[pa.ChunkedArray], Numbers, Numbers]


def read_delimited(data: bytes, options: ReadOptions, suffix: str, report: Report) -> tuple[Grid, str]:
    """The grid and its delimiter. `data` is UTF-8."""
    delimiter, first_line = None, 1
    if declared := _SEP_LINE.match(data):
        delimiter, first_line, data = declared[1].decode("latin-1"), 2, data[declared.end() :]
    if options.delimiter:
        delimiter = chosen_delimiter(options.delimiter)
    sample = _first_lines(data, (options.header_row or 1) - first_line)
    if not any(line.strip() for line in sample):
        raise TableError("it is empty, so it holds no table.")
    dialect = find_dialect(sample, delimiter)
    if delimiter is None and options.header_row is None:
        refuse_markup("".join(sample[:20]))
        if (
            len(data) > _SAMPLE_BYTES and len(sample) <= 2
        ):  # A line this long may break a limit: say that first.
            _python_blocks(islice(split_records(_lines(data), dialect), 2), report)
        refuse_other_text(sample, dialect, suffix)

    blocks = (
        _large_regular_file(data, dialect, first_line, report) if len(data) >= _ARROW_FROM_BYTES else None
    )
    blocks = blocks or _python_blocks(split_records(_lines(data), dialect, first_line), report)
    columns, lines, fields = map(list, zip(*blocks, strict=True))
    grid = build_grid(columns, np.concatenate(lines), np.concatenate(fields))
    _warn_of_swallowed_rows(grid, dialect.delimiter, report)
    report.read_as["delimiter"] = None if dialect.delimiter == ONE_COLUMN else dialect.delimiter
    return grid, dialect.delimiter


def _lines(data: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", errors="ignore", newline="")


def _first_lines(data: bytes, skipped: int) -> list[str]:
    start = min(max(0, skipped), len(data))
    head = list(islice(_lines(data[:_SAMPLE_BYTES]), start + _SAMPLE_LINES))
    return head[start:] if any(line.strip() for line in head[start:]) else head


def _python_blocks(records: Iterable[Record], report: Report) -> list[Block]:
    blocks: list[Block] = []
    rows: list[list[str]] = []
    lines: list[int] = []
    misquoted: list[int] = []
    width = 1

    def flush() -> None:
        blocks.append((block_of(rows), np.array(lines), np.fromiter(map(len, rows), dtype=np.int32)))
        rows.clear()
        lines.clear()

    for line, fields, faulty in records:
        rows.append(fields)
        lines.append(line)
        if faulty:
            misquoted.append(line)
        if len(fields) > width:
            width = len(fields)
        if len(rows) * width >= _CELLS_IN_A_BLOCK and len(rows) >= 200:
            check_shape(line, width)
            flush()
    if rows:
        flush()
    if misquoted:
        report.warn(
            f"A quotation mark is unclosed or unescaped on {counted(len(misquoted), 'line')}, the first "
            f"being line {misquoted[0]}. It was kept as part of the text; check the cells there."
        )
    return blocks


def _large_regular_file(data: bytes, dialect: Dialect, first_line: int, report: Report) -> list[Block] | None:
    """None when Arrow might split the file otherwise than `split_records` would."""
    delimiter, quote = dialect.delimiter.encode(), dialect.quote.encode()
    has_quotes = quote in data
    if delimiter == b" " or len(delimiter) > 1:
        return None
    *head, first = islice(split_records(_lines(data), dialect, first_line), 100)
    if len(head) < 99 or first.misquoted:
        return None
    offset = sum(len(line.encode()) for line in islice(_lines(data), first.line - first_line))
    rest = pa.py_buffer(data).slice(offset)
    if has_quotes and not _is_well_quoted(rest, dialect):
        return None
    names = [str(index) for index in range(max(len(first.fields), len(head[-1].fields), 1))]
    check_shape(0, len(names))
    pa.enable_signal_handlers(False)  # They need a pipe, which the sandbox forbids.
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(rest),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=4 * MEGABYTE),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.delimiter,
                quote_char=dialect.quote,
                newlines_in_values=has_quotes,
                ignore_empty_lines=False,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    lines = np.arange(first.line, first.line + table.num_rows)
    if has_quotes and data.count(b"\n", offset) > table.num_rows - (not data.endswith(b"\n")):
        breaks = sum(np.asarray(pc.count_substring(column, "\n")) for column in table.columns)
        lines[1:] += np.cumsum(breaks)[:-1]
    return [
        *_python_blocks(head, report),
        (table.columns, lines, np.full(table.num_rows, len(names), np.int32)),
    ]


def _is_well_quoted(text: pa.Buffer, dialect: Dialect) -> bool:
    delimiter, quote = f"\\x{ord(dialect.delimiter):02x}", dialect.quote
    bare = rf" *(?:[^ {quote}{delimiter}\r\n][^{delimiter}\r\n]*)?"
    field = rf"(?:{quote}(?:[^{quote}]|{quote}{quote})*{quote}|{bare})"
    offsets = pa.array([0, text.size], pa.int64()).buffers()[1]
    whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, text])
    return bool(pc.match_substring_regex(whole, rf"^{field}(?:[{delimiter}\r\n]{field})*$")[0].as_py())


def _warn_of_swallowed_rows(grid: Grid, delimiter: str, report: Report) -> None:
    """Two stray quotation marks make valid CSV of the rows between them; those rows keep their shape."""
    for index in np.flatnonzero(np.diff(grid.lines) > 1)[:200]:
        width = grid.fields[index]
        parts = delimiter.join(grid.row(index)[:width]).splitlines()
        if width > 2 and len(parts) > 1 and all(part.count(delimiter) == width - 1 for part in parts):
            report.warn(
                f"A quoted cell starting on line {grid.lines[index]} runs over {len(parts)} lines that "
                "each look like a row, and they were read as one. If they are rows, remove the stray quotes."
            )
            return
