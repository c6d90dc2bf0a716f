"""Finds the tables that a client may read, by name alone."""

import os
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from toolkiln.sources.access import Access, is_sendable
from toolkiln.tables.limits import TABLE_SUFFIXES

MAX_FILES = 200
SEARCH_SECONDS = 5
_NOT_DATA = ("node_modules", "__pycache__", "site-packages")


@dataclass
class Listing:
    files: list[dict[str, Any]] = field(default_factory=list)
    total: int = 0
    complete: bool = True


def find_tables(access: Access, query: str | None) -> Listing:
    """Shallow files first, so that a search that runs out of time has seen the likely ones."""
    listing, seen = Listing(), set[Path]()
    words = (query or "").casefold().split()
    deadline = time.monotonic() + SEARCH_SECONDS
    for root, entry in _entries(access):
        if time.monotonic() > deadline:
            listing.complete = False
            break
        relative = entry.path[len(str(root)) :].lstrip(os.sep).replace(os.sep, "/").casefold()
        if not relative.endswith(TABLE_SUFFIXES) or not all(_matches(word, relative) for word in words):
            continue
        target = Path(os.path.realpath(entry.path))
        if target in seen or not access.allows([target]) or not os.path.isfile(target):
            continue
        seen.add(target)
        listing.total += 1
        if len(listing.files) < MAX_FILES:
            status = entry.stat()
            modified = datetime.fromtimestamp(status.st_mtime, UTC).isoformat(timespec="seconds")
            listing.files.append({"path": entry.path, "bytes": status.st_size, "modified": modified})
    return listing


def _entries(access: Access) -> Iterator[tuple[Path, os.DirEntry[str]]]:
    """Links to folders are not followed: what they lead to is either under a root anyway, or forbidden."""
    folders = deque((root, root) for root in access.folders)
    while folders:
        root, folder = folders.popleft()
        try:
            with os.scandir(folder) as found:
                entries = sorted(found, key=lambda entry: entry.name.casefold())
        except OSError:
            continue
        for entry in entries:
            # "~$" starts Excel's lock files.
            if entry.name.startswith((".", "~$")) or entry.name in _NOT_DATA or not is_sendable(entry.name):
                continue
            if entry.is_dir(follow_symlinks=False) and access.allows([Path(entry.path)]):
                folders.append((root, Path(entry.path)))
            yield root, entry


def _matches(word: str, relative: str) -> bool:
    return word in relative or fnmatchcase(relative, word) or fnmatchcase(relative.rpartition("/")[2], word)
