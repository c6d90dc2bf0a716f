"""Ranks and ties are those of the exact values, whatever the unit."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from toolkiln import kit


def whole_numbers(seed, offset=500):
    random = np.random.default_rng(seed)
    before = random.integers(offset, 3 * offset, 24)
    after = before + random.integers(-3, 6, 24)
    return pd.DataFrame({"before": before, "after": after, "z": random.permutation(24), "g": ["a", "b"] * 12})


@pytest.mark.parametrize("unit", [0.1, 0.01, 1 / 3, 2.54, 1e-9, 1000.1])
@pytest.mark.parametrize("seed", range(3))
def test_rank_tests_do_not_depend_on_the_unit(seed, unit):
    exact = whole_numbers(seed)
    scaled = exact.assign(before=exact.before * unit, after=exact.after * unit)
    gain, scaled["gain"] = exact.after - exact.before, scaled.after - scaled.before
    a, b = gain[exact.g == "a"], gain[exact.g == "b"]
    for found, expected in [
        (kit.wilcoxon(scaled, "after", "before"), stats.wilcoxon(gain)),
        (kit.wilcoxon(scaled, "after", "before", median=unit), stats.wilcoxon(gain - 1)),
        (kit.wilcoxon(scaled, "gain"), stats.wilcoxon(gain)),
        (kit.wilcoxon(scaled, "gain", median=unit), stats.wilcoxon(gain - 1)),
        (kit.mann_whitney(scaled, "gain", "g"), stats.mannwhitneyu(a, b)),
        (kit.kruskal(scaled, "gain", "g"), stats.kruskal(a, b)),
        (kit.spearman(scaled, "gain", "z"), stats.spearmanr(gain, exact.z)),
        (kit.kendall(scaled, "gain", "z"), stats.kendalltau(gain, exact.z)),
    ]:
        assert tuple(found) == approx(tuple(expected))
    matrix = kit.spearman(scaled, ["gain", "z", "before"]).matrix
    assert matrix.loc["gain", "z"] == approx(stats.spearmanr(gain, exact.z).statistic)


@pytest.mark.parametrize(("offset", "dtype"), [(500, "float32"), (10**11, "float64")])
def test_coarse_and_large_measurements_tie_too(offset, dtype):
    exact = whole_numbers(0, offset)[["after", "before"]]
    found = kit.wilcoxon((exact / 10).astype(dtype), "after", "before")
    assert found.p_value == approx(stats.wilcoxon(exact.after, exact.before).pvalue)


def test_the_same_difference_in_every_pair_is_one_tie():
    before = np.arange(20) * 7 + 100
    found = kit.wilcoxon(pd.Series((before + 1) / 10), pd.Series(before / 10))
    assert found.p_value == approx(stats.wilcoxon(np.ones(20)).pvalue)


@pytest.mark.parametrize(
    "values",
    [
        1e12 + np.arange(12) / 10,
        1 + np.arange(12) * 1e-11,
        np.append(0, 1.7e9 + np.arange(11) * 1e-6),
        1e15 + np.arange(12),
        np.append(10.0 ** -np.arange(200, 20, -30), np.arange(1, 7) / 10),
    ],
)
def test_finely_measured_values_keep_their_ranks(values):
    frame = pd.DataFrame({"v": values, "place": range(12), "g": ["a"] * 6 + ["b"] * 6})
    assert tuple(kit.kruskal(frame, "v", "g")) == approx(tuple(stats.kruskal(values[:6], values[6:])))
    assert kit.spearman(frame, "v", "place").r == approx(1)


def test_a_value_on_the_fence_is_no_outlier_in_any_unit():
    for divisor in (1, 10, 100, 3, 7):
        for start in range(8):
            values = (np.array([-2, 1, 1, 2, 2, 2, 3, 3, 6]) + start) / divisor
            assert kit.outliers(pd.Series(values)).count == 0
    assert kit.outliers(pd.Series([-2, 1, 1, 2, 2, 2, 3, 3, 6.000001])).count_above == 1


def test_equal_totals_tie_for_the_highest_bar():
    frame = pd.DataFrame({"g": ["a", "b", "b", "c"], "v": [0.3, 0.1, 0.2, 0.1]})
    assert "g a and 1 more" in kit.bar_chart(frame, "g", "v", "sum").summary
