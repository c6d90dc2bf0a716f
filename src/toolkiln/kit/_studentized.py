"""The studentized range distribution, for many values at once.

scipy integrates adaptively for each value, which costs more than all the rest of an analysis. Here the
range's own tail is tabulated once for each number of groups, and both integrals use the trapezoid rule,
which converges geometrically on smooth bell-shaped integrands.
"""

import functools
from typing import Any

import numpy as np
from scipy import special
from scipy.interpolate import CubicSpline

from toolkiln.kit._columns import Floats

_WIDEST = 50.0  # The tail is about 1e-273 here, and soon underflows.


@functools.lru_cache(maxsize=32)
def _scaled_range_tail(groups: int) -> Any:
    """w -> log P(the range of `groups` standard normals > w) + w²/4, which varies slowly."""
    widths = np.concatenate([np.arange(0, 9, 0.06), np.geomspace(9, _WIDEST, 40)])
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
    log_tail = _scaled_range_tail(groups)(np.minimum(widths, _WIDEST)) - widths**2 / 4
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
