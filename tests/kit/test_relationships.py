"""Association, regression and description, against scipy, statsmodels and pandas."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from statsmodels.formula import api as models
from statsmodels.stats.contingency_tables import Table2x2

from toolkiln import kit


def test_chi_square_matches_scipy_with_and_without_yates(plants):
    plants["tall"] = plants.later > 28
    for row, correction in [("soil", True), ("tall", True), ("tall", False)]:
        table = pd.crosstab(plants[row], plants.fed)
        reference = stats.chi2_contingency(table, correction=correction)
        result = kit.chi_square(plants, row, "fed", correction=correction)
        assert (*result, result.dof) == approx(reference[:3])
        assert result.cramers_v == approx(stats.contingency.association(table))
        assert ("Yates" in result.summary) == (row == "tall" and correction)
        assert kit.chi_square(table, correction=correction).p_value == result.p_value
    assert result.ci == approx(list(Table2x2(table.to_numpy()).oddsratio_confint()))
    assert any("kit.fisher" in warning for warning in kit.chi_square(plants.head(12), "soil", "fed").warnings)


def test_fisher_gives_the_tea_tasting_answer_and_repeats_its_simulation(plants):
    tea = pd.DataFrame({"poured": list("mmmmtttt"), "guessed": list("mmmtmttt")})
    assert kit.fisher(tea, "poured", "guessed", alternative="greater").p_value == approx(17 / 70)
    assert tuple(kit.fisher(tea, "poured", "guessed")) == approx((9, 34 / 70))
    # Of the 90 ways to deal these labels, 6 keep every pair together.
    pairs = pd.DataFrame({"a": list("xxyyzz"), "b": list("ppqqrr")})
    assert (
        kit.fisher(pairs, "a", "b").p_value == kit.fisher(pairs, "a", "b").p_value == approx(6 / 90, abs=0.01)
    )


@pytest.mark.parametrize(
    ("method", "test"),
    [("pearson", stats.pearsonr), ("spearman", stats.spearmanr), ("kendall", stats.kendalltau)],
)
def test_correlations_match_scipy(plants, whole, method, test):
    reference = test(whole.height, whole.water)
    result = kit.correlation(plants, "height", "water", method)
    assert (result.r, result.p_value) == approx(tuple(reference))
    if method == "pearson":
        assert result.ci == approx(list(reference.confidence_interval()))
    matrix = kit.correlation(plants, method=method)
    assert matrix.matrix.loc["height", "water"] == approx(reference.statistic)
    assert matrix.strongest_pair == ["height", "later"]
    against = kit.correlation(plants, "height", method=method)
    assert list(against.correlations.index) == ["later", "water"]
    assert against.correlations.loc["water", "p_value"] == approx(reference.pvalue)


def test_one_wild_point_is_called_out(whole):
    whole.loc[0, ["height", "water"]] = 1e4, -1e4
    assert any("Spearman" in warning for warning in kit.correlation(whole, "height", "water").warnings)


def test_linear_regression_matches_statsmodels_whatever_the_names(plants):
    from statsmodels.stats.diagnostic import het_breuschpagan

    reference = models.ols("height ~ soil + water", plants).fit()
    odd = plants.rename(columns={"height": 'h "cm" ~ 1', "water": "it's + I(x)"})
    result = kit.linear_regression(odd, 'h "cm" ~ 1', ["soil", "it's + I(x)"])
    table = result.coefficients
    assert list(table.index) == ["intercept", "soil: loam vs clay", "soil: sand vs clay", "it's + I(x)"]
    expected = [reference.params, reference.bse, reference.tvalues, reference.pvalues, reference.conf_int()]
    assert table.to_numpy() == approx(np.column_stack(expected))
    assert (result.r2, result.adjusted_r_squared) == approx((reference.rsquared, reference.rsquared_adj))
    assert (*result, result.rows_dropped) == approx((reference.fvalue, reference.f_pvalue, 2))
    p_value = het_breuschpagan(reference.resid, reference.model.exog)[1]
    assert any(f"Breusch-Pagan p = {p_value:.3g}" in warning for warning in result.warnings)


def test_exact_fits_and_near_collinearity_are_flagged(plants):
    exact = kit.linear_regression(plants.assign(y=0.1 + 0.3 * plants.water), "y", "water")
    assert (exact.slope, exact.intercept, exact.r_squared) == approx((0.3, 0.1, 1))
    assert "p_value" not in exact.values and "exactly" in exact.warnings[0]
    near = kit.linear_regression(plants.assign(w=plants.water.round(1)), "height", ["water", "w"])
    assert "collinear" in near.warnings[0]


def test_logistic_regression_matches_statsmodels(whole):
    reference = models.logit("y ~ soil + height", whole.assign(y=(whole.fed == "yes") * 1)).fit(disp=0)
    result = kit.logistic_regression(whole, "fed", ["soil", "height"])
    expected = [reference.params, reference.bse, reference.tvalues, reference.pvalues]
    expected += [np.exp(reference.params), np.exp(reference.conf_int())]
    assert result.coefficients.to_numpy() == approx(np.column_stack(expected))
    assert (*result, result.pseudo_r_squared) == approx(
        (reference.llr, reference.llr_pvalue, reference.prsquared)
    )
    yes, no = reference.predict()[whole.fed == "yes"], reference.predict()[whole.fed == "no"]
    assert result.auc == approx(stats.mannwhitneyu(yes, no).statistic / len(yes) / len(no))
    assert result.positive == "yes"
    flipped = kit.logistic_regression(whole, "fed", ["soil", "height"], positive="no")
    assert list(flipped.params) == approx(list(-reference.params))


def test_summaries_match_pandas(plants):
    result, height = kit.summary(plants, "height"), plants.height
    for name in ("mean", "std", "var", "median", "min", "max", "sum", "skew", "kurtosis", "count"):
        assert result[name] == approx(getattr(height, name)())
    assert (result.q1, result.q3) == approx(list(height.quantile([0.25, 0.75])))
    grouped = kit.summary(plants, "height", ["soil", "fed"]).groups
    assert grouped.to_numpy() == approx(plants.groupby(["soil", "fed"]).height.describe().to_numpy())
    assert kit.summary(plants, "soil").counts["count"].to_dict() == plants.soil.value_counts().to_dict()
    everything = kit.summary(plants)
    assert everything.numbers.loc["height", "missing"] == 2
    assert list(everything.categories.index) == ["soil", "fed", "sown"]


def test_outliers_are_counted_in_full_though_few_are_listed():
    column = pd.Series(np.random.default_rng(1).standard_t(2, 2000), name="v")
    low, high = column.quantile([0.25, 0.75])
    expected = column[~column.between(low - 1.5 * (high - low), high + 1.5 * (high - low))]
    result = kit.outliers(column.to_frame(), "v")
    assert result.count == len(expected) > len(result.most_extreme) == 20
    assert result.outliers.equals(expected)
    assert kit.outliers(column, method="Z-score").count == (np.abs(stats.zscore(column)) > 3).sum()
    assert "no z-score can exceed" in kit.outliers(column.head(8), method="z").warnings[0]


def test_a_trend_that_is_nearly_exact_has_the_t_of_the_regression(plants):
    frame = plants.assign(step=range(120), y=2 * np.arange(120) + plants.water * 1e-8)
    expected = kit.linear_regression(frame, "y", "step").coefficients.loc["step", "t"]
    assert kit.trend(frame, "step", "y").statistic == approx(expected, rel=1e-5)
