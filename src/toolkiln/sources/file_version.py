"""Opens a user's file without following links, and fingerprints it so that a change is noticed."""

import errno
import hashlib
import io
import os
import stat
import sys
import tarfile
import tempfile
import time
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

from toolkiln.disk import storage_errors
from toolkiln.errors import TableError
from toolkiln.tools.data import DataSource, Inputs

# Kernels stamp files from a clock that ticks at least every 10 ms.
TICK_NS = 20_000_000
O_NOFOLLOW_ANY = 0x20000000  # macOS
REMEMBERED_HASHES = 256
SLOW_FROM_BYTES = 256 * 1024**2

_hashes: dict[str, str] = {}  # By stamp.


def open_checked(path: Path) -> BinaryIO:
    """Opens a resolved path. A link in it was put there after the path was checked, and is refused."""
    if path.is_dir():
        return _Bundle(path)
    try:
        descriptor = _open_without_links(path)
    except OSError as error:
        if error.errno in (errno.ELOOP, errno.ENOTDIR):
            raise TableError(
                f"{path} leads through a link that was not there when it was checked. Try again."
            ) from None
        raise TableError(
            f"Cannot read {path}: {error.strerror}. Check the path and its permissions."
        ) from None
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise TableError(f"{path} is not a regular file. Save the table to a file and give its path.")
    return open(descriptor, "rb", buffering=0)


class _Bundle(io.FileIO):
    """A folder's Parquet parts as one tar file, since a worker is handed open files and no folder."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.stamp = folder, stamp_at(folder)
        descriptor, self._copy = tempfile.mkstemp(prefix="toolkiln-", suffix=".tar")
        super().__init__(descriptor, "r+")
        try:
            with (
                storage_errors(Path(self._copy).parent),
                tarfile.TarFile(fileobj=self, mode="w", copybufsize=1 << 20) as archive,
            ):
                for part in parquet_parts(folder):
                    with open_checked(part) as file:
                        member = tarfile.TarInfo(part.relative_to(folder).as_posix())
                        member.size = os.fstat(file.fileno()).st_size
                        archive.addfile(member, file)
        except BaseException:
            self.close()
            raise
        self.seek(0)

    def close(self) -> None:
        super().close()
        Path(self._copy).unlink(missing_ok=True)


def parquet_parts(folder: Path) -> list[Path]:
    """The files of a Parquet table that was saved as a folder. Refuses any other folder."""
    parts, waiting = [], [folder]
    while waiting:
        for entry in sorted(waiting.pop().iterdir()):
            if entry.name.startswith((".", "_")):  # Checksums, and marks such as _SUCCESS.
                if entry.name != "_delta_log":  # Its log says which of the parts are outdated.
                    continue
            elif entry.is_dir() and not entry.is_symlink() and "=" in entry.name:
                waiting.append(entry)
                continue
            elif (
                entry.suffix.lower() in (".parquet", ".pq", ".parq")
                and entry.is_file()
                and not entry.is_symlink()
            ):
                parts.append(entry)
                continue
            parts, waiting = [], []
            break
    if not parts:
        raise TableError(
            f"{folder} is a folder, and not one of Parquet parts alone. Give the path of one table file."
        )
    return sorted(parts)


def size_of(path: Path) -> int:
    try:
        return sum(part.stat().st_size for part in (parquet_parts(path) if path.is_dir() else [path]))
    except (OSError, TableError):  # Opening it will say why.
        return 0


def is_slow(path: Path) -> bool:
    """Whether reading it may take many seconds. Packed files and workbooks take longest for their size."""
    plain = path.name.lower().endswith((".csv", ".tsv", ".txt", ".arrow"))
    return size_of(path) * (1 if plain else 8) > SLOW_FROM_BYTES


def stamp_at(path: Path) -> str:
    status = os.stat(path)
    if not stat.S_ISDIR(status.st_mode):
        return stamp(status)
    stamps = "".join(f"{part}{stamp(part.stat())}" for part in parquet_parts(path))
    return f"folder:{hashlib.sha256(os.fsencode(stamps)).hexdigest()}"


def _open_without_links(path: Path) -> int:
    if sys.platform == "linux":
        folder = os.open(path.anchor or ".", os.O_PATH)
        try:
            for part in path.relative_to(path.anchor).parts[:-1]:
                inner = os.open(part, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
                os.close(folder)
                folder = inner
            return os.open(path.name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        finally:
            os.close(folder)
    elif sys.platform == "darwin":
        return os.open(path, os.O_RDONLY | O_NOFOLLOW_ANY | os.O_NONBLOCK)
    else:
        descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
        if path.resolve() != path or not os.path.samestat(os.fstat(descriptor), path.stat()):
            os.close(descriptor)
            raise OSError(errno.ELOOP, "a link")
        return descriptor


def stamp(status: os.stat_result) -> str:
    """A fingerprint from the file's metadata. It includes the change time, which no edit can set back."""
    return f"{status.st_dev}:{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def version_of(file: BinaryIO) -> str:
    """A fingerprint that differs after any later edit: the stamp where that is reliable, else the hash."""
    if isinstance(file, _Bundle):
        # A part that changed since it was copied makes a version that nothing else has.
        return file.stamp if stamp_at(file.folder) == file.stamp else uuid4().hex
    status = os.fstat(file.fileno())
    age = time.time_ns() - status.st_ctime_ns
    # Windows reports the creation time here, and FAT and older file systems count in whole ticks or worse.
    if os.name == "nt" or status.st_ctime_ns % 10_000_000 == 0 or age < 0:
        return _hashed(file)
    if age < TICK_NS:
        # A second edit within the same tick would leave the stamp as it is, so read only after the tick.
        time.sleep((TICK_NS - age) / 1e9)
    return stamp(status)


def content_hash(file: BinaryIO) -> str:
    """The file's SHA-256, cached. Unlike a stamp, it is the same for a copy or an unchanged save."""
    version = version_of(file)
    if len(_hashes) >= REMEMBERED_HASHES:
        _hashes.clear()
    digest = _hashes[version] = _hashes.get(version) or _hashed(file)
    return digest


def pinned(source: DataSource) -> DataSource:
    """The source with the hash of its present content as its version, unless it has one already."""
    if source.version:
        return source
    with open_checked(source.path) as file:
        return source.model_copy(update={"version": content_hash(file)})


def all_pinned(inputs: Inputs) -> Inputs:
    tables = {name: pinned(source) for name, source in inputs.tables.items()}
    return Inputs(data=pinned(inputs.data), tables=tables)


def has_changed(source: DataSource) -> bool:
    """Whether the file of a pinned source holds something else by now, or is gone."""
    try:
        with open_checked(source.path) as file:
            return content_hash(file) != source.version
    except TableError:
        return True


def _hashed(file: BinaryIO) -> str:
    file.seek(0)
    digest = hashlib.sha256()
    while block := file.read(1 << 20):
        digest.update(block)
    return digest.hexdigest()
