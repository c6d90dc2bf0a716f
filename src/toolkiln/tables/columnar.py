"""Parquet and Arrow files. They declare their types, so nothing is guessed."""

import json
import re
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from toolkiln.errors import TableError
from toolkiln.tables.arrow_file import text_array
from toolkiln.tables.column_names import unique_names
from toolkiln.tables.limits import MAX_CELL_CHARACTERS, MAX_UNPACKED_BYTES, cell_too_long, check_shape
from toolkiln.tables.loaded import Report
from toolkiln.tables.numbers import LARGEST_EXACT
from toolkiln.tables.unpacking import too_large_unpacked
from toolkiln.wording import quoted

_UNNAMED_INDEX = re.compile(r"__index_level_\d+__")


def columnar_format(data: bytes) -> str | None:
    if data.startswith(b"PAR1") and (data.endswith(b"PAR1") or b"\0" in data[:256]):
        return "parquet"
    return "arrow" if data.startswith((b"ARROW1\0\0", b"\xff\xff\xff\xff")) else None


def read_columnar(data: bytes, kind: str, report: Report) -> pd.DataFrame:
    try:
        table = _read_parquet(data) if kind == "parquet" else _read_arrow(data)
        table.validate(full=True)
    except MemoryError:
        raise
    except (pa.ArrowException, OSError) as error:
        raise TableError(
            f"it is a damaged or incomplete {kind.title()} file ({error}). Save it again."
        ) from None
    named = list(zip(table.column_names, table.columns, strict=True))
    # The row numbers that pandas saves with a filtered frame are not data. Any other index comes first.
    named = [
        (name, cells)
        for name, cells in named
        if not (_UNNAMED_INDEX.fullmatch(name) and pa.types.is_integer(cells.type))
    ]
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    named.sort(key=lambda column: column[0] not in index)
    if not named:
        raise TableError("it has no columns, so it holds no table.")
    names = unique_names([_UNNAMED_INDEX.sub("index", name) for name, _ in named], report)
    columns = {name: _converted(name, cells, report) for name, (_, cells) in zip(names, named, strict=True)}
    return pd.DataFrame(columns, copy=False)


def _read_parquet(data: bytes) -> pa.Table:
    file = pyarrow.parquet.ParquetFile(pa.BufferReader(data), pre_buffer=False)
    metadata = file.metadata
    check_shape(metadata.num_rows, metadata.num_columns)
    if (
        sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
        > MAX_UNPACKED_BYTES
    ):
        raise too_large_unpacked(MAX_UNPACKED_BYTES)
    return file.read(use_threads=False)


def _read_arrow(data: bytes) -> pa.Table:
    opener = pa.ipc.open_file if data.startswith(b"ARROW1") else pa.ipc.open_stream
    table = opener(pa.py_buffer(data), options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()
    check_shape(table.num_rows, table.num_columns)
    return table


def _converted(name: str, cells: pa.ChunkedArray, report: Report) -> Any:
    kind, types = cells.type, pa.types
    if types.is_dictionary(kind):
        if types.is_string(kind.value_type) or types.is_large_string(kind.value_type):
            return cells.to_pandas(use_threads=False).array
        # Numbers that were stored as categories to save space must still add up.
        return _converted(name, cells.cast(kind.value_type), report)
    if types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind):
        cells = cells.cast(pa.large_string())
        if (pc.max(pc.utf8_length(cells)).as_py() or 0) > MAX_CELL_CHARACTERS:
            raise cell_too_long(f"in column {quoted(name)}")
        return text_array(cells)
    if types.is_boolean(kind):
        return pd.BooleanDtype().__from_arrow__(cells) if cells.null_count else cells.to_numpy()
    if types.is_integer(kind) or (types.is_decimal(kind) and kind.scale == 0):
        return _whole_numbers(name, cells, report)
    if types.is_decimal(kind):  # Through text, which rounds once where Arrow's direct cast rounds twice.
        return cells.cast(pa.string()).cast(pa.float64()).to_numpy()
    if types.is_floating(kind) or types.is_null(kind):
        return cells.cast(pa.float64()).to_numpy()
    if types.is_date(kind):
        cells = cells.cast(pa.timestamp("us"))
    if types.is_timestamp(cells.type) or types.is_duration(kind):
        return cells.to_pandas(use_threads=False).array
    if types.is_nested(kind):
        values = cells.to_pylist(maps_as_pydicts="lossy") if types.is_map(kind) else cells.to_pylist()
        return pd.Series(json.loads(json.dumps(values, default=_as_text)), dtype=object)
    if getattr(kind, "extension_name", "").startswith("pandas."):  # Periods and intervals.
        return kind.to_pandas_dtype().__from_arrow__(cells).astype("str")
    return text_array(
        pa.array(
            [None if value is None else _as_text(value) for value in cells.to_pylist()], pa.large_string()
        )
    )


def _whole_numbers(name: str, cells: pa.ChunkedArray, report: Report) -> Any:
    """Always 64 bits wide, since sums and differences of narrow or unsigned integers wrap around silently."""
    extremes = pc.min_max(cells).as_py()
    largest = max(-(extremes["min"] or 0), extremes["max"] or 0)
    if largest >= (LARGEST_EXACT if cells.null_count else 2**63):
        report.note(name, "kept as text so that its long identifiers keep every digit")
        return text_array(cells)
    return cells.cast(pa.int64()).to_numpy()


def _as_text(value: Any) -> str:
    if not isinstance(value, bytes):
        return str(value)
    try:
        return value.decode()
    except UnicodeDecodeError:
        return value.hex()
