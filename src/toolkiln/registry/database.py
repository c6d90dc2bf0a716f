"""Opens an SQLite file of ours, and refuses a newer or damaged one without writing to it."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from pydantic import ValidationError

from toolkiln.disk import storage_errors
from toolkiln.errors import StorageError
from toolkiln.registry.files import DamagedStoreError, NewerStoreError

WAIT_SECONDS = 60
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


class Database:
    def __init__(self, path: Path, known_format: int) -> None:
        self.path = path
        self.known_format = known_format

    def connect(self, mode: str = "rw") -> sqlite3.Connection:
        return sqlite3.connect(
            f"{self.path.absolute().as_uri()}?mode={mode}",
            uri=True,
            timeout=WAIT_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )

    def format_of(self, connection: sqlite3.Connection) -> int:
        found: int = connection.execute("PRAGMA user_version").fetchone()[0]
        if found > self.known_format:
            raise NewerStoreError(self.path, found, self.known_format)
        if found < 1:
            raise self.damaged("it has no format number")
        return found

    def examine(self, *, every_page: bool = False) -> int:
        """Returns the file's format without changing the file. `every_page` adds an integrity check."""
        # A writable connection folds a waiting log into the file as it closes; a read-only one
        # leaves an empty log behind where there was none.
        mode = "ro" if self._beside("-wal").exists() else "rw"
        with self.errors(), closing(self.connect(mode)) as connection:
            found = self.format_of(connection)
            if every_page and connection.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
                raise self.damaged("it fails SQLite's integrity check")
            return found

    def damaged(self, cause: object) -> DamagedStoreError:
        return DamagedStoreError(
            f"The database {self.path} is damaged ({cause}) and has been left untouched. "
            "The tools' own files are safe: run `toolkiln rebuild` to set it aside and index them afresh."
        )

    @contextmanager
    def errors(self) -> Iterator[None]:
        """Turns SQLite's and the system's errors into a `StorageError` that says what to do."""
        with storage_errors(self.path.parent):
            try:
                yield
            except ValidationError:
                raise self.damaged("an entry cannot be read") from None
            except sqlite3.DatabaseError as error:
                if "no such module" in str(error):
                    raise StorageError(
                        "This Python's SQLite lacks FTS5. Use a Python from python.org, conda-forge or uv."
                    ) from None
                # Text that cannot be decoded comes with no code at all.
                if getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF in _DAMAGE:
                    raise self.damaged(str(error)[:100]) from None
                raise

    def set_aside(self) -> Path:
        kept = self._beside(f".damaged-{datetime.now(UTC):%Y%m%dT%H%M%S%f}")
        self.path.replace(kept)
        if self._beside("-wal").exists():
            self._beside("-wal").replace(f"{kept}-wal")
        self.remove()
        return kept

    def remove(self) -> None:
        for suffix in ("", "-wal", "-shm", "-journal"):
            self._beside(suffix).unlink(missing_ok=True)

    def _beside(self, suffix: str) -> Path:
        return self.path.with_name(self.path.name + suffix)
