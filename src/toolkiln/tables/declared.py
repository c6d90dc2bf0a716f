"""One column of one batch whose file declares its type. Nothing is guessed, and no value changes."""

import json
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from toolkiln.tables.arrow_file import JSON
from toolkiln.tables.cells import Evidence, Plan
from toolkiln.tables.dates import Calendar
from toolkiln.tables.limits import MAX_CELL_CHARACTERS, cell_too_long
from toolkiln.tables.report import Report

_types = pa.types


class Declared:
    def __init__(self, cells: pa.Array) -> None:
        self.evidence = Evidence(declared=cells.type)
        if _types.is_dictionary(cells.type):
            if _is_text(cells.type.value_type):
                self.evidence.categories = dict.fromkeys(cells.dictionary.drop_null().to_pylist())
            cells = cells.dictionary_decode()  # Numbers that were stored as categories must still add up.
        self._cells = cells
        try:
            self._values = _converted(cells)
        except pa.ArrowInvalid:
            self._values = pa.nulls(len(cells), pa.int64())
            self.evidence.traits.add("inexact", 1)
        if _types.is_decimal(cells.type) and cells.type.precision > 15:
            self.evidence.traits.add("inexact", len(cells.unique()) - len(self._values.unique()))

    def values(self, plan: Plan) -> pa.Array:
        if plan.kind == "text":
            return as_text(self._cells)
        values = self._values
        zoned = plan.calendar.zone and _types.is_timestamp(values.type) and values.type.tz
        return values.cast(pa.timestamp(values.type.unit, plan.calendar.zone)) if zoned else values


def declared_plan(name: str, evidence: Evidence, report: Report) -> Plan:
    if evidence.traits["inexact"]:
        report.note(name, "kept as text so that it keeps every digit")
        return Plan("text")
    kind: Any = evidence.declared
    if _types.is_dictionary(kind) and _is_text(kind.value_type):
        return Plan("declared", categories=tuple(evidence.categories), ordered=kind.ordered)
    return Plan("declared", calendar=Calendar(zone=report.options.timezone))


def as_text(cells: pa.Array) -> pa.Array:
    if cells.type == JSON:
        return cells.storage.cast(pa.string())
    if _types.is_nested(cells.type):
        return as_text(_converted(cells))
    if getattr(cells.type, "extension_name", "").startswith("pandas."):  # Periods and intervals.
        return pa.array(cells.type.to_pandas_dtype().__from_arrow__(cells).astype("str")).cast(pa.string())
    if _is_text(cells.type) or _types.is_integer(cells.type) or _types.is_floating(cells.type):
        return cells.cast(pa.string())
    return pa.array([None if value is None else _spelled(value) for value in cells.to_pylist()], pa.string())


def _is_text(kind: pa.DataType) -> bool:
    return bool(_types.is_string(kind) or _types.is_large_string(kind) or _types.is_string_view(kind))


def _converted(cells: pa.Array) -> pa.Array:
    kind = cells.type
    if _is_text(kind):
        if (
            cells.nbytes > MAX_CELL_CHARACTERS
            and (pc.max(pc.utf8_length(cells)).as_py() or 0) > MAX_CELL_CHARACTERS
        ):
            raise cell_too_long("of text")
        return cells.cast(pa.string())
    # Always 64 bits wide, since sums and differences of narrow or unsigned integers wrap around silently.
    if _types.is_integer(kind) or (_types.is_decimal(kind) and kind.scale == 0):
        return cells.cast(pa.int64())
    if _types.is_floating(kind) or _types.is_decimal(kind) or _types.is_null(kind):
        # Through text, so that 0.3 stays 0.3.
        numbers = (cells if _types.is_float64(kind) else cells.cast(pa.string())).cast(pa.float64())
        gaps = pc.is_nan(numbers)
        return pc.if_else(gaps, None, numbers) if pc.any(gaps).as_py() else numbers
    if _types.is_date(kind):
        return cells.cast(pa.timestamp("us"))
    if _types.is_boolean(kind) or _types.is_timestamp(kind) or _types.is_duration(kind) or kind == JSON:
        return cells
    if _types.is_nested(kind):
        return json_cells(cells.to_pylist(maps_as_pydicts="lossy"))
    return as_text(cells)


def json_cells(values: list[Any]) -> pa.Array:
    """Lists and objects, which need not share one Arrow type."""
    texts = [
        None if value is None else json.dumps(value, default=_spelled, ensure_ascii=False) for value in values
    ]
    return pa.ExtensionArray.from_storage(JSON, pa.array(texts, pa.string()))


def _spelled(value: Any) -> str:
    if not isinstance(value, bytes):
        return str(value)
    try:
        return value.decode()
    except UnicodeDecodeError:
        return value.hex()
