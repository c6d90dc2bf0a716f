"""What a returned result object shows is what its own library prints for it."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from pytest import approx
from scipy import stats
from sklearn import cluster, decomposition, ensemble, linear_model
from statsmodels.discrete.conditional_models import ConditionalLogit
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.othermod.betareg import BetaModel
from statsmodels.regression.rolling import RollingOLS, RollingWLS
from statsmodels.stats.multicomp import pairwise_tukeyhsd

from toolkiln.sandbox.worker.results.libraries import _TABULATED_MODELS, named_parts

pytestmark = pytest.mark.filterwarnings("ignore")

random = np.random.default_rng(0)
N = 120
d = pd.DataFrame({"x": random.normal(size=N), "g": np.arange(N) % 12, "half": np.arange(N) // 60})
d["y"] = (3 + random.normal(0, 15, 12)[d.g]) * d.x + random.normal(0, 25, 12)[d.g] + random.normal(0, 20, N)
d["b"] = (d.x + random.normal(size=N) > 0).astype(int)
d["c"] = random.negative_binomial(2, 0.3, N) * (random.random(N) > 0.2)
d["k"] = pd.cut(d.x + random.normal(size=N), 3, labels=["low", "mid", "top"])
d["t"], d["share"] = random.exponential(size=N), random.beta(2, 3, N)
X = sm.add_constant(d[["x"]])

FITS = {
    "OLS": lambda: smf.ols("y ~ x + k", d).fit(),
    "OLS on arrays": lambda: sm.OLS(d.y.to_numpy(), X.to_numpy()).fit(),
    "OLS with no intercept": lambda: sm.OLS(d.y, d.x).fit(),
    "OLS clustered": lambda: smf.ols("y ~ x", d).fit().get_robustcov_results("cluster", groups=d.g),
    "WLS": lambda: smf.wls("y ~ x", d, weights=d.t).fit(),
    "GLS": lambda: sm.GLS(d.y, X, sigma=d.t).fit(),
    "GLSAR": lambda: sm.GLSAR(d.y, X, 1).iterative_fit(),
    "QuantReg": lambda: smf.quantreg("y ~ x", d).fit(0.7),
    "RLM": lambda: smf.rlm("y ~ x", d).fit(),
    "GLM": lambda: smf.glm("c ~ x", d, family=sm.families.Poisson()).fit(scale="X2"),
    "GEE": lambda: smf.gee("y ~ x", "g", d).fit(cov_type="bias_reduced"),
    "MixedLM": lambda: smf.mixedlm("y ~ x", d, groups="g").fit(),
    "MixedLM on arrays": lambda: sm.MixedLM(d.y.to_numpy(), X.to_numpy(), d.g.to_numpy()).fit(reml=False),
    "MixedLM with slopes": lambda: smf.mixedlm(
        "y ~ x", d, groups="g", re_formula="~x", vc_formula={"half": "0 + C(half)"}
    ).fit(),
    "MixedLM with components alone": lambda: smf.mixedlm(
        "y ~ x", d, groups="g", vc_formula={"half": "0 + C(half)"}
    ).fit(),
    "PHReg": lambda: smf.phreg("t ~ x", d, status=d.b).fit(),
    "BetaModel": lambda: BetaModel(d.share, X).fit(disp=0),
    "Logit": lambda: smf.logit("b ~ x", d).fit(disp=0),
    "Logit penalised": lambda: smf.logit("b ~ x", d).fit_regularized(alpha=0.1, disp=0),
    "Probit": lambda: smf.probit("b ~ x", d).fit(disp=0),
    "OrderedModel": lambda: OrderedModel(d.k, d[["x"]]).fit(method="bfgs", disp=0),
    "ConditionalLogit": lambda: ConditionalLogit(d.b, d[["x"]], groups=d.g).fit(disp=0),
    "Poisson": lambda: smf.poisson("c ~ x", d).fit(disp=0),
    "GeneralizedPoisson": lambda: sm.GeneralizedPoisson(d.c, X).fit(disp=0),
    "NegativeBinomial": lambda: smf.negativebinomial("c ~ x", d).fit(disp=0),
    "NegativeBinomial on arrays": lambda: sm.NegativeBinomial(d.c.to_numpy(), X.to_numpy()).fit(disp=0),
    "NegativeBinomialP": lambda: sm.NegativeBinomialP(d.c, X).fit(disp=0),
    "ZeroInflatedPoisson": lambda: sm.ZeroInflatedPoisson(d.c, X).fit(disp=0),
    "ZeroInflatedNegativeBinomialP": lambda: sm.ZeroInflatedNegativeBinomialP(d.c, X).fit(disp=0),
    "ARIMA": lambda: sm.tsa.ARIMA(d.y, order=(1, 1, 0)).fit(),
    "ARIMA on arrays": lambda: sm.tsa.ARIMA(d.y.to_numpy(), order=(1, 0, 0)).fit(),
    "SARIMAX": lambda: sm.tsa.SARIMAX(d.y, d.x, order=(1, 0, 0)).fit(disp=0),
    "AutoReg": lambda: sm.tsa.AutoReg(d.y, 2).fit(),
    "UnobservedComponents": lambda: sm.tsa.UnobservedComponents(d.y.cumsum(), "llevel").fit(disp=0),
}
HEADINGS = {
    "r_squared": r"(?<!\. )(?<!Pseudo )R-squared(?: \(uncentered\))?",
    "adjusted_r_squared": r"Adj\. R-squared(?: \(uncentered\))?",
    "pseudo_r_squared": r"Pseudo R-squ(?:\.|ared)",
    "f_statistic": r"(?<!\()F-statistic",
    "f_p_value": r"Prob \(F-statistic\)",
    "likelihood_ratio_p_value": "LLR p-value",
    "n": r"No\. Observations",
    "log_likelihood": "Log.Likelihood",
    "aic": "AIC",
    "bic": "BIC",
    "residual_variance": "Scale",
}


def as_printed(text):
    """Equal to any number that rounds to the text."""
    digits, _, exponent = text.partition("e")
    unit = 10.0 ** (int(exponent or 0) - len(digits.partition(".")[2]))
    return approx(float(text), abs=0.51 * unit, nan_ok=True)


def printed_row(summary, term):
    row = re.search(rf"^{re.escape(term)} +(-?\d.*)$", summary, re.MULTILINE)
    return [as_printed(figure) for figure in row[1].split()]


def test_every_tabulated_model_is_checked_here():
    checked = {name.split()[0] for name in FITS} | {"MNLogit", "VAR", "RollingOLS", "RollingWLS"}
    assert checked == _TABULATED_MODELS


@pytest.mark.parametrize("name", FITS)
def test_a_fit_shows_the_figures_of_its_summary(name):
    fit = FITS[name]()
    parts, summary = named_parts(fit), str(fit.summary())
    table = parts.pop("coefficients")
    assert len(table) == len(fit.params)
    if name == "PHReg":
        ratios = ["hazard_ratio", "statistic", "p_value", "hazard_ratio_ci_low", "hazard_ratio_ci_high"]
        table = table[["coefficient", "std_error", *ratios]]
    for term, row in table.iterrows():
        if name.startswith("MixedLM") and term.endswith(("Var", "Cov")):
            assert list(row.dropna()) == printed_row(summary, term)[:1]
        else:
            assert list(row) == printed_row(summary, term)
    for key, value in parts.items():
        assert np.isfinite(value)
        if printed := re.search(rf"{HEADINGS[key]}:? +(-?\d\S*)", summary):
            assert value == as_printed(printed[1]), key


def test_each_outcome_of_a_multinomial_fit_is_named():
    for fit in (sm.MNLogit(d.k.astype(str), X).fit(disp=0), smf.mnlogit("half ~ x", d).fit(disp=0)):
        parts = named_parts(fit)
        blocks = fit.summary().tables[1].as_csv()
        assert parts["baseline"] not in blocks
        for outcome in parts["coefficient"]:
            block = re.sub(r"(?m)^ +", "", blocks[blocks.index(outcome) :].replace(",", " "))
            shown = [parts[key].loc["x", outcome] for key in ("coefficient", "std_error", "statistic")]
            assert [*shown, parts["p_value"].loc["x", outcome]] == printed_row(block, "x")[:4]


def test_each_equation_of_a_vector_autoregression_is_named():
    fit = sm.tsa.VAR(d[["x", "y"]]).fit(1)
    parts, block = named_parts(fit), str(fit.summary()).partition("equation y")[2]
    shown = [parts[key].loc["L1.x", "y"] for key in ("coefficient", "std_error", "statistic", "p_value")]
    assert shown == printed_row(block, "L1.x")


@pytest.mark.parametrize("model", [RollingOLS, RollingWLS])
def test_a_rolling_fit_ends_with_the_fit_of_its_last_window(model):
    parts, last = named_parts(model(d.y, X, window=50).fit(use_t=True)), sm.OLS(d.y[-50:], X[-50:]).fit()
    assert parts["coefficient"].iloc[-1].to_dict() == approx(last.params.to_dict())
    assert parts["p_value"].iloc[-1].to_dict() == approx(last.pvalues.to_dict())


def test_a_binomial_fit_names_the_label_that_it_models():
    fit = smf.glm("a ~ x", d.assign(a=np.where(d.b, "yes", "no")), family=sm.families.Binomial()).fit()
    parts = named_parts(fit)
    assert parts["outcome"] == "a[no]" and parts["coefficients"].coefficient["x"] < 0


def test_a_penalised_fit_has_only_coefficients():
    fit = smf.ols("y ~ x", d).fit_regularized(alpha=0.1)
    assert named_parts(fit)["coefficients"].to_dict() == {"coefficient": fit.params.to_dict()}


def test_other_models_show_their_own_summary_without_the_time():
    fit = sm.BinomialBayesMixedGLM.from_formula("b ~ x", {"g": "0 + C(g)"}, d).fit_vb()
    assert named_parts(fit) == {"summary": str(fit.summary())}
    summary = named_parts(sm.RecursiveLS(d.y, X).fit())["summary"]
    assert "RecursiveLS" in summary and "Date:" not in summary and "Time:" not in summary


def test_tukeys_pairs_and_contrasts_are_as_printed():
    tukey = pairwise_tukeyhsd(d.y, d.g % 4)
    for shown, printed in zip(
        named_parts(tukey)["comparisons"].values, tukey.summary().data[1:], strict=True
    ):
        assert list(shown) == approx(list(printed), abs=1e-4)
    contrast = smf.ols("y ~ x", d).fit().t_test("x = 1")
    parts = named_parts(contrast)
    shown = [parts[key].item() for key in ("effect", "sd", "statistic", "pvalue")]
    assert shown == printed_row(str(contrast.summary()), "c0")[:4]


@pytest.mark.parametrize(
    ("result", "names"),
    [
        (lambda: stats.ttest_ind(d.x, d.y), "statistic pvalue df"),
        (lambda: stats.linregress(d.x, d.y), "slope intercept rvalue pvalue stderr intercept_stderr"),
        (lambda: stats.spearmanr(d.x, d.y), "statistic pvalue"),
        (lambda: stats.tukey_hsd(d.x, d.y), "statistic pvalue"),
        (lambda: stats.chi2_contingency([[3, 9], [8, 4]]), "statistic pvalue dof expected_freq"),
        (lambda: stats.contingency.odds_ratio([[3, 9], [8, 4]]), "statistic"),
        (lambda: stats.describe(d.x), "nobs minmax mean variance skewness kurtosis"),
        (lambda: linear_model.LogisticRegression().fit(X, d.b), "coef_ intercept_ classes_"),
        (lambda: linear_model.Ridge().fit(X, d.y), "coef_ intercept_"),
        (lambda: cluster.KMeans(2, random_state=0).fit(X), "cluster_centers_ inertia_"),
        (lambda: decomposition.PCA().fit(d[["x", "y"]]), "components_ explained_variance_ratio_"),
        (lambda: ensemble.RandomForestRegressor(3, random_state=0).fit(X, d.y), "feature_importances_"),
    ],
)
def test_scipy_and_scikit_learn_figures_keep_their_own_names(result, names):
    result = result()
    parts = named_parts(result)
    for name in names.split():
        assert np.array_equal(parts[name.rstrip("_")], getattr(result, name))
