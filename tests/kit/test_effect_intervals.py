import numpy as np
import pandas as pd
import pytest
from scipy import stats

from toolkiln import kit
from toolkiln.kit._effects import Moments, cohens_d, eta_squared


def groups_with_means(means, size, seed=0):
    rng = np.random.default_rng(seed)
    return [rng.normal(mean, 1, size) for mean in means]


def as_table(arrays):
    return pd.concat(pd.DataFrame({"g": f"g{place}", "y": array}) for place, array in enumerate(arrays))


@pytest.mark.parametrize("shift", [-0.8, 0.0, 3.0])
def test_the_ends_of_d_put_the_observed_t_in_the_tails(shift):
    result = kit.ttest(as_table(groups_with_means([shift, 0], 20)), "y", "g", equal_var=True, alpha=0.1)
    ends = np.array([result.cohens_d_low, result.cohens_d_high])
    assert stats.nct.cdf(result.statistic, 38, ends * np.sqrt(10)) == pytest.approx([0.95, 0.05])


def test_a_one_sample_interval_of_d_leaves_out_zero_exactly_when_the_test_is_significant():
    table = pd.DataFrame({"y": groups_with_means([0], 30)[0]})
    results = [kit.ttest(table, "y", mean=mean) for mean in np.linspace(-1, 1, 21)]
    assert {result.significant for result in results} == {True, False}
    assert all(r.significant == (r.cohens_d_low * r.cohens_d_high > 0) for r in results)


@pytest.mark.parametrize("size", [15, 400, 40_000])
def test_the_ends_of_eta_squared_put_the_observed_f_in_the_tails(size):
    result = kit.anova(as_table(groups_with_means([0, 0, 8 / np.sqrt(size)], size)), "y", "g")
    ends = np.array([result.eta_squared_low, result.eta_squared_high])
    shares = stats.ncf.cdf(result.statistic, 2, result.n - 3, result.n * ends / (1 - ends))
    assert shares == pytest.approx([0.975, 0.025])


def test_the_interval_of_eta_squared_covers_the_true_share_95_times_in_100():
    means, covered = [0, 0.5, 1], 0
    share = np.var(means) / (np.var(means) + 1)
    for seed in range(1000):
        found = eta_squared(*Moments(groups_with_means(means, 12, seed)).sums_of_squares(), 3, 36, 0.05)
        covered += found["eta_squared_low"] <= share <= found["eta_squared_high"]
    assert 930 <= covered <= 970


def test_an_interval_stays_right_where_scipy_gives_nan_in_a_far_tail():
    found = eta_squared(400, 1e7, 2, 10**7 + 2, 0.05)
    assert [found["eta_squared_low"], found["eta_squared_high"]] == pytest.approx(
        [18.04**2 / 1e7, 21.96**2 / 1e7], rel=1e-3
    )


def test_an_enormous_effect_gets_no_interval():
    assert cohens_d(1e6, 3, 10, 0.05) == {"cohens_d": 1e6}
    assert list(eta_squared(1e9, 1, 2, 10, 0.05)) == ["eta_squared"]
