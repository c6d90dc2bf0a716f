"""The result objects of scipy, statsmodels and scikit-learn as plain named parts."""

import dataclasses
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from toolkiln.runtime.plain import SEQUENCES, is_scalar

_FIT_STATISTICS = {
    "r_squared": "rsquared",
    "adjusted_r_squared": "rsquared_adj",
    "pseudo_r_squared": "prsquared",
    "f_statistic": "fvalue",
    "f_p_value": "f_pvalue",
    "likelihood_ratio_p_value": "llr_pvalue",
    "n": "nobs",
    "log_likelihood": "llf",
    "aic": "aic",
    "bic": "bic",
}
_COEFFICIENT_COLUMNS = {"std_error": "bse", "statistic": "tvalues", "p_value": "pvalues"}
# Results that keep these behind properties, where `vars` does not see them.
_PROPERTIES = ("statistic", "pvalue", "params", "observed", "trend", "seasonal", "resid")


def named_parts(thing: Any) -> dict[str, Any] | None:
    """None for an object that is not a record of results."""
    library = type(thing).__module__.partition(".")[0]
    if library == "statsmodels" and (parts := _statsmodels_parts(thing)):
        return parts
    if library == "sklearn" and hasattr(thing, "fit"):
        return _fitted_attributes(thing) or None
    if isinstance(thing, tuple) and hasattr(thing, "_fields"):
        names = (*thing._fields, *getattr(thing, "_extra_fields", ()))
    elif dataclasses.is_dataclass(thing):
        names = tuple(field.name for field in dataclasses.fields(thing))
    elif isinstance(thing, SimpleNamespace):
        names = tuple(vars(thing))
    elif library in ("scipy", "statsmodels") and _is_named_like_a_result(thing):
        names = (*_PROPERTIES, *getattr(thing, "__dict__", ()))
    else:
        return None
    if library not in ("scipy", "statsmodels"):
        return {name: getattr(thing, name) for name in names}
    parts = {name: _attribute(thing, name) for name in names if not name.startswith("_") and name != "tuple"}
    return {name: part for name, part in parts.items() if _is_data(part)} or None


def _is_named_like_a_result(thing: Any) -> bool:
    name = type(thing).__name__
    return not isinstance(thing, Mapping) and any(word in name for word in ("Result", "Holder", "Bunch"))


def _is_data(part: Any) -> bool:
    return part is not None and (
        is_scalar(part) or isinstance(part, (*SEQUENCES, dict, pd.Series, pd.DataFrame))
    )


def _attribute(thing: Any, name: str) -> Any:
    # statsmodels computes these on demand, and raises where one is undefined for the model.
    try:
        return getattr(thing, name)
    except (AttributeError, NotImplementedError, ValueError):
        return None


def _statsmodels_parts(thing: Any) -> dict[str, Any] | None:
    kind = type(thing).__name__
    if kind == "AnovaResults":
        return {"anova": thing.anova_table}
    if kind == "TukeyHSDResults":
        first, second = np.triu_indices(len(thing.groupsunique), 1)
        pairs = {
            "group1": thing.groupsunique[first],
            "group2": thing.groupsunique[second],
            "mean_difference": thing.meandiffs,
            "p_value": thing.pvalues,
            "ci_low": thing.confint[:, 0],
            "ci_high": thing.confint[:, 1],
            "reject": thing.reject,
        }
        return {"comparisons": pd.DataFrame(pairs)}
    if hasattr(thing, "model") and isinstance(
        _attribute(thing, "params"), np.ndarray | pd.Series | pd.DataFrame
    ):
        return _fit_parts(thing)
    if kind.startswith("PredictionResults"):
        return {"predictions": thing.summary_frame()}
    return None


def _fit_parts(fit: Any) -> dict[str, Any]:
    found = {name: _attribute(fit, attribute) for name, attribute in _FIT_STATISTICS.items()}
    parts = {name: value for name, value in found.items() if value is not None and np.ndim(value) == 0}
    if "n" in parts:
        parts["n"] = int(parts["n"])
    columns = {"coefficient": fit.params}
    columns |= {name: _attribute(fit, attribute) for name, attribute in _COEFFICIENT_COLUMNS.items()}
    columns = {name: column for name, column in columns.items() if column is not None}
    if np.ndim(fit.params) > 1:  # One set of coefficients for each outcome.
        return parts | columns
    table = pd.DataFrame(columns)
    if "std_error" in columns:
        table[["ci_low", "ci_high"]] = np.asarray(fit.conf_int())
    terms = _attribute(fit.model, "exog_names")
    if isinstance(fit.params, np.ndarray) and terms is not None and len(terms) == len(table):
        table.index = terms
    return parts | {"coefficients": table.rename_axis("term")}


def _fitted_attributes(estimator: Any) -> dict[str, Any]:
    """What scikit-learn learnt from the data is named with a trailing underscore."""
    names = [name for name in (*vars(estimator), "feature_importances_") if name[-1] == "_" != name[0]]
    parts = {name[:-1]: _attribute(estimator, name) for name in names if not name.startswith("estimator")}
    return {name: part for name, part in parts.items() if _is_data(part)}
