"""Splitting a measurement by the labels in another column."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from toolkiln.kit._calling import listed, nearest
from toolkiln.kit._columns import (
    Column,
    Floats,
    as_numbers,
    column_of,
    complete_rows,
    is_number,
    require_distinct,
)

# A numeric column with more distinct values than this is a measurement, not a set of labels.
MOST_NUMERIC_LABELS = 20
_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_CALENDARS = [
    {name[:length]: place for place, name in enumerate(names.split()) for length in (3, 4, None)}
    for names in (_MONTHS, _WEEKDAYS)
]


def calendar_places(labels: list[Any]) -> list[int] | None:
    """Each label's place in the year or week, if all are English month or weekday names."""
    for calendar in _CALENDARS:
        if all(str(label).lower() in calendar for label in labels):
            return [calendar[str(label).lower()] for label in labels]
    return None


def levels(column: pd.Series) -> tuple[NDArray[np.intp], list[Any]]:
    """Each row's group number, and the groups in sorted (or categorical, or calendar) order."""
    try:
        codes, uniques = pd.factorize(column.array, sort=True)
    except TypeError:
        codes, uniques = pd.factorize(column.astype(str).array, sort=True)
    labels = list(uniques.tolist())
    if all(isinstance(label, float) and label.is_integer() for label in labels):
        labels = [int(label) for label in labels]
    if not isinstance(column.dtype, pd.CategoricalDtype) and (places := calendar_places(labels)):
        order = np.argsort(places, kind="stable")
        return np.argsort(order)[codes], [labels[place] for place in order]
    return codes, labels


def find_label(wanted: object, labels: list[Any], column: object) -> int:
    if wanted in labels:
        return labels.index(wanted)
    spelling = str(wanted).strip().casefold()
    alike = [place for place, label in enumerate(labels) if str(label).strip().casefold() == spelling]
    if len(alike) != 1:
        raise ValueError(
            f"{column!r} has no group {wanted!r}.{nearest(wanted, labels)} Its groups are: {listed(labels)}."
        )
    return alike[0]


def split_by(values: Floats, codes: NDArray[np.intp]) -> list[Floats]:
    return np.split(values[np.argsort(codes, kind="stable")], np.cumsum(np.bincount(codes))[:-1])


@dataclass
class Samples:
    value: str
    group: str
    labels: list[Any]
    arrays: list[Floats]
    dropped: int
    warnings: list[str]

    @property
    def sizes(self) -> Floats:
        return np.array([len(array) for array in self.arrays])

    @property
    def counts(self) -> dict[str, int]:
        return {"n": int(self.sizes.sum()), "rows_dropped": self.dropped}

    def table(self, **columns: Any) -> pd.DataFrame:
        return pd.DataFrame({"n": self.sizes, **columns}, index=pd.Index(self.labels, name=self.group))

    def means_table(self) -> pd.DataFrame:
        return self.table(
            mean=[array.mean() for array in self.arrays],
            std=[array.std(ddof=1) if len(array) > 1 else np.nan for array in self.arrays],
        )

    def medians_table(self) -> pd.DataFrame:
        return self.table(median=[np.median(array) for array in self.arrays])

    def require_size(self, least: int, purpose: str) -> None:
        small = [label for label, size in zip(self.labels, self.sizes, strict=True) if size < least]
        if small:
            raise ValueError(
                f"{purpose} needs at least {least} rows in each group of {self.group!r}. "
                f"Filter out or merge: {listed(small)}."
            )


def _is_measurement(column: pd.Series) -> bool:
    return is_number(column) and column.nunique() > MOST_NUMERIC_LABELS


def split(df: pd.DataFrame, value: Column, group: Column, only: Any = None) -> Samples:
    """`only` names the groups to keep, in order."""
    measured, labelled = column_of(df, value, "value"), column_of(df, group, "group")
    require_distinct(measured, labelled)
    warnings = []
    try:
        measured = as_numbers(measured)
    except TypeError:
        if not _is_measurement(labelled):
            raise
        measured, labelled = as_numbers(labelled), measured
        warnings.append(f"{labelled.name!r} is not numeric, so it was used to group {measured.name!r}.")
    if only is not None:
        present = labelled.dropna()
        codes, labels = levels(present)
        places = [find_label(label, labels, labelled.name) for label in only]
        only = [labels[place] for place in places]
        unwanted = np.zeros(len(labelled), dtype=bool)
        unwanted[labelled.notna().to_numpy()] = ~np.isin(codes, places)
        if measured.index.equals(labelled.index):
            measured = measured[~unwanted]
        labelled = labelled[~unwanted]
    rows = complete_rows(measured, labelled)
    codes, labels = levels(rows.columns[1])
    arrays = split_by(rows.columns[0].to_numpy(), codes)
    if rows.dropped and (lost := labelled.nunique() - len(labels)):
        warnings.append(f"{lost} group(s) of {labelled.name!r} have no {measured.name!r} and were left out.")
    if only is not None:
        arrays, labels = [arrays[find_label(label, labels, labelled.name)] for label in only], only
    return Samples(measured.name, labelled.name, labels, arrays, rows.dropped, rows.warnings + warnings)


def split_to_compare(df: pd.DataFrame, value: Column, group: Column, only: Any = None) -> Samples:
    samples = split(df, value, group, only)
    count = len(samples.labels)
    if count < 2:
        raise ValueError(
            f"{samples.group!r} has only the group {listed(samples.labels)} in the rows used, and a "
            "comparison needs two. Do not filter on the grouping column."
        )
    if count > 2 and count == samples.counts["n"]:
        raise ValueError(
            f"Every row has its own {samples.group!r}, so it forms no groups. Group by a column of "
            "categories, or use kit.correlation for two measurements."
        )
    if count > MOST_NUMERIC_LABELS and np.median(samples.sizes) < 5:
        samples.warnings.append(
            f"{samples.group!r} forms {count} groups, most of them tiny. Check that it holds categories."
        )
    return samples


def separate_columns(first: pd.Series, second: pd.Series) -> Samples:
    """Two independent samples, each keeping its own complete rows."""
    require_distinct(first, second)
    one, two = complete_rows(as_numbers(first)), complete_rows(as_numbers(second))
    alike = first.name == second.name
    return Samples(
        first.name if alike else "the value",
        "sample",
        ["first", "second"] if alike else [first.name, second.name],
        [one.columns[0].to_numpy(), two.columns[0].to_numpy()],
        one.dropped + two.dropped,
        one.warnings + two.warnings,
    )


def two_samples(df: pd.DataFrame, value: Column, group: Any, groups: Any, for_more: str) -> Samples:
    """Exactly two samples. `for_more` is the kit function that compares more."""
    if group is None and isinstance(groups, str | pd.Series):
        group, groups = groups, None
    if groups is None and isinstance(value, pd.Series) and isinstance(group, pd.Series):
        if not value.index.isin(group.index).any():
            return separate_columns(column_of(df, value, "value"), column_of(df, group, "group"))
    if group is None:
        raise TypeError("Name the column that holds the two groups, as group='...'.")
    if groups is not None:
        groups = [groups] if np.isscalar(groups) else list(groups)
        if len(groups) != 2 or str(groups[0]).casefold() == str(groups[1]).casefold():
            raise ValueError(f"groups must name two different groups, not {listed(groups)}.")
    samples = split(df, value, group, groups)
    if len(samples.labels) == 2:
        return samples
    found = f"{samples.group!r} has {len(samples.labels)} group(s): {listed(samples.labels, 8)}."
    if len(samples.labels) == 1:
        raise ValueError(f"{found} Two are needed: do not filter on the grouping column.")
    raise ValueError(
        f"{found} Compare them all with kit.{for_more}(df, value={samples.value!r}, "
        f"group={samples.group!r}), or name two with groups=[..., ...]. If {samples.group!r} is a second "
        f"measurement, pass other={samples.group!r} in place of group."
    )
