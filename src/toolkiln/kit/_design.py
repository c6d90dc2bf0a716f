"""The matrix of predictors that both regressions fit. No name ever passes through a formula."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import linalg

from toolkiln.kit._columns import (
    Columns,
    Floats,
    Rows,
    as_numbers,
    columns_of,
    complete_rows,
    is_constant,
    is_mostly_numbers,
    require_distinct,
)
from toolkiln.kit._groups import levels
from toolkiln.wording import listed

SYNONYMS = {
    "y": "target outcome response dependent dv value label endog",
    "x": "xs features feature predictors predictor independent covariates exog",
}
_MOST_CATEGORIES = 100


@dataclass
class Design:
    """Fits use `basis`, which is orthonormal; `to_terms` turns its coefficients into the terms' own."""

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


def _expand(column: pd.Series, intercept: bool) -> list[tuple[str, Floats]]:
    if column.dtype == np.float64:
        if is_constant(column.to_numpy()) and (intercept or column.iloc[0] == 0):
            raise ValueError(f"{column.name!r} is the same in every row used. Leave it out of x.")
        return [(column.name, column.to_numpy())]
    codes, labels = levels(column)
    if not 2 <= len(labels) <= _MOST_CATEGORIES:
        raise ValueError(
            f"{column.name!r} has {len(labels)} categories, and a predictor needs 2 to {_MOST_CATEGORIES}. "
            "Leave it out of x."
        )
    if not intercept:
        raise ValueError(f"The categories of {column.name!r} need a baseline. Use intercept=True.")
    return [
        (f"{column.name}: {label} vs {labels[0]}", (codes == place).astype(float))
        for place, label in enumerate(labels[1:], 1)
    ]


def build_design(df: pd.DataFrame, outcome: pd.Series, x: Columns, intercept: bool) -> Design:
    predictors = [_as_predictor(column) for column in columns_of(df, x, "x")]
    for predictor in predictors:
        require_distinct(_as_predictor(outcome), predictor)
    rows = complete_rows(outcome, *predictors, at_least=2)
    n = rows.counts["n"]
    expanded = [("intercept", np.ones(n))] if intercept else []
    expanded += [term for column in rows.columns[1:] for term in _expand(column, intercept)]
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
    inflation = (inverse**2).sum(axis=1)
    if intercept and inflation.max() > 10:
        rows.warnings.append(
            f"Predictors are highly collinear (variance inflation up to {inflation.max():.3g}), so these "
            f"coefficients are unstable: {listed([terms[i] for i in np.flatnonzero(inflation > 10)], 6)}."
        )
    to_terms = inverse / lengths[:, None]
    to_terms[0] -= centres @ to_terms
    return Design(rows, terms, matrix, basis, to_terms)
