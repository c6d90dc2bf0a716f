"""One change to a tool, written so that a crash or a full disk leaves it whole or absent.

The order is: the next metadata as `.pending`, the .py file, the next listing, the index's commit, and
then two renames. All that needs disk space comes before the commit. Whoever finds `.pending` finishes
the change if the index has it, and undoes it if not.
"""

import json
import sqlite3
from contextlib import suppress
from pathlib import Path

from toolkiln.registry.disk import rename, replace_file, sync_folder, write_durably
from toolkiln.registry.files import ToolFiles
from toolkiln.registry.formats import DamagedStoreError
from toolkiln.registry.history import History
from toolkiln.registry.index import Index

LISTING_FORMAT = 1


class Change:
    """What a writer may do while it holds the lock."""

    def __init__(self, connection: sqlite3.Connection, files: ToolFiles, listing: Path) -> None:
        self.index = Index(connection)
        self.files = files
        self._connection = connection
        self._listing = listing
        self._next_listing = listing.with_name(f".{listing.name}.partial")

    def history(self, name: str) -> History | None:
        """From the file where there is one, so that an index that lags behind overwrites nothing."""
        indexed = self.index.history(name)
        return self.files.read(indexed.name if indexed else name) or indexed

    def save(self, history: History) -> None:
        """Also writes the current version's .py file, if it is not there."""
        files = self.files
        source_file = files.folder / history.file_name(history.current)
        try:
            write_durably(files.pending, files.format.dump(history))
            if not history.retired_at and not source_file.exists():
                replace_file(source_file, history.serving.source.encode(), files.scratch)
            sync_folder(files.folder)
            self._connection.execute("BEGIN IMMEDIATE")
            self.index.put(history)
            write_durably(self._next_listing, self._listing_content())
            self._connection.commit()
        except BaseException:
            with suppress(OSError, sqlite3.Error):
                self._connection.rollback()
                self.recover()
            raise
        rename(self._next_listing, self._listing)
        self._publish(history)

    def recover(self) -> None:
        files = self.files
        if not files.pending.exists():
            return
        for leftover in (files.scratch, self._next_listing):
            leftover.unlink(missing_ok=True)
        try:
            history = files.format.load(files.pending.read_bytes(), files.pending)
        except DamagedStoreError:  # Cut short, so nothing after it was written.
            files.pending.unlink()
            return
        if self.index.history(history.name) == history:
            self.write_listing()
            self._publish(history)
            return
        before = self.history(history.name)
        if before is None or before.find(history.current) is None:
            (files.folder / history.file_name(history.current)).unlink(missing_ok=True)
        files.pending.unlink()

    def write_listing(self) -> None:
        replace_file(self._listing, self._listing_content(), self._next_listing)

    def _publish(self, history: History) -> None:
        rename(self.files.pending, self.files.metadata(history.name))
        sync_folder(self.files.folder)

    def _listing_content(self) -> bytes:
        # Entries are stored ready-made, so a large listing costs one copy and no encoding.
        folder = json.dumps(relative(self.files.folder, self._listing.parent))
        head = f'{{"format": {LISTING_FORMAT}, "folder": {folder}, "tools": [\n'.encode()
        return b"".join((head, b",\n".join(self.index.entries()), b"\n]}\n"))


def relative(path: Path, start: Path) -> str:
    """Relative where `path` is under `start`, so that the two can be moved together."""
    return (path.relative_to(start) if path.is_relative_to(start) else path).as_posix()
