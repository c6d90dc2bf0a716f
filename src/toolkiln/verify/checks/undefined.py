"""A statistic that came out NaN. Every comparison with it is false, so a verdict from it looks sound."""

import re

from toolkiln.toolcode.outline import Outline
from toolkiln.toolcode.syntax import called_name
from toolkiln.tools.result import Result

_STATISTIC = re.compile(
    r"corr|corrcoef|pearsonr|spearmanr|kendalltau|ttest_\w+|f_oneway|kruskal|mannwhitneyu|wilcoxon|ranksums|"
    r"shapiro|normaltest|kstest|ks_2samp|levene|bartlett|linregress|skew|kurtosis"
)


def undefined_statistics(outline: Outline, result: Result) -> list[str]:
    calculates = any(_STATISTIC.fullmatch(called_name(node) or "") for node in outline.nodes)
    # The kit refuses for itself. Of many figures, such as one for each group, some may be undefined.
    if not calculates or "rows_dropped" in result.values or len(result.values) > 6:
        return []
    return [name for name, value in result.values.items() if value is None]
