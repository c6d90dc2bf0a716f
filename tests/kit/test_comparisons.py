"""Tests of means and ranks, against scipy, statsmodels and published values."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from toolkiln import kit
from toolkiln.kit._posthoc import range_critical, range_p_value


def heights(frame, by):
    return [part.to_numpy() for _, part in frame.dropna().groupby(by)["height"]]


@pytest.mark.parametrize("welch", [False, True])
def test_anova_and_its_pairs_match_scipy(plants, welch):
    result = kit.anova(plants, "height", "soil", posthoc=True, welch=welch)
    samples = heights(plants, "soil")
    assert tuple(result) == approx(tuple(stats.f_oneway(*samples, equal_var=not welch)), rel=1e-9)
    assert (result.n, result.rows_dropped) == (118, 2)
    reference, pairs = stats.tukey_hsd(*samples, equal_var=not welch), np.triu_indices(3, 1)
    assert list(result.posthoc["difference"]) == approx(reference.statistic[pairs])
    assert list(result.posthoc["p_adjusted"]) == approx(reference.pvalue[pairs], rel=1e-5)
    assert any("Levene" in warning for warning in result.warnings) != welch
    loam = stats.ttest_1samp(samples[1], 0).confidence_interval()
    assert tuple(result.groups.loc["loam", ["ci_low", "ci_high"]]) == approx(tuple(loam))


def test_tukey_matches_the_nist_handbook_example():
    # NIST/SEMATECH e-Handbook 7.4.7.1, as quoted in scipy's tests; here each is later minus earlier.
    rows = [
        [6.9, 5.4, 5.8, 4.6, 4.0],
        [8.3, 6.8, 7.8, 9.2, 6.5],
        [8.0, 10.5, 8.1, 6.9, 9.3],
        [5.8, 3.8, 6.1, 5.6, 6.2],
    ]
    frame = pd.DataFrame({"y": np.ravel(rows), "level": np.repeat([1, 2, 3, 4], 5)})
    pairs = kit.anova(frame, "y", "level", posthoc="tukey").posthoc
    assert list(-pairs["ci_high"]) == approx([0.29, 1.13, -1.93, -1.25, -4.31, -5.15], abs=0.01)
    assert list(-pairs["ci_low"]) == approx([4.47, 5.31, 2.25, 2.93, -0.13, -0.97], abs=0.01)


@pytest.mark.parametrize(("groups", "dof"), [(3, 1), (3, 2.5), (4, 1296), (10, 12), (60, 3), (60, 500)])
def test_studentized_range_matches_scipy(groups, dof):
    critical = range_critical(0.05, groups, np.array([dof], dtype=float))[0]
    q = np.array([0.5, critical, 6.5])
    expected = stats.studentized_range.sf(q, groups, dof)
    assert range_p_value(q, groups, np.full(3, float(dof))) == approx(expected, rel=1e-5)
    assert expected[1] == approx(0.05, rel=1e-6)


@pytest.mark.parametrize("dof", [1, 4, 30, 1e3, 1e7])
def test_studentized_range_of_two_is_students_t_far_into_the_tail(dof):
    q = np.array([0, 1, 5, 15, 40.0])
    expected = 2 * stats.t.sf(q / np.sqrt(2), dof)
    assert range_p_value(q, 2, np.full(5, float(dof))) == approx(expected, rel=1e-6, abs=0)


def test_two_way_matches_statsmodels_type_two(whole):
    from statsmodels.formula.api import ols
    from statsmodels.stats.anova import anova_lm

    reference = anova_lm(ols("height ~ soil * fed", whole).fit(), typ=2).iloc[:3]
    result = kit.anova(whole, "height", ["soil", "fed"], posthoc="tukey")
    assert list(result.anova["sum_of_squares"]) == approx(list(reference["sum_sq"]))
    assert list(result.anova["p_value"]) == approx(list(reference["PR(>F)"]))
    assert result.p_value_fed == approx(reference["PR(>F)"]["fed"])
    assert len(result.posthoc) == 15
    for part in (whole.drop_duplicates(["soil", "fed"]), whole.query("soil == 'clay' or fed == 'no'")):
        additive = anova_lm(ols("height ~ soil + fed", part).fit(), typ=2).iloc[:2]
        result = kit.anova(part, "height", ["soil", "fed"])
        assert list(result.anova["p_value"]) == approx(list(additive["PR(>F)"]))
        assert any("interaction" in warning for warning in result.warnings)


@pytest.mark.parametrize("alternative", ["two-sided", "less", "greater"])
def test_t_tests_match_scipy(plants, whole, alternative):
    unfed, fed = heights(plants, "fed")
    cases = [
        ({"group": "fed"}, stats.ttest_ind, (unfed, fed), {"equal_var": False}),
        ({"group": "fed", "equal_var": True}, stats.ttest_ind, (unfed, fed), {}),
        ({"group": "fed", "groups": ["YES", "no"], "equal_var": True}, stats.ttest_ind, (fed, unfed), {}),
        ({"other": "later", "paired": True}, stats.ttest_rel, (whole.height, whole.later), {}),
        ({"other": "later"}, stats.ttest_ind, (whole.height, plants.later), {"equal_var": False}),
        ({"mean": 27}, stats.ttest_1samp, (whole.height, 27), {}),
    ]
    for arguments, test, samples, options in cases:
        result = kit.ttest(plants, "height", **arguments, alternative=alternative, alpha=0.01)
        reference = test(*samples, **options, alternative=alternative)
        assert (*result, result.dof) == approx((reference.statistic, reference.pvalue, reference.df))
        assert result.ci == approx(list(test(*samples, **options).confidence_interval(0.99)))


def test_effect_sizes_match_values_worked_out_directly():
    frame = pd.DataFrame({"y": [1, 2, 3, 3, 4, 5], "g": list("aaabbb")})
    result = kit.ttest(frame, "y", "g")
    assert (result.cohens_d, result.hedges_g) == approx((-2, -2 * np.sqrt(2 / np.pi)))
    result = kit.anova(frame, "y", "g", posthoc="tukey")
    assert (result.eta_squared, result.omega_squared) == approx((6 / 10, 5 / 11))
    assert result.posthoc["hedges_g"][0] == approx(-2 * np.sqrt(2 / np.pi))
    assert kit.mann_whitney(frame, "y", "g").rank_biserial == approx(-8 / 9)
    assert kit.wilcoxon(pd.Series([1, -2, 3, 4])).rank_biserial == approx(0.6)


def test_rank_tests_match_scipy(plants, whole):
    result = kit.mann_whitney(plants, "height", "fed")
    assert tuple(result) == approx(tuple(stats.mannwhitneyu(*heights(plants, "fed"))))
    assert result.rank_biserial_ci_low < result.rank_biserial < result.rank_biserial_ci_high
    result = kit.wilcoxon(plants, "height", "later")
    assert tuple(result) == approx(tuple(stats.wilcoxon(whole.height, whole.later)))
    assert result.ci == approx(list(stats.quantile_test(whole.height - whole.later).confidence_interval()))
    assert tuple(kit.wilcoxon(plants, "later", median=27)) == approx(tuple(stats.wilcoxon(plants.later - 27)))
    result = kit.kruskal(plants, "height", "soil")
    assert tuple(result) == approx(tuple(stats.kruskal(*heights(plants, "soil"))))


def test_dunn_follows_the_textbook_formula_with_ties_and_holm(whole):
    from statsmodels.stats.multitest import multipletests

    frame = whole.assign(height=whole.height.round(-1))
    ranks, ties, n = frame.height.rank().groupby(frame.soil), frame.height.value_counts(), len(frame)
    variance = n * (n + 1) / 12 - (ties**3 - ties).sum() / (12 * (n - 1))
    pairs = kit.kruskal(frame, "height", "soil", posthoc="Dunn's test").posthoc
    z = [
        (ranks.mean()[a] - ranks.mean()[b]) / np.sqrt(variance * (1 / ranks.size()[a] + 1 / ranks.size()[b]))
        for a, b in zip(pairs["group1"], pairs["group2"], strict=True)
    ]
    assert list(pairs["z"]) == approx(z)
    assert list(pairs["p_adjusted"]) == approx(multipletests(2 * stats.norm.sf(np.abs(z)), method="holm")[1])


def test_assumption_tests_match_scipy(plants, whole):
    for method, test in [
        ("shapiro", stats.shapiro),
        ("normaltest", stats.normaltest),
        ("JB", stats.jarque_bera),
    ]:
        assert tuple(kit.normality(plants, "height", method)) == approx(tuple(test(whole.height)))
    scores = stats.zscore(whole.height, ddof=1)
    assert kit.normality(plants, "height", "KS").statistic == approx(stats.kstest(scores, "norm").statistic)
    anderson = stats.goodness_of_fit(stats.norm, whole.height, n_mc_samples=1).statistic
    assert kit.normality(plants, "height", "anderson").statistic == approx(anderson)
    assert not kit.normality(plants, np.exp(plants.water)).is_normal
    samples = heights(plants, "soil")
    for center in ("median", "mean"):
        result = kit.equal_variances(plants, "height", "soil", center=center)
        assert tuple(result) == approx(tuple(stats.levene(*samples, center=center)))
    assert tuple(kit.bartlett(plants, "height", "soil")) == approx(tuple(stats.bartlett(*samples)))


def test_skewed_groups_point_to_a_rank_test(plants):
    result = kit.ttest(plants, np.exp(plants.water * 2), "fed")
    assert any("kit.mann_whitney" in warning for warning in result.warnings)
    assert not kit.ttest(plants, "water", "fed").warnings


def test_t_tests_keep_the_spread_of_values_far_from_what_they_are_compared_with(plants):
    frame = plants.assign(tiny=plants.water * 1e-12, huge=1e9)
    expected = (frame.tiny.mean() - 1e9) / frame.tiny.sem()
    assert kit.ttest(frame, "tiny", mean=1e9).statistic == approx(expected)
    assert kit.ttest(frame, "huge", other="tiny").statistic == approx(-expected)


@pytest.mark.parametrize("size", [5, 11, 22, 33, 1000])
def test_identical_groups_have_a_kruskal_statistic_of_zero(size):
    frame = pd.DataFrame({"y": np.tile(np.arange(size), 3), "g": np.repeat(list("abc"), size)})
    assert tuple(kit.kruskal(frame, "y", "g")) == (0, 1)
