"""Makes altered copies of a table, on which two solutions that agreed by luck give different results."""

import json
import zlib
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

_FEW_VALUES = 12  # Numbers this repetitive are codes and flags, which filters name and must still find.
COPIED_ROWS = 200_000
_KEY_SAMPLE = 2_000
_PLANTED_ROWS = 1_000
_THINNED_ROWS = 6


def perturbed(frame: pd.DataFrame, name: str) -> pd.DataFrame:
    """The same name always gives the same copy.

    Rows are dropped and, unless a column is a key, repeated.
    "shuffled" also mixes each column on its own and moves continuous numbers;
    "levelled" also makes a column's labels equally common, so that the largest group does not always win;
    "scrambled" also changes every number and adds a label and a column, so that few facts survive.
    "thinned" keeps only a few rows, so that a maximum or a set of labels depends on which are used.
    "planted" is followed by a JSON list of values to put in the columns, so that conditions on them match.
    Any other text after the first word only seeds another copy.
    """
    if frame.empty:
        return frame
    random = np.random.default_rng(zlib.crc32(name.encode()))
    name, _, rest = name.partition(" ")
    if name == "thinned":
        return frame.iloc[np.sort(random.permutation(len(frame))[:_THINNED_ROWS])].reset_index(drop=True)
    if name == "planted":
        values = [value for value in json.loads(rest) if value not in frame.columns]
        rows = frame.iloc[random.integers(len(frame), size=_PLANTED_ROWS)].reset_index(drop=True)
        return pd.DataFrame({column: _planted(cells, values, random) for column, cells in rows.items()})
    copy = frame.iloc[_rows(frame, random, name)].reset_index(drop=True)
    if name == "resampled":
        return copy
    for column in copy.columns:
        cells = copy[column].iloc[random.permutation(len(copy))].reset_index(drop=True)
        if cells.dtype.kind in "if" and (name == "scrambled" or cells.nunique() > _FEW_VALUES):
            cells = _moved(cells, random, everything=name == "scrambled")
        elif name == "scrambled" and isinstance(cells.dtype, pd.StringDtype):
            cells = cells.mask(cells.index == 0, "added by the check")
        elif name == "levelled" and isinstance(cells.dtype, pd.StringDtype | pd.CategoricalDtype):
            cells = _levelled(cells, random)
        copy[column] = cells
    if name == "scrambled":
        copy["added by the check"] = np.arange(len(copy))
    return copy


def _rows(frame: pd.DataFrame, random: np.random.Generator, name: str) -> np.ndarray:
    count = len(frame)
    kept = (
        np.flatnonzero(random.random(count) < min(0.8, COPIED_ROWS / count))
        if count > 20
        else np.arange(count)
    )
    if name == "scrambled" or not _has_key(frame.iloc[kept[:_KEY_SAMPLE]]):
        return np.sort(np.concatenate([kept, random.choice(kept, size=max(1, len(kept) // 8))]))
    # Right code relies on a key staying unique, to look it up or to count by it.
    return np.delete(kept, random.integers(count)) if name == "resampled" and 1 < count <= 20 else kept


def _has_key(frame: pd.DataFrame) -> bool:
    return any(cells.dtype.kind not in "fb" and cells.astype(str).is_unique for _, cells in frame.items())


def _moved(cells: pd.Series, random: np.random.Generator, everything: bool) -> pd.Series:
    if everything:
        return cells * 2 + random.integers(1, 8, len(cells))
    if (cells.dropna() % 1 == 0).all():
        return cells  # Whole numbers may be years or keys.
    return cells * random.uniform(0.9, 1.1, len(cells))


def _levelled(cells: pd.Series, random: np.random.Generator) -> pd.Series:
    labels = cells.drop_duplicates()
    if len(labels) > len(cells) / 2:
        return cells
    return labels.iloc[random.integers(len(labels), size=len(cells))].reset_index(drop=True)


def _planted(cells: pd.Series, values: list[Any], random: np.random.Generator) -> pd.Series:
    """About half of the cells become one of the values that suit the column, or a neighbour of one."""
    chosen = random.random(len(cells)) < random.uniform(0.3, 0.6)
    with suppress(TypeError, ValueError, OverflowError):  # A value that the column's type cannot hold.
        suited = _suited(cells, values)
        if suited in ([], [None]):
            return cells.mask(chosen) if suited else cells
        if isinstance(cells.dtype, pd.CategoricalDtype):
            cells = cells.cat.add_categories(sorted(set(suited) - set(cells.cat.categories)))
        drawn = pd.Series(suited, dtype=cells.dtype).iloc[random.integers(len(suited), size=len(cells))]
        return cells.mask(chosen, drawn.reset_index(drop=True))
    return cells


def _suited(cells: pd.Series, values: list[Any]) -> list[Any]:
    kind = cells.dtype.kind
    texts = [value for value in values if isinstance(value, str)]
    numbers = [value for value in values if isinstance(value, int | float)]
    if kind == "b" or (kind in "iuf" and set(cells.dropna()) == {0, 1}):
        return []  # Of a flag, `== 1` and `> 0` say the same.
    if None in values:
        return [None]
    if kind in "iu":
        limits = np.iinfo(getattr(cells.dtype, "numpy_dtype", cells.dtype))
        near = [round(number) + step for number in numbers for step in (-1, 0, 1)]
        return [number for number in near if limits.min <= number <= limits.max]
    if kind == "f":
        return [number + step for number in numbers for step in (-0.25, 0, 0.25)]
    if kind == "M":
        years = [str(number) for number in numbers if number in range(1000, 3000)]
        days = pd.to_datetime([*texts, *years], format="ISO8601", errors="coerce", utc=True).dropna()
        local = days.tz_localize(None).tz_localize(cells.dt.tz, ambiguous="NaT", nonexistent="NaT")
        return [day + pd.Timedelta(days=step) for day in local for step in (-1, 0, 1)]
    return texts if pd.api.types.is_string_dtype(cells.dropna()) else []
