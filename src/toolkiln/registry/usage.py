"""How often each tool has run. Counts are saved in the background, so a run never waits for the disk."""

import atexit
import logging
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from toolkiln.errors import StorageError
from toolkiln.registry.database import Database
from toolkiln.registry.files import DamagedStoreError
from toolkiln.registry.history import now

FORMAT = 1
SAVE_AFTER_SECONDS = 1.0
logger = logging.getLogger(__name__)


class Usage:
    """Run counts. A fault in their file is logged, and never fails a call."""

    def __init__(self, path: Path) -> None:
        self._database = Database(path, FORMAT)
        self._unsaved: Counter[str] = Counter()
        self._timer: threading.Timer | None = None
        self._counting = threading.Lock()
        self._saving = threading.Lock()

    def count(self, name: str, runs: int) -> None:
        with self._counting:
            self._unsaved[name] += runs
            if self._timer is None:
                self._timer = threading.Timer(SAVE_AFTER_SECONDS, self.save)
                self._timer.daemon = True
                self._timer.start()
                atexit.register(self.save)

    def save(self) -> None:
        with self._saving:
            with self._counting:
                counts, self._unsaved = self._unsaved, Counter()
                if self._timer is not None:
                    self._timer.cancel()
                    self._timer = None
                    atexit.unregister(self.save)
            if counts:
                self._add(counts)

    def _add(self, counts: Counter[str]) -> None:
        with self._logged_errors(), closing(self._database.connect("rwc")) as connection:
            connection.execute("BEGIN IMMEDIATE")
            if not connection.execute("SELECT 1 FROM sqlite_master").fetchall():
                connection.execute(
                    "CREATE TABLE uses (name TEXT PRIMARY KEY COLLATE NOCASE, runs INTEGER, last_run TEXT)"
                )
                connection.execute(f"PRAGMA user_version = {FORMAT}")
            self._database.format_of(connection)
            connection.executemany(
                "INSERT INTO uses VALUES (?, ?, ?) ON CONFLICT (name)"
                " DO UPDATE SET runs = runs + excluded.runs, last_run = excluded.last_run",
                [(name, runs, now()) for name, runs in counts.items()],
            )
            connection.commit()

    def of(self, name: str) -> tuple[int, str | None]:
        """The number of runs, and when the last one was."""
        self.save()
        rows = self._select("SELECT runs, last_run FROM uses WHERE name = ?", name)
        return rows[0] if rows else (0, None)

    def most_used(self, limit: int) -> list[str]:
        self.save()
        # A month without a run halves a tool's weight, so last year's favourites make way.
        weight = "runs / (1 + (julianday('now') - julianday(last_run)) / 30)"
        return [
            name for (name,) in self._select(f"SELECT name FROM uses ORDER BY {weight} DESC LIMIT ?", limit)
        ]

    def set_aside_if_damaged(self) -> Path | None:
        with self._database.errors():
            try:
                if self._has_content():
                    self._database.examine(every_page=True)
            except DamagedStoreError:
                return self._database.set_aside()
        return None

    def _select(self, sql: str, value: object) -> list[Any]:
        if self._has_content():
            with self._logged_errors(), closing(self._database.connect()) as connection:
                self._database.format_of(connection)
                return connection.execute(sql, (value,)).fetchall()
        return []

    def _has_content(self) -> bool:
        with suppress(OSError):
            return self._database.path.stat().st_size > 0
        return False

    @contextmanager
    def _logged_errors(self) -> Iterator[None]:
        try:
            with self._database.errors():
                yield
        except StorageError as error:
            logger.warning("Usage counts are not being kept. %s", error)
