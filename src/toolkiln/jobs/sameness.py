"""Decides when two asks are the same work, so that the second joins the first one's job."""

from collections.abc import Iterable
from pathlib import Path

from toolkiln.jobs.carried import Carried, digest_of
from toolkiln.jobs.job import Work
from toolkiln.sources.file_version import pinned
from toolkiln.sources.locate import working_folder
from toolkiln.tools.data import DataSource


def work_key(work: Work, carried: Carried) -> str:
    """No two owners share a key, so none can join another's job."""
    key = _content_key(work, carried)
    if not carried.settings["data"]["roots"]:
        # Each server then reads only its own folder, and could not follow a job on a copy in another.
        key = digest_of([key, working_folder()])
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
    return [pinned(source).version, suffixes, source.options.model_dump()]


def _stamp(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
