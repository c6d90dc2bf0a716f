"""Tests on ranks: Mann-Whitney, Wilcoxon and Kruskal-Wallis."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special, stats

from toolkiln.kit._arguments import choose, choose_alternative, kit_function
from toolkiln.kit._columns import Column, Floats, as_numbers, column_of, complete_rows, require_variation
from toolkiln.kit._effects import median_interval, rank_biserial
from toolkiln.kit._groups import paired_differences, separate_columns, split_to_compare, two_samples
from toolkiln.kit._posthoc import dunn, pairs_clause, wants_posthoc
from toolkiln.kit._result import KitResult, details, differs, number, significance, varies
from toolkiln.kit._rounding import merge_near_ties, merge_tied_differences, precision


def _rank_biserial_interval(first: Floats, second: Floats, alpha: float) -> dict[str, float]:
    """DeLong's standard error, on Fisher's scale so that the interval stays within -1 and 1."""
    effect = rank_biserial(first, second)
    if abs(effect) == 1 or min(len(first), len(second)) < 2:
        return {}
    variance = sum(
        (np.searchsorted(b, a, "left") + np.searchsorted(b, a, "right")).var(ddof=1) / len(b) ** 2 / len(a)
        for a, b in ((first, second), (second, first))
    )
    margin = -special.ndtri(alpha / 2) * np.sqrt(variance) / (1 - effect**2)
    low, high = np.tanh(np.arctanh(effect) + np.array([-margin, margin]))
    return {"rank_biserial_ci_low": low, "rank_biserial_ci_high": high}


@kit_function(value="x a value1 column1 col1", other="b value2 column2 col2", groups="levels labels")
def mann_whitney(
    df: pd.DataFrame,
    value: Column,
    group: "Column | None" = None,
    groups: list[Any] | None = None,
    *,
    other: "Column | None" = None,
    alternative: str = "two-sided",
    alpha: float = 0.05,
) -> KitResult:
    """Compare two independent groups, or two columns, without assuming normality."""
    alternative = choose_alternative(alternative)
    if other is None:
        samples = two_samples(df, value, group, groups, "kruskal")
    elif group is None and groups is None:
        samples = separate_columns(column_of(df, value, "value"), column_of(df, other, "other"))
    else:
        raise TypeError("Give either group='column of two groups' or other='second column', not both.")
    samples = samples.for_ranking()
    require_variation(np.concatenate(samples.arrays), samples.value)
    first, second = (np.sort(array) for array in samples.arrays)
    statistic, p_value = stats.mannwhitneyu(first, second, alternative=alternative)
    values = {
        "statistic": statistic,
        **significance(p_value, alpha),
        "rank_biserial": rank_biserial(first, second),
    }
    values |= _rank_biserial_interval(first, second, alpha) | samples.counts
    if samples.sizes.min() < 5:
        samples.warnings.append("A group has fewer than 5 values, so the test can detect very little.")
    return KitResult(
        values,
        {"groups": samples.medians_table(alpha)},
        f"{samples.value} for {samples.group} {samples.labels[0]}, median {number(np.median(first))}, "
        f"{differs(values['significant'], alternative)} that for {samples.labels[1]}, median "
        f"{number(np.median(second))} {details(values, f'Mann-Whitney U = {number(statistic)}')}",
        samples.warnings,
        extras=dict.fromkeys(("u", "u_statistic", "u_stat"), statistic)
        | {"effect_size": values["rank_biserial"]},
    )


@kit_function(value="x a value1 column1 col1 before", other="y b value2 column2 col2 after", median="mu")
def wilcoxon(
    df: pd.DataFrame,
    value: Column,
    other: "Column | None" = None,
    *,
    median: float = 0.0,
    alternative: str = "two-sided",
    alpha: float = 0.05,
) -> KitResult:
    """Signed-rank test of paired columns, or of one column against `median`."""
    alternative = choose_alternative(alternative)
    column = column_of(df, value, "value")
    if other is None:
        rows = complete_rows(as_numbers(column), at_least=2)
        data, subject, eps = rows.columns[0].to_numpy(), column.name, precision(column)
    else:
        second = column_of(df, other, "other")
        if second.nunique() == 2 < column.nunique():
            raise ValueError(
                f"{second.name!r} holds two groups, not paired measurements. "
                f"Use kit.mann_whitney(df, value={column.name!r}, group={second.name!r})."
            )
        (data, rows), subject = paired_differences(column, second), f"{column.name} minus {second.name}"
        eps = precision(column, second)
    operands = [np.full(len(data), median), *(each.to_numpy() for each in rows.columns)]
    differences = merge_tied_differences(data - median, operands, eps)
    if other is None:  # The column may itself be a difference.
        differences = np.sign(differences) * merge_near_ties(np.abs(differences))
    moved = differences[differences != 0]
    if not len(moved):
        raise ValueError("Every difference is zero, so there is nothing to rank.")
    if len(moved) < len(differences):
        rows.warnings.append(f"{len(differences) - len(moved)} zero difference(s) were not ranked.")
    if len(moved) < 6:
        rows.warnings.append("With under 6 differences, the test can detect very little.")
    statistic, p_value = stats.wilcoxon(differences, alternative=alternative)
    ranks = stats.rankdata(np.abs(moved))
    values = {"statistic": statistic, **significance(p_value, alpha)}
    values["median" if other is None else "median_difference"] = np.median(data)
    values |= median_interval(data, alpha)
    values |= {"rank_biserial": ranks @ np.sign(moved) / ranks.sum()} | rows.counts
    return KitResult(
        values,
        {},
        f"{subject}, median {number(np.median(data))}, {differs(values['significant'], alternative)} "
        f"{number(median)} {details(values, f'Wilcoxon signed-rank W = {number(statistic)}')}",
        rows.warnings,
        extras={"w": statistic, "w_statistic": statistic, "effect_size": values["rank_biserial"]},
    )


@kit_function(value="y", group="x", posthoc="posthoctest pairwise")
def kruskal(
    df: pd.DataFrame, value: Column, group: Column, posthoc: str | bool | None = None, *, alpha: float = 0.05
) -> KitResult:
    """Compare groups without assuming normality. `posthoc="dunn"` compares each pair."""
    if wants_posthoc(posthoc):
        choose("posthoc", posthoc, {"dunn": "dunns dunnholm holm true"})
    samples = split_to_compare(df, value, group).for_ranking()
    pooled, sizes = np.concatenate(samples.arrays), samples.sizes
    require_variation(pooled, samples.value)
    ranks = stats.rankdata(pooled)
    mean_ranks = np.add.reduceat(ranks, np.cumsum(sizes) - sizes) / sizes
    statistic, p_value = stats.kruskal(*samples.arrays)
    if statistic < 1e-14 * len(pooled):  # scipy's rounding error, which may be negative and give no p-value.
        statistic, p_value = 0.0, 1.0
    dof = len(sizes) - 1
    values = {"statistic": statistic, **significance(p_value, alpha), "dof": dof}
    values |= {"epsilon_squared": statistic / (len(pooled) - 1)} | samples.counts
    if sizes.min() < 5:
        samples.warnings.append("A group has fewer than 5 values, so the p-value is approximate.")
    tables = {"groups": samples.medians_table(alpha).assign(mean_rank=mean_ranks)}
    extras = dict.fromkeys(("h", "h_statistic", "h_stat"), statistic)
    extras["effect_size"] = values["epsilon_squared"]
    sentence = f"{samples.value} {varies(values['significant'])} across {samples.group}"
    if wants_posthoc(posthoc):
        # Using the ranks' actual variance is the correction for ties.
        tables["posthoc"] = extras["dunn"] = dunn(samples, mean_ranks, ranks.var(ddof=1), alpha)
        sentence += pairs_clause("Dunn's test with Holm's adjustment", tables["posthoc"])
    tail = details(values, f"Kruskal-Wallis H({dof}) = {number(statistic)}")
    return KitResult(values, tables, f"{sentence} {tail}", samples.warnings, extras=extras)
