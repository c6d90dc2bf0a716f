"""Summaries and outliers."""

import numbers
from typing import Any

import numpy as np
import pandas as pd

from toolkiln.kit._arguments import choose, kit_function
from toolkiln.kit._assumptions import skew_and_kurtosis
from toolkiln.kit._columns import (
    Column,
    Columns,
    Floats,
    as_numbers,
    column_of,
    columns_of,
    complete_rows,
    is_constant,
    is_number,
    require_variation,
)
from toolkiln.kit._effects import t_interval
from toolkiln.kit._groups import Samples, group_key, levels, split
from toolkiln.kit._result import KitResult, details, number

_MAX_LISTED = 20


def describe_values(data: Floats) -> dict[str, Any]:
    low, q1, median, q3, high = np.quantile(data, [0, 0.25, 0.5, 0.75, 1])
    spread = np.nan if len(data) < 2 else 0.0 if is_constant(data) else data.std(ddof=1)
    return {"mean": data.mean(), "std": spread, "min": low, "q1": q1, "median": median, "q3": q3, "max": high}


def describe_groups(samples: Samples) -> pd.DataFrame:
    return samples.table(**pd.DataFrame(map(describe_values, samples.arrays)).to_dict("list"))


def _of_numbers(column: pd.Series) -> KitResult:
    rows = complete_rows(as_numbers(column))
    data = rows.columns[0].to_numpy()
    values = describe_values(data) | {"sum": data.sum()} | skew_and_kurtosis(data)
    if len(data) > 1:
        values["variance"] = values["std"] ** 2
        values |= t_interval(values["mean"], values["std"] / np.sqrt(len(data)), len(data) - 1, 0.05)
    else:
        rows.warnings.append("There is only one value, so it has no spread.")
    values |= rows.counts
    mean, median, low, high = (number(values[name]) for name in ("mean", "median", "min", "max"))
    sentence = f"{column.name} has mean {mean} and median {median}, and runs from {low} to {high} "
    extras = {"count": len(data), "missing": rows.dropped, "iqr": values["q3"] - values["q1"]}
    extras["range"] = values["max"] - values["min"]
    return KitResult(values, {}, sentence + details(values), rows.warnings, extras=extras)


def _of_labels(column: pd.Series) -> KitResult:
    rows = complete_rows(column)
    codes, labels = levels(rows.columns[0])
    if column.dtype.kind in "mM":
        values = {"min": labels[0], "max": labels[-1], "distinct": len(labels)} | rows.counts
        return KitResult(values, {}, f"{column.name} runs from {labels[0]} to {labels[-1]} {details(values)}")
    counts = np.bincount(codes)
    table = pd.DataFrame({"count": counts, "share": counts / len(codes)}, pd.Index(labels, name=column.name))
    table = table.sort_values("count", ascending=False, kind="stable")
    if (tied := int((counts == counts.max()).sum())) > 1:
        rows.warnings.append(f"{tied} values of {column.name!r} tie as the most frequent.")
    values = {"distinct": len(labels), "mode": table.index[0], "mode_count": counts.max()} | rows.counts
    sentence = f"{column.name} has {len(labels):,} distinct value(s), most often {table.index[0]} "
    return KitResult(values, {"counts": table}, sentence + details(values), rows.warnings)


def _of_columns(columns: list[pd.Series]) -> KitResult:
    found: dict[str, dict[str, Any]] = {"numbers": {}, "categories": {}}
    warnings = []
    for column in columns:
        rows = complete_rows(as_numbers(column) if is_number(column) else column, at_least=0)
        warnings += rows.warnings
        present = rows.columns[0]
        entry: dict[str, Any] = {"n": len(present), "missing": rows.dropped}
        if present.empty:
            warnings.append(f"{column.name!r} has no values.")
        elif is_number(column):
            found["numbers"][column.name] = entry | describe_values(present.to_numpy())
        else:
            counts = present.value_counts()
            entry |= {"distinct": present.nunique(), "mode": str(counts.index[0])}
            found["categories"][column.name] = entry | {"mode_count": counts.iloc[0]}
    tables = {
        name: pd.DataFrame.from_dict(entries, orient="index").rename_axis("column")
        for name, entries in found.items()
        if entries
    }
    n = max(map(len, columns))
    sentence = f"Summary of {len(found['numbers'])} numeric and {len(found['categories'])} other column(s)"
    return KitResult({"n": n, "rows_dropped": 0}, tables, f"{sentence} over {n:,} rows.", warnings)


def _by_group(df: pd.DataFrame, columns: list[pd.Series], group: pd.Series) -> KitResult:
    parts = [split(df, as_numbers(column), group) for column in columns]
    tables = [describe_groups(part) for part in parts]
    warnings = [warning for part in parts for warning in part.warnings]
    if len(parts) > 1:
        table = pd.concat(tables, keys=[part.value for part in parts], names=["column"])
        values = complete_rows(group).counts
        sentence = f"Summary of {len(parts)} columns for each {group.name} "
    else:
        table, values = tables[0], parts[0].counts
        means = table["mean"]
        sentence = (
            f"Mean {parts[0].value} runs from {number(means.min())} for {group.name} {means.idxmin()} "
            f"to {number(means.max())} for {means.idxmax()} "
        )
    return KitResult(values, {"groups": table}, sentence + details(values), warnings)


@kit_function(value="x features")
def summary(df: pd.DataFrame, value: "Columns | None" = None, group: "Columns | None" = None) -> KitResult:
    """Describe one column, several or all of them, optionally for each group."""
    columns = columns_of(df, list(df.columns) if value is None else value, "value")
    if not any(map(len, columns)):
        raise ValueError("The table has no rows: check the filter.")
    if group is None:
        if len(columns) > 1:
            return _of_columns(columns)
        return _of_numbers(columns[0]) if is_number(columns[0]) else _of_labels(columns[0])
    if value is None:
        names = [key.name for key in columns_of(df, group, "group")]
        columns = [c for c in columns if is_number(c) and c.name not in names and c.count()]
        if not columns:
            raise ValueError("There is no numeric column to summarise. For counts, use kit.bar_chart.")
    return _by_group(df, columns, group_key(df, group))


@kit_function(value="x", threshold="k factor multiplier cutoff z zthreshold")
def outliers(
    df: pd.DataFrame, value: Column, method: str = "iqr", threshold: float | None = None
) -> KitResult:
    """Find values over 1.5 IQR outside the quartiles or, with "zscore", over 3 deviations from the mean."""
    method = choose("method", method, {"iqr": "tukey interquartilerange", "zscore": "z zscores std sigma"})
    if threshold is None:
        threshold = 1.5 if method == "iqr" else 3.0
    if not isinstance(threshold, numbers.Real) or not threshold > 0:
        raise ValueError(f"threshold={threshold!r} must be a positive number, such as 1.5 or 3.")
    rows = complete_rows(as_numbers(column_of(df, value, "value")), at_least=3)
    column = rows.columns[0]
    data = column.to_numpy()
    if method == "iqr":
        low, high = np.quantile(data, [0.25, 0.75])
        reach, rule = threshold * (high - low), f"{threshold:g} IQR outside the quartiles"
        if reach == 0:
            rows.warnings.append("The quartiles are equal, so every other value counts as an outlier.")
    else:
        require_variation(data, column.name)
        low = high = data.mean()
        reach, rule = threshold * data.std(), f"{threshold:g} standard deviations from the mean"
        if np.sqrt(len(data) - 1) <= threshold:
            rows.warnings.append(f"Among {len(data)} values no z-score can exceed {threshold:g}. Use 'iqr'.")
    low, high = low - reach, high + reach
    beyond = np.maximum(low - data, data - high)
    # A value on a bound is inside it, whichever way the bound was rounded.
    rounding = 8 * np.finfo(float).eps * (1 + threshold) * max(abs(low), abs(high))
    beyond[beyond <= min(rounding, 1e-6 * (high - low))] = 0
    count, below = int((beyond > 0).sum()), int(((beyond > 0) & (data < low)).sum())
    values = {"count": count, "share": count / len(data), "lower_bound": low, "upper_bound": high}
    values |= {"count_below": below, "count_above": count - below} | rows.counts
    extreme = column.iloc[np.argsort(-beyond, kind="stable")[: min(count, _MAX_LISTED)]]
    tables = {
        "most_extreme": pd.DataFrame(
            {column.name: extreme.to_numpy()}, extreme.index.to_flat_index().rename("row")
        )
    }
    extras = dict.fromkeys(("n_outliers", "num_outliers", "outlier_count", "outliers_count"), count)
    return KitResult(
        values,
        tables if count else {},
        f"{column.name} has {count:,} outlier(s), below {number(low)} or above {number(high)} "
        + details(values, f"more than {rule}"),
        rows.warnings,
        extras=extras | {"outliers": column[beyond > 0], "inliers": column[beyond <= 0]},
    )
