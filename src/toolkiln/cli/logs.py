"""Sends the log to standard error and to the log file, without secrets or terminal escapes."""

import logging
import logging.handlers
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from toolkiln.cli.terminal import quietly
from toolkiln.disk import make_private
from toolkiln.errors import SettingsError
from toolkiln.settings import load_settings
from toolkiln.settings.secrets import Scrubber, ScrubbingFormatter

MOST_LOG_BYTES = 5_000_000
OLDER_LOGS_KEPT = 2


@contextmanager
def logging_to(*, quiet: bool, verbose: bool, debug: bool) -> Iterator[Callable[[str], str]]:
    """Logs to the terminal and the log file while the block runs. Yields a function that redacts secrets."""
    try:
        settings = load_settings()
        make_private(settings.home)
    except SettingsError:
        settings = None  # The command reports it.
    redact: Callable[[str], str] = Scrubber(settings) if settings else str
    screen = _ScreenHandler()
    screen.setLevel("DEBUG" if debug else "INFO" if verbose else "ERROR" if quiet else "WARNING")
    screen.setFormatter(ScrubbingFormatter("%(levelname)s %(message)s", redact))
    handlers: list[logging.Handler] = [screen]
    if settings:
        file = _FileHandler(
            settings.log_file, maxBytes=MOST_LOG_BYTES, backupCount=OLDER_LOGS_KEPT, delay=True
        )
        file.setLevel(settings.logging.level)
        file.setFormatter(
            ScrubbingFormatter("%(asctime)s %(process)d %(levelname)s %(name)s: %(message)s", redact)
        )
        handlers.append(file)
    # Libraries keep the root's level, so only their warnings get through.
    root, ours = logging.getLogger(), logging.getLogger("toolkiln")
    ours.setLevel(min(handler.level for handler in handlers))
    for handler in handlers:
        root.addHandler(handler)
    try:
        with quietly(quiet):
            yield redact
    finally:
        ours.setLevel(logging.NOTSET)
        for handler in handlers:
            root.removeHandler(handler)
            with suppress(OSError):
                handler.close()


class _ScreenHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError, ValueError):
            # Looked up each time: a live display swaps the stream while it runs.
            print(self.format(record), file=sys.stderr, flush=True)


class _FileHandler(logging.handlers.RotatingFileHandler):
    def _open(self) -> Any:
        path = Path(self.baseFilename)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)
        return path.open("a", encoding="utf-8", errors="backslashreplace")

    def handleError(self, record: logging.LogRecord) -> None:
        """A full or read-only disk must not stop the work; `toolkiln doctor` reports it."""
