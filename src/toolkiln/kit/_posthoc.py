"""Which pairs of groups differ. Every difference is group1 minus group2."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from toolkiln.kit._columns import Floats, is_constant
from toolkiln.kit._effects import hedges_g, rank_biserial
from toolkiln.kit._groups import Samples
from toolkiln.kit._studentized import range_critical, range_p_value

MOST_GROUPS = 60


def is_wanted(posthoc: object) -> bool:
    return posthoc is not None and str(posthoc).casefold() not in ("false", "none", "")


def _pairs(samples: Samples) -> tuple[Any, Any]:
    if len(samples.labels) > MOST_GROUPS:
        raise ValueError(
            f"{samples.group!r} has {len(samples.labels)} groups, and pairs are compared for at most "
            f"{MOST_GROUPS}. Keep the groups of interest, or leave posthoc out."
        )
    first, second = np.triu_indices(len(samples.labels), 1)
    return first, second


def _table(samples: Samples, alpha: float, **columns: Any) -> pd.DataFrame:
    first, second = ([samples.labels[place] for place in side] for side in _pairs(samples))
    significant = columns["p_adjusted"] < alpha
    return pd.DataFrame({"group1": first, "group2": second, **columns, "significant": significant})


def _holm(p_values: Floats) -> Floats:
    order = np.argsort(p_values)
    adjusted = np.empty_like(p_values)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1.0)


def compare_means(samples: Samples, method: str, alpha: float) -> pd.DataFrame:
    """Tukey-Kramer, or Games-Howell for unequal variances, with simultaneous intervals."""
    first, second = _pairs(samples)
    sizes, count = samples.sizes, len(samples.labels)
    means = np.array([(array - samples.arrays[0][0]).mean() for array in samples.arrays])
    squares = np.array([array.var() for array in samples.arrays]) * sizes
    if method == "tukey":
        dof = np.full(len(first), float(sizes.sum() - count))
        error = np.sqrt(squares.sum() / dof * (1 / sizes[first] + 1 / sizes[second]) / 2)
    else:
        samples.require_size(2, "Games-Howell")
        if sum(is_constant(array) for array in samples.arrays) > 1:
            raise ValueError("Games-Howell cannot compare two groups that never vary. Use posthoc='tukey'.")
        share = squares / (sizes - 1) / sizes
        summed, weight = share[first] + share[second], share**2 / (sizes - 1)
        dof, error = summed**2 / (weight[first] + weight[second]), np.sqrt(summed / 2)
    difference = means[first] - means[second]
    margin = range_critical(alpha, count, dof) * error
    return _table(
        samples,
        alpha,
        difference=difference,
        ci_low=difference - margin,
        ci_high=difference + margin,
        p_adjusted=range_p_value(np.abs(difference) / error, count, dof),
        hedges_g=hedges_g(difference, squares[first] + squares[second], sizes[first] + sizes[second] - 2),
    )


def dunn(samples: Samples, mean_ranks: Floats, rank_variance: float, alpha: float) -> pd.DataFrame:
    """Dunn's test with Holm's adjustment. Intervals are Bonferroni's, for the difference in mean rank."""
    first, second = _pairs(samples)
    sizes, arrays = samples.sizes, [np.sort(array) for array in samples.arrays]
    difference = mean_ranks[first] - mean_ranks[second]
    error = np.sqrt(rank_variance * (1 / sizes[first] + 1 / sizes[second]))
    margin = -special.ndtri(alpha / (2 * len(first))) * error
    return _table(
        samples,
        alpha,
        mean_rank_difference=difference,
        ci_low=difference - margin,
        ci_high=difference + margin,
        z=difference / error,
        p_adjusted=_holm(2 * special.ndtr(-np.abs(difference / error))),
        rank_biserial=[rank_biserial(arrays[a], arrays[b]) for a, b in zip(first, second, strict=True)],
    )


def pairs_clause(name: str, table: pd.DataFrame) -> str:
    found = np.flatnonzero(table["significant"].to_numpy())
    clause = f"; {name} finds {len(found)} of {len(table)} pair(s) different"
    if 0 < len(found) <= 3:
        first, second = table["group1"].tolist(), table["group2"].tolist()
        clause += ": " + ", ".join(f"{first[place]} vs {second[place]}" for place in found)
    return clause
