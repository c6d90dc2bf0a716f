"""What every request to one server shares."""

import time

from mcp.server.subscriptions import ResourcesListChanged

from toolkiln.app import Kiln
from toolkiln.errors import InputError
from toolkiln.jobs import Job, JobQueue
from toolkiln.server.access import Access
from toolkiln.server.announce import Announcer
from toolkiln.server.caller import caller
from toolkiln.server.outputs import Outputs
from toolkiln.settings.secrets import Scrubber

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
        self.outputs = Outputs(self.jobs, self.access.folders)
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
        """Every job id that a client gives comes through here."""
        job = self.jobs.owned(job_id.strip(), caller())
        work = self.jobs.work(job.id)
        # A job with no owner was stored when stdio needed no root, and its client must get its answer.
        if (self.shared or work.owner is not None) and not self.access.allows(work.paths):
            raise InputError(
                "That job is about a file outside this server's data roots. Ask a server that may read it."
            )
        return job

    async def announce_outputs(self) -> None:
        """Tells the caller, and no other client, if a reply has added to its list of resources."""
        if self.outputs.unannounced and (owner := caller()) in self.outputs.unannounced:
            self.outputs.unannounced.discard(owner)
            await self.announcer.publish(ResourcesListChanged(), only=owner)
