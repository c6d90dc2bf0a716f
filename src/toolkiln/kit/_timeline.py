"""Putting a column of dates, years or labels in order along an axis."""

import re
import warnings
from dataclasses import dataclass, replace
from datetime import date
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from toolkiln.kit import _canvas as canvas
from toolkiln.kit._calling import choose, squash
from toolkiln.kit._columns import Floats, as_numbers, is_number
from toolkiln.kit._groups import levels
from toolkiln.kit._periods import calendar_places, cycle_start, read_periods
from toolkiln.wording import listed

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
_CYCLES = {"month": 12, "quarter": 4, "weekday": 7, "dayofweek": 7, "week": 52}
# What surrounds the date in "Week of 5 Jan 2024" and "2024-01-01/2024-01-07".
_AROUND_A_DATE = (
    r"(?i)^(w/?[ce]|week( of| ending| commencing| beginning| starting)?)\b[ .:]*|/\d{4}-\d\d-\d\d$"
)


@dataclass
class Timeline:
    codes: Any  # Each row's place among the points.
    points: pd.Index  # As they are reported.
    drawn_at: Any  # Dates or numbers for the axis.
    steps: Floats  # The same as numbers, in `unit`.
    unit: str
    # "periods", "dates", "numbers", "ordered", "unordered", "cyclic" (with no known start),
    # or "mixed" (periods, then other labels).
    kind: str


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


def _dated_places(labels: list[Any]) -> Floats | None:
    """In days, for labels that are dates or hold one each."""
    if not all(re.search(r"\d\D+\w+\W+\d", str(label)[:60]) for label in labels):
        return None
    texts = pd.Series([re.sub(_AROUND_A_DATE, "", str(label)) for label in labels])
    try:
        dates = _parsed_dates(texts)
    except ValueError:
        return None
    return None if dates is None else ((dates - dates.min()) / pd.Timedelta(days=1)).to_numpy()


def in_time_order(column: pd.Series) -> Timeline:
    """A column's groups as a chart shows them: labels of periods by time, and others as `levels` has them."""
    codes, labels = levels(column)
    slots = np.arange(len(labels), dtype=float)
    line = Timeline(codes, pd.Index(labels, name=column.name), slots, slots, "step", "unordered")
    declared = getattr(column.dtype, "ordered", False)
    if declared or is_number(column) or isinstance(labels[0], date | pd.Period | pd.Timedelta):
        line.kind = "ordered"
    if found := read_periods(labels):
        places = np.array(found.places, dtype=float)
        line.kind = "ordered"
        # Categories that are not in the alphabet's order were put in theirs on purpose.
        if declared or (isinstance(column.dtype, pd.CategoricalDtype) and labels != sorted(labels)):
            if calendar_places(labels) and (np.diff(places) > 0).all():
                line.steps = line.drawn_at = places
            return line
        line.unit = found.unit
        if found.cycle:
            start, known = cycle_start(places[codes], found.cycle)
            places, line.kind = (places - start) % found.cycle, "ordered" if known else "cyclic"
    elif line.kind == "unordered" and (days := _dated_places(labels)) is not None:
        places, line.kind, line.unit = days, "ordered", "day"
    else:
        return _strays_last(column, line) if line.kind == "unordered" else line
    order = np.argsort(places, kind="stable")
    steps = places[order]
    return Timeline(np.argsort(order)[codes], line.points[order], steps, steps, line.unit, line.kind)


def _strays_last(column: pd.Series, line: Timeline) -> Timeline:
    """A "Total" or an "Unknown" among periods does not undo their order."""
    strays = list(islice((label for label in line.points if not read_periods([label])), 3))
    if line.points.inferred_type != "string" or not 0 < len(strays) < min(3, len(line.points) / 4):
        return line
    periods = in_time_order(column[~column.isin(strays)])
    if periods.kind == "unordered":
        return line
    points = pd.Index([*periods.points, *strays], name=column.name)
    return replace(line, codes=points.get_indexer(line.points)[line.codes], points=points, kind="mixed")


def chart_levels(column: pd.Series) -> tuple[Any, list[Any]]:
    line = in_time_order(column)
    return line.codes, line.points.tolist()


def _wraps_round(column: pd.Series, labels: list[Any]) -> bool:
    """Whether numbered months, or their like, seem to cross a year's end, as 10, 11, 12, 1, 2 do."""
    named = re.search(f"({'|'.join(_CYCLES)})(no|num|number)?$", squash(column.name))
    if not named or not all(isinstance(label, int) for label in labels):
        return False
    cycle = 53 if named[1] == "week" and labels[-1] == 53 else _CYCLES[named[1]]
    span = labels[-1] - labels[0]
    if labels[0] < 0 or labels[-1] > cycle or span >= cycle:
        return False
    start, known = cycle_start(column.to_numpy(dtype=float), cycle)
    return bool(start != labels[0] and (known or span == cycle - 1))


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
    line = in_time_order(column)
    labels = line.points.tolist()
    holds_years = is_number(column) and all(isinstance(n, int) and 1000 <= n <= 2999 for n in labels)
    if period and period not in ("year" if holds_years else line.unit, str(column.name).casefold()):
        raise ValueError(f"period={period!r} needs dates, and {column.name!r} holds none. Leave period out.")
    if is_number(column):
        steps, unit = np.array(labels, dtype=float), "year" if holds_years else f"unit of {column.name}"
        line = Timeline(line.codes, line.points, steps, steps, unit, "numbers")
        line.kind = "cyclic" if automatic and _wraps_round(column, labels) else line.kind
    elif column.dtype.kind == "m":
        hours = (line.points / pd.Timedelta(hours=1)).to_numpy()
        line = Timeline(line.codes, line.points, hours, hours, "hour", "ordered")
    elif line.kind == "unordered" and len(labels) == len(column):
        # With a row for each label, the table's own order is the meant one.
        line.codes, line.points = np.arange(len(column)), pd.Index(list(column), name=column.name)
    return line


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
        # At most about 25 labels, none on top of another.
        places, every = line.drawn_at, [0]
        for place in range(1, len(places)):
            if places[place] - places[every[-1]] > np.ptp(places) / 25:
                every.append(place)
        slots = round(np.ptp(places) / np.diff(places[every]).min()) + 1 if len(every) > 1 else 1
        names = [canvas.short(point, 20) for point in line.points[every]]
        slant = (
            {}
            if canvas.lies_flat([max(names, key=len)] * slots)
            else {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
        )
        axes.set_xticks(line.drawn_at[every], names, **slant)
