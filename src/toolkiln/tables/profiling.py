"""What the host and the model are told about a table."""

import json
import math
from typing import Any

import numpy as np
import pandas as pd

from toolkiln.tables.loaded import LoadedTable
from toolkiln.tools.data import Column, ColumnType, Profile, Scalar

MAX_VALUES = 100
MAX_VALUE_CHARACTERS = 80
# A profile crosses a process boundary on every call, so a very wide table lists fewer values a column.
_VALUES_IN_ALL = 50_000
_TYPES: dict[str, ColumnType] = {
    "i": "integer",
    "u": "integer",
    "f": "number",
    "b": "boolean",
    "M": "date",
    "m": "duration",
}


def profile_table(loaded: LoadedTable) -> Profile:
    frame = loaded.frame
    most = min(MAX_VALUES, _VALUES_IN_ALL // max(1, frame.shape[1]))
    columns = [_profile_column(name, column, most) for name, column in frame.items()]
    return Profile(rows=len(frame), columns=columns, read_as=loaded.read_as, warnings=loaded.warnings)


def _profile_column(name: str, column: pd.Series, most: int) -> Column:
    kind = _column_type(column.dtype)
    if kind == "other":
        column = column.map(lambda value: json.dumps(value, ensure_ascii=False), na_action="ignore")
    counts = column.value_counts(sort=False)
    counts = counts[counts.to_numpy() > 0]  # A categorical also lists the categories it does not use.
    frequent = np.argsort(-counts.to_numpy(dtype="int64"), kind="stable")[:most]
    ranged = kind in ("integer", "number", "date", "duration") and len(counts) > 0
    return Column(
        name=name,
        type=kind,
        missing=len(column) - int(counts.sum()),
        distinct=len(counts),
        values=[_scalar(value) for value in counts.index[frequent].tolist()],
        minimum=_scalar(counts.index.min()) if ranged else None,
        maximum=_scalar(counts.index.max()) if ranged else None,
    )


def _column_type(dtype: Any) -> ColumnType:
    if isinstance(dtype, pd.StringDtype | pd.CategoricalDtype):
        return "text"
    return _TYPES.get(dtype.kind, "other")


def _scalar(value: Any) -> Scalar:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, bool | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    return str(value)[:MAX_VALUE_CHARACTERS]
