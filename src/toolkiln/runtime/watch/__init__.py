"""Light watchers on pandas that notice what makes an answer wrong while it looks right."""

from toolkiln.runtime.watch.record import MAIN_TABLE
from toolkiln.runtime.watch.watcher import Watch, install_watchers

__all__ = ["MAIN_TABLE", "Watch", "install_watchers"]
