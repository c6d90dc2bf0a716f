"""One number for each group, as bars, slices and lines need."""

from typing import Any

import numpy as np
import pandas as pd

from toolkiln.kit._calling import choose, squash
from toolkiln.kit._columns import Rows, as_numbers, column_of, complete_rows, is_number

_AGGREGATES = {
    "mean": "average avg",
    "sum": "total",
    "median": "",
    "count": "size len n frequency counts",
    "min": "minimum amin",
    "max": "maximum amax",
    "std": "sd",
    "nunique": "distinct unique",
}
# An empty period holds zero of these, and an unknown amount of the others.
TOTALS = ("sum", "count", "nunique")


def unpack_aggregated(df: pd.DataFrame, key: Any, value: Any) -> tuple[pd.DataFrame, Any, Any]:
    """A lone Series from value_counts or groupby is labels and amounts, and must not be counted again."""
    if value is not None or not isinstance(key, pd.Series) or not is_number(key) or not key.index.is_unique:
        return df, key, value
    if key.index.names == df.index.names:
        if df.columns.empty and not is_number(key.index):
            raise ValueError(
                "This Series may be amounts by label, or values to count. To draw it as it is, name its "
                "index: series.rename_axis('label'). To count its values, pass series.value_counts()."
            )
        return df, key, value
    labels = [key.index.get_level_values(level).to_series(key.index) for level in range(key.index.nlevels)]
    return pd.DataFrame(), labels, key


def measured_rows(df: pd.DataFrame, value: Any, agg: object, *keys: pd.Series) -> tuple[Rows, str, str]:
    """Complete rows of the value then the keys, the aggregate's name, and a label for what is measured."""
    how = choose("agg", agg, _AGGREGATES)
    if value is None:
        # "mean" is the default, so it cannot be told from no choice at all.
        if how not in ("mean", "count"):
            raise ValueError(f"agg={how!r} needs a column to work on. Name it, or leave agg out for counts.")
        return complete_rows(pd.Series(1.0, index=keys[0].index, name="rows"), *keys), "count", "count"
    column = column_of(df, value, "value")
    if agg is np.std:
        raise ValueError(
            "np.std divides by n, and the kit by n - 1. Use agg='std', or aggregate with pandas."
        )
    if squash(getattr(agg, "__name__", agg)) in ("size", "len") and column.hasnans:
        raise ValueError(
            f"In pandas, size counts the rows where {column.name!r} is missing too. Leave the value out to "
            "count rows, or use agg='count' to count values."
        )
    column = column if how in ("count", "nunique") else as_numbers(column)
    label = {"count": "count of", "sum": "total", "nunique": "distinct"}.get(how, how)
    return complete_rows(column, *keys), how, f"{label} {column.name}"


def aggregate(column: pd.Series, keys: Any, how: str) -> pd.Series:
    found = column.reset_index(drop=True).groupby(keys).agg(how)
    if found.isna().all():
        raise ValueError(f"agg={how!r} needs several rows in a group, and each group has one.")
    return found


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]
