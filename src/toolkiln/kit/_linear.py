"""Ordinary least squares."""

import numpy as np
import pandas as pd
from scipy import special

from toolkiln.kit._assumptions import shape
from toolkiln.kit._calling import forgiving
from toolkiln.kit._columns import Column, Columns, Floats, as_numbers, column_of, require_variation
from toolkiln.kit._design import SYNONYMS, Design, build_design
from toolkiln.kit._effects import t_interval, t_p_value
from toolkiln.kit._result import KitResult
from toolkiln.kit._wording import evidence, number, verdict


def _solve(design: Design, outcome: Floats) -> tuple[Floats, Floats]:
    """Coefficients and residuals. The second pass fits the first one's rounding error."""
    coefficients, residuals = np.zeros(len(design.terms)), outcome
    for _ in range(2):
        coefficients = coefficients + design.to_terms @ (design.basis.T @ residuals)
        residuals = (outcome - design.matrix @ coefficients.astype(np.longdouble)).astype(float)
    return coefficients, residuals


def _residual_warnings(design: Design, residuals: Floats, intercept: bool) -> list[str]:
    n, predictors = len(residuals), len(design.terms) - 1
    warnings = []
    if n < 10 * len(design.terms):
        warnings.append(f"{n} rows are few for {len(design.terms)} coefficient(s), so they are uncertain.")
    spread = residuals**2 - (residuals**2).mean()
    if intercept and spread.any():
        p_value = special.chdtrc(predictors, n * ((design.basis.T @ spread) ** 2).sum() / (spread @ spread))
        if p_value < 0.05:
            warnings.append(
                f"The residuals' spread changes with the predictors (Breusch-Pagan p = {p_value:.3g}), so "
                "p-values and intervals are approximate."
            )
    if n < 25 * shape(residuals).get("skewness", 0) ** 2:
        warnings.append("The residuals are strongly skewed, so p-values and intervals are approximate.")
    return warnings


@forgiving(**SYNONYMS, intercept="fitintercept constant addconstant")
def linear_regression(
    df: pd.DataFrame, y: Column, x: Columns, intercept: bool = True, *, alpha: float = 0.05
) -> KitResult:
    """Fit `y` on one or more predictors. Categories are compared with their first."""
    measured = as_numbers(column_of(df, y, "y"))
    design = build_design(df, measured, x, intercept)
    outcome, warnings = design.rows.columns[0].to_numpy(), design.rows.warnings
    require_variation(outcome, measured.name)
    coefficients, residuals = _solve(design, outcome)
    n, dof_model = len(outcome), len(design.terms) - intercept
    dof = n - len(design.terms)
    baseline = outcome - outcome.mean() if intercept else outcome
    explained, unexplained = ((design.basis.T @ baseline) ** 2).sum(), residuals @ residuals
    r_squared, noise = explained / (explained + unexplained), np.sqrt(unexplained / dof)
    errors = noise * np.linalg.norm(design.to_terms, axis=1)
    values = {"r_squared": r_squared, "adjusted_r_squared": 1 - (1 - r_squared) * (n - intercept) / dof}
    tests = {}
    if unexplained <= 1e-28 * (outcome @ outcome):
        warnings.append(f"The predictors give {measured.name!r} exactly, so there are no p-values.")
    else:
        statistic = explained / dof_model / noise**2
        values |= {"statistic": statistic, **verdict(special.fdtrc(dof_model, dof, statistic), alpha)}
        tests = {"t": coefficients / errors, "p_value": t_p_value(coefficients / errors, dof)}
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
    values |= {"residual_std": noise, "rmse": np.sqrt(unexplained / n), "dof": dof} | design.rows.counts
    table = design.table(coefficient=coefficients, std_error=errors, **tests)
    index = design.rows.columns[0].index
    extras = {"params": table["coefficient"], "mse": unexplained / n, "effect_size": r_squared}
    extras |= {"residuals": pd.Series(residuals, index), "fitted": pd.Series(outcome - residuals, index)}
    if tests:
        extras |= {"p_values": table["p_value"], "f_statistic": values["statistic"]}
    if dof_model == 1:
        extras |= dict.fromkeys(("coefficient", "coef"), coefficients[-1])
    tail = evidence(values, f"R² = {r_squared:.4g}")
    return KitResult(values, {"coefficients": table}, f"{sentence} {tail}", warnings, extras=extras)
