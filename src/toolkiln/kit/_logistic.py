"""Logistic regression by maximum likelihood, with no penalty."""

import numpy as np
import pandas as pd
from scipy import special

from toolkiln.kit._aggregating import capitalised
from toolkiln.kit._calling import forgiving
from toolkiln.kit._columns import Column, Columns, Floats, column_of
from toolkiln.kit._design import SYNONYMS, Design, build_design
from toolkiln.kit._effects import rank_biserial
from toolkiln.kit._groups import find_label, levels
from toolkiln.kit._result import KitResult
from toolkiln.kit._wording import evidence, number, verdict
from toolkiln.wording import listed

# Under separation each step moves the log-odds by about 1. Stopping here is before their probabilities
# round to 0 or 1, which would look like convergence.
_MOST_STEPS = 30
_MOST_TOLD = 4


def _log_likelihood(log_odds: Floats, events: Floats) -> float:
    return float(special.log_expit(np.where(events == 1, log_odds, -log_odds)).sum())


def _fit(design: Design, events: Floats) -> tuple[Floats, Floats]:
    """Newton's method. Returns coefficients on the design's basis, and their information matrix."""
    basis = design.basis
    position, step = np.zeros(basis.shape[1]), np.zeros(basis.shape[1])
    for _ in range(_MOST_STEPS):
        log_odds = basis @ position
        chances = special.expit(log_odds)
        information = (basis.T * (chances * special.expit(-log_odds))) @ basis
        try:
            step = np.linalg.solve(information, basis.T @ (events - chances))
        except np.linalg.LinAlgError:
            break
        if np.abs(basis @ step).max() < 1e-8:
            return position + step, information
        floor, share = _log_likelihood(log_odds, events) - 1e-6, 1.0
        while share > 1e-6 and _log_likelihood(basis @ (position + share * step), events) < floor:
            share /= 2
        position = position + share * step
    drift = np.abs(design.to_terms @ step) * np.ptp(design.matrix, axis=0)
    culprits = [design.terms[place] for place in np.flatnonzero(drift > 0.1 * drift.max())]
    raise ValueError(
        f"The outcome is separated by {listed(culprits, 6)}: some rows are predicted perfectly, so no "
        "finite coefficients exist. Leave that predictor out, or merge its rare categories."
    )


def _contrast(design: Design, place: int) -> str:
    """Whose odds a term's ratio sets against whose."""
    term = design.terms[place]
    if all(column.name != term for column in design.rows.columns[1:]):
        return f"for {term}"  # A category, named with its baseline.
    if np.isin(design.matrix[:, place], (0, 1)).all():
        return f"for {term}: 1 (true) vs 0 (false)"
    return f"for each 1 more of {term}"


@forgiving(**SYNONYMS, positive="event poslabel")
def logistic_regression(
    df: pd.DataFrame, y: Column, x: Columns, *, positive: object = None, alpha: float = 0.05
) -> KitResult:
    """Model the odds that a two-valued `y` is `positive`: by default the later of the two, as 1 or "yes"."""
    outcome = column_of(df, y, "y")
    design = build_design(df, outcome, x, intercept=True)
    codes, labels = levels(design.rows.columns[0])
    if len(labels) != 2:
        raise ValueError(
            f"y must have exactly two values, and {outcome.name!r} has {len(labels)}: {listed(labels, 6)}. "
            "Make it two-valued first, or use kit.linear_regression."
        )
    event = 1 if positive is None else find_label(positive, labels, outcome.name)
    events = (codes == event).astype(float)
    position, information = _fit(design, events)
    coefficients, log_odds = design.to_terms @ position, design.basis @ position
    errors = np.sqrt(np.diag(design.to_terms @ np.linalg.solve(information, design.to_terms.T)))
    fitted = _log_likelihood(log_odds, events)
    baseline = _log_likelihood(np.full(len(events), special.logit(events.mean())), events)
    statistic, dof = max(2 * (fitted - baseline), 0.0), len(design.terms) - 1
    values = {"statistic": statistic, **verdict(special.chdtrc(dof, statistic), alpha), "dof": dof}
    values |= {"pseudo_r_squared": 1 - fitted / baseline, "positive": labels[event]}
    values["training_accuracy"] = ((log_odds > 0) == events).mean()
    # Rounded, so that rows with the same predictors tie.
    scores = np.round(log_odds, 9)
    values["training_auc"] = (1 + rank_biserial(scores[events == 1], np.sort(scores[events == 0]))) / 2
    values |= design.rows.counts
    margin = -special.ndtri(alpha / 2) * errors
    with np.errstate(over="ignore"):
        table = design.table(
            coefficient=coefficients,
            std_error=errors,
            z=coefficients / errors,
            p_value=2 * special.ndtr(-np.abs(coefficients / errors)),
            odds_ratio=np.exp(coefficients),
            odds_ratio_ci_low=np.exp(coefficients - margin),
            odds_ratio_ci_high=np.exp(coefficients + margin),
        )
    if (rarer := int(np.bincount(codes).min())) < 10 * dof:
        design.rows.warnings.append(
            f"The rarer outcome has {rarer} rows, under 10 for each predictor, so the estimates are unstable."
        )
    extras = {"params": table["coefficient"], "p_values": table["p_value"], "intercept": coefficients[0]}
    extras |= {"odds_ratios": table["odds_ratio"], "log_likelihood": fitted}
    extras |= {"accuracy": values["training_accuracy"], "auc": values["training_auc"]}
    if dof == 1:
        extras |= {"odds_ratio": table["odds_ratio"].iloc[1], "coefficient": coefficients[1]}
    names = ", ".join(column.name for column in design.rows.columns[1:])
    sentence = (
        f"A logistic model on {names} {'predicts' if values['significant'] else 'does not predict'} "
        f"{outcome.name} = {labels[event]} significantly better than its overall rate "
        + evidence(values, f"McFadden R² = {values['pseudo_r_squared']:.3g}")
    )
    odds = f"the odds of {outcome.name} = {labels[event]} (rather than {labels[1 - event]})"
    shown = range(1, min(dof, _MOST_TOLD) + 1)
    ratios = [f"{number(table['odds_ratio'].iloc[place])} {_contrast(design, place)}" for place in shown]
    values["odds_ratio_of"] = f"{odds} {_contrast(design, 1) if dof == 1 else 'for each term'}"
    sentence += f" {capitalised(odds)} are multiplied by {'; '.join(ratios)}"
    sentence += "." if dof == 1 else ", with the other predictors held fixed."
    return KitResult(values, {"coefficients": table}, sentence, design.rows.warnings, extras=extras)
