"""Storage faults, a full disk above all, in words a user can act on."""

import errno
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from toolkiln.errors import StorageError

_NEARLY_FULL_BYTES = 64 * 1024
_ROOM_TO_START = 256 * 1024


def disk_full(place: object) -> StorageError:
    return StorageError(
        f"The disk that holds {place} is full, or its quota is used up. Nothing already stored was lost. "
        "Free some space (`toolkiln clean` removes old records and charts) and try again."
    )


def check_room(folder: Path) -> None:
    """For the start of a process, which on a full disk cannot even log why it failed."""
    try:
        with tempfile.TemporaryDirectory(dir=folder) as trial:
            Path(trial, "room").write_bytes(os.urandom(_ROOM_TO_START))  # Free space shows no quota.
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise disk_full(folder) from None


@contextmanager
def storage_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        if _is_full(error, folder):
            raise disk_full(folder) from None  # Not the error's own file, which for a copy is the source.
        where = getattr(error, "filename", None) or folder
        raise StorageError(
            f"Cannot use {where}: {getattr(error, 'strerror', None) or error}. "
            "Check that its folder is writable and on a local disk, or set TOOLKILN_HOME to one that is."
        ) from None


def _is_full(error: Exception, folder: Path) -> bool:
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    # SQLite reports a log that cannot grow as a plain I/O error.
    with suppress(OSError):
        if shutil.disk_usage(folder).free < _NEARLY_FULL_BYTES:
            return True
    return getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
