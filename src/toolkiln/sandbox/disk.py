"""Tells a full disk from the faults that it looks like."""

import errno
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from toolkiln.errors import StorageError

FULL = (errno.ENOSPC, errno.EDQUOT)
FULL_REPLY = b'{"disk_full":true}'
_ROOM_TO_START = 256 * 1024


def disk_full(place: object) -> StorageError:
    return StorageError(
        f"The disk that holds {place} is full, or its quota is used up. "
        "Free some space (`toolkiln clean` removes old records and charts) and try again."
    )


def check_room(folder: Path) -> None:
    """For the start of a process, which on a full disk cannot even log why it failed."""
    try:
        with tempfile.TemporaryDirectory(dir=folder) as trial:
            Path(trial, "room").write_bytes(os.urandom(_ROOM_TO_START))  # Free space shows no quota.
    except OSError as error:
        if error.errno in FULL:
            raise disk_full(folder) from None


@contextmanager
def storage_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in FULL:
            raise disk_full(folder) from None
        raise StorageError(
            f"The sandbox cannot use {error.filename or folder}: {error.strerror or error}. "
            "Check its permissions and the free space."
        ) from None
