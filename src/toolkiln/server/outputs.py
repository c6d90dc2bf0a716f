"""Charts and full tables, each of which is for the client whose reply named it."""

import logging
from pathlib import Path

from toolkiln.errors import InputError, StorageError
from toolkiln.jobs import JobQueue
from toolkiln.jobs.carried import digest_of
from toolkiln.server.caller import caller

RECENT_FILES_LISTED = 20

log = logging.getLogger(__name__)


class Outputs:
    def __init__(self, jobs: JobQueue, folders: list[Path]) -> None:
        self._jobs = jobs
        self._folders = sorted(folders)
        self.unannounced: set[str] = set()  # The owners whose list has grown.

    def hand_out(self, paths: list[Path]) -> list[str]:
        """Lets the caller read these files, and gives their URIs."""
        files = {f"toolkiln://{path.parent.name}/{path.name}": path for path in paths}
        try:
            if files and self._jobs.grant(self._reader(), files):
                self.unannounced.add(caller())
        except StorageError as error:
            # An answer is worth more than its links.
            log.warning("A reply's files are not offered as resources. %s", error)
            return []
        return list(files)

    def recent(self) -> dict[str, Path]:
        """The caller's latest files by URI, oldest first."""
        try:
            files = self._jobs.granted(self._reader(), limit=RECENT_FILES_LISTED)
        except StorageError as error:
            log.warning("Charts and tables are not listed. %s", error)
            return {}
        return {uri: path for uri, path in files.items() if path.is_file()}

    def path(self, uri: str) -> Path:
        """Another client's file is refused exactly as one that does not exist."""
        if path := self._jobs.granted(self._reader(), uri).get(uri):
            return path
        raise InputError(
            "No reply of this server has named that file to you. Run the tool, or get_job, again."
        )

    def _reader(self) -> str:
        # A server that reads other folders may not be allowed the data that the file came from.
        return digest_of([caller(), self._folders])
