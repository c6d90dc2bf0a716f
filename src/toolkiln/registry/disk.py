"""Writes that survive a crash, and storage faults in words a user can act on."""

import errno
import os
import shutil
import sqlite3
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from toolkiln.errors import StorageError

_NEARLY_FULL_BYTES = 64 * 1024


def write_durably(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def rename(source: Path, target: Path) -> None:
    """A file that is replaced keeps its permissions and, as far as we may set them, its owner and group."""
    with suppress(OSError):
        before = target.stat()
        if sys.platform != "win32":
            with suppress(OSError):
                os.chown(source, -1, before.st_gid)
                os.chown(source, before.st_uid, -1)
        shutil.copystat(target, source)  # With any access list.
        os.utime(source)
    # Windows refuses while another program is reading the target, so it gets a second to finish.
    for _ in range(20 if os.name == "nt" else 0):
        with suppress(PermissionError):
            return os.replace(source, target)
        time.sleep(0.05)
    return os.replace(source, target)


def replace_file(path: Path, content: bytes, scratch: Path | None = None) -> None:
    with replacing(path, scratch) as draft:
        write_durably(draft, content)


@contextmanager
def replacing(path: Path, scratch: Path | None = None) -> Iterator[Path]:
    """Gives a file to fill, which becomes `path`. A reader sees the old content or the new, never a part."""
    scratch = scratch or path.with_name(f".{os.urandom(8).hex()}.partial")
    try:
        if path.exists():
            scratch.touch(mode=0o600)  # The file that it replaces may be private.
        yield scratch
        rename(scratch, path)
    except BaseException:
        with suppress(OSError):
            scratch.unlink()
        raise


def sync_folder(folder: Path) -> None:
    """Makes renames last through a power cut, where the system can do that."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def storage_errors(place: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        where = getattr(error, "filename", None) or place
        if _is_full(error, place):
            raise StorageError(
                f"The disk that holds {where} is full. Nothing already stored was lost. "
                "Free some space (`toolkiln clean` removes old records and charts) and try again."
            ) from None
        raise StorageError(
            f"Cannot use {where}: {getattr(error, 'strerror', None) or error}. "
            "Check that its folder is writable and on a local disk, or set TOOLKILN_HOME to one that is."
        ) from None


def _is_full(error: Exception, place: Path) -> bool:
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    # SQLite reports a log that cannot grow as a plain I/O error.
    with suppress(OSError):
        if shutil.disk_usage(place).free < _NEARLY_FULL_BYTES:
            return True
    return getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
