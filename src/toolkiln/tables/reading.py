"""From a file to a table. The format is told by content, since names often lie."""

import re
from pathlib import Path, PurePath

import pandas as pd

from toolkiln.errors import TableError
from toolkiln.tables.body import table_body
from toolkiln.tables.clean_csv import read_clean_csv
from toolkiln.tables.column_names import unique_names
from toolkiln.tables.columnar import columnar_format, read_columnar
from toolkiln.tables.columns import typed_columns
from toolkiln.tables.conventions import Conventions
from toolkiln.tables.decoding import to_utf8
from toolkiln.tables.delimited import read_delimited
from toolkiln.tables.grid import Grid
from toolkiln.tables.header import find_header
from toolkiln.tables.json_tables import read_json
from toolkiln.tables.limits import MAX_FILE_BYTES, MEGABYTE, megabytes
from toolkiln.tables.loaded import LoadedTable, Report
from toolkiln.tables.unpacking import ZIP_MAGIC, unpacked, zipped_workbook_format
from toolkiln.tables.workbook import read_workbook
from toolkiln.tools.data import ReadOptions

_XLS_MAGIC = b"\xd0\xcf\x11\xe0"
_JSON_START = re.compile(rb'\s*(?:\{\s*["}]|\[\s*(?:[\[{]|\]\s*$))')
_JSON_LINES = (".jsonl", ".ndjson")
_TEXT_OPTIONS = ("delimiter", "encoding", "header_row", "decimal", "day_first")
_OPTIONS_BY_FORMAT = {
    "csv": _TEXT_OPTIONS,
    "json": ("sheet", *_TEXT_OPTIONS[1:]),
    "jsonl": _TEXT_OPTIONS[1:],
    "parquet": (),
    "arrow": (),
}
_WORKBOOK_OPTIONS = ("sheet", *_TEXT_OPTIONS[2:])


def read_table(path: Path, options: ReadOptions, *, name: str | None = None) -> LoadedTable:
    """`name` is the user's name for the file, when `path` is a copy or a link to a descriptor."""
    name = name or path.name
    report = Report()
    try:
        if _may_be_clean_csv(path, name, options) and (
            clean := read_clean_csv(path, PurePath(name).suffix.lower())
        ):
            return clean[1].finish(clean[0])
        table, delimiter = _read_cells(path, name, options, report)
        if isinstance(table, Grid):
            table = _frame_of(table, Conventions(options, delimiter), report)
    except TableError as error:
        raise TableError(f"Cannot read {name}: {error}") from None
    except OSError as error:
        raise TableError(
            f"Cannot read {name}: {error.strerror}. Check the path and its permissions."
        ) from None
    except UnicodeEncodeError:
        raise TableError(f"Cannot read {name}: it holds half of a Unicode pair, which is not text.") from None
    kind = report.read_as["format"]
    for key in options.model_dump(exclude_none=True):
        if key not in _OPTIONS_BY_FORMAT.get(kind, _WORKBOOK_OPTIONS):
            report.warn(f"read_options.{key} was ignored: it does not apply to {kind} files.")
    return report.finish(table)


def _may_be_clean_csv(path: Path, name: str, options: ReadOptions) -> bool:
    if options != ReadOptions() or not name.lower().endswith((".csv", ".tsv", ".txt")) or not path.is_file():
        return False
    return MEGABYTE < path.stat().st_size <= MAX_FILE_BYTES


def _read_cells(
    path: Path, name: str, options: ReadOptions, report: Report
) -> tuple[pd.DataFrame | Grid, str | None]:
    """The cells, and their delimiter if they had one. The file's bytes are freed on return."""
    report.read_as["format"] = "csv"
    data, name = unpacked(_content(path), name, report)
    suffix = PurePath(name).suffix.lower()
    if kind := columnar_format(data):
        report.read_as["format"] = kind
        return read_columnar(data, kind, report), None
    if data.startswith((ZIP_MAGIC, _XLS_MAGIC)):
        kind = report.read_as["format"] = (
            zipped_workbook_format(data) if data.startswith(ZIP_MAGIC) else "xls"
        )
        return read_workbook(data, kind, options.sheet, report), None
    data = to_utf8(data, options.encoding, report)
    if suffix in (".json", *_JSON_LINES) or (_JSON_START.match(data) and not options.delimiter):
        return read_json(data, options, suffix in _JSON_LINES, report), None
    return read_delimited(data, options, suffix, report)


def _content(path: Path) -> bytes:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise TableError(f"it is too large: the limit is {megabytes(MAX_FILE_BYTES)}. Split it.")
    if not path.is_file():
        raise TableError("it is a folder, pipe or device, not a regular file.")
    return path.read_bytes()


def _frame_of(grid: Grid, conventions: Conventions, report: Report) -> pd.DataFrame:
    header = find_header(grid, conventions.options.header_row, report)
    body, names = table_body(grid, header, report)
    cells = dict(zip(unique_names(names, report), body.columns, strict=True))
    return pd.DataFrame(typed_columns(cells, body.where, conventions, report), copy=False)
