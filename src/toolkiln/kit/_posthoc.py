"""Which pairs of groups differ. Every difference is group1 minus group2.

The studentized range is computed here, because scipy's takes seconds for Games-Howell on four groups.
The range's tail is tabulated once for each number of groups, and both integrals use the trapezoid rule,
which converges geometrically on smooth bell-shaped integrands.
"""

import functools
from typing import Any

import numpy as np
import pandas as pd
from scipy import special
from scipy.interpolate import CubicSpline

from toolkiln.kit._columns import (
    Floats,
    is_constant,
)
from toolkiln.kit._effects import hedges_g, rank_biserial
from toolkiln.kit._groups import (
    Samples,
)

MAX_GROUPS = 60
_MAX_RANGE = 50.0  # The tail is about 1e-273 here, and soon underflows.


def wants_posthoc(posthoc: object) -> bool:
    return posthoc is not None and str(posthoc).casefold() not in ("false", "none", "")


def _pairs(samples: Samples) -> tuple[Any, Any]:
    if len(samples.labels) > MAX_GROUPS:
        raise ValueError(
            f"{samples.group!r} has {len(samples.labels)} groups, and pairs are compared for at most "
            f"{MAX_GROUPS}. Keep the groups of interest, or leave posthoc out."
        )
    first, second = np.triu_indices(len(samples.labels), 1)
    return first, second


def _table(samples: Samples, alpha: float, **columns: Any) -> pd.DataFrame:
    first, second = ([samples.labels[place] for place in side] for side in _pairs(samples))
    significant = columns["p_adjusted"] < alpha
    return pd.DataFrame({"group1": first, "group2": second, **columns, "significant": significant})


def compare_means(samples: Samples, method: str, alpha: float) -> pd.DataFrame:
    """Tukey-Kramer, or Games-Howell for unequal variances, with simultaneous intervals."""
    first, second = _pairs(samples)
    sizes, count = samples.sizes, len(samples.labels)
    means, squares = samples.moments.means, samples.moments.squares
    if method == "tukey":
        dof = np.full(len(first), float(sizes.sum() - count))
        error = np.sqrt(squares.sum() / dof * (1 / sizes[first] + 1 / sizes[second]) / 2)
    else:
        samples.require_size(2, "Games-Howell")
        if sum(is_constant(array) for array in samples.arrays) > 1:
            raise ValueError("Games-Howell cannot compare two groups that never vary. Use posthoc='tukey'.")
        share = samples.moments.variances / sizes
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
    from statsmodels.stats.multitest import multipletests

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
        p_adjusted=multipletests(2 * special.ndtr(-np.abs(difference / error)), method="holm")[1],
        rank_biserial=[rank_biserial(arrays[a], arrays[b]) for a, b in zip(first, second, strict=True)],
    )


def pairs_clause(name: str, table: pd.DataFrame) -> str:
    found = np.flatnonzero(table["significant"].to_numpy())
    clause = f"; {name} finds {len(found)} of {len(table)} pair(s) different"
    if 0 < len(found) <= 3:
        first, second = table["group1"].tolist(), table["group2"].tolist()
        clause += ": " + ", ".join(f"{first[place]} vs {second[place]}" for place in found)
    return clause


@functools.lru_cache(maxsize=32)
def _scaled_range_tail(groups: int) -> Any:
    """w -> log P(the range of `groups` standard normals > w) + w²/4, which varies slowly."""
    widths = np.concatenate([np.arange(0, 9, 0.06), np.geomspace(9, _MAX_RANGE, 40)])
    step = 0.25
    largest = widths[:, None] / 2 + np.arange(-7, 7.01, step)
    below = special.ndtr(largest)
    far_below = np.minimum(special.ndtr(largest - widths[:, None]) / below, 1 - 1e-16)
    # expm1 and log1p keep the relative precision of tiny tails.
    any_far = -np.expm1((groups - 1) * np.log1p(-far_below))
    density = groups * np.exp(-(largest**2) / 2) / np.sqrt(2 * np.pi) * below ** (groups - 1)
    return CubicSpline(widths, np.log((density * any_far).sum(axis=1) * step) + widths**2 / 4)


def range_p_value(q: Floats, groups: int, dof: Floats) -> Floats:
    """P(Q > q), integrated over the logarithm of the estimated standard deviation."""
    spread = 1 / np.sqrt(2 * dof)
    peak = -0.5 * np.log1p(q**2 / (2 * dof))
    start, length = peak - 8 * spread - 25 / dof, 18 * spread + 25 / dof
    nodes = int(np.max(length / np.minimum(0.06, 0.6 * spread))) + 2
    log_s = start[:, None] + length[:, None] * np.linspace(0, 1, nodes)
    widths = q[:, None] * np.exp(log_s)
    half = dof[:, None] / 2
    log_density = np.log(2) + half * (np.log(half) - 1 + 2 * log_s - np.expm1(2 * log_s))
    log_tail = _scaled_range_tail(groups)(np.minimum(widths, _MAX_RANGE)) - widths**2 / 4
    area = np.exp(log_density - special.gammaln(half) + log_tail).sum(axis=1) * length / (nodes - 1)
    return np.asarray(np.minimum(area, 1.0))


def range_critical(alpha: float, groups: int, dof: Floats) -> Floats:
    """The q with P(Q > q) = alpha, by Newton's method on logarithms from Bonferroni's bound."""
    distinct, places = np.unique(dof, return_inverse=True)
    log_q = np.log(-np.sqrt(2) * special.stdtrit(distinct, alpha / (groups * (groups - 1))))
    nudge = 1e-6
    for _ in range(30):
        both = range_p_value(np.exp(np.append(log_q, log_q + nudge)), groups, np.tile(distinct, 2))
        here, beside = np.log(both).reshape(2, -1)
        step = (here - np.log(alpha)) * nudge / (beside - here)
        log_q -= np.clip(step, -0.5, 0.5)
        if np.abs(step).max() < 1e-6:
            break
    return np.asarray(np.exp(log_q)[places])
