"""The jobs of one home, and who was given which file, in a SQLite file that its servers and workers share."""

import json
import os
import secrets
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from toolkiln.errors import BusyError, StorageError
from toolkiln.jobs.job import Job, JobSpec, Lane, State
from toolkiln.jobs.settings import StoredSettings
from toolkiln.tools.reply import Progress, Reply

FORMAT = 1
MAX_CRASHES = 3
MAX_FINISHED_PER_LANE = 1000
MAX_PROGRESS_EVENTS = 200

# `strikes` counts a job's worker crashes since it last reached a new stage.
# `carried` holds its `StoredSettings`, and `work` its `JobSpec`.
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE jobs (
    id TEXT PRIMARY KEY, key TEXT, lane TEXT NOT NULL, worker TEXT NOT NULL, state TEXT NOT NULL,
    created REAL NOT NULL, updated REAL NOT NULL, strikes INTEGER NOT NULL DEFAULT 0,
    progress TEXT NOT NULL DEFAULT '[]', error TEXT, reply TEXT, carried TEXT, work TEXT NOT NULL
);
CREATE INDEX jobs_by_key ON jobs (key);
CREATE INDEX jobs_by_state ON jobs (state, worker);
PRAGMA user_version = {FORMAT};
COMMIT;
"""
# Added to any store that lacks it. It needs no new format number, since older code ignores it.
_GRANTS = "CREATE TABLE IF NOT EXISTS grants (reader TEXT, uri TEXT, path TEXT, PRIMARY KEY (reader, uri))"
_JOB = "SELECT id, lane, worker, state, created, updated, progress, reply, error FROM jobs"
_UNFINISHED = "state IN ('queued', 'running')"


class JobStore:
    """The jobs database. Safe to share between threads; nothing is opened until the first call."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / "jobs.sqlite"
        self._connection: sqlite3.Connection | None = None
        self._opened_inode: int | None = None
        self._lock = threading.RLock()

    def checkpoint_path(self, job_id: str) -> Path:
        return self.folder / "checkpoints" / f"{job_id}.sqlite"

    def get(self, job_id: str) -> Job | None:
        return next(iter(self._jobs("id = ?", job_id)), None)

    def is_owned_by(self, job_id: str, owner: str) -> bool:
        return bool(self._jobs("id = ? AND coalesce(json_extract(work, '$.owner') = ?, 1)", job_id, owner))

    def latest(self, key: str) -> Job | None:
        return next(iter(self._jobs("key = ? ORDER BY created DESC LIMIT 1", key)), None)

    def unfinished(self, worker: str | None = None) -> list[Job]:
        return self._jobs(f"{_UNFINISHED} AND worker = coalesce(?, worker) ORDER BY created", worker)

    def spec(self, job_id: str) -> JobSpec:
        return JobSpec.model_validate_json(self._column("work", job_id))

    def settings(self, job_id: str) -> StoredSettings:
        return StoredSettings.model_validate_json(self._column("carried", job_id))

    def add(
        self, spec: JobSpec, key: str, worker: str, settings: StoredSettings, limit: int, after: Job | None
    ) -> str:
        """Queues a job, unless another with this key has been queued since the job `after`."""
        with self._writing() as database:
            latest = self.latest(key)
            if latest and not latest.finished and (after is None or latest.id != after.id):
                return latest.id
            waiting = sum(job.lane == spec.lane for job in self.unfinished())
            if waiting >= limit:
                raise BusyError(
                    f"The queue is full: {waiting} jobs of this kind are unfinished (jobs.max_queued). "
                    "Try again when one has finished, or stop one with cancel_job."
                )
            return _insert(
                database,
                spec,
                spec.lane,
                "queued",
                key=key,
                worker=worker,
                carried=settings.model_dump_json(),
            )

    def add_answered(self, spec: JobSpec, reply: Reply) -> str:
        with self._writing() as database:
            return _insert(database, spec, "reuse", "done", worker="", reply=reply.model_dump_json())

    def claim(self, job_id: str) -> bool:
        return self._update(job_id, "state = 'queued'", state="running")

    def report(self, job_id: str, event: Progress) -> bool:
        """Records progress, and says whether the job is still wanted."""
        with self._writing():
            job = self.get(job_id)
            if job is None:
                return False
            changes: dict[str, Any] = {}
            if all(earlier.stage != event.stage for earlier in job.progress):
                changes["strikes"] = 0  # It reached a new stage, so earlier crashes no longer count.
            # A batch's progress is a running count, so only the latest event is kept.
            earlier = [] if job.lane == "batch" else job.progress[: MAX_PROGRESS_EVENTS - 1]
            events = [item.model_dump(mode="json") for item in (*earlier, event)]
            return self._update(job_id, "state = 'running'", progress=json.dumps(events), **changes)

    def finish(self, job_id: str, reply: Reply) -> None:
        # A tool that was promoted just as the cancellation came exists, and the job has to say so.
        condition = "1" if reply.status == "promoted" else "state = 'running'"
        self._update(job_id, condition, state="done", reply=reply.model_dump_json())

    def fail(self, job_id: str, error: str) -> None:
        self._update(job_id, _UNFINISHED, state="failed", error=error)

    def cancel(self, job_id: str) -> None:
        self._update(job_id, _UNFINISHED, state="cancelled")

    def requeue_orphans(self, worker: str, error: str, crashed: bool = True) -> None:
        """Queues a dead worker's jobs again, or fails with `error` those that have crashed too often.

        Each gets a worker of its own, so that the job that caused the crash cannot stop the others again.
        """
        orphans = "worker = :worker AND state = 'running'"
        values = {"worker": worker, "error": error, "now": time.time()}
        with self._writing() as database:
            if not crashed:
                database.execute(f"UPDATE jobs SET state = 'queued', updated = :now WHERE {orphans}", values)
                return
            database.execute(f"UPDATE jobs SET strikes = strikes + 1, updated = :now WHERE {orphans}", values)
            exhausted = f"{orphans} AND strikes >= {MAX_CRASHES}"
            database.execute(f"UPDATE jobs SET state = 'failed', error = :error WHERE {exhausted}", values)
            database.execute(f"UPDATE jobs SET state = 'queued', worker = id WHERE {orphans}", values)

    def drop_checkpoint(self, job_id: str) -> None:
        path = self.checkpoint_path(job_id)
        for part in path.parent.glob(f"{path.name}*"):
            with suppress(OSError):  # Still open in a worker on Windows; the next clean gets it.
                part.unlink()

    def clean(self, finished_days: float, unfinished_days: float, dry_run: bool = False) -> int:
        """Removes old jobs and the checkpoints that no job needs. Returns the number of jobs removed."""
        checkpoints = {path.name.split(".")[0] for path in self.folder.glob("checkpoints/*")}
        expired = f"""FROM jobs WHERE updated < CASE WHEN {_UNFINISHED} THEN ? ELSE ? END OR id IN (
            SELECT id FROM (
                SELECT id, row_number() OVER (PARTITION BY lane ORDER BY updated DESC) AS place
                FROM jobs WHERE NOT {_UNFINISHED}
            ) WHERE place > {MAX_FINISHED_PER_LANE})"""
        cutoffs = [time.time() - days * 86400 for days in (unfinished_days, finished_days)]
        with self._writing() as database:
            if dry_run:
                return int(database.execute(f"SELECT count(*) {expired}", cutoffs).fetchone()[0])
            removed = database.execute(f"DELETE {expired}", cutoffs).rowcount
        for job_id in checkpoints - {job.id for job in self.unfinished()}:
            self.drop_checkpoint(job_id)
        return removed

    def grant(self, reader: str, files: dict[str, Path]) -> bool:
        rows = [(reader, uri, str(path)) for uri, path in files.items()]
        with self._writing() as database:
            return database.executemany("INSERT OR IGNORE INTO grants VALUES (?, ?, ?)", rows).rowcount > 0

    def granted(self, reader: str, uri: str | None, limit: int) -> dict[str, Path]:
        query = "SELECT * FROM grants WHERE reader = ? AND uri = coalesce(?, uri) ORDER BY rowid DESC LIMIT ?"
        with self._reading() as database:
            rows = database.execute(query, (reader, uri, limit)).fetchall()
        return {row["uri"]: Path(row["path"]) for row in reversed(rows)}

    def drop_stale_grants(self) -> None:
        with self._writing() as database:
            database.create_function("is_there", 1, os.path.exists)
            database.execute("DELETE FROM grants WHERE NOT is_there(path)")

    def was_deleted(self) -> bool:
        """Whether the file that is open is no longer the one at the path."""
        with self._lock:
            return self._connection is not None and self._inode() != self._opened_inode

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
                self._connection = None

    def _jobs(self, condition: str, *values: object) -> list[Job]:
        with self._reading() as database:
            rows = database.execute(f"{_JOB} WHERE {condition}", values).fetchall()
        return [
            Job.model_validate(
                dict(row) | {name: json.loads(row[name] or "null") for name in ("progress", "reply")}
            )
            for row in rows
        ]

    def _column(self, name: str, job_id: str) -> str:
        with self._reading() as database:
            row = database.execute(f"SELECT {name} FROM jobs WHERE id = ?", (job_id,)).fetchone()
        if row is None:
            raise StorageError(f"Job {job_id} has just been cleaned away. Ask again.")
        return str(row[0])

    def _update(self, job_id: str, condition: str, **changes: object) -> bool:
        changes["updated"] = time.time()
        assignments = ", ".join(f"{name} = :{name}" for name in changes)
        with self._writing() as database:
            statement = f"UPDATE jobs SET {assignments} WHERE id = :id AND {condition}"
            return database.execute(statement, changes | {"id": job_id}).rowcount == 1

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._reading() as database:
            if database.in_transaction:
                yield database
                return
            database.execute("BEGIN IMMEDIATE")
            with database:
                yield database

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                self._connection = self._connection or self._open()
                yield self._connection
            except (sqlite3.Error, OSError) as error:
                raise StorageError(
                    f"Cannot use the job store {self.path}: {error}. Check the disk's free space and the "
                    "folder's permissions. If the file is damaged, delete it: it holds jobs, and no tool."
                ) from None

    def _open(self) -> sqlite3.Connection:
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        database = sqlite3.connect(self.path, timeout=30, isolation_level=None, check_same_thread=False)
        try:
            database.row_factory = sqlite3.Row
            # Switching to WAL does not wait for a busy file, so first opens take turns.
            with FileLock(self.folder / "open.lock"):
                (found,) = database.execute("PRAGMA user_version").fetchone()
                if found > FORMAT:
                    raise StorageError(f"{self.path} was written by a newer Toolkiln. Upgrade this one.")
                if found == 0:
                    database.execute("PRAGMA journal_mode = WAL")
                    database.executescript(_SCHEMA)
                database.execute(_GRANTS)
            database.execute("PRAGMA synchronous = NORMAL")
        except BaseException:
            database.close()
            raise
        self._opened_inode = self._inode()
        return database

    def _inode(self) -> int | None:
        try:
            return self.path.stat().st_ino
        except OSError:
            return None


def _insert(database: sqlite3.Connection, spec: JobSpec, lane: Lane, state: State, **columns: str) -> str:
    job_id, now = f"job-{secrets.token_hex(8)}", time.time()
    row = columns | {"id": job_id, "lane": lane, "state": state, "work": spec.model_dump_json()}
    database.execute(
        f"INSERT INTO jobs (created, updated, {', '.join(row)}) VALUES (?, ?{', ?' * len(row)})",
        (now, now, *row.values()),
    )
    return job_id
