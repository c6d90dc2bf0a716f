"""Group moments, effect sizes and confidence intervals, shared by several tests."""

import bisect
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import optimize, special

from toolkiln.kit._columns import (
    Floats,
)

# Of t squared, or F times its dof. The noncentral distributions grow slow beyond it.
_LARGEST_STATISTIC = 1e7


class Moments:
    """The size, mean and variance of each group. The means are relative to the first group's first value."""

    def __init__(self, arrays: list[Floats]) -> None:
        # Subtracting one of the values is exact, and keeps the digits that an offset costs (NIST SmLs04-09).
        origins = np.array([array[0] for array in arrays])
        shifted = [array - array[0] for array in arrays]
        self.sizes = np.array([len(array) for array in arrays])
        means = np.array([array.sum() for array in shifted]) / self.sizes
        self.means = means + (origins - origins[0])
        self.squares = np.array([((a - mean) ** 2).sum() for a, mean in zip(shifted, means, strict=True)])
        self.variances = self.squares / np.maximum(self.sizes - 1, 1)

    def sums_of_squares(self) -> tuple[float, float]:
        """Between and within groups."""
        grand_mean = self.sizes @ self.means / self.sizes.sum()
        return float(self.sizes @ (self.means - grand_mean) ** 2), float(self.squares.sum())


def hedges_g(difference: Any, squares: Any, dof: Any) -> Any:
    """Cohen's d with the exact small-sample correction. NaN where the groups have no spread to scale by."""
    usable = (np.asarray(squares) > 0) & (np.asarray(dof) > 1)
    squares, dof = np.where(usable, squares, np.nan), np.where(usable, dof, np.nan)
    correction = np.exp(special.gammaln(dof / 2) - special.gammaln((dof - 1) / 2)) / np.sqrt(dof / 2)
    return difference / np.sqrt(squares / dof) * correction


def cohens_d(d: float, root_n: float, dof: float, alpha: float) -> dict[str, float]:
    """With its interval, from the noncentral t distribution. `d * root_n` is Student's t."""
    t = abs(d) * root_n
    if t**2 > _LARGEST_STATISTIC:
        return {"cohens_d": d}
    ends = _noncentralities(lambda shift: special.nctdtr(dof, shift, t), t, -10 - t, alpha)
    low, high = sorted(end / root_n * (-1 if d < 0 else 1) for end in ends)
    return {"cohens_d": d, "cohens_d_low": low, "cohens_d_high": high}


def eta_squared(between: float, within: float, groups: int, n: int, alpha: float) -> dict[str, float]:
    """With the interval for the population's share of variance, from the noncentral F distribution."""
    values, size = {"eta_squared": between / (between + within)}, between / within * (n - groups)
    if size > _LARGEST_STATISTIC:
        return values
    low, high = _noncentralities(
        lambda shift: special.ncfdtr(groups - 1, n - groups, shift, size / (groups - 1)),
        size,
        0,
        alpha,
    )
    return values | {"eta_squared_low": low / (low + n), "eta_squared_high": high / (high + n)}


def _noncentralities(
    below: Callable[[float], float], observed: float, least: float, alpha: float
) -> list[float]:
    """The noncentralities that put the observed statistic in either tail. `below` falls as they grow."""

    def excess(shift: float, share: float) -> float:
        # Far out in a tail scipy gives NaN, where the share is all or nothing.
        found = below(shift)
        return (float(shift < observed) if np.isnan(found) else found) - share

    most = 80 * (10 + observed)
    return [
        least if excess(least, share) <= 0 else optimize.brentq(excess, least, most, (share,))
        for share in (1 - alpha / 2, alpha / 2)
    ]


def rank_biserial(first: Floats, second_sorted: Floats) -> float:
    """P(first > second) - P(first < second)."""
    below = np.searchsorted(second_sorted, first, "left")
    above = len(second_sorted) - np.searchsorted(second_sorted, first, "right")
    return float((below - above).mean() / len(second_sorted))


def t_interval(estimate: Any, error: Any, dof: Any, alpha: float) -> dict[str, Any]:
    margin = -special.stdtrit(dof, alpha / 2) * error
    return {"ci_low": estimate - margin, "ci_high": estimate + margin}


def median_interval(values: Floats, alpha: float) -> dict[str, float]:
    """The order statistics that cover the median whatever the distribution. Tiny samples have none."""
    n = len(values)
    outside = bisect.bisect(range(n // 2), alpha / 2, key=lambda k: special.betainc(n - k, k + 1, 0.5))
    if outside == 0:
        return {}
    ordered = np.sort(values)
    return {"ci_low": ordered[outside - 1], "ci_high": ordered[n - outside]}
