"""The steps and cautions of one run, and the words that pandas and SQL share."""

import calendar
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from toolkiln.sandbox.worker.results.json_values import encodable, is_scalar
from toolkiln.wording import counted, listed, quoted, shortened

MOST_STEPS, MOST_CAUTIONS = 40, 12
_LONGEST_TEXT = 300
_MOST_ITEMS = 6
_MONTHS = {
    name.lower(): number
    for names in (calendar.month_name, calendar.month_abbr)
    for number, name in enumerate(names)
    if name
}
_PERIODS = {"h": "hour", "D": "day", "W": "week", "M": "calendar month", "Q": "quarter", "Y": "year"}
JOINS = {
    "inner": "rows with a match",
    "left": "all rows of the first",
    "right": "all rows of the second",
    "outer": "all rows of both",
    "cross": "every pair of rows",
    "semi": "the rows of the first that have a match",
    "anti": "the rows of the first that have no match",
}
STATISTICS = {
    "sum": "sum", "mean": "mean", "avg": "mean", "average": "mean", "median": "median", "min": "smallest",
    "max": "largest", "std": "standard deviation", "stddev": "standard deviation", "var": "variance",
    "variance": "variance", "sem": "standard error", "skew": "skewness", "kurt": "kurtosis",
    "prod": "product", "count": "count", "size": "number of rows", "nunique": "number of different values",
    "first": "first", "last": "last", "quantile": "quantile", "percentile": "percentile",
    "mode": "commonest value", "corr": "correlation", "cov": "covariance", "describe": "summary statistics",
}  # fmt: skip


@dataclass
class Account:
    steps: list[dict[str, Any]] = field(default_factory=list)
    cautions: dict[str, str] = field(default_factory=dict)  # Their kinds, by text.
    own_gaps: set[Any] = field(default_factory=set)  # Columns whose missing values the code made.
    rows: int | None = None  # Left by the last step that counted them.

    def step(self, text: str, rows: int | None = None) -> None:
        self.steps.append({"text": encodable(shortened(text, _LONGEST_TEXT)), "rows": rows})
        self.rows = self.rows if rows is None else rows

    def undescribed(self, code: str, line: int | None, rows: int | None = None) -> None:
        where = f" (line {line})" if line else ""
        self.step(f"Ran {shortened(' '.join(code.split()), 120)}{where}, which cannot be described", rows)

    def among(self, rows: int | None) -> str:
        """Says so if a step does not go on from the one before."""
        return "" if rows in (None, self.rows) else f", among {counted(rows or 0, 'row')}"

    def caution(self, kind: str, text: str) -> None:
        self.cautions[encodable(shortened(text, 2 * _LONGEST_TEXT))] = kind

    def shown(self) -> dict[str, list[dict[str, Any]]]:
        steps = [step for step, _ in groupby(self.steps)]
        cautions = [{"kind": kind, "text": text} for text, kind in self.cautions.items()]
        if len(steps) > MOST_STEPS:
            rest = {"text": f"{len(steps) - MOST_STEPS + 5:,} more steps are not shown", "rows": None}
            steps = [*steps[: MOST_STEPS - 10], rest, *steps[-5:]]
        if len(cautions) > MOST_CAUTIONS:
            firsts = {caution["kind"]: caution for caution in reversed(cautions)}.values()
            kept = [c for place, c in enumerate(cautions) if place < MOST_CAUTIONS - 1 or c in firsts]
            more = {"kind": cautions[-1]["kind"], "text": f"{len(cautions) - len(kept)} more are like these."}
            cautions = [*kept, more] if len(kept) < len(cautions) else kept
        return {"steps": steps, "cautions": cautions}


def shown(value: Any) -> str:
    """A value, or a short list or mapping, as a person would write it."""
    if isinstance(value, float | np.floating):
        return f"{value:.2f}".removesuffix(".00") if 1e3 <= abs(float(value)) < 1e15 else f"{value:.6g}"
    if isinstance(value, str) or is_scalar(value):
        return quoted(str(value) if isinstance(value, str) else value).removesuffix(" 00:00:00")
    if isinstance(value, slice):
        start, stop = (end if end is None else shown(end) for end in (value.start, value.stop))
        return f"from {start or 'the start'} to {stop or 'the end'}"
    if isinstance(value, dict):
        parts = [f"{shown(key)} to {shown(item)}" for key, item in list(value.items())[: _MOST_ITEMS + 1]]
    elif isinstance(value, list | tuple | set | range | pd.Index):
        parts = [shown(item) for item, _ in zip(value, range(_MOST_ITEMS + 1), strict=False)]
    else:
        return str(getattr(value, "__name__", "a computed value"))
    return ", ".join(parts[:_MOST_ITEMS]) + f" and {len(value) - _MOST_ITEMS:,} more" * (
        len(parts) > _MOST_ITEMS
    )


def joined(words: Iterable[str]) -> str:
    *first, last = [*words] or [""]
    return f"{', '.join(first)} and {last}" if first else last


def for_each(words: str) -> str:
    return f"for each {words.removeprefix('the ')}"


def _rows_have(count: int) -> str:
    return f"{counted(count, 'row')} {'has' if count == 1 else 'have'}"


def boundary_text(count: int, column: str, sign: str, limit: str, unit: str = "row") -> str:
    return (
        f"{counted(count, unit)} {'is' if count == 1 else 'are'} exactly on the boundary of {column} "
        f"{sign} {limit}. "
        f"With {sign}= {'it' if count == 1 else 'they'} would fall on the other side."
    )


def missing_text(count: int, column: str, effect: str) -> str:
    return f"{_rows_have(count)} a missing value of {column}, and {'was' if count == 1 else 'were'} {effect}."


def untested_effect(test: str, met: bool = False) -> str:
    return f"taken to {'pass' if met else 'fail'} the test {test}"


def period(frequency: Any) -> str:
    code = str(getattr(frequency, "freqstr", frequency))
    return _PERIODS.get(re.sub("(?<=.)[SE]?(-SUN|-DEC|-JAN)?$", "", code), f"period ({code})")


def tie_text(count: int, column: str, value: str, labels: Sequence[Any] = ()) -> str:
    named = f" (such as {listed(labels[:3])})" if len(labels) else ""
    return (
        f"There is a tie at the cut, where {column} is {value}: {count:,} more{named} could as well have "
        f"been taken, and {'was' if count == 1 else 'were'} left out."
    )


def partial_text(count: int, column: str, text: str, longer: Sequence[str]) -> str:
    return (
        f"The search for {quoted(text)} in {column} also took longer values, such as {listed(longer[:3])}, "
        f"in {counted(count, 'row')}."
    )


def order_text(what: str, column: str) -> str:
    return f"The rows are not in order of time by {column}, and their order decides {what}."


def duplicates_text(count: int) -> str:
    verb = "is an exact copy" if count == 1 else "are exact copies"
    return f"{counted(count, 'row')} that the answer counts {verb} of an earlier row."


def unequal_text(least: int, most: int) -> str:
    return (
        f"This is a mean of groups' means, and the groups have from {least:,} to {most:,} rows. Each group "
        "counts the same, so it is not the mean of all their rows."
    )


def starts_a_month(limit: Any) -> bool:
    """`< '2024-02-01'` is the usual way to end January."""
    return bool(re.fullmatch(r"\d{4}-\d\d-01([ T]00:00:00.*)?", str(limit)))


def longer_matches(matched: Iterable[Any], text: str) -> list[str]:
    """The values that hold `text` only as part of something, while others hold it as a cell, item or word."""
    values, sought = [value for value in matched if isinstance(value, str)], re.escape(text.strip())
    for before, after in (
        (r"^\s*", r"\s*$"),
        (r"(?:^|[,;|\[])[\s'\"]*", r"[\s'\"]*(?:$|[,;|\]])"),
        (r"(?<!\w)", r"(?!\w)"),
    ):
        whole = re.compile(before + sought + after, re.IGNORECASE)
        longer = [value for value in values if not whole.search(value)]
        if len(longer) < len(values):
            return longer
    return []


def as_times(labels: pd.Series | pd.Index) -> pd.Series | None:
    """The labels in a form that sorts by time, if they are dates or the names of months."""
    if labels.dtype.kind == "M" or isinstance(labels.dtype, pd.PeriodDtype):
        return pd.Series(labels.array)
    if len(labels) and str(labels.array[0]).lower() in _MONTHS:
        numbers = pd.Series([_MONTHS.get(str(label).lower()) for label in labels])
        return None if numbers.hasnans else numbers
    return None
