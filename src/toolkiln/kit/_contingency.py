"""Association between two columns of categories."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from toolkiln.kit._arguments import choose_alternative, kit_function
from toolkiln.kit._columns import Column, column_of, complete_rows, require_distinct
from toolkiln.kit._groups import levels
from toolkiln.kit._result import KitResult, details, number, significance
from toolkiln.wording import listed

_MAX_CELLS = 250_000
_SIMULATIONS = 19_999
_SYNONYMS = {
    "row": "rows index x a value column1 col1 var1 variable1 group1",
    "column": "columns col y b group by other column2 col2 var2 variable2 group2",
}


def _observed(df: pd.DataFrame, row: Any, column: Any) -> tuple[pd.DataFrame, dict[str, int], list[str]]:
    """The table of counts, the rows used and dropped, and warnings."""
    if row is None and column is None and df.index.name and df.columns.name:
        counts = df.to_numpy(dtype=float)
        if "All" in df.columns or not ((counts >= 0) & (counts % 1 == 0)).all():
            raise ValueError("A crosstab must hold plain counts: no margins, shares or missing cells.")
        table = df.loc[counts.any(axis=1), counts.any(axis=0)].astype(int)
        dropped, warnings = 0, list[str]()
    elif row is None or column is None:
        raise TypeError(f"Name two columns of categories as row= and column=, out of: {listed(df.columns)}.")
    else:
        first, second = column_of(df, row, "row"), column_of(df, column, "column")
        require_distinct(first, second)
        rows = complete_rows(first, second, at_least=2)
        (down, down_labels), (across, across_labels) = map(levels, rows.columns)
        size = len(down_labels) * len(across_labels)
        if size > _MAX_CELLS:
            raise ValueError(f"These columns form {size:,} combinations. Use kit.correlation, or bin them.")
        table = pd.DataFrame(
            np.bincount(down * len(across_labels) + across, minlength=size).reshape(len(down_labels), -1),
            index=pd.Index(down_labels, name=first.name),
            columns=pd.Index(across_labels, name=second.name),
        )
        dropped, warnings = rows.dropped, rows.warnings
    for axis in table.axes:
        if len(axis) < 2:
            raise ValueError(
                f"{axis.name!r} has only {listed(axis)} in the rows used; two groups are needed."
            )
    return table, {"n": int(table.to_numpy().sum()), "rows_dropped": dropped}, warnings


def _effects(counts: Any, alpha: float) -> dict[str, float]:
    effects = {"cramers_v": stats.contingency.association(counts)}
    if counts.shape == (2, 2) and counts.all():
        from statsmodels.stats.contingency_tables import Table2x2

        table = Table2x2(counts)
        low, high = table.oddsratio_confint(alpha)
        effects |= {"odds_ratio": table.oddsratio, "ci_low": low, "ci_high": high}
    return effects


def _result(
    table: pd.DataFrame, values: dict[str, Any], test: str, warnings: list[str], extras: dict[str, Any]
) -> KitResult:
    finding = "significantly associated" if values["significant"] else "not significantly associated"
    tail = details(values, test, f"Cramér's V = {values['cramers_v']:.3g}")
    sentence = f"{table.index.name} and {table.columns.name} are {finding} {tail}"
    if (ratio := values.get("odds_ratio", extras.get("odds_ratio"))) is not None:
        (against, whose), (rather_than, event) = table.index, table.columns
        values["odds_ratio_of"] = (
            f"the odds of {table.columns.name} = {event} (rather than {rather_than}) "
            f"for {table.index.name} = {whose}, against {table.index.name} = {against}"
        )
        sentence += f" The odds ratio is {number(ratio)}: {values['odds_ratio_of']}."
    extras |= {"effect_size": values["cramers_v"], "contingency_table": table, "crosstab": table}
    return KitResult(values, {"observed": table}, sentence, warnings, extras=extras)


@kit_function(**_SYNONYMS, correction="yates")
def chi_square(
    df: pd.DataFrame,
    row: "Column | None" = None,
    column: "Column | None" = None,
    *,
    correction: bool = True,
    alpha: float = 0.05,
) -> KitResult:
    """Pearson's test of independence. As in scipy, a 2×2 table gets Yates' correction."""
    table, sizes, warnings = _observed(df, row, column)
    counts = table.to_numpy()
    statistic, p_value, dof, expected = stats.chi2_contingency(counts, correction)
    corrected = correction and dof == 1
    values = {"statistic": statistic, **significance(p_value, alpha), "dof": dof}
    values |= _effects(counts, alpha) | sizes
    if (expected < 5).mean() > 0.2 or expected.min() < 1:
        warnings.append(
            f"{(expected < 5).sum()} of {expected.size} cells expect fewer than 5 rows, so the p-value is "
            "unreliable. Merge rare categories, or use kit.fisher."
        )
    test = f"chi-square({dof}) = {number(statistic)}" + (" with Yates' correction" if corrected else "")
    extras: dict[str, Any] = dict.fromkeys(("chi2", "chi_square", "chi2_statistic", "chi2_stat"), statistic)
    extras["expected"] = extras["expected_freq"] = pd.DataFrame(
        expected, index=table.index, columns=table.columns
    )
    return _result(table, values, test, warnings, extras)


@kit_function(**_SYNONYMS)
def fisher(
    df: pd.DataFrame,
    row: "Column | None" = None,
    column: "Column | None" = None,
    *,
    alternative: str = "two-sided",
    alpha: float = 0.05,
) -> KitResult:
    """Fisher's exact test. Beyond 2×2, the p-value comes from a seeded simulation."""
    alternative = choose_alternative(alternative)
    table, sizes, warnings = _observed(df, row, column)
    counts = table.to_numpy()
    if counts.shape == (2, 2):
        statistic, p_value = stats.fisher_exact(counts, alternative=alternative)
        if not counts.all():
            warnings.append("A cell is empty, so the odds ratio is 0 or infinite and has no interval.")
    elif alternative != "two-sided" or counts.size > 400:
        raise ValueError("Beyond 2×2, Fisher's test is two-sided and takes 400 cells. Use kit.chi_square.")
    else:
        method = stats.MonteCarloMethod(n_resamples=_SIMULATIONS, rng=np.random.default_rng(0))
        statistic, p_value = (np.asarray(item).item() for item in stats.fisher_exact(counts, method=method))
        warnings.append(
            f"The p-value is estimated from {_SIMULATIONS:,} simulated tables, so is at least 5e-5."
        )
    values = {"statistic": statistic, **significance(p_value, alpha)} | _effects(counts, alpha) | sizes
    extras = {"odds_ratio": statistic} if counts.shape == (2, 2) else {}
    return _result(table, values, f"Fisher's exact test, {alternative}", warnings, extras)
