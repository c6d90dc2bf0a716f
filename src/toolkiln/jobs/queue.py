"""Submits, follows and cancels the jobs of a home, from any process."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from toolkiln.app.kiln import Kiln
from toolkiln.errors import BusyError, InputError, SettingsError, SetupError, ToolkilnError
from toolkiln.jobs.job import Job, JobSpec
from toolkiln.jobs.launch import WorkerSlot, remove_stale_locks, start_stop_lock
from toolkiln.jobs.settings import ProcessSettings, StoredSettings, fingerprint
from toolkiln.jobs.store import MAX_CRASHES, JobStore
from toolkiln.registry.definitions import DEFINITIONS_FILE
from toolkiln.sources.file_version import stamp
from toolkiln.sources.kept import is_kept
from toolkiln.sources.kinds import pinned
from toolkiln.sources.locate import working_folder
from toolkiln.sources.parquet_folder import ParquetFolder
from toolkiln.toolcode.hidden_inputs import hidden_inputs_of
from toolkiln.tools.data import DataSource
from toolkiln.tools.reply import Reply

CLEAN_EVERY_SECONDS = 600
TIED = (
    "This client stops the job whenever it ends this server, and the next get_job repeats the step that was "
    "under way. If it starts a server for each call, have the user leave `toolkiln work` running in a "
    "terminal, which carries the job on."
)

StartWorker = Callable[[WorkerSlot, StoredSettings, dict[str, str]], None]


class JobQueue:
    """One home's jobs, as a server sees them. Starts a worker when one is needed."""

    def __init__(self, kiln: Kiln, start_worker: StartWorker = WorkerSlot.start) -> None:
        self._kiln = kiln
        self._limits = kiln.settings.jobs
        self._process = ProcessSettings(kiln.settings)
        self._start_worker = start_worker
        self._opened = JobStore(kiln.settings.home / "jobs")
        self._clean_at = 0.0

    @property
    def _store(self) -> JobStore:
        if self._opened.was_deleted():
            self._opened.close()  # Its next use starts a new file, which is the one that workers will see.
        return self._opened

    def submit(self, spec: JobSpec) -> Job:
        """Returns the job that already has the same spec, or queues a new one."""
        self._clean_when_due()
        spec = spec.model_copy(update={"stamps": _stamps(spec.paths)})
        if spec.request:
            # Others may join with a copy of the file, so the job must answer for this content.
            inputs = self._kiln.current(spec.request.inputs).changed(pinned)
            spec.request = spec.request.model_copy(update={"inputs": inputs})
        settings, worker = self._process.storable, self._process.worker_name
        key = _job_key(spec, settings)
        with suppress(OSError):  # A question means something else once a definition has changed.
            key = fingerprint([key, (self._kiln.settings.home / DEFINITIONS_FILE).read_bytes().hex()])
        if spec.request and spec.request.follow_up:  # And a follow-up, once its tool has.
            key = fingerprint([key, self._kiln.get_tool(spec.request.follow_up).source_hash])
        earlier = self._store.latest(key)
        if earlier and self._can_join(earlier, spec):
            return self.poll(earlier.id)
        try:
            job_id = self._store.add(spec, key, worker, settings, self._limits.max_queued, earlier)
        except BusyError:
            # Jobs whose workers died, and that nobody polls, would otherwise fill the queue for good.
            self.resume_all()
            raise
        return self.poll(job_id)

    def record(self, spec: JobSpec, reply: Reply) -> Job:
        """Gives an answer that needed no worker a job id like any other."""
        self._clean_when_due()
        return self.get(self._store.add_answered(spec, reply))

    def get(self, job_id: str) -> Job:
        job = self._store.get(job_id)
        if job is None:
            raise self._unknown(job_id)
        return job

    def owned(self, job_id: str, owner: str) -> Job:
        """Like `get`. Another owner's job is refused exactly as one that does not exist."""
        if not self._store.is_owned_by(job_id, owner):
            raise self._unknown(job_id)
        return self.get(job_id)

    def poll(self, job_id: str) -> Job:
        """Like `get`, and makes sure that an unfinished job has a live worker."""
        job = self.get(job_id)
        if job.finished:
            return job
        with start_stop_lock(self._store.folder):
            job = self.get(job_id)
            slot = WorkerSlot(self._store.folder, job.worker)
            if job.finished or slot.is_alive():
                return job
            self._store.requeue_orphans(
                job.worker,
                f"The job's worker died {MAX_CRASHES} times at the same stage, so the job was given up. "
                f"The machine may be out of memory: see {slot.log}, then ask again.",
                crashed=not slot.ended_with_its_server(),
            )
            job = self.get(job_id)
            if job.finished:
                self._store.drop_checkpoint(job_id)
            else:
                self._start(job)
        return self.get(job_id)

    def resume_all(self) -> set[str]:
        """Gives every unfinished job a live worker. Returns why any could not have one."""
        problems = set()
        for job in self._store.unfinished():
            try:
                self.poll(job.id)
            except SetupError as error:
                problems.add(str(error))
        return problems

    def caveat(self, job: Job) -> str:
        """What a caller must know of a job that will stop when this server does. Mostly empty."""
        return TIED if WorkerSlot(self._store.folder, job.worker).tie.exists() else ""

    def spec(self, job_id: str) -> JobSpec:
        return self._store.spec(self.get(job_id).id)

    def ahead_of(self, job: Job) -> int:
        """How many unfinished jobs come before this one in its lane."""
        queue = self._store.unfinished(job.worker)
        return sum(other.lane == job.lane and other.created < job.created for other in queue)

    def cancel(self, job_id: str) -> Job:
        """A job that has already finished stays as it is."""
        self._store.cancel(job_id)
        return self.get(job_id)

    def grant(self, reader: str, files: dict[str, Path]) -> bool:
        """Notes who was given these files, under which URIs, and says whether any is new to them."""
        self._clean_when_due()
        return self._store.grant(reader, files)

    def granted(self, reader: str, uri: str | None = None, limit: int = 1) -> dict[str, Path]:
        """The reader's latest files, oldest first, or only the one at `uri`."""
        return self._store.granted(reader, uri, limit) if self._store.path.exists() else {}

    def clean(self, older_than_days: float | None = None, dry_run: bool = False) -> int:
        """Returns the number of jobs removed. `older_than_days` applies to finished ones only."""
        if not self._store.path.exists():
            return 0
        keep_days = self._limits.keep_days
        removed = self._store.clean(
            keep_days if older_than_days is None else older_than_days, keep_days, dry_run
        )
        if not dry_run:
            self._store.drop_stale_grants()
        remove_stale_locks(self._store.folder, lambda worker: bool(self._store.unfinished(worker)))
        return removed

    def close(self) -> None:
        self._store.close()

    def _unknown(self, job_id: str) -> InputError:
        return InputError(
            f"There is no job {job_id[:80]!r}. Use the job_id exactly as it was returned. "
            f"Jobs are kept for {self._limits.keep_days:g} days; after that, ask again."
        )

    def _start(self, job: Job) -> None:
        settings = self._store.settings(job.id)
        try:
            self._start_worker(
                WorkerSlot(self._store.folder, job.worker), settings, self._process.secrets_for(settings)
            )
        except SettingsError:
            raise  # The job stays queued for a server that has its secret.
        except SetupError as error:
            self._store.fail(job.id, str(error))

    def _can_join(self, job: Job, spec: JobSpec) -> bool:
        if job.finished and not (spec.request and spec.request.reuse and self._is_current(job.reply)):
            return False
        # Its files may have changed since they were hashed, and then it answers for other content.
        earlier = self._store.spec(job.id)
        return earlier.stamps == _stamps(earlier.paths)

    def _is_current(self, reply: Reply | None) -> bool:
        """Whether asking again would give this reply: same tool version, no clock, and its files exist."""
        if reply is None or reply.tool is None or reply.result is None or reply.status == "rejected":
            return False
        files = reply.result.paths
        try:
            current = self._kiln.get_tool(reply.tool.name)
        except ToolkilnError:
            return False
        if current.is_wrong or current.approval != reply.approved:
            return False
        if hidden_inputs_of(current.source, reply.arguments or {}).clock:
            return False
        if any(source.fetched_at for source in reply.result.sources):
            return False
        if not all(is_kept(self._kiln.settings, table.uri) for table in reply.result.tables if table.uri):
            return False
        return current.version == reply.tool.version and all(Path(file).exists() for file in files if file)

    def _clean_when_due(self) -> None:
        if time.monotonic() >= self._clean_at:
            self._clean_at = time.monotonic() + CLEAN_EVERY_SECONDS
            self.clean()


def _job_key(spec: JobSpec, settings: StoredSettings) -> str:
    """A key that is equal for specs that can share one job. No two owners get the same key."""
    key = _content_key(spec, settings)
    if not settings.settings["data"]["roots"]:
        # Each server then reads only its own folder, and could not follow a job on a copy in another.
        key = fingerprint([key, working_folder()])
    return fingerprint([key, spec.owner]) if spec.owner else key


def _content_key(spec: JobSpec, settings: StoredSettings) -> str:
    if spec.request is None:
        # A batch reports each file by its path, and the cache goes by it too, so a copy is other work.
        return fingerprint([spec.model_dump(mode="json", exclude={"owner"}), settings.fingerprint()])
    inputs = spec.request.inputs
    return fingerprint(
        [
            spec.request.query.strip(),
            spec.request.model_dump(mode="json", exclude={"query", "inputs"}),
            _table_key(inputs.data),
            {name: _table_key(source) for name, source in inputs.tables.items()},
            settings.fingerprint(),
        ]
    )


def _stamps(paths: Iterable[Path]) -> str:
    """A fingerprint that changes when any of the files is written, replaced or removed."""
    return fingerprint([_stamp(path) for path in paths])


def _table_key(source: DataSource) -> list[object]:
    # The suffix decides how the same bytes are read.
    suffixes = [suffix.lower() for suffix in source.path.suffixes[-2:]]
    return [pinned(source).version, suffixes, source.options.model_dump()]


def _stamp(path: Path) -> str | None:
    try:
        return ParquetFolder(DataSource(path=path)).fingerprint() if path.is_dir() else stamp(path.stat())
    except (OSError, ToolkilnError):
        return None
