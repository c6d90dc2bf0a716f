"""One-way, Welch and two-way analysis of variance."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from toolkiln.kit._assumptions import normality_warnings, variance_warnings
from toolkiln.kit._calling import choose, forgiving
from toolkiln.kit._columns import (
    Column,
    Columns,
    Floats,
    as_numbers,
    column_of,
    columns_of,
    complete_rows,
    is_constant,
)
from toolkiln.kit._effects import eta_squared, sums_of_squares
from toolkiln.kit._groups import Samples, levels, split_by, split_to_compare
from toolkiln.kit._posthoc import compare_means, is_wanted, pairs_clause
from toolkiln.kit._result import KitResult
from toolkiln.kit._wording import evidence, number, varies, verdict
from toolkiln.wording import listed

_POSTHOC = {"tukey": "tukeyhsd tukeys tukeyshsd hsd tukeykramer", "games-howell": "gh"}
_MOST_CELLS = 2500


@forgiving(value="y response dependent", group="x independent", posthoc="posthoctest pairwise")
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
    method = choose("posthoc", posthoc, _POSTHOC) if is_wanted(posthoc) else None
    factors = columns_of(df, group, "group")
    if len(factors) == 1:
        return _one_way(split_to_compare(df, value, factors[0]), method, welch, alpha)
    if len(factors) > 2:
        raise ValueError("group takes one or two columns. For more, use kit.linear_regression.")
    if welch:
        raise ValueError("Welch's ANOVA takes one grouping column. Leave welch out, or name one.")
    return _two_way(as_numbers(column_of(df, value, "value")), factors, method, alpha)


def _welch(samples: Samples) -> tuple[float, float]:
    samples.require_size(2, "Welch's ANOVA")
    if flat := [name for name, a in zip(samples.labels, samples.arrays, strict=True) if is_constant(a)]:
        raise ValueError(f"Welch's ANOVA needs spread in every group, and {listed(flat)} has none.")
    sizes, count = samples.sizes, len(samples.labels)
    means = np.array([(array - samples.arrays[0][0]).mean() for array in samples.arrays])
    weights = sizes / np.array([array.var(ddof=1) for array in samples.arrays])
    between = weights @ (means - weights @ means / weights.sum()) ** 2 / (count - 1)
    imbalance = ((1 - weights / weights.sum()) ** 2 / (sizes - 1)).sum() / (count**2 - 1)
    return between / (1 + 2 * (count - 2) * imbalance), 1 / (3 * imbalance)


def _one_way(samples: Samples, posthoc: str | None, welch: bool, alpha: float) -> KitResult:
    if all(is_constant(array) for array in samples.arrays):
        raise ValueError(f"{samples.value!r} does not vary within any group, so F is undefined.")
    between, within = sums_of_squares(samples.arrays)
    dof_between, dof_within = len(samples.labels) - 1, samples.counts["n"] - len(samples.labels)
    noise = within / dof_within
    statistic, dof = _welch(samples) if welch else (between / dof_between / noise, dof_within)
    values = {"statistic": statistic, **verdict(special.fdtrc(dof_between, dof, statistic), alpha)}
    values |= {"dof_between": dof_between, "dof_within": dof}
    values |= eta_squared(between, within, len(samples.labels), samples.counts["n"], alpha)
    values["omega_squared"] = (between - dof_between * noise) / (between + within + noise)
    warnings = samples.warnings + normality_warnings(
        dict(zip(samples.labels, samples.arrays, strict=True)), "kit.kruskal"
    )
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
    tail = evidence(values, test, f"eta² = {values['eta_squared']:.3g}")
    return KitResult(values, tables, f"{sentence} {tail}", warnings, extras=extras)


def _misfit(cells: Samples, *factors: Any) -> tuple[float, int]:
    """How far the cell means lie from an additive model of the factors, and that model's rank."""
    weights = np.sqrt(cells.sizes)
    means: Floats = np.array([(array - cells.arrays[0][0]).mean() for array in cells.arrays]) * weights
    design = np.hstack([np.eye(codes.max() + 1)[codes] for codes in factors]) * weights[:, None]
    fitted, _, rank, _ = np.linalg.lstsq(design, means, rcond=1e-10)
    return float(((means - design @ fitted) ** 2).sum()), int(rank)


def _type_two_table(
    cells: Samples, names: list[str], first: Any, second: Any
) -> tuple[pd.DataFrame, dict[str, Any]]:
    additive, rank = _misfit(cells, first, second)
    effects = []
    for name, other in zip(names, (second, first), strict=True):
        without, lower_rank = _misfit(cells, other)
        if rank == lower_rank:
            raise ValueError(
                f"{name!r} has one group, or is fixed by the other factor, so its effect cannot be told "
                "apart. Use one grouping column."
            )
        effects.append((name, max(without - additive, 0.0), rank - lower_rank))
    between, within = sums_of_squares(cells.arrays)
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
    if possible > _MOST_CELLS:
        raise ValueError(
            f"{listed(names)} form {possible:,} combinations, and the limit is {_MOST_CELLS:,}. "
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
    warnings += normality_warnings(dict(zip(labels, arrays, strict=True)), "kit.kruskal on each factor")
    tail = evidence(cells.counts, "two-way ANOVA, type II sums of squares")
    return KitResult(values, tables, f"{sentence} {tail}", warnings)
