"""Parquet and Arrow files, and folders of Parquet parts, in batches."""

import re
import tarfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import IO, Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from toolkiln.errors import TableError
from toolkiln.tables.grid import Grid, Rows
from toolkiln.tables.limits import MAX_WHOLE_BYTES, check_width
from toolkiln.tables.unpacking import too_large_unpacked
from toolkiln.wording import quoted

_UNNAMED_INDEX = re.compile(r"__index_level_\d+__")
_CELLS_A_BATCH = 1_000_000
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
Part = tuple[dict[str, str], pa.Schema, int, Callable[[], Iterator[pa.RecordBatch]]]  # Keys, schema, rows.


def columnar_format(start: bytes) -> str | None:
    if start.startswith(b"PAR1") and (start.endswith(b"PAR1") or b"\0" in start[:256]):
        return "parquet"
    if start.startswith(b"ustar", 257):  # The host hands a folder over as a tar file.
        return "parquet folder"
    return "arrow" if start.startswith((b"ARROW1\0\0", b"\xff\xff\xff\xff")) else None


def read_columnar(file: IO[bytes], kind: str, on_progress: Callable[[float], None]) -> Rows:
    import_module("pandas.core.arrays.arrow.extension_types")  # Or periods would be read as their numbers.
    with _naming_damage(kind):
        parts = list(_parts(file, kind))
        if not parts:
            raise TableError(
                "it is an archive with no Parquet files in it. Unpack it and give the path of one table."
            )
        schema = (
            pa.unify_schemas([part[1] for part in parts], promote_options="permissive")
            if parts[1:]
            else parts[0][1]
        )
    indexes = (schema.pandas_metadata or {}).get("index_columns", [])
    # The row numbers that pandas saves with a filtered frame are not data. Any other index comes first.
    kept = [
        (place, field)
        for place, field in enumerate(schema)
        if not (_UNNAMED_INDEX.fullmatch(field.name) and pa.types.is_integer(field.type))
    ]
    kept.sort(key=lambda column: column[1].name not in indexes)
    ranges = [index for index in indexes if isinstance(index, dict) and index.get("name") and not parts[1:]]
    keys = list(dict.fromkeys(key for part in parts for key in part[0] if key not in schema.names))
    names = [
        *(str(index["name"]) for index in ranges),
        *(_UNNAMED_INDEX.sub("index", field.name) for _, field in kept),
        *keys,
    ]
    check_width(len(names))
    if not names:
        raise TableError("it has no columns, so it holds no table.")

    def grids() -> Iterator[Grid]:
        done, total = 0, sum(part[2] for part in parts)
        with _naming_damage(kind):
            for values, own, _, batches in parts:
                for batch in batches():
                    batch.validate(full=True)
                    rows = np.arange(done, done + len(batch))
                    columns = [pa.array(index["start"] + index["step"] * rows) for index in ranges]
                    columns += [
                        _column(batch, place if own.equals(schema) else None, field) for place, field in kept
                    ]
                    columns += [pa.repeat(values.get(key, ""), len(batch)) for key in keys]
                    done += len(batch)
                    on_progress(done / max(total, done, 1))
                    yield Grid(columns, rows + 1, np.empty(0), "row")
        if not done:
            empty = [pa.array([], pa.int64())] * len(ranges) + [
                _column(None, None, field) for _, field in kept
            ]
            yield Grid(empty + [pa.array([], pa.string())] * len(keys), np.empty(0), np.empty(0))

    return Rows(names, grids)


def declared(cells: pa.Array) -> pa.Array:
    """In a grid, `string` is for cells that have yet to be read, so declared text is `large_string`."""
    is_text = pa.types.is_string(cells.type) or pa.types.is_string_view(cells.type)
    return cells.cast(pa.large_string()) if is_text else cells


def _column(batch: pa.RecordBatch | None, place: int | None, field: pa.Field) -> pa.Array:
    if batch is None or (place is None and field.name not in batch.schema.names):
        return declared(pa.nulls(len(batch or ()), field.type))
    return declared(batch[field.name].cast(field.type) if place is None else batch[place])


def _parts(file: IO[bytes], kind: str) -> Iterator[Part]:
    if kind == "arrow":
        yield _arrow_part(file)
    elif kind == "parquet":
        yield _parquet_part(file, {})
    else:
        archive = tarfile.TarFile(fileobj=file)
        for member in archive:
            folders = (folder.partition("=") for folder in member.name.split("/")[:-1])
            keys = {
                unquote(key): unquote(value).replace(_NO_VALUE, "") for key, sign, value in folders if sign
            }
            if member.isfile() and (content := archive.extractfile(member)) and content.read(4) == b"PAR1":
                yield _parquet_part(content, keys)
            elif member.name.endswith(".parquet"):
                raise TableError(f"its part {quoted(member.name)} is empty or damaged. Save it again.")


def _parquet_part(file: IO[bytes], keys: dict[str, str]) -> Part:
    parquet = pyarrow.parquet.ParquetFile(file, pre_buffer=False, buffer_size=1 << 18)
    size = max(1000, _CELLS_A_BATCH // max(1, parquet.metadata.num_columns))
    groups = [parquet.metadata.row_group(group) for group in range(parquet.num_row_groups)]
    if any(group.total_byte_size / max(1, group.num_rows / size) > MAX_WHOLE_BYTES for group in groups):
        raise too_large_unpacked(MAX_WHOLE_BYTES)

    def batches() -> Iterator[pa.RecordBatch]:
        yield from parquet.iter_batches(size, use_threads=False)

    return keys, parquet.schema_arrow, parquet.metadata.num_rows, batches


def _arrow_part(file: IO[bytes]) -> Part:
    def reader() -> Any:
        file.seek(0)
        opener = pa.ipc.open_file if file.read(6) == b"ARROW1" else pa.ipc.open_stream
        file.seek(0)
        return opener(file, options=pa.ipc.IpcReadOptions(use_threads=False))

    def batches() -> Iterator[pa.RecordBatch]:
        opened = reader()
        is_file = isinstance(opened, pa.ipc.RecordBatchFileReader)
        for batch in map(opened.get_batch, range(opened.num_record_batches)) if is_file else opened:
            size = max(1000, _CELLS_A_BATCH // max(1, batch.num_columns))
            yield from (batch.slice(start, size) for start in range(0, len(batch), size))

    return {}, reader().schema, 0, batches


@contextmanager
def _naming_damage(kind: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except pa.ArrowTypeError as error:
        raise TableError(f"its parts do not agree on a column's type ({error}). Save them alike.") from None
    except (pa.ArrowException, OSError, tarfile.TarError) as error:
        raise TableError(
            f"it is a damaged or incomplete {kind.title()} file ({error}). Save it again."
        ) from None
