"""Looking up columns, converting them to numbers, and dropping incomplete rows."""

import sys
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api import types

from toolkiln.errors import did_you_mean
from toolkiln.wording import listed

Column: TypeAlias = "str | pd.Series"
Columns: TypeAlias = "str | pd.Series | list[str]"
Floats: TypeAlias = NDArray[np.float64]
_LARGEST = 1e70  # Fourth powers of it can still be summed.
_BY_POSITION = "position in the array"


def _loose_name(name: object) -> str:
    # Signs are kept: "growth %" and "growth $" are different columns.
    return "".join(str(name).casefold().replace("_", " ").split())


def _find_column(df: pd.DataFrame, name: Any) -> pd.Series:
    if name not in df.columns:
        alike = [column for column in df.columns if _loose_name(column) == _loose_name(name)]
        if not alike and name is not None and name in df.index.names:
            return pd.Series(df.index.get_level_values(name), index=df.index, name=str(name))
        if len(alike) != 1:
            hint = (
                f" It could be {listed(alike)}." if alike else did_you_mean(str(name), map(str, df.columns))
            )
            raise KeyError(f"There is no column {name!r}.{hint} The columns are: {listed(df.columns, 30)}.")
        name = alike[0]
    found = df[name]
    if isinstance(found, pd.DataFrame):
        raise ValueError(f"Several columns are called {name!r}. Rename them first.")
    return found if isinstance(name, str) else found.rename(str(name))


def columns_of(df: pd.DataFrame, given: Any, role: str) -> list[pd.Series]:
    """The columns meant by a name, a Series, an array, a DataFrame, or a list of those."""
    if isinstance(given, np.ndarray) and given.ndim == 1:
        if len(df.columns) and len(given) != len(df) and not pd.RangeIndex(len(given)).isin(df.index).all():
            raise ValueError(f"The array given as {role} is not made of df's rows. Pass a column name.")
        if len(given) != len(df):
            return [pd.Series(given, pd.RangeIndex(len(given), name=_BY_POSITION), name=role)]
        given = pd.Series(given, index=df.index)
    if isinstance(given, pd.Series):
        # Its own values count, not its name: np.log(df["x"]) is still called "x".
        if len(df.columns) and not given.index.equals(df.index):
            given = given[given.index.isin(df.index)]
            if given.empty or given.index.names != df.index.names:
                raise ValueError(f"The Series given as {role} is not made of df's rows. Pass a column name.")
        return [given.rename(role if given.name is None else str(given.name))]
    if isinstance(given, pd.DataFrame):
        given = [given[name] for name in given.columns]
    if isinstance(given, list | tuple | pd.Index):
        if len(given) == 0:
            raise ValueError(f"{role} is empty. Name a column out of: {listed(df.columns, 30)}.")
        return [column for item in given for column in columns_of(df, item, role)]
    if not isinstance(given, str | int):
        raise TypeError(f"{role} must be a column name, not {given!r}. Columns: {listed(df.columns, 30)}.")
    return [_find_column(df, given)]


def column_of(df: pd.DataFrame, given: Any, role: str) -> pd.Series:
    found = columns_of(df, given, role)
    if len(found) > 1:
        names = listed(column.name for column in found)
        raise ValueError(f"{role} takes one column, but got {names}. Make one call for each.")
    return found[0]


def is_number(column: pd.Series) -> bool:
    return bool(types.is_numeric_dtype(column.dtype))


def is_mostly_numbers(column: pd.Series) -> bool:
    """Whether the column is numbers with some stray text, such as "n/a", rather than categories."""
    distinct = pd.Series(column.dropna().unique()).astype(object)
    parsed = pd.to_numeric(distinct, errors="coerce").count()
    return bool(parsed > 10 or parsed >= 0.8 * len(distinct))


def numeric_columns(df: pd.DataFrame) -> list[pd.Series]:
    return [_find_column(df, name) for name, dtype in df.dtypes.items() if types.is_numeric_dtype(dtype)]


def as_numbers(column: pd.Series) -> pd.Series:
    """The column as floats. Text counts only if every entry is a number."""
    if column.dtype == np.float64:
        return column
    if column.dtype.kind in "mM":
        raise TypeError(
            f"{column.name!r} holds dates or durations, and numbers are needed here. "
            "Convert it first, with .dt.year or .dt.total_seconds()."
        )
    if not is_number(column):
        converted = pd.to_numeric(column.astype(object), errors="coerce")
        text = column[converted.isna().to_numpy() & column.notna().to_numpy()]
        if len(text):
            raise TypeError(
                f"{column.name!r} holds text such as {listed(text.unique()[:3])}, and numbers are needed "
                "here. Name a numeric column, or convert this one first."
            )
        column = converted
    return pd.Series(column.to_numpy(dtype=float, na_value=np.nan), index=column.index, name=column.name)


@dataclass
class Rows:
    """Columns cut to the rows that are complete in all of them."""

    columns: list[pd.Series]
    dropped: int
    warnings: list[str]

    @property
    def counts(self) -> dict[str, int]:
        return {"n": len(self.columns[0]), "rows_dropped": self.dropped}


def _aligned(columns: list[pd.Series]) -> list[pd.Series]:
    shared = columns[0].index
    if all(column.index.equals(shared) for column in columns[1:]):
        return columns
    for column in columns[1:]:
        shared = shared.intersection(column.index)
    if shared.empty or any(not c.index.is_unique or c.index.name == _BY_POSITION for c in columns):
        raise ValueError("These Series do not come from the same rows. Pass the table and column names.")
    return [column.loc[shared] for column in columns]


def complete_rows(*given: pd.Series, at_least: int = 1) -> Rows:
    """Drop each row that is missing or infinite in any of the columns."""
    columns = _aligned(list(given))
    keep = np.ones(len(columns[0]), dtype=bool)
    warnings = []
    if len(keep) < max(map(len, given)):
        warnings.append(f"Only the {len(keep)} rows that all the given columns share were used.")
    for column in columns:
        keep &= pd.notna(column.array)
        if column.dtype.kind == "f":
            sizes = np.abs(column.to_numpy(dtype=float, na_value=np.nan))
            infinite = np.isinf(sizes)
            if (sizes[~infinite] > _LARGEST).any():
                raise ValueError(
                    f"{column.name!r} holds values beyond {_LARGEST:g}, too large to compute with. "
                    "Filter them out if they mark missing data, or rescale the column."
                )
            if infinite.any():
                warnings.append(f"{infinite.sum()} infinite value(s) of {column.name!r} were left out.")
                keep &= ~infinite
    kept = int(keep.sum())
    if kept < at_least:
        names = listed(column.name for column in columns)
        cause = "The table has no rows: check the filter." if len(keep) == 0 else f"Only {kept} have them."
        raise ValueError(f"At least {at_least} row(s) with values in {names} are needed. {cause}")
    if kept < len(keep):
        columns = [column[keep] for column in columns]
    return Rows(columns, len(keep) - kept, warnings)


def is_constant(values: Floats) -> bool:
    """True also when the values differ only by rounding, as 0.1 + 0.2 and 0.3 do."""
    low, high = values.min(), values.max()
    return bool(high - low <= 4 * sys.float_info.epsilon * max(-low, high))


def require_variation(values: Floats, name: object) -> None:
    if is_constant(values):
        raise ValueError(f"{name!r} is {values[0]:g} in every row used, so there is nothing to analyse.")


def require_distinct(first: pd.Series, second: pd.Series) -> None:
    if first.name == second.name and first.equals(second):
        raise ValueError(f"{first.name!r} is given in two roles. Name two different columns.")
