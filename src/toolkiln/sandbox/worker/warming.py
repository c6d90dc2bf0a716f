"""Pays once, before any fork, for the imports and caches that every run would otherwise pay for."""

import functools
import importlib
import io
from pathlib import Path

import numpy as np
import pandas as pd

from toolkiln.sandbox.worker.execution import execute
from toolkiln.sandbox.worker.watch import install_figure_watchers

_LIBRARIES = (
    "scipy.stats", "scipy.optimize", "statsmodels.api", "statsmodels.formula.api",
    "statsmodels.stats.multicomp", "sklearn.cluster", "sklearn.decomposition", "sklearn.ensemble",
    "sklearn.linear_model", "sklearn.metrics", "sklearn.model_selection", "sklearn.preprocessing",
    "matplotlib.pyplot", "seaborn",
)  # fmt: skip
_EXERCISE = """
def run(df, value: str = "amount", group: str = "kind"):
    some = df[(df[group] == "a") & (df[value] > 1) | df[group].str.contains("b")]
    str(some.head())
    return {
        "mean": some[value].mean(),
        "groups": df.groupby(group)[value].agg(["mean", "sum", "std", "median"]),
        "sums": df.groupby(group)[value].sum().sort_values(),
        "counts": df[group].value_counts(),
        "months": df.groupby(df["day"].dt.to_period("M")).size(),
        "query": df.query("amount > 3").nlargest(2, value),
        "described": df.describe(),
        "joined": df.merge(df[[group]].drop_duplicates()).pivot_table(value, group),
    }
"""


def warm_up(full: bool = True) -> None:
    """Starts no thread, so the process stays safe to fork.

    Without `full` it prepares for pandas and NumPy alone; a later call adds the rest.
    """
    _exercise_pandas()
    if full:
        importlib.import_module("matplotlib").use("Agg")
        for name in _LIBRARIES:
            importlib.import_module(name)
        install_figure_watchers()
        _exercise_kit()
        _draw_once()


@functools.cache
def _exercise_pandas() -> None:
    for name in ("pyarrow.compute", "encodings.utf_8_sig"):
        importlib.import_module(name)
    frame = pd.DataFrame(
        {"kind": list("abc") * 4, "amount": np.arange(12.0), "day": pd.date_range("2024-01-25", periods=12)}
    )
    outcome = execute(
        code=_EXERCISE, kind="tool", frame=frame, tables={}, arguments={}, output_dir=Path(), keep_files=False
    )
    if outcome["fault"]:
        raise RuntimeError(f"The installed pandas cannot run a simple tool: {outcome['fault']['message']}")


def _exercise_kit() -> None:
    from toolkiln import kit

    rows = np.arange(24)
    for groups in range(2, 7):  # Tukey's distribution is tabulated once for each number of groups.
        frame = pd.DataFrame({"kind": (rows % groups).astype(str), "amount": rows**2 % 7})
        kit.anova(frame, "amount", "kind", posthoc="tukey")


def _draw_once() -> None:
    from matplotlib import pyplot

    from toolkiln.kit.fonts import prepare_figure

    figure, axes = pyplot.subplots(figsize=(2, 2))
    axes.bar(["a", "b"], [1, 2])
    prepare_figure(figure)
    figure.savefig(io.BytesIO(), format="png")
    pyplot.close(figure)
