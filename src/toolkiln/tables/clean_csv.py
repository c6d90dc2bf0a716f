"""A short cut for a large, clean CSV: pandas parses its plain numbers without making text of them first.

The general reader judges both ends of the file, and the rest is checked for all that pandas would pass over
in silence. At the first doubt the answer is None, and the general reader takes the whole file.
"""

import re
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from toolkiln.errors import TableError
from toolkiln.tables.body import table_body
from toolkiln.tables.column_names import unique_names
from toolkiln.tables.columns import typed_columns
from toolkiln.tables.conventions import Conventions
from toolkiln.tables.decoding import is_utf8
from toolkiln.tables.delimited import read_delimited
from toolkiln.tables.grid import build_grid, is_filled
from toolkiln.tables.header import find_header
from toolkiln.tables.limits import MAX_CELLS
from toolkiln.tables.loaded import Report
from toolkiln.tables.numbers import LARGEST_EXACT
from toolkiln.tables.spellings import AMBIGUOUS_NUMBER, MISSING_MARKERS
from toolkiln.tables.totals import total_label
from toolkiln.tools.data import ReadOptions
from toolkiln.wording import listed

_HEAD_LINES, _TAIL_LINES = 100, 10
_END_BYTES = 512 * 1024
_SCAN_BYTES = 128 * 1024  # Small enough to stay in the processor's cache for every pass.
_WHOLE = re.compile(r"-?(?:0|[1-9][0-9]{0,14})")
_DECIMAL = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?")
_PANDAS_PARSES = re.compile(r"[-+]?[0-9.]+(?:e[-+]?[0-9]+)?|true|false", re.IGNORECASE)
_AMBIGUOUS = re.compile(AMBIGUOUS_NUMBER)


@dataclass(frozen=True)
class _Plan:
    delimiter: str
    kinds: dict[str, str]  # By column: NumPy's "i", "f" or "b" where pandas may parse it, else "text".
    markers: dict[str, list[str]]
    number_like: list[str]  # Text columns that pandas might take for numbers, such as postal codes.


@dataclass
class _Counts:
    line_ends: int = 0
    zero_led: int = 0  # Fields that start like 007.
    has_nul: bool = False


def read_clean_csv(path: Path, suffix: str) -> tuple[pd.DataFrame, Report] | None:
    plan = _plan(_both_ends(path), suffix)
    if plan is None:
        return None
    counts = _count(path, plan.delimiter)
    if counts.has_nul or counts.line_ends * len(plan.kinds) > MAX_CELLS:
        return None
    frame = _parsed(path, plan)
    if frame is None or len(frame) != counts.line_ends - 1:  # Some cell spans lines.
        return None
    if any(frame[name].dtype != "str" for name, kind in plan.kinds.items() if kind == "text"):
        return None
    text = {
        name: pa.chunked_array(pa.array(frame[name])) for name, kind in plan.kinds.items() if kind == "text"
    }
    parsed = [name for name in plan.kinds if name not in text]
    if not all(_is_as_planned(frame[name].to_numpy(), plan.kinds[name]) for name in parsed):
        return None
    if counts.zero_led and counts.zero_led != sum(map(_zero_led, text.values())):
        return None
    if not _has_whole_rows(path, plan, frame, text):
        return None

    report = Report({"format": "csv", "encoding": "utf-8", "delimiter": plan.delimiter, "header_row": 1})
    for name in parsed:
        if plan.markers[name]:
            report.note(name, f"{listed(plan.markers[name], 5)} read as missing")
    conventions = Conventions(
        ReadOptions(), plan.delimiter, marks={"."} if "f" in plan.kinds.values() else set()
    )
    grid = build_grid([list(text.values())], np.arange(2, len(frame) + 2), np.empty(0))
    typed = typed_columns(dict(zip(text, grid.columns, strict=True)), grid.where, conventions, report)
    columns = {name: typed[name] if name in text else frame[name] for name in plan.kinds}
    return pd.DataFrame(columns, copy=False), report


def _both_ends(path: Path) -> bytes:
    with open(path, "rb") as file:
        head = file.read(_END_BYTES).split(b"\n", _HEAD_LINES)[:-1]
        file.seek(-_END_BYTES, 2)
        tail = file.read().rsplit(b"\n", _TAIL_LINES)[1:]
    return b"\n".join(head + tail) if len(head) > 2 and len(tail) > 2 else b""


def _plan(ends: bytes, suffix: str) -> _Plan | None:
    if not ends or b"\0" in ends or not is_utf8(ends):
        return None
    report = Report()
    try:
        grid, delimiter = read_delimited(ends.removeprefix(b"\xef\xbb\xbf"), ReadOptions(), suffix, report)
        header = find_header(grid, None, report)
        body, written = table_body(grid, header, report)
    except TableError:
        return None
    names = unique_names(written, report)
    untouched = (
        len(body) == len(grid) - 1 and len(names) == len(grid.columns) and report.read_as["header_row"] == 1
    )
    if report.warnings or not untouched or delimiter not in ",;\t|" or f'{delimiter} "'.encode() in ends:
        return None
    first, last = body.row(0), body.row(len(body) - 1)
    if not last[0] or total_label(first) is not None or total_label(last) is not None:
        return None
    cells = {name: set(column.to_pylist()) for name, column in zip(names, body.columns, strict=True)}
    kinds = {name: _kind(seen) for name, seen in cells.items()}
    markers = {name: sorted(seen & MISSING_MARKERS - {""}) for name, seen in cells.items()}
    # A header repeated further down shows only by spoiling a column of numbers.
    if set(kinds.values()) == {"text"}:
        return None
    number_like = [
        name
        for name in names
        if kinds[name] == "text" and any(map(_PANDAS_PARSES.fullmatch, cells[name] - {""}))
    ]
    return _Plan(delimiter, kinds, markers, number_like)


def _kind(cells: set[str]) -> str:
    if cells <= {"True", "False", "TRUE", "FALSE", "true", "false"}:
        return "b"
    present = cells - MISSING_MARKERS
    if present and all(map(_WHOLE.fullmatch, present)):
        return "i"
    proves_point = any("." in cell and not _AMBIGUOUS.fullmatch(cell) for cell in present)
    return "f" if proves_point and all(map(_DECIMAL.fullmatch, present)) else "text"


def _count(path: Path, delimiter: str) -> _Counts:
    counts = _Counts()
    buffer = bytearray(2 + _SCAN_BYTES)  # Each block follows the last two bytes of the one before.
    with open(path, "rb", buffering=0) as file:
        while size := file.readinto(memoryview(buffer)[2:]):
            block = np.frombuffer(buffer, np.uint8, 2 + size)
            line_ends = block == ord("\n")
            counts.line_ends += int(np.count_nonzero(line_ends[2:]))
            counts.has_nul |= buffer.find(0, 2, 2 + size) >= 0
            starts = line_ends[:-2]
            starts |= block[:-2] == ord(delimiter)
            if buffer.find(b'"', 0, 2 + size) >= 0:
                starts |= block[:-2] == ord('"')
            starts &= block[1:-1] == ord("0")
            starts &= block[2:] - np.uint8(ord("0")) < 10
            counts.zero_led += int(np.count_nonzero(starts))
            buffer[:2] = buffer[size : size + 2]
    counts.line_ends += buffer[1] != ord("\n")
    return counts


def _parsed(path: Path, plan: _Plan) -> pd.DataFrame | None:
    missing = {
        name: [] if kind in ("text", "b") else ["", *plan.markers[name]] for name, kind in plan.kinds.items()
    }
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            return pd.read_csv(
                path,
                sep=plan.delimiter,
                header=0,
                names=list(plan.kinds),
                dtype=dict.fromkeys(plan.number_like, "str")
                or None,  # Only where needed: it doubles the time.
                na_values=missing,
                keep_default_na=False,
                skip_blank_lines=False,
                compression=None,
            )
    except (ValueError, OverflowError):
        return None


def _is_as_planned(values: Any, kind: str) -> bool:
    if kind != "i" or values.dtype.kind not in "if":
        return bool(values.dtype.kind == kind)
    if values.dtype.kind == "f":  # Whole numbers with gaps, unless a 1.234 has turned up.
        gaps = np.isnan(values)
        if not gaps.any() or not (gaps | (values == np.rint(values))).all():
            return False
    return bool(np.fmin.reduce(values) > -LARGEST_EXACT and np.fmax.reduce(values) < LARGEST_EXACT)


def _zero_led(cells: pa.ChunkedArray) -> int:
    return int(pc.sum(pc.and_(pc.greater_equal(cells, "00"), pc.less(cells, "0:"))).as_py())


def _has_whole_rows(path: Path, plan: _Plan, frame: pd.DataFrame, text: dict[str, pa.ChunkedArray]) -> bool:
    """pandas pads short and blank rows silently. Either kind leaves the last column empty."""
    if any(cells.null_count for cells in text.values()):
        return False
    blank = np.ones(len(frame), dtype=bool)
    for name in reversed(plan.kinds):
        blank &= ~is_filled(text[name]) if name in text else frame[name].isna().to_numpy()
        if not blank.any():
            if name == frame.columns[-1]:
                return True
            break
    else:
        return False
    found = _occurrences(path, plan.delimiter) - sum(name.count(plan.delimiter) for name in plan.kinds)
    in_cells = sum(pc.sum(pc.count_substring(cells, plan.delimiter)).as_py() for cells in text.values())
    return bool(found - in_cells == (len(frame) + 1) * (len(plan.kinds) - 1))


def _occurrences(path: Path, sign: str) -> int:
    with open(path, "rb", buffering=0) as file:
        blocks = iter(lambda: file.read(_SCAN_BYTES), b"")
        return sum(int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(sign))) for block in blocks)
