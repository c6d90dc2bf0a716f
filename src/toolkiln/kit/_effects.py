"""Effect sizes and Student's t, shared by several tests."""

import bisect
from typing import Any

import numpy as np
from scipy import special

from toolkiln.kit._columns import Floats


def hedges_g(difference: Any, squares: Any, dof: Any) -> Any:
    """Cohen's d with the exact small-sample correction. NaN where the groups have no spread to scale by."""
    usable = (np.asarray(squares) > 0) & (np.asarray(dof) > 1)
    squares, dof = np.where(usable, squares, np.nan), np.where(usable, dof, np.nan)
    correction = np.exp(special.gammaln(dof / 2) - special.gammaln((dof - 1) / 2)) / np.sqrt(dof / 2)
    return difference / np.sqrt(squares / dof) * correction


def rank_biserial(first: Floats, second_sorted: Floats) -> float:
    """P(first > second) - P(first < second)."""
    below = np.searchsorted(second_sorted, first, "left")
    above = len(second_sorted) - np.searchsorted(second_sorted, first, "right")
    return float((below - above).mean() / len(second_sorted))


def t_p_value(t: Any, dof: float, alternative: str = "two-sided") -> Any:
    if alternative == "two-sided":
        return 2 * special.stdtr(dof, -np.abs(t))
    return special.stdtr(dof, t if alternative == "less" else -t)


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


def sums_of_squares(arrays: list[Floats]) -> tuple[float, float]:
    """Between and within groups."""
    # Taking away one of the values is exact, and saves the digits that a large common offset would cost.
    shifted = [array - arrays[0][0] for array in arrays]
    sizes, means = np.array([len(a) for a in shifted]), np.array([a.mean() for a in shifted])
    between = sizes @ (means - sizes @ means / sizes.sum()) ** 2
    return float(between), float(sum(((a - m) ** 2).sum() for a, m in zip(shifted, means, strict=True)))
