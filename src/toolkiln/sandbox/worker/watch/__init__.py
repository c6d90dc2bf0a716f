"""Light watchers and guards on pandas, against what makes an answer wrong while it looks right."""

from toolkiln.sandbox.worker.watch.figures import install_figure_watchers
from toolkiln.sandbox.worker.watch.numpy_calls import with_checks
from toolkiln.sandbox.worker.watch.record import MAIN_TABLE
from toolkiln.sandbox.worker.watch.watcher import Watch

__all__ = ["MAIN_TABLE", "Watch", "install_figure_watchers", "with_checks"]
