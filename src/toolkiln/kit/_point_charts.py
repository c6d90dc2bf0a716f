"""Charts of raw values, which return a summary of them: the histogram and the scatter plot."""

import numbers
from typing import Any, Unpack

import numpy as np
import pandas as pd

from toolkiln.kit import _canvas as canvas
from toolkiln.kit._assumptions import shape
from toolkiln.kit._calling import forgiving
from toolkiln.kit._category_charts import bar_chart
from toolkiln.kit._columns import Column, Floats, as_numbers, column_of, complete_rows, is_constant
from toolkiln.kit._correlation import pearson_r
from toolkiln.kit._describing import describe_values
from toolkiln.kit._groups import split_by
from toolkiln.kit._result import KitResult
from toolkiln.kit._timeline import chart_levels, format_dates
from toolkiln.kit._wording import evidence, number

_MOST_AUTOMATIC_BINS = 30
_MOST_BINS = 1000
_MOST_POINTS = 20_000


def _edges(data: Floats, bins: Any, most: int) -> Floats:
    if bins is None or (isinstance(bins, str) and bins == "auto"):
        span = np.ptp(data)
        bins = min(most, int(2 * len(data) ** (1 / 3)) + 1)
        if span < 2**40 and (data % 1 == 0).all():
            # Each bin must hold equally many whole numbers, or the bars form a false comb.
            width = 1 if span < most else np.ceil((span + 1) / bins)
            return np.asarray(data.min() - 0.5 + width * np.arange(span // width + 2))
    if not (isinstance(bins, numbers.Integral) and 1 <= int(bins) <= _MOST_BINS) and np.size(bins) < 2:
        raise ValueError(f"bins={bins!r} must be a count from 1 to {_MOST_BINS}, or a list of edges.")
    return np.asarray(np.histogram_bin_edges(data, bins), dtype=float)


@forgiving(value="x", bins="nbins numbins")
def histogram(
    df: pd.DataFrame,
    value: Column,
    bins: int | list[float] | None = None,
    group: "Column | None" = None,
    **labels: Unpack[canvas.Labels],
) -> KitResult:
    """The distribution of a column, optionally one outline for each group. Text gets a bar a value."""
    if group is None and isinstance(bins, str) and bins in df.columns:
        bins, group = None, bins
    column = column_of(df, value, "value")
    try:
        column = as_numbers(column)
    except TypeError:
        if bins is not None or group is not None or column.dtype.kind in "mM":
            raise
        counted = bar_chart(df, column, **labels)
        counted.warnings.append(f"{column.name!r} holds text, so each of its values got a bar.")
        return counted
    rows = complete_rows(column, *([] if group is None else [column_of(df, group, "group")]))
    data, title = rows.columns[0].to_numpy(), f"Distribution of {column.name}"
    edges = _edges(data, bins, _MOST_AUTOMATIC_BINS if group is None else 20)
    if outside := int(((data < edges[0]) | (data > edges[-1])).sum()):
        rows.warnings.append(f"{outside:,} value(s) lie outside the given bins and are not drawn.")
    table = pd.DataFrame({"from": edges[:-1], "to": edges[1:]})
    axes = canvas.new_axes()
    if group is None:
        table["count"] = np.histogram(data, edges)[0]
        axes.bar(edges[:-1], table["count"], np.diff(edges), align="edge", edgecolor="white", linewidth=0.5)
    else:
        key = rows.columns[1]
        codes, names = chart_levels(key)
        arrays, title = split_by(data, codes), f"{title} by {key.name}"
        kept = canvas.largest(np.bincount(codes), canvas.MOST_SERIES, key.name, rows.warnings)
        counts = {f"count {names[place]}": np.histogram(arrays[place], edges)[0] for place in kept}
        table = table.assign(**counts)
        outlines = [axes.stairs(heights, edges, linewidth=2) for heights in counts.values()]
        canvas.add_legend(axes, outlines, [names[place] for place in kept], key.name)
    axes.yaxis.get_major_locator().set_params(integer=True)
    values = describe_values(data) | shape(data) | rows.counts
    if len(data) == 1:
        rows.warnings.append("There is only one value, so it has no spread.")
    low, middle, high = (number(values[name]) for name in ("min", "median", "max"))
    sentence = f"{column.name} runs from {low} to {high}, with median {middle} {evidence(values)}"
    result = KitResult(values, {"bins": table}, sentence, rows.warnings)
    return canvas.finish(axes, result, labels, title, column.name, "count")


@forgiving(group="color colour")
def scatter(
    df: pd.DataFrame, x: Column, y: Column, group: "Column | None" = None, **labels: Unpack[canvas.Labels]
) -> KitResult:
    """One point a row, optionally coloured by group. Returns the correlation and the fitted line."""
    across, up = column_of(df, x, "x"), as_numbers(column_of(df, y, "y"))
    dated = across.dtype.kind == "M"
    keys = [] if group is None else [column_of(df, group, "group")]
    rows = complete_rows(across.dt.tz_localize(None) if dated else as_numbers(across), up, *keys)
    xs, ys = rows.columns[0].to_numpy(), rows.columns[1].to_numpy()
    values: dict[str, Any] = {}
    parts = []
    if not dated and len(xs) > 2 and not is_constant(xs) and not is_constant(ys):
        r = pearson_r(xs, ys)
        slope = r * ys.std() / xs.std()
        values, parts = {"r": r, "slope": slope, "intercept": ys.mean() - slope * xs.mean()}, [f"r = {r:.4g}"]
    values |= {"y_min": ys.min(), "y_max": ys.max()} | rows.counts
    drawn = np.arange(len(xs))
    if len(xs) > _MOST_POINTS:
        drawn = np.random.default_rng(0).choice(len(xs), _MOST_POINTS, replace=False)
        rows.warnings.append(f"The chart shows {_MOST_POINTS:,} random points; the numbers use all of them.")
    axes, tables = canvas.new_axes(), {}
    style = {"s": 22 if len(xs) < 2000 else 6, "alpha": 0.7 if len(xs) < 2000 else 0.4, "linewidths": 0}
    if group is None:
        axes.scatter(xs[drawn], ys[drawn], **style)
    elif (key := rows.columns[2]).dtype.kind in "iuf" and key.nunique() > canvas.MOST_SERIES:
        points = axes.scatter(xs[drawn], ys[drawn], c=key.to_numpy(dtype=float)[drawn], **style)
        axes.figure.colorbar(points, label=canvas.short(key.name))
    else:
        codes, names = chart_levels(key)
        kept = canvas.largest(np.bincount(codes), canvas.MOST_SERIES, key.name, rows.warnings)
        if len(kept) < len(names):
            rest = drawn[~np.isin(codes[drawn], kept)]
            axes.scatter(xs[rest], ys[rest], color="lightgrey", **style)
        members = [drawn[codes[drawn] == place] for place in kept]
        clouds = [axes.scatter(xs[member], ys[member], **style) for member in members]
        canvas.add_legend(axes, clouds, [names[place] for place in kept], key.name)
        tables["groups"] = pd.DataFrame({"n": np.bincount(codes)}, pd.Index(names, name=key.name)).iloc[kept]
    if dated:
        format_dates(axes)
    title = f"{up.name} against {across.name}"
    result = KitResult(values, tables, f"The chart plots {title} {evidence(values, *parts)}", rows.warnings)
    return canvas.finish(axes, result, labels, title, across.name, up.name)
