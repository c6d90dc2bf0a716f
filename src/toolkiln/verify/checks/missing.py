"""Finds results that are missing, in whole or where it matters."""

import re
from collections.abc import Iterator

from toolkiln.prompts.rendering import as_data
from toolkiln.toolcode.syntax import called_name, is_number
from toolkiln.verify.context import Context, checker
from toolkiln.verify.finding import Finding, doubt, error
from toolkiln.verify.values import atoms_of

_STATISTIC = re.compile(
    r"corr|corrcoef|pearsonr|spearmanr|kendalltau|ttest_\w+|f_oneway|kruskal|mannwhitneyu|wilcoxon|ranksums|"
    r"shapiro|normaltest|kstest|ks_2samp|levene|bartlett|linregress|skew|kurtosis|skewness|regr_\w+"
)


@checker("result is not empty")
def empty_result(context: Context) -> Iterator[Finding]:
    result = context.result
    if result.plots:
        return
    # A table's first column is usually its labels, which are there even when every figure is missing.
    cells = [cell for t in result.tables for row in t.rows for cell in (row[1:] if len(row) > 1 else row)]
    figures = [*atoms_of(result.values), *cells]
    if context.observations.returned_none:
        yield error("run returned nothing. End it with return and the answer.")
    elif figures and all(figure is None for figure in figures):
        yield error(
            "Every value in the result is missing (NaN). "
            "A filter that keeps no rows, or empty cells, may be the cause."
        )


@checker("statistics are defined")
def undefined_statistics(context: Context) -> list[Finding] | None:
    """Doubts a statistic that is NaN: comparisons with it are false, so a verdict from it looks sound."""
    values = context.result.values
    called = [*map(called_name, context.parsed.nodes), *(context.sql.functions if context.sql else ())]
    calculates = any(map(_STATISTIC.fullmatch, called))
    # The kit refuses for itself. Of many figures, such as one for each group, some may be undefined.
    if not calculates or "rows_dropped" in values or len(values) > 6:
        return None
    advice = "If empty cells are the cause, use dropna() for that statistic alone."
    if context.sql:
        advice = "Too few rows, or a column with one value, may be the cause."
    undefined = [name for name, value in values.items() if value is None and not _is_plain_gap(context, name)]
    return [doubt(f"{as_data(name)} is undefined (NaN). {advice}") for name in undefined[:1]]


def _is_plain_gap(context: Context, name: str) -> bool:
    """Whether it is one column's or group's figure among others, with no verdict and no empty cell to blame.

    A constant column has no correlation, and a group of one row no skewness.
    """
    columns, values = context.columns, context.result.values.values()
    used = [column for column in columns.values() if column.name in (name, *context.columns_used)]
    labelled = name in columns or any(name in map(str, column.values) for column in used)
    only_figures = all(value is None or is_number(value) for value in values)
    return labelled and only_figures and not any(column.missing for column in used)
