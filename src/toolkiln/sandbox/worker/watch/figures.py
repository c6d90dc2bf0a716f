"""Keeps the charts that code shows or saves as a script would, and may then close."""

import functools
import os
from typing import Any

from toolkiln.sandbox.worker.results.charts import close_figures, open_figures
from toolkiln.sandbox.worker.watch.record import Record


@functools.cache
def install_figure_watchers() -> None:
    from matplotlib import pyplot
    from matplotlib.figure import Figure

    save, show = Figure.savefig, pyplot.show

    @functools.wraps(save)
    def saved(figure: Any, fname: Any, **kwargs: Any) -> None:
        if Record.current is not None and isinstance(fname, str | os.PathLike):
            Record.current.charts.add(figure)  # A file of its own would vanish with the sandbox.
        else:
            save(figure, fname, **kwargs)

    @functools.wraps(show)
    def shown(*args: Any, **kwargs: Any) -> None:
        if Record.current is None:
            show(*args, **kwargs)
            return
        for figure in open_figures():
            Record.current.charts.add(figure)
        close_figures()  # As in a notebook, the next plot starts a new chart.

    Figure.savefig, pyplot.show = saved, shown  # type: ignore[method-assign, assignment]
