"""Correlation of two columns, of one with many, or of all with all."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special, stats

from toolkiln.kit._arguments import choose, kit_function
from toolkiln.kit._columns import (
    Columns,
    Floats,
    as_numbers,
    columns_of,
    complete_rows,
    is_constant,
    numeric_columns,
    require_distinct,
    require_variation,
)
from toolkiln.kit._result import KitResult, details, significance
from toolkiln.kit._rounding import merge_near_ties
from toolkiln.wording import listed

METHODS = {"pearson": "pearsonr pearsons", "spearman": "spearmanr spearmans", "kendall": "kendalltau tau"}
# For intervals on Fisher's scale, the variance is the first number over n less the second (Fieller).
_FISHER_VARIANCE = {"pearson": (1.0, 3), "spearman": (1.06, 3), "kendall": (0.437, 4)}
_STRONGEST_PAIRS = 10


@kit_function(
    x="a value column columns col cols column1 col1 var1 variable1 variables features",
    y="b other target column2 col2 var2 variable2",
)
def correlation(
    df: pd.DataFrame,
    x: "Columns | None" = None,
    y: "Columns | None" = None,
    method: str = "pearson",
    *,
    alpha: float = 0.05,
) -> KitResult:
    """Two columns give `r`; a list, or none, gives the matrix; one column is set against all the others."""
    method = choose("method", method, METHODS)
    sides = [columns_of(df, given, role) for given, role in ((x, "x"), (y, "y")) if given is not None]
    sides = sorted(sides, key=len) or [numeric_columns(df)]
    named = [column for side in sides for column in side]
    if len(named) == 2:
        result = _pair(named[0], named[1], method, alpha)
        if len(sides) == 1:
            names, r = [column.name for column in named], result.values["r"]
            result.tables["matrix"] = pd.DataFrame([[1, r], [r, 1]], pd.Index(names, name="column"), names)
        return result
    if len(sides[0]) == 1:
        return _against_many(named[0], named[1:] or numeric_columns(df), method, alpha)
    return correlation_matrix(named, method)


def _correlate(x: Floats, y: Floats, method: str, alpha: float) -> dict[str, Any]:
    n = len(x)
    if method != "pearson":
        x, y = merge_near_ties(x), merge_near_ties(y)
        for side in (x, y):
            require_variation(side, "A column")
    if method == "pearson":
        r, p_value = stats.pearsonr(x - x[0], y - y[0])  # Shifted, or scipy warns of a large offset.
    else:
        r, p_value = (stats.spearmanr if method == "spearman" else stats.kendalltau)(x, y)
    values = {"r": r, **significance(p_value, alpha)}
    scale, lost = _FISHER_VARIANCE[method]
    if n > lost and abs(r) < 1:
        margin = -special.ndtri(alpha / 2) * np.sqrt(scale / (n - lost))
        values |= {"ci_low": np.tanh(np.arctanh(r) - margin), "ci_high": np.tanh(np.arctanh(r) + margin)}
    return values


def _pair(first: pd.Series, second: pd.Series, method: str, alpha: float) -> KitResult:
    require_distinct(first, second)
    rows = complete_rows(as_numbers(first), as_numbers(second), at_least=3)
    x, y = (column.to_numpy() for column in rows.columns)
    require_variation(x, first.name)
    require_variation(y, second.name)
    values = _correlate(x, y, method, alpha) | rows.counts
    r = values["r"]
    if len(x) < 10:
        rows.warnings.append("With under 10 rows, the coefficient is unstable and its p-value approximate.")
    elif method == "pearson" and abs((ranked := stats.spearmanr(x, y).statistic) - r) > 0.2:
        rows.warnings.append(f"Spearman's coefficient is {ranked:.3g}: outliers or a curve affect Pearson's.")
    size = ("negligible", "weak", "moderate", "strong")[int(np.digitize(abs(r), (0.1, 0.3, 0.7)))]
    sentence = (
        f"{first.name} and {second.name} have a {size} {'negative' if r < 0 else 'positive'} correlation, "
        f"which is {'' if values['significant'] else 'not '}significant "
        + details(values, f"{method.title()} r = {r:.4g}")
    )
    own_name = {"pearson": "pearson_r", "spearman": "rho", "kendall": "tau"}[method]
    extras = dict.fromkeys(("statistic", "effect_size", own_name), r)
    return KitResult(values, {}, sentence, rows.warnings, extras=extras)


def _against_many(target: pd.Series, others: list[pd.Series], method: str, alpha: float) -> KitResult:
    target = as_numbers(target)
    own = complete_rows(target, at_least=3)
    found, skipped, warnings = {}, [], own.warnings
    for other in others:
        if other.name == target.name:
            continue
        try:
            rows = complete_rows(target, as_numbers(other), at_least=3)
            x, y = (column.to_numpy() for column in rows.columns)
            require_variation(x, target.name)
            require_variation(y, other.name)
        except ValueError:
            skipped.append(other.name)
            continue
        found[other.name] = _correlate(x, y, method, alpha) | {"n": len(x)}
        warnings += rows.warnings
    if not found:
        raise ValueError(f"No other numeric column varies together with {target.name!r}. Name x and y.")
    if skipped:
        warnings.append(f"Left out for having no variation or too few values: {listed(skipped)}.")
    table = pd.DataFrame.from_dict(found, orient="index").rename_axis("column")
    table = table.sort_values("r", key=np.abs, ascending=False, kind="stable")
    values = {"strongest": table.index[0], "strongest_r": table["r"].iloc[0]} | own.counts
    sentence = (
        f"Of {len(table)} columns, {table.index[0]} is the most strongly correlated with {target.name} "
    )
    tail = details(values, f"{method.title()} r = {values['strongest_r']:.4g}")
    return KitResult(values, {"correlations": table}, sentence + tail, warnings)


def correlation_matrix(columns: list[pd.Series], method: str) -> KitResult:
    """As in pandas, each pair uses the rows that are complete for that pair."""
    frame = pd.DataFrame({column.name: as_numbers(column) for column in columns})
    warnings = []
    if infinite := int(np.isinf(frame.to_numpy(dtype=float)).sum()):
        warnings.append(f"{infinite} infinite value(s) were left out.")
        frame = frame.replace([np.inf, -np.inf], np.nan)
    if method != "pearson":
        frame = frame.apply(merge_near_ties, raw=True)
    flat = [name for name, c in frame.items() if c.count() < 3 or is_constant(c.dropna().to_numpy())]
    if flat:
        warnings.append(f"Left out for having no variation or too few values: {listed(flat)}.")
        frame = frame.drop(columns=flat)
    matrix = frame.corr(method=method, min_periods=3).rename_axis("column")
    first, second = np.triu_indices(len(matrix), 1)
    strength = np.abs(matrix.to_numpy()[first, second])
    order = [place for place in np.argsort(-strength, kind="stable") if np.isfinite(strength[place])]
    if not order:
        raise ValueError("A correlation needs two numeric columns that vary over at least 3 shared rows.")
    pairs = []
    for place in order[:_STRONGEST_PAIRS]:
        rows = complete_rows(frame.iloc[:, first[place]], frame.iloc[:, second[place]])
        x, y = rows.columns
        measured = _correlate(x.to_numpy(), y.to_numpy(), method, 0.05)
        pairs.append((x.name, y.name, measured["r"], measured["p_value"], len(x)))
    *names, r, _, _ = pairs[0]
    if frame.isna().to_numpy().any():
        warnings.append("Some values are missing; each pair uses the rows that are complete for it.")
    return KitResult(
        {"strongest_pair": names, "strongest_r": r, "n": len(frame), "rows_dropped": 0},
        {"matrix": matrix, "strongest_pairs": pd.DataFrame(pairs, columns=["x", "y", "r", "p_value", "n"])},
        f"Of {len(matrix)} columns, {names[0]} and {names[1]} are the most strongly correlated "
        f"({method.title()} r = {r:.4g}).",
        warnings,
        extras={"correlation_matrix": matrix},
    )
