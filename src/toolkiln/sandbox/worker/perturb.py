"""Makes altered copies of a table, on which two solutions that agreed by luck give different results."""

import zlib

import numpy as np
import pandas as pd

_FEW_VALUES = 12  # Numbers this repetitive are codes and flags, which filters name and must still find.
_LARGE = 200_000
_KEY_SAMPLE = 2_000


def perturbed(frame: pd.DataFrame, name: str) -> pd.DataFrame:
    """The same name always gives the same copy.

    Rows are dropped and, unless a column is a key, repeated.
    "shuffled" also mixes each column on its own and moves continuous numbers;
    "scrambled" also changes every number and adds a label and a column, so that few facts survive.
    """
    if frame.empty:
        return frame
    random = np.random.default_rng(zlib.crc32(name.encode()))
    copy = frame.iloc[_rows(frame, random, name)].reset_index(drop=True)
    if name == "resampled":
        return copy
    for column in copy.columns:
        cells = copy[column].iloc[random.permutation(len(copy))].reset_index(drop=True)
        if cells.dtype.kind in "if" and (name == "scrambled" or cells.nunique() > _FEW_VALUES):
            cells = _moved(cells, random, everything=name == "scrambled")
        elif name == "scrambled" and isinstance(cells.dtype, pd.StringDtype):
            cells = cells.mask(cells.index == 0, "added by the check")
        copy[column] = cells
    if name == "scrambled":
        copy["added by the check"] = np.arange(len(copy))
    return copy


def _rows(frame: pd.DataFrame, random: np.random.Generator, name: str) -> np.ndarray:
    count = len(frame)
    kept = np.flatnonzero(random.random(count) < min(0.8, _LARGE / count)) if count > 20 else np.arange(count)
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
