"""A name that scipy or statsmodels also has gives their answer, or refuses the call."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from toolkiln import kit

random = np.random.default_rng(3)
d = pd.DataFrame({"a": random.integers(0, 5, 40), "b": random.integers(3, 9, 40), "flag": np.arange(40) % 2})
d["kind"] = np.where(d.flag, "on", "off")
SAMPLES = {
    "columns": (d.a, d.b),
    "two values": (d.a, d.flag),
    "arrays": (d.a.to_numpy(), d.flag.to_numpy()),
    "unequal arrays": (d.a.to_numpy(), d.flag.to_numpy()[:25]),
    "separate rows": (d.a[:20], d.b[20:]),
    "overlapping rows": (d.a[:30], d.b[10:]),
    "sorted": (d.a, d.b.sort_values()),
    "array and rows": (d.a.to_numpy()[:30], d.b[10:]),
}
NAMES = (
    "f_oneway kruskal levene bartlett ttest_ind ttest_rel mannwhitneyu wilcoxon pearsonr spearmanr kendalltau"
)


@pytest.mark.parametrize("name", NAMES.split())
@pytest.mark.parametrize("samples", SAMPLES)
def test_two_samples_get_scipys_answer_or_advice(name, samples):
    try:
        found = getattr(kit, name)(*SAMPLES[samples])
    except (TypeError, ValueError) as refusal:
        assert any(advice in str(refusal) for advice in ("kit.", "Pass the table", "other="))
    else:
        assert tuple(found) == approx(tuple(getattr(stats, name)(*SAMPLES[samples])))


def test_calls_with_one_reading_get_scipys_answer():
    on, off = d.a[d.flag == 1], d.a[d.flag == 0]
    for found, expected in [
        (kit.f_oneway(d.a, d.kind), stats.f_oneway(off, on)),
        (kit.f_oneway(d, "a", "flag"), stats.f_oneway(off, on)),
        (kit.kruskal(d.a, group=d.flag), stats.kruskal(off, on)),
        (kit.ttest_ind(on, off), stats.ttest_ind(on, off)),
        (kit.ttest_ind(d.a, other=d.b), stats.ttest_ind(d.a, d.b)),
        (kit.ttest_rel(d.a, d.b), stats.ttest_rel(d.a, d.b)),
        (kit.ttest_1samp(d.a, 2), stats.ttest_1samp(d.a, 2)),
        (kit.mannwhitneyu(on, off), stats.mannwhitneyu(on, off)),
        (kit.pearsonr(d.a, d.b), stats.pearsonr(d.a, d.b)),
        (kit.shapiro(d.a), stats.shapiro(d.a)),
        (kit.normaltest(d.a), stats.normaltest(d.a)),
        (kit.fisher_exact(pd.crosstab(d.kind, d.a > 1)), stats.fisher_exact(pd.crosstab(d.kind, d.a > 1))),
    ]:
        assert tuple(found) == approx(tuple(expected))
    assert kit.linregress(x=d.a, y=d.b).slope == approx(stats.linregress(d.a, d.b).slope)
    assert kit.linregress(d, x="a", y="b").slope == kit.ols(d, "b", "a").slope


def test_chi2_contingency_unpacks_as_in_scipy():
    table = pd.crosstab(d.a, d.kind)
    *found, expected = kit.chi2_contingency(table)
    assert found == approx(list(stats.chi2_contingency(table)[:3]))
    assert expected.to_numpy() == approx(stats.chi2_contingency(table).expected_freq)
    assert len(tuple(kit.chi_square(table))) == 2


REFUSALS = [
    (lambda: kit.linregress(d.a, d.b), "takes x first"),
    (lambda: kit.linregress(d, "a", "b"), "takes x first"),
    (lambda: kit.linregress(d, x="a", y="b")[0], "Read by name.*slope"),
    (lambda: kit.linear_regression(d.a, d.b), "x or y comes first"),
    (lambda: kit.OLS(d.b, d[["a"]]), "no intercept"),
    (lambda: kit.Logit(endog=d.flag, exog=d[["a"]]), "no intercept"),
    (lambda: kit.f_oneway(d.a, d.b, d.flag), "scipy.stats.f_oneway"),
    (lambda: kit.tukey_hsd(d.a, d.b), "scipy.stats.tukey_hsd"),
    (lambda: kit.tukey_hsd(d, "a", "b").pvalue, "result.posthoc"),
    (lambda: kit.anova_oneway(d.a, d.kind), "Welch"),
    (lambda: kit.chisquare(d.a, d.b), "scipy.stats.chisquare"),
    (lambda: kit.chisquare(pd.crosstab(d.a, d.kind)), "scipy.stats.chisquare"),
    (lambda: kit.describe(d.a), "bias"),
    (lambda: kit.correlate(d.a, d.b), "sliding"),
    (lambda: kit.pie(d.a), "sizes first"),
    (lambda: kit.bar_chart(pd.Series({"north": 3, "south": 5})), "rename_axis"),
    (lambda: kit.bar_chart(d, "kind", "a", agg=np.std), "n - 1"),
    (lambda: kit.bar_chart(d.assign(a=d.a.where(d.a > 0)), "kind", "a", agg="size"), "missing too"),
    (lambda: kit.summary(d, np.arange(50.0)), "not made of df's rows"),
]


@pytest.mark.parametrize(("call", "message"), REFUSALS)
def test_calls_that_the_library_reads_otherwise_are_refused(call, message):
    with pytest.raises((TypeError, ValueError, AttributeError), match=message):
        call()


def test_an_odds_ratio_says_whose_odds_of_what():
    counts = [30, 10, 5, 55]
    frame = pd.DataFrame({"smoker": ["yes", "yes", "no", "no"], "state": ["ill", "well"] * 2})
    frame = frame.loc[frame.index.repeat(counts)].reset_index(drop=True)
    for test in (kit.chi_square, kit.fisher):
        result = test(frame, "smoker", "state")
        assert result.odds_ratio == approx((10 / 30) / (55 / 5))
        said = "the odds of state = well (rather than ill) for smoker = yes, against smoker = no"
        assert result.odds_ratio_of == said and said in result.summary
    result = kit.logistic_regression(frame, "state", "smoker", positive="ill")
    assert "state = ill (rather than well) are multiplied by 33 for smoker: yes vs no" in result.summary
    assert "for each 1 more of a" in kit.logistic_regression(d, "kind", ["a", "b"]).summary
    assert "odds_ratio_of" not in kit.chi_square(d, "a", "kind")
    assert (
        "odds ratio is 0: the odds of state = well"
        in kit.fisher(frame.drop(range(30, 40)), "smoker", "state").summary
    )
