"""Finds the figures that a run drew and saves them as PNG files."""

import sys
from pathlib import Path
from typing import Any

MAX_PLOTS = 20
MAX_PLOT_PIXELS = 4_000  # Along the longer side.
_DOTS_PER_INCH = 110


def figure_of(thing: Any) -> Any | None:
    """The figure that an Axes, artist or seaborn grid belongs to."""
    artists = sys.modules.get("matplotlib.artist")
    if artists is None:
        return None
    if type(thing).__module__ == "seaborn._core.plot":
        return (thing.plot() if type(thing).__name__ == "Plot" else thing)._figure
    if type(thing).__module__.startswith("seaborn."):
        thing = getattr(thing, "figure", None)
    return thing.get_figure(root=True) if isinstance(thing, artists.Artist) else None


def open_figures() -> list[Any]:
    helpers = sys.modules.get("matplotlib._pylab_helpers")
    managers = helpers.Gcf.get_all_fig_managers() if helpers else []
    return [manager.canvas.figure for manager in sorted(managers, key=lambda manager: manager.num)]


def close_figures() -> None:
    if open_figures():
        sys.modules["matplotlib.pyplot"].close("all")


class Charts:
    def __init__(self, folder: Path | None) -> None:
        """Without a folder, charts are listed but not drawn."""
        self._folder = folder
        self._seen: list[Any] = []
        self.plots: list[dict[str, str]] = []
        self.warnings: list[str] = []

    def add(self, figure: Any) -> None:
        if not _has_content(figure) or (figure in self._seen and not figure.stale):
            return
        if len(self.plots) == MAX_PLOTS:
            self.warnings.append(f"Only the first {MAX_PLOTS} charts were kept.")
            return
        name = f"chart_{len(self.plots) + 1}.png"
        if self._folder is not None:
            self._save(figure, self._folder / name)
        self.plots.append({"path": name, "mime_type": "image/png"})
        self._seen.append(figure)
        figure.stale = False  # Drawing on it again makes it a new chart.

    def _save(self, figure: Any, path: Path) -> None:
        from toolkiln.kit.fonts import prepare_figure

        self.warnings += prepare_figure(figure)
        dots = min(_DOTS_PER_INCH, MAX_PLOT_PIXELS / max(figure.get_size_inches()))
        with path.open("wb") as file:
            figure.savefig(file, format="png", dpi=dots, bbox_inches="tight")


def _has_content(figure: Any) -> bool:
    """Whether anything is drawn. `plt.figure()` before a pandas plot leaves a blank figure behind."""
    drawn = any(axes.has_data() or axes.texts or axes.tables or axes.get_title() for axes in figure.axes)
    return bool(drawn or figure.texts or figure.images)
