"""Decides when two asks are the same work, so that the second joins the first one's job."""

import hashlib
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from toolkiln.errors import InputError
from toolkiln.jobs.carried import Carried, digest_of
from toolkiln.jobs.job import Work
from toolkiln.tools.data import DataSource


def work_key(work: Work, carried: Carried) -> str:
    """No two owners share a key, so none can join another's job."""
    key = _content_key(work, carried)
    return digest_of([key, work.owner]) if work.owner else key


def _content_key(work: Work, carried: Carried) -> str:
    if work.request is None:
        # A batch reports each file by its path, so a copy elsewhere is other work.
        return digest_of([work.model_dump(mode="json", exclude={"owner"}), carried.digest()])
    inputs = work.request.inputs
    return digest_of(
        [
            work.request.query.strip(),
            work.request.model_dump(mode="json", exclude={"query", "inputs"}),
            _table_key(inputs.data),
            {name: _table_key(source) for name, source in inputs.tables.items()},
            carried.digest(),
        ]
    )


def stamps_of(paths: Iterable[Path]) -> str:
    """Changes when any of the files is written, replaced or removed."""
    return digest_of([_stamp(path) for path in paths])


def _table_key(source: DataSource) -> list[object]:
    # The suffix decides how the same bytes are read.
    suffixes = [suffix.lower() for suffix in source.path.suffixes[-2:]]
    return [_content_hash(source.path, _stamp(source.path)), suffixes, source.options.model_dump()]


def _stamp(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@lru_cache(maxsize=256)
def _content_hash(path: Path, stamp: tuple[int, ...]) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. Check the file and its permissions."
        ) from None
