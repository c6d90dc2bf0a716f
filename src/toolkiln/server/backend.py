"""What every request to one server shares."""

import time
from pathlib import Path

from toolkiln.app import Kiln
from toolkiln.errors import InputError
from toolkiln.jobs import Job, JobQueue
from toolkiln.server.access import Access
from toolkiln.server.announce import Announcer
from toolkiln.settings.secrets import Scrubber

MAX_HANDED_OUT = 10_000
FIRST_CALL_SECONDS, MAX_START_SECONDS = 3, 25


class Backend:
    def __init__(self, kiln: Kiln, jobs: JobQueue | None = None, *, shared: bool = False) -> None:
        """`shared` is for HTTP, whose clients are not the owner of the home."""
        self.kiln = kiln
        self.settings = kiln.settings
        self.services = kiln._services
        self.jobs = jobs or JobQueue(self.services)
        self.shared = shared
        self.access = Access(self.settings)
        self.access.require_roots_exist()
        self.scrub = Scrubber(self.settings)
        self.announcer = Announcer(lambda: self.services.registry.revision())
        self.handed_out: dict[
            str, Path
        ] = {}  # Charts and tables that a reply has named, by URI, oldest first.
        self.calls_in_flight = 0
        self.stopping = False
        self._ready_at = time.monotonic()

    def age_if_started_for_this_call(self) -> float | None:
        if time.monotonic() - self._ready_at > FIRST_CALL_SECONDS:
            return None
        import psutil

        age = time.time() - psutil.Process().create_time()
        # An older process had other work before it became a server.
        return age if 0 < age < MAX_START_SECONDS else None

    def job(self, job_id: str) -> Job:
        job = self.jobs.peek(job_id.strip())
        if self.shared and not self.access.shows(self.jobs.work(job.id).paths):
            raise InputError(
                "That job is about a file outside this server's data roots. Ask a server that may read it."
            )
        return job

    def hand_out(self, path: Path) -> str:
        uri = f"toolkiln://{path.parent.name}/{path.name}"
        self.handed_out[uri] = path
        if len(self.handed_out) > MAX_HANDED_OUT:
            del self.handed_out[next(iter(self.handed_out))]
        return uri
