"""Pieces of the sentence that each result carries."""

import math
from collections.abc import Mapping
from typing import Any


def number(value: float) -> str:
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"


def verdict(p_value: float, alpha: float) -> dict[str, Any]:
    if math.isnan(p_value):
        raise ValueError("The test is undefined for these values. Check them for too little variation.")
    return {"p_value": p_value, "significant": bool(p_value < alpha)}


def differs(significant: bool, alternative: str = "two-sided") -> str:
    """Worded to be followed by the thing compared with."""
    if alternative == "two-sided":
        return "differs significantly from" if significant else "does not differ significantly from"
    return f"is {'' if significant else 'not '}significantly {alternative} than"


def varies(significant: bool) -> str:
    return "differs significantly" if significant else "does not differ significantly"


def evidence(values: Mapping[str, Any], *parts: str, n_label: str = "n") -> str:
    """The bracket that ends a sentence: the given parts, then p, n and the rows dropped."""
    shown = list(parts)
    if (p_value := values.get("p_value")) is not None:
        shown.append(f"p = {p_value:.3g}" if p_value >= 1e-300 else "p < 1e-300")
    shown.append(f"{n_label} = {values['n']:,}")
    if values["rows_dropped"]:
        shown.append(f"{values['rows_dropped']:,} incomplete row(s) dropped")
    return f"({', '.join(shown)})."
