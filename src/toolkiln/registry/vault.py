"""Opens, locks and refills the index of a home that several processes share."""

import hashlib
import logging
import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from toolkiln.errors import StorageError
from toolkiln.registry.change import Change, relative
from toolkiln.registry.database import WAIT_SECONDS, Database
from toolkiln.registry.files import ToolFiles
from toolkiln.registry.formats import DamagedStoreError, Format
from toolkiln.registry.history import History
from toolkiln.registry.index import Index
from toolkiln.settings import Settings

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Rebuilt:
    tools: int
    problems: list[str]


class Vault:
    def __init__(self, settings: Settings, stored_format: Format) -> None:
        self.files = ToolFiles(settings.active_dir, stored_format)
        self._listing = settings.registry_listing
        self._lock_file = settings.home / "registry.lock"
        self._database = Database(settings.home / _index_name(settings), stored_format.number)
        self._reader: sqlite3.Connection | None = None
        self._reader_file: int | None = None
        self._reader_lock = threading.Lock()
        self._known_sound = False

    @contextmanager
    def reading(self) -> Iterator[Index]:
        """One consistent view of the index. It never waits for a writer."""
        with self._reader_lock, self._database.errors():
            if self._reader is None or self._reader_file != self._file_identity():
                self._reader = self._reopen()
            self._reader.execute("BEGIN")
            try:
                self._database.format_of(self._reader)
                yield Index(self._reader)
            finally:
                self._reader.rollback()

    @contextmanager
    def changing(self) -> Iterator[Change]:
        with self._database.errors(), self._locked():
            if not self._database.path.exists() or self._examine() < self._database.known_format:
                for problem in self._refill().problems:
                    logger.warning(problem)
            with self._change() as change:
                change.recover()
                yield change

    def rebuild(self) -> Rebuilt:
        self.close()
        with self._database.errors(), self._locked():
            damaged = False
            if self._database.path.exists():
                try:
                    if self._database.examine(every_page=True) == self._database.known_format:
                        with self._change() as change:
                            change.recover()
                except DamagedStoreError:
                    damaged = True
            return self._refill(damaged)

    def close(self) -> None:
        with self._reader_lock:
            self._close_reader()

    def _close_reader(self) -> None:
        if self._reader is not None:
            self._reader.close()
            self._reader = None

    def _file_identity(self) -> int | None:
        try:
            return self._database.path.stat().st_ino
        except FileNotFoundError:
            return None

    def _reopen(self) -> sqlite3.Connection:
        self._close_reader()
        usable = self._database.path.exists() and self._database.examine() == self._database.known_format
        if not usable or self.files.pending.exists() or not self._listing.exists():
            with self.changing() as change:
                if not self._listing.exists():
                    change.write_listing()
        self._reader_file = self._file_identity()
        return self._database.connect()

    def _examine(self) -> int:
        """Reads every page before this process first writes, which start-up could not afford."""
        found = self._database.examine(every_page=not self._known_sound)
        self._known_sound = True
        return found

    @contextmanager
    def _change(self) -> Iterator[Change]:
        with closing(self._database.connect()) as connection:
            connection.execute("PRAGMA synchronous = FULL")
            yield Change(connection, self.files, self._listing)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        import filelock

        self._lock_file.parent.mkdir(parents=True, exist_ok=True)
        try:
            with filelock.FileLock(self._lock_file).acquire(timeout=WAIT_SECONDS, poll_interval=0.005):
                yield
        except filelock.Timeout:
            raise StorageError(
                f"Another Toolkiln process has held {self._lock_file} for {WAIT_SECONDS} seconds. "
                "Try again, or end that process if it is stuck."
            ) from None

    def _refill(self, damaged: bool = False) -> Rebuilt:
        """In place where there is a sound index, since other processes have it open."""
        histories, problems = self.files.read_all(self._listing)
        database = self._database
        if database.path.exists() and not damaged:
            _fill(database, histories)
        else:
            fresh = Database(database.path.with_name(f".{database.path.name}.partial"), database.known_format)
            try:
                fresh.remove()
                _fill(fresh, histories)
                if damaged:
                    problems.append(f"The damaged index is kept as {database.set_aside()}.")
                database.remove()
                fresh.path.replace(database.path)
            finally:
                fresh.remove()
        with self._change() as change:
            change.recover()
            change.write_listing()
        return Rebuilt(len(histories), problems)


def _fill(database: Database, histories: list[History]) -> None:
    with closing(database.connect("rwc")) as connection:
        connection.execute("BEGIN IMMEDIATE")
        Index(connection).refill(histories)
        connection.execute(f"PRAGMA user_version = {database.known_format}")
        connection.commit()
        # Only now, so that a new file is whole without its log when it is renamed.
        connection.execute("PRAGMA journal_mode = WAL")


def _index_name(settings: Settings) -> str:
    """An index describes one folder, so `paths.active_dir` set to another gets its own."""
    place = relative(settings.active_dir, settings.home)
    if place == "tools/active":
        return "index.sqlite3"
    return f"index-{hashlib.sha256(os.fsencode(place)).hexdigest()[:8]}.sqlite3"
