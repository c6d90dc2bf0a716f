"""Atomic file writes that survive a crash."""

import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def write_durably(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def rename(source: Path, target: Path) -> None:
    """Renames over `target`, keeping its permissions and, where allowed, its owner and group."""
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


def replace_file(path: Path, content: bytes, scratch: Path | None = None, *, private: bool = False) -> None:
    """Writes `path` atomically. An existing file keeps its mode; `private` makes a new one 0600."""
    with replacing(path, scratch, private=private) as draft:
        write_durably(draft, content)


@contextmanager
def replacing(path: Path, scratch: Path | None = None, *, private: bool = False) -> Iterator[Path]:
    """Gives a file to fill, which becomes `path`. A reader sees the old content or the new, never a part."""
    scratch = scratch or path.with_name(f".{os.urandom(8).hex()}.partial")
    try:
        if private or path.exists():  # The file that it replaces may be private too.
            scratch.parent.mkdir(parents=True, exist_ok=True)
            scratch.touch(mode=0o600)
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
