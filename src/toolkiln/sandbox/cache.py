"""Tables parsed once to Arrow. Only the host writes here, and several hosts may share the folder."""

import hashlib
import os
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

from toolkiln import __version__
from toolkiln.errors import TableError
from toolkiln.sandbox.source_file import open_checked, stamp, version_of
from toolkiln.sandbox.task import Input
from toolkiln.tables.limits import READER_VERSION
from toolkiln.tools.cancel import Cancel
from toolkiln.tools.data import DataSource, Profile

# Gives the profile, and an Arrow file that lasts until the block ends.
Parse = Callable[[DataSource, BinaryIO, Cancel], AbstractContextManager[tuple[Profile, Path]]]

REMEMBERED_PROFILES = 64
MAX_ENTRIES = 500  # Each new entry looks at all the others.
READ_ATTEMPTS = 3
ABANDONED_SECONDS = 3600


class TableCache:
    """An entry is SOURCE-VERSION.arrow with SOURCE-VERSION.json, its profile, beside it."""

    def __init__(self, folder: Path, limit_bytes: int, parse: Parse) -> None:
        self._folder = folder
        self._limit_bytes = limit_bytes
        self._parse = parse
        self._profiles: OrderedDict[tuple[DataSource, str], tuple[str, Profile]] = OrderedDict()
        self._loading: set[DataSource] = set()
        self._changed = threading.Condition()

    def profile(self, source: DataSource, cancel: Cancel) -> Profile:
        if known := self._remembered(source):
            return known[1]
        table, profile = self._load(source, cancel)
        table.file.close()
        return profile

    def open(self, source: DataSource, cancel: Cancel) -> tuple[Input, Profile]:
        """The caller closes the file. Once it is open, eviction cannot take it away."""
        if known := self._remembered(source):
            with suppress(FileNotFoundError):
                return self._opened(known[0]), known[1]
        return self._load(source, cancel)

    def discard(self, key: str) -> None:
        for suffix in (".json", ".arrow"):
            with suppress(OSError):
                (self._folder / (key + suffix)).unlink()

    def _remembered(self, source: DataSource) -> tuple[str, Profile] | None:
        # A file that is known by its hash is never found by its stamp, so it is hashed on every call.
        try:
            return self._profiles.get((source, stamp(os.stat(source.path))))
        except OSError:
            return None

    def _opened(self, key: str) -> Input:
        path = f"{self._folder}{os.sep}{key}.arrow"
        os.utime(path)  # Eviction goes by last use.
        return Input(open(path, "rb", buffering=0), key)

    def _load(self, source: DataSource, cancel: Cancel) -> tuple[Input, Profile]:
        with self._alone_with(source, cancel):
            for _ in range(READ_ATTEMPTS):
                with open_checked(source.path) as file:
                    version = version_of(file)
                    key = _key(source, version)
                    entry = self._stored(key) or self._parsed(source, file, version, cancel)
                if entry:
                    with self._changed:
                        self._profiles[source, version] = key, entry[1]
                        if len(self._profiles) > REMEMBERED_PROFILES:
                            self._profiles.popitem(last=False)
                    return entry
        raise TableError(
            f"{source.path} kept changing while it was read. Wait until it is written, or use a copy."
        )

    @contextmanager
    def _alone_with(self, source: DataSource, cancel: Cancel) -> Iterator[None]:
        """Calls that want the same new table wait for one parse."""
        with self._changed:
            while source in self._loading:
                self._changed.wait(0.1)
                cancel.raise_if_requested()
            self._loading.add(source)
        try:
            yield
        finally:
            with self._changed:
                self._loading.remove(source)
                self._changed.notify_all()

    def _stored(self, key: str) -> tuple[Input, Profile] | None:
        try:
            profile = Profile.model_validate_json((self._folder / f"{key}.json").read_bytes())
            return self._opened(key), profile
        except (FileNotFoundError, ValueError):
            return None

    def _parsed(
        self, source: DataSource, file: BinaryIO, version: str, cancel: Cancel
    ) -> tuple[Input, Profile] | None:
        """None when the file changed meanwhile, since what was read may be half of each version."""
        key = _key(source, version)
        with self._parse(source, file, cancel) as (profile, arrow):
            if version_of(file) != version:
                return None
            self._folder.mkdir(mode=0o700, exist_ok=True)
            with arrow.open("r+b") as written:
                os.fsync(written.fileno())  # After a power cut, unwritten blocks would read as zeros.
            with suppress(PermissionError):  # Windows: another host has the same entry open.
                arrow.replace(self._folder / f"{key}.arrow")
        draft = self._folder / f"{uuid4().hex}.part"
        draft.write_text(profile.model_dump_json(), encoding="utf-8")
        draft.replace(self._folder / f"{key}.json")
        try:
            return self._opened(key), profile
        except FileNotFoundError:  # Another host evicted it at once.
            return None
        finally:
            self._evict(keep=key)

    def _evict(self, keep: str) -> None:
        """Drops older versions of the same source, then whatever was used longest ago."""
        sizes: dict[str, int] = {}
        used: dict[str, float] = {}
        for entry in list(os.scandir(self._folder)):
            with suppress(OSError):
                status = entry.stat()
                key, _, suffix = entry.name.partition(".")
                if suffix != "part":
                    sizes[key] = sizes.get(key, 0) + status.st_size
                    used[key] = max(used.get(key, 0), status.st_mtime)
                elif time.time() - status.st_mtime > ABANDONED_SECONDS:
                    os.unlink(entry)
        source = keep.partition("-")[0]
        total = sum(sizes.values())
        for key in sorted(sizes.keys() - {keep}, key=lambda key: (not key.startswith(source), used[key])):
            if key.startswith(source) or total > self._limit_bytes or len(sizes) > MAX_ENTRIES:
                self.discard(key)
                total -= sizes.pop(key)


def _key(source: DataSource, version: str) -> str:
    parts = (
        f"{source.path}\0{source.options.model_dump_json()}",
        f"{version}:{READER_VERSION}:{__version__}",
    )
    return "-".join(hashlib.sha256(os.fsencode(part)).hexdigest()[:32] for part in parts)
