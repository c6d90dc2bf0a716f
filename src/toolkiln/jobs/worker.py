"""The process that runs jobs. `launch.py` starts it as `python -m toolkiln.jobs.worker FOLDER NAME`."""

import json
import logging
import os
import signal
import sqlite3
import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from logging.handlers import WatchedFileHandler
from pathlib import Path

from toolkiln.app.kiln import Kiln
from toolkiln.disk import storage_errors
from toolkiln.errors import CancelledError, StorageError, ToolkilnError
from toolkiln.jobs.job import Job, Lane
from toolkiln.jobs.launch import READY, WorkerSlot, start_stop_lock
from toolkiln.jobs.settings import StoredSettings
from toolkiln.jobs.store import JobStore
from toolkiln.settings import Settings
from toolkiln.settings.secrets import Scrubber, ScrubbingFormatter
from toolkiln.tools.cancel import Cancel
from toolkiln.tools.data import Inputs
from toolkiln.tools.reply import Progress, Reply, Request
from toolkiln.tools.result import Result

POLL_SECONDS = 0.05
CODE_CONCURRENCY = 2
LOG_FORMAT = "%(asctime)s %(levelname)s worker[%(process)d] %(name)s: %(message)s"

log = logging.getLogger("toolkiln.jobs.worker")  # `__name__` is "__main__" in the worker.


@dataclass(frozen=True)
class _Running:
    lane: Lane
    thread: threading.Thread
    cancel: Cancel


class Worker:
    """Runs the jobs assigned to its slot, each in a thread. It must already hold the slot's lock."""

    def __init__(self, kiln: Kiln, slot: WorkerSlot) -> None:
        self._kiln = kiln
        self._slot = slot
        self._store = JobStore(slot.folder)
        self._running: dict[str, _Running] = {}
        self._storage_errors: dict[str, str] = {}  # By job, why its outcome could not be stored.
        limits = kiln.settings.jobs
        self._concurrency = {"model": limits.model_concurrency, "code": CODE_CONCURRENCY, "batch": 1}
        # A worker that is named after one job will never be given another.
        self._idle_seconds = 0.0 if self._store.get(slot.name) else limits.idle_seconds

    def run(self, abandon: Callable[[], object] = lambda: None) -> None:
        """Ends when idle for long enough, or when its home is deleted. If busy then, calls `abandon`."""
        busy_at = time.monotonic()
        try:
            while not self._store.was_deleted():
                self._poll()
                if self._running:
                    busy_at = time.monotonic()
                elif time.monotonic() - busy_at >= self._idle_seconds and self._release_if_idle():
                    return
                time.sleep(POLL_SECONDS)
            if self._running:
                abandon()
        finally:
            for running in self._running.values():
                running.cancel.request()
            for running in self._running.values():
                running.thread.join(timeout=5)
            self._slot.lock.release()
            self._store.close()

    def _poll(self) -> None:
        jobs = {job.id: job for job in self._store.unfinished(self._slot.name)}
        for job_id, running in list(self._running.items()):
            if not running.thread.is_alive():
                del self._running[job_id]
                # No effect on a finished job. Otherwise its outcome could not be stored.
                unknown = f"The job ended without an answer. See {self._slot.log}, then ask again."
                self._store.fail(job_id, self._storage_errors.pop(job_id, unknown))
            elif job_id not in jobs:
                running.cancel.request()
        for job in jobs.values():
            if job.state == "queued" and self._has_room(job.lane) and self._store.claim(job.id):
                self._start(job)

    def _has_room(self, lane: Lane) -> bool:
        return sum(running.lane == lane for running in self._running.values()) < self._concurrency[lane]

    def _start(self, job: Job) -> None:
        cancel = Cancel()
        thread = threading.Thread(target=self._run_job, args=(job.id, cancel), name=job.id, daemon=True)
        self._running[job.id] = _Running(job.lane, thread, cancel)
        thread.start()

    def _run_job(self, job_id: str, cancel: Cancel) -> None:
        try:
            run_job(job_id, self._store, self._kiln, cancel)
        except StorageError as error:
            self._storage_errors[job_id] = str(error)

    def _release_if_idle(self) -> bool:
        with start_stop_lock(self._slot.folder):
            if self._store.unfinished(self._slot.name):
                return False
            self._slot.lock.release()
            return True


def run_job(job_id: str, store: JobStore, kiln: Kiln, cancel: Cancel) -> None:
    """Runs one claimed job, and stores its reply or its error."""
    scrub = Scrubber(kiln.settings)

    def report(event: Progress) -> None:
        if not store.report(job_id, event.model_copy(update={"message": scrub(event.message)})):
            cancel.request()
        cancel.raise_if_requested()

    try:
        spec = store.spec(job_id)
        if spec.read:
            for source in spec.read:
                kiln.describe(Inputs(data=source), cancel=cancel, on_progress=report)
            reply = Reply(status="ok", result=Result(summary="The file has been read. Repeat the call."))
        elif spec.batch:
            from toolkiln.jobs.batch import run_batch_job

            reply = run_batch_job(spec.batch, job_id, kiln, report, cancel)
        else:
            assert spec.request is not None
            reply = _generate(spec.request, job_id, store.checkpoint_path(job_id), kiln, report, cancel)
        store.finish(job_id, reply)
    except CancelledError:
        log.info("Job %s was cancelled", job_id)
    except ToolkilnError as error:
        store.drop_checkpoint(job_id)  # On a full disk, this makes room to store the reason.
        store.fail(job_id, scrub(str(error)))
    except Exception as error:
        log.exception("Job %s failed", job_id)
        where = f"Its log has the details: {kiln.settings.log_file}."
        store.fail(job_id, f"A fault in Toolkiln itself ({type(error).__name__}) ended the job. {where}")
    finally:
        store.drop_checkpoint(job_id)


def _generate(
    request: Request,
    job_id: str,
    checkpoints: Path,
    kiln: Kiln,
    report: Callable[[Progress], None],
    cancel: Cancel,
) -> Reply:
    from langgraph.checkpoint.sqlite import SqliteSaver

    with storage_errors(checkpoints.parent):
        checkpoints.parent.mkdir(exist_ok=True)
        with closing(sqlite3.connect(checkpoints, check_same_thread=False)) as connection:
            # Safe against a killed process. A power cut may lose the last steps, which then run again.
            connection.execute("PRAGMA synchronous = NORMAL")
            saver = SqliteSaver(connection)
            return kiln.answer(
                request, on_progress=report, cancel=cancel, checkpointer=saver, thread_id=job_id
            )


def _start_log(settings: Settings) -> None:
    handler: logging.Handler
    try:
        settings.log_file.parent.mkdir(parents=True, exist_ok=True)
        settings.log_file.touch(mode=0o600)
        handler = WatchedFileHandler(settings.log_file, encoding="utf-8")
    except OSError:
        handler = logging.StreamHandler()
    handler.setFormatter(ScrubbingFormatter(LOG_FORMAT, Scrubber(settings)))
    logging.getLogger().addHandler(handler)
    logging.getLogger("toolkiln").setLevel(settings.logging.level)


def main() -> None:
    slot = WorkerSlot(Path(sys.argv[1]), sys.argv[2])
    given = json.load(sys.stdin)
    stored = StoredSettings.model_validate(given["settings"])
    os.environ.update(stored.variables(given["secrets"]))
    settings = stored.with_secrets(given["secrets"])
    _start_log(settings)
    slot.lock.acquire(blocking=False)
    kiln = Kiln(settings=settings)
    worker = Worker(kiln, slot)
    # Dying at once leaves the jobs as they are, to resume from their checkpoints.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    print(READY, flush=True)
    with open(os.devnull, "r+b") as nowhere:
        os.dup2(nowhere.fileno(), sys.stdin.fileno())
        os.dup2(nowhere.fileno(), sys.stdout.fileno())
    try:
        # A job that was only cancelled would write its record, and so bring the deleted home back.
        worker.run(abandon=lambda: os._exit(0))
    finally:
        kiln.close()


if __name__ == "__main__":
    main()
