"""A loaded table as an uncompressed Arrow file, which later runs map into memory instead of parsing."""

import json
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from toolkiln.tables.loaded import LoadedTable

_STORED_AS = b"toolkiln.stored_as"
_TEXT = pd.StringDtype("pyarrow", na_value=float("nan"))


def write_arrow(loaded: LoadedTable, path: Path) -> None:
    fields, arrays = [], []
    for name, column in loaded.frame.items():
        array, stored_as = _stored(column)
        fields.append(pa.field(name, array.type, metadata={_STORED_AS: stored_as}))
        arrays.append(array)
    # One chunk a column, or mapping would have to copy the numbers to join them.
    table = pa.Table.from_arrays(arrays, schema=pa.schema(fields)).combine_chunks()
    options = pa.ipc.IpcWriteOptions(use_threads=False)
    with open(path, "wb") as sink, pa.ipc.new_file(sink, table.schema, options=options) as writer:
        writer.write_table(table)


def map_arrow(path: Path) -> pd.DataFrame:
    """Numbers and text stay in the mapped file, read-only: keep this frame and hand out shallow copies."""
    options = pa.ipc.IpcReadOptions(use_threads=False)
    reader = pa.ipc.open_file(pa.memory_map(str(path)).read_buffer(), options=options)
    table = reader.read_all()
    columns = {
        field.name: _restored(column, field.metadata[_STORED_AS])
        for field, column in zip(table.schema, table.columns, strict=True)
    }
    return pd.DataFrame(columns, copy=False)


def text_array(cells: pa.Array | pa.ChunkedArray) -> Any:
    """Arrow text as pandas' `str`, without copying the characters."""
    return pd.arrays.ArrowStringArray(cells.cast(pa.large_string()), dtype=_TEXT)


def _stored(column: pd.Series) -> tuple[pa.Array | pa.ChunkedArray, bytes]:
    if column.dtype == object:  # Lists and nested objects, which need not share one Arrow type.
        return pa.array([json.dumps(value) for value in column], pa.large_string()), b"json"
    if column.dtype == "boolean":
        return pa.array(column), b"boolean"
    if column.dtype == _TEXT:
        return pa.array(column), b"text"
    if column.dtype.kind in "iuf":  # NaN stays NaN: filling in Arrow's nulls would take a copy.
        return pa.array(column.to_numpy()), b"numpy"
    return pa.array(column), b"arrow"


def _restored(column: pa.ChunkedArray, stored_as: bytes) -> Any:
    if stored_as == b"text":
        return text_array(column)
    if stored_as == b"numpy":
        return column.to_numpy()
    if stored_as == b"json":
        return pd.Series(json.loads(f"[{','.join(column.to_pylist())}]"), dtype=object)
    if stored_as == b"boolean":
        return pd.BooleanDtype().__from_arrow__(column)
    return column.to_pandas(use_threads=False).array
