"""Where a synonym is a library's own name for a function, it means what it does there or refuses the call.

It refuses, rather than follow the library, wherever a stored tool would otherwise get another answer.
"""

from collections.abc import Callable
from typing import Any

import pandas as pd

from toolkiln.kit._calling import holds_numbers, require_same_order
from toolkiln.kit._result import KitResult

_NO_INTERCEPT = (
    "statsmodels' {0}(y, X) fits no intercept, and the kit does. "
    "Call kit.{1}(df, y='outcome', x=['predictor'])."
)
_GOODNESS_OF_FIT = (
    "scipy's chisquare tests counts against expected ones: for that, call scipy.stats.chisquare. "
    "To test two columns for independence, call kit.chi_square(df, row='...', column='...')."
)
# With columns and no table, these are the library's call, and it computes something else.
_NEED_A_TABLE = {
    "ols": _NO_INTERCEPT.format("OLS", "linear_regression"),
    "logit": _NO_INTERCEPT.format("Logit", "logistic_regression"),
    "chisquare": _GOODNESS_OF_FIT,
    "correlate": "NumPy's correlate is a sliding product. For r, call kit.correlation(df, x='...', y='...').",
    "describe": (
        "scipy's describe does not correct skewness and kurtosis for bias, and the kit does. "
        "Call kit.summary(df, value='...'), or scipy.stats.describe."
    ),
}
_PAIRED_BY_POSITION = ("pearsonr", "spearmanr", "kendalltau", "linregress", "ttest_rel")
_POSITIONS = {
    "linregress": (),
    "tukey_hsd": (),
    "tukeyhsd": (),
    "chi2_contingency": ("statistic", "p_value", "dof", "expected"),
}
_OF_EACH_PAIR = dict.fromkeys(
    ("statistic", "pvalue", "reject"),
    "Each pair's difference and p_adjusted are in the table result.posthoc. "
    "The ANOVA's are result.f and result.p_value.",
)
_NAMES = {*_NEED_A_TABLE, *_PAIRED_BY_POSITION, *_POSITIONS, "anova_oneway", "pie"}


def _objection(name: str, args: tuple[Any, ...], keywords: dict[str, Any]) -> str | None:
    given = [*args, *keywords.values()]
    has_table = bool(given) and isinstance(given[0], pd.DataFrame)
    if name == "linregress" and len(args) > has_table:
        return (
            "scipy's linregress takes x first, and the kit's regression y. Name them: "
            "kit.linear_regression(df, y='outcome', x='predictor'), or call scipy.stats.linregress(x, y)."
        )
    if name == "anova_oneway" and "welch" not in keywords:
        return (
            "statsmodels' anova_oneway is Welch's test, and the kit's default is not. "
            "Call kit.anova(df, value='...', group='...', welch=True or False)."
        )
    if name == "chisquare" and len(given) == 1:
        return _GOODNESS_OF_FIT
    if (
        name == "pie"
        and args
        and holds_numbers(args[0])
        and not getattr(getattr(args[0], "index", None), "name", None)
    ):
        return "matplotlib's pie takes sizes first. Call kit.pie_chart(df, group='labels', value='sizes')."
    return None if has_table or {"df", "data"} & keywords.keys() else _NEED_A_TABLE.get(name)


def as_in_its_library(name: str, function: Callable[..., KitResult]) -> Callable[..., KitResult]:
    name = name.lower()
    if name not in _NAMES:
        return function

    def call(*args: Any, **keywords: Any) -> KitResult:
        if objection := _objection(name, args, keywords):
            raise TypeError(objection)
        if name in _PAIRED_BY_POSITION:
            require_same_order(*args, *keywords.values())
        result = function(*args, **keywords)
        result.positions = _POSITIONS.get(name, result.positions)
        result.withheld = _OF_EACH_PAIR if name.startswith("tukey") else {}
        return result

    call.__name__ = name
    return call
