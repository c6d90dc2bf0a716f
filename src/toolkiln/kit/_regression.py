"""Linear and logistic regression. No column name passes through a formula, so any name works."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from warnings import catch_warnings

import numpy as np
import pandas as pd
from scipy import linalg, stats

from toolkiln.kit._arguments import kit_function
from toolkiln.kit._assumptions import skew_and_kurtosis
from toolkiln.kit._columns import (
    Column,
    Columns,
    Floats,
    Rows,
    as_numbers,
    column_of,
    columns_of,
    complete_rows,
    is_constant,
    is_mostly_numbers,
    require_distinct,
    require_variation,
)
from toolkiln.kit._effects import rank_biserial, t_interval
from toolkiln.kit._groups import find_label, levels
from toolkiln.kit._result import KitResult, capitalised, details, number, significance
from toolkiln.wording import listed

_SYNONYMS = {
    "y": "target outcome response dependent dv value label endog",
    "x": "xs features feature predictors predictor independent covariates exog",
}
_MAX_CATEGORIES = 100
# Under separation each Newton step moves the log-odds by about 1. The fit must stop before their
# probabilities round to 0 or 1, which would look like convergence.
_MAX_STEPS = 30
_MAX_RATIOS_SHOWN = 4  # Odds ratios in the summary.


@dataclass
class Design:
    """The predictors, as `matrix` and as `basis`: orthogonal columns of unit mean square that span the same.

    statsmodels fits the basis, since it loses every digit on the raw columns of NIST's Filip.
    `to_terms` turns the basis' coefficients into those of the terms.
    """

    rows: Rows
    terms: list[str]
    matrix: Floats
    basis: Floats
    to_terms: Floats

    def table(self, **columns: Floats) -> pd.DataFrame:
        return pd.DataFrame(columns, index=pd.Index(self.terms, name="term"))


def _as_predictor(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column
    try:
        return as_numbers(column)
    except TypeError:
        if column.dtype.kind in "mM" or is_mostly_numbers(column):
            raise
        return column


def _encode(column: pd.Series, intercept: bool) -> list[tuple[str, Floats]]:
    if column.dtype == np.float64:
        if is_constant(column.to_numpy()) and (intercept or column.iloc[0] == 0):
            raise ValueError(f"{column.name!r} is the same in every row used. Leave it out of x.")
        return [(column.name, column.to_numpy())]
    codes, labels = levels(column)
    if not 2 <= len(labels) <= _MAX_CATEGORIES:
        raise ValueError(
            f"{column.name!r} has {len(labels)} categories, and a predictor needs 2 to {_MAX_CATEGORIES}. "
            "Leave it out of x."
        )
    if not intercept:
        raise ValueError(f"The categories of {column.name!r} need a baseline. Use intercept=True.")
    return [
        (f"{column.name}: {label} vs {labels[0]}", (codes == place).astype(float))
        for place, label in enumerate(labels[1:], 1)
    ]


def _build_design(df: pd.DataFrame, outcome: pd.Series, x: Columns, intercept: bool) -> Design:
    predictors = [_as_predictor(column) for column in columns_of(df, x, "x")]
    for predictor in predictors:
        require_distinct(_as_predictor(outcome), predictor)
    rows = complete_rows(outcome, *predictors, at_least=2)
    n = rows.counts["n"]
    expanded = [("intercept", np.ones(n))] if intercept else []
    expanded += [term for column in rows.columns[1:] for term in _encode(column, intercept)]
    terms, matrix = [name for name, _ in expanded], np.column_stack([values for _, values in expanded])
    if n <= len(terms):
        raise ValueError(f"{len(terms)} coefficients need more than the {n} complete rows. Use fewer in x.")
    # Centred and scaled, the columns lose no digits to their units or offsets.
    centres = np.append(0, matrix[:, 1:].mean(axis=0)) if intercept else np.zeros(len(terms))
    lengths = np.linalg.norm(matrix - centres, axis=0)
    basis, triangle = linalg.qr((matrix - centres) / lengths, mode="economic")
    rounding = 1e3 * np.finfo(float).eps * np.linalg.norm(matrix, axis=0) / lengths
    if (dependent := np.abs(np.diag(triangle)) < np.maximum.accumulate(rounding)).any():
        raise ValueError(
            f"{terms[dependent.argmax()]!r} is an exact combination of the predictors before it, so their "
            "effects cannot be told apart. Leave it out of x."
        )
    inverse = linalg.solve_triangular(triangle, np.eye(len(terms)))
    inflation = (inverse**2).sum(axis=1)  # Every VIF at once; statsmodels fits a regression for each.
    if intercept and inflation.max() > 10:
        rows.warnings.append(
            f"Predictors are highly collinear (variance inflation up to {inflation.max():.3g}), so these "
            f"coefficients are unstable: {listed([terms[i] for i in np.flatnonzero(inflation > 10)], 6)}."
        )
    to_terms = inverse / lengths[:, None] * np.sqrt(n)
    to_terms[0] -= centres @ to_terms
    basis *= np.sqrt(n)
    if intercept:
        basis[:, 0] = np.sign(basis[0, 0])  # Exactly constant, so that statsmodels takes it for one.
    return Design(rows, terms, matrix, basis, to_terms)


def _refine(design: Design, outcome: Floats, coefficients: Floats) -> tuple[Floats, Floats]:
    """Correct the fit's rounding error in extended precision. Without it, NIST's Wampler1 loses 3 digits."""

    def residuals(estimates: Floats) -> Floats:
        return (outcome - design.matrix @ estimates.astype(np.longdouble)).astype(float)

    refined = coefficients + design.to_terms @ (design.basis.T @ residuals(coefficients)) / len(outcome)
    return refined, residuals(refined)


def _residual_warnings(design: Design, residuals: Floats, intercept: bool) -> list[str]:
    from statsmodels.stats.diagnostic import het_breuschpagan

    n = len(residuals)
    warnings = []
    if n < 10 * len(design.terms):
        warnings.append(f"{n} rows are few for {len(design.terms)} coefficient(s), so they are uncertain.")
    if intercept and not is_constant(residuals**2):
        p_value = het_breuschpagan(residuals, design.basis)[1]
        if p_value < 0.05:
            warnings.append(
                f"The residuals' spread changes with the predictors (Breusch-Pagan p = {p_value:.3g}), so "
                "p-values and intervals are approximate."
            )
    if n < 25 * skew_and_kurtosis(residuals).get("skewness", 0) ** 2:
        warnings.append("The residuals are strongly skewed, so p-values and intervals are approximate.")
    return warnings


@kit_function(**_SYNONYMS, intercept="fitintercept constant addconstant")
def linear_regression(
    df: pd.DataFrame, y: Column, x: Columns, intercept: bool = True, *, alpha: float = 0.05
) -> KitResult:
    """Fit `y` on one or more predictors. Categories are compared with their first."""
    from statsmodels.regression.linear_model import OLS

    measured = as_numbers(column_of(df, y, "y"))
    design = _build_design(df, measured, x, intercept)
    outcome, warnings = design.rows.columns[0].to_numpy(), design.rows.warnings
    require_variation(outcome, measured.name)
    centre = outcome.mean() if intercept else 0.0
    fit = OLS(outcome - centre, design.basis, hasconst=intercept).fit()
    coefficients = design.to_terms @ fit.params
    coefficients[0] += centre
    coefficients, residuals = _refine(design, outcome, coefficients)
    n, dof_model, dof = len(outcome), int(fit.df_model), int(fit.df_resid)
    unexplained, r_squared = residuals @ residuals, max(fit.rsquared, 0.0)
    errors = np.sqrt(np.diag(fit.cov_params(design.to_terms, scale=unexplained / dof)))
    values = {"r_squared": r_squared, "adjusted_r_squared": fit.rsquared_adj}
    tests = {}
    if min(unexplained, fit.ssr) <= 1e-28 * (outcome @ outcome):
        warnings.append(f"The predictors give {measured.name!r} exactly, so there are no p-values.")
    else:
        values |= {"statistic": max(fit.fvalue, 0.0), **significance(fit.f_pvalue, alpha)}
        tests = {"t": coefficients / errors, "p_value": 2 * stats.t.sf(np.abs(coefficients / errors), dof)}
        tests |= t_interval(coefficients, errors, dof, alpha)
        warnings += _residual_warnings(design, residuals, intercept)
    if intercept:
        values["intercept"] = coefficients[0]
    else:
        warnings.append("Without an intercept, R² is measured about zero and looks higher than usual.")
    sentence = f"A linear model on {', '.join(column.name for column in design.rows.columns[1:])} explains "
    sentence += f"{r_squared:.1%} of the variation in {measured.name}"
    if dof_model == 1:
        values["slope"] = coefficients[-1]
        sentence += f", with a slope of {number(coefficients[-1])}"
    values |= {"residual_std": np.sqrt(unexplained / dof), "rmse": np.sqrt(unexplained / n), "dof": dof}
    values |= design.rows.counts
    table = design.table(coefficient=coefficients, std_error=errors, **tests)
    index = design.rows.columns[0].index
    extras = {"params": table["coefficient"], "mse": unexplained / n, "effect_size": r_squared}
    extras |= {"residuals": pd.Series(residuals, index), "fitted": pd.Series(outcome - residuals, index)}
    if tests:
        extras |= {"p_values": table["p_value"], "f_statistic": values["statistic"]}
    if dof_model == 1:
        extras |= dict.fromkeys(("coefficient", "coef"), coefficients[-1])
    tail = details(values, f"R² = {r_squared:.4g}")
    return KitResult(values, {"coefficients": table}, f"{sentence} {tail}", warnings, extras=extras)


def _fit_logit(design: Design, events: Floats) -> Any:
    """statsmodels' fit on the design's basis. Separation, which it only warns of, is an error."""
    from statsmodels.discrete.discrete_model import Logit

    steps = [np.zeros(len(design.terms))]
    with catch_warnings(action="ignore"), np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
        fit = Logit(events, design.basis).fit(
            maxiter=_MAX_STEPS, ridge_factor=0, callback=steps.append, disp=0
        )
        if fit.mle_retvals["converged"] and np.isfinite(fit.bse).all():
            return fit
    drift = np.abs(design.to_terms @ (steps[-1] - steps[-2])) * np.ptp(design.matrix, axis=0)
    culprits = [design.terms[place] for place in np.flatnonzero(drift > 0.1 * drift.max())]
    raise ValueError(
        f"The outcome is separated by {listed(culprits, 6)}: some rows are predicted perfectly, so no "
        "finite coefficients exist. Leave that predictor out, or merge its rare categories."
    )


def _contrast(design: Design, place: int) -> str:
    """What a term's odds ratio compares, in words."""
    term = design.terms[place]
    if all(column.name != term for column in design.rows.columns[1:]):
        return f"for {term}"  # A category, named with its baseline.
    if np.isin(design.matrix[:, place], (0, 1)).all():
        return f"for {term}: 1 (true) vs 0 (false)"
    return f"for each 1 more of {term}"


@kit_function(**_SYNONYMS, positive="event poslabel")
def logistic_regression(
    df: pd.DataFrame, y: Column, x: Columns, *, positive: object = None, alpha: float = 0.05
) -> KitResult:
    """Model the odds that a two-valued `y` is `positive`: by default the later of the two, as 1 or "yes"."""
    outcome = column_of(df, y, "y")
    design = _build_design(df, outcome, x, intercept=True)
    codes, labels = levels(design.rows.columns[0])
    if len(labels) != 2:
        raise ValueError(
            f"y must have exactly two values, and {outcome.name!r} has {len(labels)}: {listed(labels, 6)}. "
            "Make it two-valued first, or use kit.linear_regression."
        )
    event = 1 if positive is None else find_label(positive, labels, outcome.name)
    events = (codes == event).astype(float)
    fit = _fit_logit(design, events)
    with np.errstate(over="ignore"):  # A probability of 0, or an infinite odds ratio, is a fair result.
        terms, log_likelihood = fit.t_test(design.to_terms), fit.llf
        low, high = np.exp(terms.conf_int(alpha)).T
        table = design.table(
            coefficient=terms.effect,
            std_error=terms.sd,
            z=terms.tvalue,
            p_value=terms.pvalue,
            odds_ratio=np.exp(terms.effect),
            odds_ratio_ci_low=low,
            odds_ratio_ci_high=high,
        )
    coefficients, log_odds = terms.effect, fit.fittedvalues
    # The null model's log-likelihood, which statsmodels would only approximate by another fit.
    baseline = -len(events) * stats.entropy(np.bincount(codes))
    statistic, dof = max(2 * (log_likelihood - baseline), 0.0), len(design.terms) - 1
    values = {"statistic": statistic, **significance(stats.chi2.sf(statistic, dof), alpha), "dof": dof}
    values |= {"pseudo_r_squared": statistic / (-2 * baseline), "positive": labels[event]}
    values["training_accuracy"] = ((log_odds > 0) == events).mean()
    # Rounded, so that rows with the same predictors tie.
    scores = np.round(log_odds, 9)
    values["training_auc"] = (1 + rank_biserial(scores[events == 1], np.sort(scores[events == 0]))) / 2
    values |= design.rows.counts
    if (rarer := int(np.bincount(codes).min())) < 10 * dof:
        design.rows.warnings.append(
            f"The rarer outcome has {rarer} rows, under 10 for each predictor, so the estimates are unstable."
        )
    extras = {"params": table["coefficient"], "p_values": table["p_value"], "intercept": coefficients[0]}
    extras |= {"odds_ratios": table["odds_ratio"], "log_likelihood": log_likelihood}
    extras |= {"accuracy": values["training_accuracy"], "auc": values["training_auc"]}
    if dof == 1:
        extras |= {"odds_ratio": table["odds_ratio"].iloc[1], "coefficient": coefficients[1]}
    names = ", ".join(column.name for column in design.rows.columns[1:])
    sentence = (
        f"A logistic model on {names} {'predicts' if values['significant'] else 'does not predict'} "
        f"{outcome.name} = {labels[event]} significantly better than its overall rate "
        + details(values, f"McFadden R² = {values['pseudo_r_squared']:.3g}")
    )
    odds = f"the odds of {outcome.name} = {labels[event]} (rather than {labels[1 - event]})"
    shown = range(1, min(dof, _MAX_RATIOS_SHOWN) + 1)
    ratios = [f"{number(table['odds_ratio'].iloc[place])} {_contrast(design, place)}" for place in shown]
    values["odds_ratio_of"] = f"{odds} {_contrast(design, 1) if dof == 1 else 'for each term'}"
    sentence += f" {capitalised(odds)} are multiplied by {'; '.join(ratios)}"
    sentence += "." if dof == 1 else ", with the other predictors held fixed."
    return KitResult(values, {"coefficients": table}, sentence, design.rows.warnings, extras=extras)
