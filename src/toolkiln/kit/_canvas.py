"""What all charts share: the figure, its labels, and its way into a result."""

from typing import Any, TypedDict

import pandas as pd

from toolkiln.kit._result import KitResult
from toolkiln.kit.fonts import prepare_figure

MOST_CATEGORIES = 30
MOST_SERIES = 10  # The colour cycle's length: beyond it, two series look the same.


class Labels(TypedDict, total=False):
    title: str
    xlabel: str
    ylabel: str


def new_axes(height: float = 5.0) -> Any:
    # Through pyplot, so that plt.title() and plt.show() work on it and it is found even if not returned.
    from matplotlib import pyplot

    _, axes = pyplot.subplots(figsize=(8, height), layout="constrained")
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_axisbelow(True)
    return axes


def short(label: object, most: int = 36) -> str:
    """One line, cut in the middle, since long labels often differ only at the end."""
    text = " ".join(str(label).split())
    if isinstance(label, pd.Timestamp):
        text = text.removesuffix(" 00:00:00")
    if any(character >= "\u2e80" for character in text):
        most = most * 3 // 5  # These scripts are about twice as wide.
    return text if len(text) <= most else f"{text[: most * 2 // 3]}…{text[-(most // 3 - 1) :]}"


def lies_flat(labels: list[Any]) -> bool:
    """Whether the labels fit side by side under a chart."""
    return len(labels) * (max(len(short(label).encode()) for label in labels) + 2) <= 85


def category_axes(labels: list[Any]) -> tuple[Any, bool]:
    """Axes for one slot a label, and whether the slots run across (True) or down."""
    across = lies_flat(labels)
    return new_axes(5.0 if across else max(4.0, 1.5 + 0.25 * len(labels))), across


def name_categories(axes: Any, labels: list[Any], across: bool) -> None:
    (axes.xaxis if across else axes.yaxis).set_ticks(range(len(labels)), [short(label) for label in labels])
    (axes.yaxis if across else axes.xaxis).grid(alpha=0.3)
    if not across:
        axes.set_ylim(len(labels) - 0.4, -0.6)


def add_legend(axes: Any, handles: list[Any], labels: list[Any], title: str) -> None:
    names = [short(label, 24) for label in labels]
    axes.legend(
        handles, names, title=short(title, 24), loc="upper left", bbox_to_anchor=(1, 1), frameon=False
    )


def largest(sizes: Any, most: int, name: str, warnings: list[str]) -> list[int]:
    """The places of the `most` largest groups, in their own order."""
    if len(sizes) > most:
        warnings.append(f"The chart names only the {most} largest of {len(sizes):,} groups of {name!r}.")
    return sorted(sorted(range(len(sizes)), key=lambda place: -sizes[place])[:most])


def finish(axes: Any, result: KitResult, labels: Labels, title: str, xlabel: str, ylabel: str) -> KitResult:
    from matplotlib.ticker import ScalarFormatter

    axes.figure.suptitle(labels.get("title") or short(title, 75))
    axes.set_xlabel(labels.get("xlabel") or short(xlabel, 70))
    axes.set_ylabel(labels.get("ylabel") or short(ylabel, 45))
    for axis in (axes.xaxis, axes.yaxis):
        if isinstance(formatter := axis.get_major_formatter(), ScalarFormatter):
            formatter.set_useOffset(False)
            low, high = axis.get_view_interval()
            if 1e4 <= max(abs(low), abs(high)) < 1e15 and abs(high - low) > 100:
                axis.set_major_formatter("{x:,.0f}")
                if axis is axes.xaxis:
                    axes.locator_params(axis="x", nbins=5)
    result.warnings += prepare_figure(axes.figure)
    result.figures.append(axes.figure)
    return result
