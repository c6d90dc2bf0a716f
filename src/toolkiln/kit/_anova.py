"""One-way, Welch and two-way analysis of variance."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from toolkiln.kit._arguments import choose, kit_function
from toolkiln.kit._assumptions import normality_warnings, variance_warnings
from toolkiln.kit._columns import (
    Column,
    Columns,
    as_numbers,
    column_of,
    columns_of,
    complete_rows,
    is_constant,
)
from toolkiln.kit._effects import eta_squared
from toolkiln.kit._groups import Samples, levels, split_by, split_to_compare
from toolkiln.kit._posthoc import compare_means, pairs_clause, wants_posthoc
from toolkiln.kit._result import KitResult, details, number, significance, varies
from toolkiln.wording import listed

_POSTHOC = {"tukey": "tukeyhsd tukeys tukeyshsd hsd tukeykramer", "games-howell": "gh"}
_MAX_CELLS = 2500


@kit_function(value="y response dependent", group="x independent", posthoc="posthoctest pairwise")
def anova(
    df: pd.DataFrame,
    value: Column,
    group: Columns,
    posthoc: str | bool | None = None,
    welch: bool = False,
    *,
    alpha: float = 0.05,
) -> KitResult:
    """Compare the means of groups. Two grouping columns give a two-way analysis."""
    if posthoc is True:
        posthoc = "games-howell" if welch else "tukey"
    method = choose("posthoc", posthoc, _POSTHOC) if wants_posthoc(posthoc) else None
    factors = columns_of(df, group, "group")
    if len(factors) == 1:
        return _one_way(split_to_compare(df, value, factors[0]), method, welch, alpha)
    if len(factors) > 2:
        raise ValueError("group takes one or two columns. For more, use kit.linear_regression.")
    if welch:
        raise ValueError("Welch's ANOVA takes one grouping column. Leave welch out, or name one.")
    return _two_way(as_numbers(column_of(df, value, "value")), factors, method, alpha)


def _one_way(samples: Samples, posthoc: str | None, welch: bool, alpha: float) -> KitResult:
    from statsmodels.stats.oneway import anova_generic  # scipy's f_oneway does not give Welch's dof.

    if all(is_constant(array) for array in samples.arrays):
        raise ValueError(f"{samples.value!r} does not vary within any group, so F is undefined.")
    if welch:
        samples.require_size(2, "Welch's ANOVA")
        if flat := [name for name, array in samples.by_label.items() if is_constant(array)]:
            raise ValueError(f"Welch's ANOVA needs spread in every group, and {listed(flat)} has none.")
    moments = samples.moments
    tested = anova_generic(moments.means, moments.variances, moments.sizes, "unequal" if welch else "equal")
    between, within = moments.sums_of_squares()
    dof_between, dof_within = len(samples.labels) - 1, samples.counts["n"] - len(samples.labels)
    statistic, dof, noise = tested.statistic, tested.df_denom, within / dof_within
    values = {"statistic": statistic, **significance(tested.pvalue, alpha)}
    values |= {"dof_between": dof_between, "dof_within": dof}
    values |= eta_squared(between, within, len(samples.labels), samples.counts["n"], alpha)
    values["omega_squared"] = (between - dof_between * noise) / (between + within + noise)
    warnings = samples.warnings + normality_warnings(samples.by_label, "kit.kruskal")
    if not welch:
        values |= {"ss_between": between, "ss_within": within}
    if not welch or posthoc == "tukey":
        warnings += variance_warnings(samples, "welch=True with posthoc='games-howell' allows for that.")
    values |= samples.counts
    tables = {"groups": samples.means_table(alpha)}
    sentence = f"Mean {samples.value} {varies(values['significant'])} across {samples.group}"
    if posthoc:
        tables["posthoc"] = compare_means(samples, posthoc, alpha)
        sentence += pairs_clause(posthoc.title(), tables["posthoc"])
    test = f"{'Welch' if welch else 'one-way'} ANOVA F({dof_between}, {dof:.6g}) = {number(statistic)}"
    extras = dict.fromkeys(("f", "f_statistic", "f_stat", "f_value"), statistic)
    extras["effect_size"] = values["eta_squared"]
    if posthoc:
        extras[posthoc] = tables["posthoc"]
    tail = details(values, test, f"eta² = {values['eta_squared']:.3g}")
    return KitResult(values, tables, f"{sentence} {tail}", warnings, extras=extras)


def _additive_fit(cells: Samples, *factors: Any) -> tuple[float, int]:
    """The sum of squares that an additive model leaves in the cell means, and that model's rank."""
    weights = np.sqrt(cells.sizes)
    means = cells.moments.means * weights
    design = np.hstack([np.eye(codes.max() + 1)[codes] for codes in factors]) * weights[:, None]
    fitted, _, rank, _ = np.linalg.lstsq(design, means, rcond=1e-10)
    return float(((means - design @ fitted) ** 2).sum()), int(rank)


def _type_two_table(
    cells: Samples, names: list[str], first: Any, second: Any
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The effects, and the residual. statsmodels' anova_lm is wrong where a combination has no rows."""
    additive, rank = _additive_fit(cells, first, second)
    effects = []
    for name, other in zip(names, (second, first), strict=True):
        without, lower_rank = _additive_fit(cells, other)
        if rank == lower_rank:
            raise ValueError(
                f"{name!r} has one group, or is fixed by the other factor, so its effect cannot be told "
                "apart. Use one grouping column."
            )
        effects.append((name, max(without - additive, 0.0), rank - lower_rank))
    between, within = cells.moments.sums_of_squares()
    dof_within, dof_interaction = cells.counts["n"] - len(cells.labels), len(cells.labels) - rank
    if dof_within and dof_interaction:
        effects.append(("interaction", additive, dof_interaction))
    else:
        within, dof_within = within + additive, dof_within + dof_interaction
        cells.warnings.append("There are too few rows or combinations to test an interaction.")
    if dof_within == 0 or within <= 1e-24 * between:
        raise ValueError(f"{cells.value!r} has no variation left over after the factors, so F is undefined.")
    sources, squares, dof = (np.array(column) for column in zip(*effects, strict=True))
    statistic = squares / dof / (within / dof_within)
    columns = {"sum_of_squares": squares, "dof": dof, "statistic": statistic}
    columns["p_value"] = special.fdtrc(dof, dof_within, statistic)
    columns["partial_eta_squared"] = squares / (squares + within)
    table = pd.DataFrame(columns, index=pd.Index(sources, name="source"))
    return table, {"ss_within": within, "dof_within": dof_within}


def _two_way(measured: pd.Series, factors: list[pd.Series], posthoc: str | None, alpha: float) -> KitResult:
    rows = complete_rows(measured, *factors, at_least=4)
    names = [factor.name for factor in factors]
    (first, first_labels), (second, second_labels) = levels(rows.columns[1]), levels(rows.columns[2])
    possible = len(first_labels) * len(second_labels)
    if possible > _MAX_CELLS:
        raise ValueError(
            f"{listed(names)} form {possible:,} combinations, and the limit is {_MAX_CELLS:,}. "
            "For a numeric predictor, use kit.linear_regression."
        )
    present, codes = np.unique(first * len(second_labels) + second, return_inverse=True)
    first, second = np.divmod(present, len(second_labels))
    labels = [f"{first_labels[a]} / {second_labels[b]}" for a, b in zip(first, second, strict=True)]
    arrays = split_by(rows.columns[0].to_numpy(), codes)
    cells = Samples(measured.name, " / ".join(names), labels, arrays, rows.dropped, rows.warnings)
    if len(present) < possible:
        cells.warnings.append(f"{possible - len(present)} of {possible} combinations have no rows.")
    table, residual = _type_two_table(cells, names, first, second)
    values = {f"p_value_{source}": p_value for source, p_value in table["p_value"].items()}
    values |= residual | cells.counts
    tables = {"anova": table, "groups": cells.means_table(alpha)}
    sentence = f"For mean {measured.name}, " + ", ".join(
        f"{source} is {'' if p_value < alpha else 'not '}significant (p = {p_value:.3g})"
        for source, p_value in table["p_value"].items()
    )
    if posthoc:
        if cells.sizes.max() == 1:
            raise ValueError("Comparing combinations needs repeated rows in them. Leave posthoc out.")
        tables["posthoc"] = compare_means(cells, posthoc, alpha)
        sentence += pairs_clause(posthoc.title(), tables["posthoc"])
    warnings = cells.warnings + variance_warnings(cells, "Treat p-values near the threshold with care.")
    warnings += normality_warnings(cells.by_label, "kit.kruskal on each factor")
    tail = details(cells.counts, "two-way ANOVA, type II sums of squares")
    return KitResult(values, tables, f"{sentence} {tail}", warnings)
