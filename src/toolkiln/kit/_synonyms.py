"""Other names that callers give the kit's functions."""

from collections.abc import Callable
from typing import Any

from toolkiln.kit._borrowed import as_in_its_library
from toolkiln.kit._calling import nearest, squash

_SYNONYMS = {
    "anova": "onewayanova anovaoneway foneway twowayanova",
    "ttest": "twosamplettest independentttest onesamplettest ttest1samp",
    "mann_whitney": "mannwhitneyu ranksum wilcoxonranksum",
    "wilcoxon": "wilcoxonsignedrank signedrank",
    "kruskal": "kruskalwallis",
    "chi_square": "chi2 chisq chisquared chi2contingency",
    "fisher": "fisherexact fishersexact",
    "correlation": "corr correlate correlations correlationmatrix corrmatrix",
    "linear_regression": "regression ols linregress linreg lm multipleregression",
    "logistic_regression": "logistic logit",
    "normality": "checknormality",
    "equal_variances": "equalvariance homogeneity",
    "outliers": "outlier detectoutliers findoutliers",
    "summary": "describe summarize summarise summarystats summarystatistics",
    "trend": "trends timeseries timetrend",
    "histogram": "hist distribution",
    "bar_chart": "bar",
    "line_chart": "line",
    "box_plot": "box",
    "pie_chart": "pie",
    "heatmap": "correlationheatmap corrheatmap",
}
# Names that also say how the function is to be called.
_PRESETS: dict[str, tuple[str, dict[str, object]]] = {
    "tukey tukeyhsd": ("anova", {"posthoc": "tukey"}),
    "gameshowell": ("anova", {"posthoc": "games-howell", "welch": True}),
    "welchanova": ("anova", {"welch": True}),
    "welchttest": ("ttest", {"equal_var": False}),
    "studentttest ttestind": ("ttest", {"equal_var": True}),
    "pairedttest ttestrel ttestpaired": ("ttest", {"paired": True}),
    "dunn": ("kruskal", {"posthoc": "dunn"}),
    "pearson pearsonr pearsoncorrelation": ("correlation", {"method": "pearson"}),
    "spearman spearmanr spearmancorrelation": ("correlation", {"method": "spearman"}),
    "kendall kendalltau": ("correlation", {"method": "kendall"}),
    "shapiro shapirowilk": ("normality", {"method": "shapiro"}),
    "normaltest": ("normality", {"method": "dagostino"}),
    "levene": ("equal_variances", {"method": "levene"}),
    "bartlett": ("equal_variances", {"method": "bartlett"}),
}


def _preset(function: Callable[..., Any], name: str, preset: dict[str, object]) -> Callable[..., Any]:
    def call(*args: Any, **keywords: Any) -> Any:
        return function(*args, **(preset | keywords))

    call.__name__ = name
    return call


def find_function(name: str, functions: dict[str, Callable[..., Any]]) -> Callable[..., Any]:
    full = squash(name)
    bare = full.removeprefix("plot").removesuffix("test").removesuffix("chart").removesuffix("plot")
    for spelling in (full, bare):
        for known, function in functions.items():
            if spelling in (squash(known), *_SYNONYMS.get(known, "").split()):
                return as_in_its_library(name, function)
        for spellings, (known, preset) in _PRESETS.items():
            if spelling in spellings.split():
                return as_in_its_library(name, _preset(functions[known], name, preset))
    raise AttributeError(
        f"kit has no {name!r}.{nearest(name, functions)} It has: {', '.join(functions)}. "
        "For anything else, use pandas, scipy.stats or statsmodels."
    )
