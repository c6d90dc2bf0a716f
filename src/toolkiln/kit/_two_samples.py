"""Finding exactly two samples, in two groups or two columns."""

from typing import Any

import numpy as np
import pandas as pd

from toolkiln.kit._calling import are_separate_rows
from toolkiln.kit._columns import Column, as_numbers, column_of, complete_rows, require_distinct
from toolkiln.kit._groups import Samples, split
from toolkiln.wording import listed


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
    if groups is None and are_separate_rows(value, group):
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
