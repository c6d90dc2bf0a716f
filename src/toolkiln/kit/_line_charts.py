"""Lines, and trends over time."""

from typing import Any, Unpack

import numpy as np
import pandas as pd

from toolkiln.kit import _canvas as canvas
from toolkiln.kit._aggregating import TOTALS, aggregate, capitalised, measured_rows, unpack_aggregated
from toolkiln.kit._calling import forgiving
from toolkiln.kit._columns import Column, Columns, Floats, column_of, columns_of, is_constant
from toolkiln.kit._effects import t_interval, t_p_value
from toolkiln.kit._noise import without_noise
from toolkiln.kit._result import KitResult
from toolkiln.kit._timeline import Timeline, as_time, chart_levels, label_axis, timeline
from toolkiln.kit._wording import evidence, number, verdict
from toolkiln.wording import listed

_PERIOD_SYNONYMS = "freq frequency interval resample rule"


def _along(line: Timeline, column: pd.Series, how: str, members: Any = slice(None)) -> Floats:
    amounts = aggregate(column.iloc[members], line.codes[members], how)
    empty = 0 if how in TOTALS and line.kind == "periods" else np.nan
    return np.asarray(amounts.reindex(range(len(line.points)), fill_value=empty).to_numpy())


def _draw(axes: Any, line: Timeline, amounts: Floats) -> Any:
    known = ~np.isnan(amounts)
    marker = "o" if known.sum() <= 60 else None
    return axes.plot(line.drawn_at[known], amounts[known], marker=marker, markersize=4)[0]


def _total_warnings(line: Timeline, times: pd.Series, how: str) -> list[str]:
    """A total over part of a period looks like a fall."""
    if how not in TOTALS or line.kind != "periods":
        return []
    warnings = []
    days = pd.Series(times.dt.normalize().to_numpy()).groupby(line.codes).nunique()
    if empty := len(line.points) - len(days):
        warnings.append(f"{empty} {line.unit}(s) have no rows and count as zero.")
    if partial := [line.points[end] for end in days.index[[0, -1]] if days[end] < 0.8 * days.median()]:
        warnings.append(f"The data covers only part of {listed(partial)}, which lowers the total there.")
    return warnings


@forgiving(x="time date", y="value values column col", group="color colour", period=_PERIOD_SYNONYMS)
def line_chart(
    df: pd.DataFrame,
    x: Column,
    y: "Columns | None" = None,
    agg: str = "mean",
    group: "Column | None" = None,
    *,
    period: str | None = None,
    **labels: Unpack[canvas.Labels],
) -> KitResult:
    """The aggregate of `y` at each `x`: one line, one for each group, or one for each column of `y`."""
    df, x, y = unpack_aggregated(df, x, y)
    across = as_time(column_of(df, x, "x"))
    measured = [None] if y is None else columns_of(df, y, "y")
    if len(measured) > (canvas.MOST_SERIES if group is None else 1):
        raise ValueError(f"y takes up to {canvas.MOST_SERIES} columns, or one column together with group.")
    # The further columns ride along with the keys, so that all lines are drawn from the same rows.
    further = [measured_rows(df, column, agg, across)[0].columns[0] for column in measured[1:]]
    keys = further if group is None else [column_of(df, group, "group")]
    rows, how, measure = measured_rows(df, measured[0], agg, across, *keys)
    column, times, *keys = rows.columns
    line, legend = timeline(times, period, automatic=False), "column"
    if group is not None:
        (codes, names), legend = chart_levels(keys[0]), keys[0].name
        kept = canvas.largest(np.bincount(codes), canvas.MOST_SERIES, legend, rows.warnings)
        series = {names[place]: _along(line, column, how, codes == place) for place in kept}
    elif further:
        series, measure = {each.name: _along(line, each, how) for each in (column, *keys)}, how
    else:
        series = {measure: _along(line, column, how)}
    axes = canvas.new_axes()
    handles = [_draw(axes, line, amounts) for amounts in series.values()]
    if keys:
        canvas.add_legend(axes, handles, list(series), legend)
    label_axis(axes, line)
    table = pd.DataFrame(series, index=line.points).dropna(how="all")
    title = f"{capitalised(measure)} by {across.name}" + ("" if group is None else f" and {legend}")
    sentence = f"{title} ranges from {number(table.min(axis=None))} to {number(table.max(axis=None))} "
    warnings = rows.warnings + _total_warnings(line, times, how)
    result = KitResult(rows.counts, {"points": table}, sentence + evidence(rows.counts), warnings)
    return canvas.finish(axes, result, labels, title, across.name, measure)


def _fit_line(steps: Floats, amounts: Floats, alpha: float, warnings: list[str]) -> dict[str, Any]:
    if is_constant(amounts):
        return {"slope": 0.0, "direction": "flat"}
    x, y = steps - steps.mean(), amounts - amounts.mean()
    slope = x @ y / (x @ x)
    residuals, dof = y - slope * x, len(x) - 2
    values = {"slope": slope, "direction": "increasing" if slope > 0 else "decreasing" if slope else "flat"}
    values["autocorrelation"] = (y[1:] * y[:-1]).sum() / (y * y).sum()
    if dof == 0 or (unexplained := residuals @ residuals) <= 1e-28 * (amounts @ amounts):
        warnings.append("The points lie exactly on a line, so there is no p-value.")
        return values
    error = np.sqrt(unexplained / dof / (x @ x))
    values |= {"statistic": slope / error, **verdict(t_p_value(slope / error, dof), alpha)}
    values |= t_interval(slope, error, dof, alpha) | {"r_squared": 1 - unexplained / (y @ y)}
    if not values["significant"]:
        values["direction"] = "no clear trend"
    if residuals[1:] @ residuals[:-1] / unexplained > 2 / np.sqrt(len(x)):
        warnings.append("Neighbouring points move together, so the p-value and interval are too confident.")
    return values


@forgiving(time="x date dates timestamp", value="y", period=_PERIOD_SYNONYMS)
def trend(
    df: pd.DataFrame,
    time: Column,
    value: "Column | None" = None,
    agg: str = "mean",
    period: str | None = None,
    *,
    alpha: float = 0.05,
    **labels: Unpack[canvas.Labels],
) -> KitResult:
    """Draw `value` over time, or with no value the number of rows, and fit a straight line to it."""
    df, time, value = unpack_aggregated(df, time, value)
    rows, how, measure = measured_rows(df, value, agg, as_time(column_of(df, time, "time")))
    column, times = rows.columns
    line = timeline(times, period, automatic=True)
    if line.kind in ("unordered", "mixed"):
        shown = line.points[:3] if line.kind == "unordered" else line.points[-1:]
        raise TypeError(
            f"{times.name!r} holds text such as {listed(shown)}, which has no order in time. "
            "Name a column of dates or numbers, or use kit.bar_chart."
        )
    if line.kind == "cyclic":
        raise ValueError(
            f"{times.name!r} holds {listed(line.points)} with no year, and the rows do not settle which "
            "comes first. Use a column of dates, or give the order, earliest first: "
            f"df[{times.name!r}] = pd.Categorical(df[{times.name!r}], [...], ordered=True)."
        )
    everywhere = _along(line, column, how)
    known = ~np.isnan(everywhere)
    amounts, steps, points = everywhere[known], line.steps[known], line.points[known]
    if len(amounts) < 2:
        raise ValueError(
            f"A trend needs two points in time, and {times.name!r} has one. Try a shorter period."
        )
    warnings = rows.warnings + _total_warnings(line, times, how)
    values = _fit_line(steps, amounts, alpha, warnings)
    values["slope_per"] = line.unit
    values |= {"first": amounts[0], "last": amounts[-1], "change": amounts[-1] - amounts[0]}
    if amounts[0] > 0:
        values["percent_change"] = 100 * values["change"] / amounts[0]
    values |= {"peak_time": points[without_noise(amounts).argmax()], "peak": amounts.max()} | rows.counts
    axes = canvas.new_axes()
    drawn = _draw(axes, line, everywhere)
    fitted = amounts.mean() + values["slope"] * (steps - steps.mean())
    (straight,) = axes.plot(line.drawn_at[known], fitted, linestyle="--", color="grey")
    axes.legend([drawn, straight], [canvas.short(measure), "linear trend"])
    label_axis(axes, line)
    title = f"{capitalised(measure)} by {line.unit if line.kind == 'periods' else times.name}"
    finding = (
        "shows no clear trend" if values["direction"] == "no clear trend" else f"is {values['direction']}"
    )
    sentence = (
        f"{title} {finding}, going from {number(amounts[0])} in {canvas.short(points[0])} to "
        f"{number(amounts[-1])} in {canvas.short(points[-1])} "
        + evidence(values, f"slope {number(values['slope'])} per {line.unit}")
    )
    result = KitResult(values, {"points": pd.DataFrame({measure: amounts}, points)}, sentence, warnings)
    return canvas.finish(axes, result, labels, title, times.name, measure)
