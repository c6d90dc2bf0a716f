"""Removing floating-point rounding error, so that values that should tie do."""

import numpy as np
import pandas as pd

from toolkiln.kit._columns import Floats

# Values that were recorded to six decimals are never merged, whatever their size.
_MAX_SLACK = 1e-7


def _merge_runs(values: Floats, slack: Floats) -> Floats:
    """Each run of values within `slack` of the next becomes its least, if it stands well apart from the rest.

    A run that does not is finely measured data.
    """
    order = np.argsort(values)
    ordered, slack = values[order], slack[order]
    starts = np.flatnonzero(np.append(True, np.diff(ordered) > np.maximum(slack[1:], slack[:-1])))
    lengths = np.diff(starts, append=len(values))
    low, high = ordered[starts], ordered[starts + lengths - 1]
    gaps = np.concatenate([[np.inf], low[1:] - high[:-1], [np.inf]])
    room = np.minimum(gaps[:-1], gaps[1:]) if len(starts) > 1 else 1e-10 * np.abs(high)
    merged = np.empty_like(values)
    merged[order] = np.where(np.repeat(100 * (high - low) <= room, lengths), np.repeat(low, lengths), ordered)
    return merged


def merge_near_ties(values: Floats) -> Floats:
    """Make equal the values that differ only by rounding, so that ranks and ties do not depend on units."""
    cleaned = np.array(values, dtype=float)
    known = np.isfinite(cleaned)
    if not known.any():
        return cleaned
    found = cleaned[known]
    sizes = np.abs(found)
    # What 0.1 + 0.2 - 0.3 leaves has only a few binary digits, unlike a measurement that is merely tiny.
    found[(sizes < 1e-10 * min(sizes.max(), 1)) & (np.frexp(found)[0] * 4096 % 1 == 0)] = 0
    slack = np.minimum(1e-10 * np.maximum(sizes, np.median(sizes)), 1e-6 * sizes)
    cleaned[known] = _merge_runs(found, np.minimum(slack, _MAX_SLACK))
    return cleaned


def precision(*columns: pd.Series) -> float:
    """The relative rounding error of the coarsest column."""
    single = any(column.dtype.kind == "f" and column.dtype.itemsize < 8 for column in columns)
    return float(np.finfo(np.float32 if single else float).eps)


def merge_tied_differences(differences: Floats, operands: list[Floats], eps: float) -> Floats:
    """Make equal the absolute differences that differ only by rounding, which scales with the operands."""
    sizes = np.abs(operands).max(axis=0)
    slack = np.maximum(4 * eps * sizes, np.minimum(1e-12 * sizes, _MAX_SLACK))
    slack[(np.array(operands) % 1 == 0).all(axis=0)] = 0
    merged = _merge_runs(np.append(np.abs(differences), 0), np.append(slack, 0))[:-1]
    if (merged <= np.minimum(slack, _MAX_SLACK)).all():
        return np.zeros_like(merged)
    return np.asarray(np.sign(differences) * merged)
