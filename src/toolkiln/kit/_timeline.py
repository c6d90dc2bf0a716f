"""Putting a column of dates, years or labels in order along an axis."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from toolkiln.kit import _canvas as canvas
from toolkiln.kit._calling import choose, listed
from toolkiln.kit._columns import Floats, as_numbers, is_number
from toolkiln.kit._groups import calendar_places, levels

_PERIODS = {
    "hour": "h hourly hours",
    "day": "d daily days date",
    "week": "w weekly weeks",
    "month": "m me ms monthly months",
    "quarter": "q qe qs quarterly quarters",
    "year": "y ye ys a yearly annual annually years",
}
_FREQUENCIES = {"hour": "h", "day": "D", "week": "W", "month": "M", "quarter": "Q", "year": "Y"}
_MOST_AUTOMATIC_POINTS = 120
_MOST_PERIODS = 200_000


@dataclass
class Timeline:
    codes: Any  # Each row's place among the points.
    points: pd.Index  # As they are reported.
    drawn_at: Any  # Dates or numbers for the axis.
    steps: Floats  # The same as numbers, in `unit`.
    unit: str
    kind: str  # "periods", "dates", "numbers", "ordered" or "unordered"


def _parsed_dates(column: pd.Series) -> pd.Series | None:
    """The text as dates, if all of it reads as such in one way only."""
    present = column.dropna().astype(str)
    if present.empty or not present.str.contains(r"\d{4}|\d+[/.-]\d+[/.-]\d+").all():
        return None
    readings = []
    for options in ({"format": "ISO8601"}, {"dayfirst": False}, {"dayfirst": True}):
        try:
            with warnings.catch_warnings(action="ignore"):
                readings.append(pd.to_datetime(column.astype("string"), **options))
        except ValueError:
            continue
        if "format" in options:
            break
    if len(readings) == 2 and not readings[0].equals(readings[1]):
        raise ValueError(
            f"The dates in {column.name!r}, such as {listed(present[:2])}, could be day-first or "
            "month-first. Convert them with pd.to_datetime(..., dayfirst=True or False)."
        )
    return readings[0] if readings else None


def as_time(column: pd.Series) -> pd.Series:
    """Dates without a zone, or numbers, where the column holds those; otherwise the column itself."""
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if column.dtype.kind != "M" and not is_number(column) and not getattr(column.dtype, "ordered", False):
        try:
            return as_numbers(column)
        except TypeError:
            parsed = _parsed_dates(column)
            column = column if parsed is None else parsed
    return column.dt.tz_localize(None) if column.dtype.kind == "M" else column


def _automatic_period(column: pd.Series) -> str | None:
    """The dates' own spacing if they are few, otherwise the finest period that leaves a readable line."""
    distinct = pd.DatetimeIndex(column.unique())
    if len(distinct) <= _MOST_AUTOMATIC_POINTS:
        for period, frequency in reversed(_FREQUENCIES.items()):
            ordinals = np.sort(distinct.to_period(frequency).asi8)
            if len(ordinals) > 2 and (gaps := np.diff(ordinals)).min() > 0 and np.median(gaps) == 1:
                return period
        return None
    for period, frequency in _FREQUENCIES.items():
        if (
            distinct.max().to_period(frequency) - distinct.min().to_period(frequency)
        ).n < _MOST_AUTOMATIC_POINTS:
            return period if period != "hour" or np.ptp(distinct) > pd.Timedelta(hours=6) else None
    return "year"


def _by_period(column: pd.Series, period: str) -> Timeline:
    periods = pd.DatetimeIndex(column).to_period(_FREQUENCIES[period])
    if np.ptp(periods.asi8) > _MOST_PERIODS:
        raise ValueError(f"{column.name!r} spans over {_MOST_PERIODS:,} {period}s. Use a longer period.")
    span = pd.period_range(periods.min(), periods.max())
    points, steps = pd.Index(span.astype(str), name=column.name), np.arange(len(span), dtype=float)
    return Timeline(periods.asi8 - periods.asi8.min(), points, span.to_timestamp(), steps, period, "periods")


def timeline(column: pd.Series, period: str | None, *, automatic: bool) -> Timeline:
    """`column` comes from `as_time`, and has no missing values."""
    period = None if period is None else choose("period", period, _PERIODS)
    if column.dtype.kind == "M":
        if period := period or (_automatic_period(column) if automatic else None):
            return _by_period(column, period)
        codes, dates = pd.factorize(column, sort=True)
        days = ((dates - dates[0]) / pd.Timedelta(days=1)).to_numpy()
        return Timeline(codes, dates.rename(column.name), dates, days, "day", "dates")
    codes, labels = levels(column)
    holds_years = is_number(column) and all(isinstance(n, int) and 1000 <= n <= 2999 for n in labels)
    if period and not (period == "year" and holds_years) and period != str(column.name).casefold():
        raise ValueError(f"period={period!r} needs dates, and {column.name!r} holds none. Leave period out.")
    if is_number(column):
        steps, unit = np.array(labels, dtype=float), "year" if holds_years else f"unit of {column.name}"
        return Timeline(codes, pd.Index(labels, name=column.name), steps, steps, unit, "numbers")
    places = calendar_places(labels)
    ordered = bool(places) or column.dtype.kind == "m" or getattr(column.dtype, "ordered", False)
    if not ordered and len(labels) == len(codes):
        # With a row for each label, the table's own order is the meant one.
        codes, labels = pd.factorize(column)
    slots, points = np.arange(len(labels), dtype=float), pd.Index(list(labels), name=column.name)
    if column.dtype.kind == "m":
        hours = (points / pd.Timedelta(hours=1)).to_numpy()
        return Timeline(codes, points, hours, hours, "hour", "ordered")
    steps = np.array(places, dtype=float) if places and places == sorted(places) else slots
    return Timeline(codes, points, slots, steps, "step", "ordered" if ordered else "unordered")


def format_dates(axes: Any) -> None:
    from matplotlib import dates

    locator = dates.AutoDateLocator(minticks=3, maxticks=9)
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))


def label_axis(axes: Any, line: Timeline) -> None:
    axes.grid(alpha=0.3)
    if line.kind in ("periods", "dates"):
        format_dates(axes)
    elif line.kind == "numbers":
        axes.xaxis.get_major_locator().set_params(integer=bool((line.steps % 1 == 0).all()))
    else:
        every = slice(None, None, len(line.points) // 25 + 1)
        names = [canvas.short(point, 20) for point in line.points[every]]
        slant = {} if canvas.lies_flat(names) else {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
        axes.set_xticks(line.drawn_at[every], names, **slant)
