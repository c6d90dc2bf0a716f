"""Normality and equal variances: as tests of their own, and as warnings on other tests."""

import math

import numpy as np
import pandas as pd
from scipy import special, stats

from toolkiln.kit._arguments import choose, kit_function
from toolkiln.kit._columns import (
    Column,
    Floats,
    as_numbers,
    column_of,
    complete_rows,
    is_constant,
    require_variation,
)
from toolkiln.kit._effects import Moments
from toolkiln.kit._groups import Samples, split_to_compare
from toolkiln.kit._result import KitResult, details, number, significance, varies
from toolkiln.wording import listed

_LARGE_SAMPLE = 30
_NORMALITY_TESTS = {
    "shapiro": ("Shapiro-Wilk", 3, "shapirowilk sw"),
    "dagostino": ("D'Agostino-Pearson", 8, "normal dagostinopearson k2 dagostinok2 omnibus"),
    "anderson": ("Anderson-Darling", 8, "andersondarling ad"),
    "lilliefors": ("Kolmogorov-Smirnov with Lilliefors' correction", 4, "ks kolmogorovsmirnov kolmogorov"),
    "jarque-bera": ("Jarque-Bera", 8, "jb"),
}


def skew_and_kurtosis(values: Floats) -> dict[str, float]:
    """Skewness and excess kurtosis, corrected for bias as in pandas. Left out where undefined."""
    if len(values) < 3 or is_constant(values):
        return {}
    found = {"skewness": _skewness(values)}
    if len(values) > 3:
        found["kurtosis"] = stats.kurtosis((values - values.mean()) / values.std(), bias=False)
    return found


def _skewness(values: Floats) -> float:
    # Every ANOVA needs this for each group, and scipy's skew would double its time.
    n = len(values)
    centred = values - values.sum() / n
    scaled = centred / math.sqrt(centred @ centred)
    return float((scaled * scaled * scaled).sum() * n * math.sqrt(n - 1) / (n - 2))


def _is_far_from_normal(values: Floats) -> bool:
    if len(values) < 3 or is_constant(values):
        return False
    if len(values) < _LARGE_SAMPLE:
        return bool(stats.shapiro(values).pvalue < 0.05)
    # Cochran's rule: a large sample's mean is near enough to normal unless the skew is severe.
    return len(values) < 25 * _skewness(values) ** 2


def normality_warnings(named: dict[object, Floats], instead: str) -> list[str]:
    if tiny := [name for name, values in named.items() if len(values) < 5]:
        return [f"Fewer than 5 values in {listed(tiny, 5)}: too few to check that they are normal."]
    if odd := [name for name, values in named.items() if _is_far_from_normal(values)]:
        return [
            f"The values in {listed(odd, 5)} are too far from normal for their number, so the p-value is "
            f"approximate. {instead} does not assume normality."
        ]
    return []


def _levene(samples: Samples, center: str) -> tuple[float, float] | None:
    """Levene's F and p-value, or None where the distances from the centre do not vary within groups."""
    # scipy's levene gives rounding noise in that case, and would add a third to the time of every ANOVA.
    middle = np.median if center == "median" else np.mean
    between, within = Moments([np.abs(array - middle(array)) for array in samples.arrays]).sums_of_squares()
    if within <= 1e-20 * between:
        return None
    groups, n = len(samples.labels), samples.counts["n"]
    statistic = between / (groups - 1) / (within / (n - groups))
    return statistic, special.fdtrc(groups - 1, n - groups, statistic)


def variance_warnings(samples: Samples, instead: str) -> list[str]:
    tested = _levene(samples, "median")
    if tested is None or tested[1] >= 0.05:
        return []
    return [f"This test assumes equal variances, and they differ (Levene p = {tested[1]:.3g}). {instead}"]


def _test_normality(values: Floats, method: str) -> tuple[float, float]:
    if method in ("anderson", "lilliefors"):
        from statsmodels.stats import diagnostic

        test = diagnostic.normal_ad if method == "anderson" else diagnostic.lilliefors
    else:
        test = {"shapiro": stats.shapiro, "dagostino": stats.normaltest}.get(method, stats.jarque_bera)
    statistic, p_value = test(values)
    return statistic, p_value


@kit_function(value="x")
def normality(df: pd.DataFrame, value: Column, method: str = "shapiro", *, alpha: float = 0.05) -> KitResult:
    """Test whether a column is normally distributed."""
    method = choose("method", method, {name: test[2] for name, test in _NORMALITY_TESTS.items()})
    title, least, _ = _NORMALITY_TESTS[method]
    column = as_numbers(column_of(df, value, "value"))
    rows = complete_rows(column, at_least=least)
    data = rows.columns[0].to_numpy()
    require_variation(data, column.name)
    statistic, p_value = _test_normality(data, method)
    values = {"statistic": statistic, **significance(p_value, alpha), "is_normal": bool(p_value >= alpha)}
    values |= skew_and_kurtosis(data) | rows.counts
    if len(data) < 20:
        rows.warnings.append("With under 20 values, the test misses all but gross departures from normal.")
    if len(data) > 5000:
        rows.warnings.append("With over 5,000 values, trivial departures are significant: see the skewness.")
    if method == "lilliefors" and not 0.0011 < p_value < 0.989:
        rows.warnings.append("Lilliefors' table covers p from 0.001 to 0.99, so this p-value is a bound.")
    finding = "is consistent with" if values["is_normal"] else "departs significantly from"
    tail = details(values, f"{title} statistic = {number(statistic)}")
    return KitResult(values, {}, f"{column.name} {finding} a normal distribution {tail}", rows.warnings)


@kit_function(value="y", group="x")
def equal_variances(
    df: pd.DataFrame,
    value: Column,
    group: Column,
    method: str = "levene",
    *,
    center: str = "median",
    alpha: float = 0.05,
) -> KitResult:
    """Test whether groups have the same variance, by Levene's test or Bartlett's."""
    method = choose("method", method, {"levene": "levenes brownforsythe", "bartlett": "bartletts"})
    center = choose("center", center, {"median": "", "mean": ""})
    samples = split_to_compare(df, value, group)
    samples.require_size(2, "A variance")
    variances = np.array([0.0 if is_constant(array) else array.var(ddof=1) for array in samples.arrays])
    if method == "levene":
        tested = _levene(samples, center)
    elif center != "median":
        raise ValueError("center belongs to method='levene'. Leave it out for Bartlett's test.")
    else:
        tested = stats.bartlett(*samples.arrays) if variances.min() > 0 else None
    if tested is None:
        raise ValueError(f"The groups have too few distinct values of {samples.value!r} to compare spreads.")
    statistic, p_value = tested
    values = {
        "statistic": statistic,
        **significance(p_value, alpha),
        "equal_variances": bool(p_value >= alpha),
    }
    if variances.min() > 0:
        values["variance_ratio"] = variances.max() / variances.min()
    values |= samples.counts
    return KitResult(
        values,
        {"groups": samples.table(variance=variances, std=np.sqrt(variances))},
        f"The variance of {samples.value} {varies(values['significant'])} across {samples.group} "
        + details(values, f"{method.title()} statistic = {number(statistic)}"),
        samples.warnings,
        extras=dict.fromkeys(("equal", "is_equal", "equal_var", "equal_variance"), values["equal_variances"]),
    )
