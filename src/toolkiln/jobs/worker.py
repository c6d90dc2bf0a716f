"""The process that runs jobs. `launch.py` starts it as `python -m toolkiln.jobs.worker FOLDER NAME`."""

import json
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from logging.handlers import WatchedFileHandler
from pathlib import Path

from toolkiln.errors import StorageError
from toolkiln.jobs.carried import Carried
from toolkiln.jobs.job import Job, Lane
from toolkiln.jobs.launch import READY, Post
from toolkiln.jobs.perform import perform
from toolkiln.jobs.store import JobStore
from toolkiln.services import Services
from toolkiln.settings import Settings
from toolkiln.settings.secrets import Scrubber
from toolkiln.tools.cancel import Cancel

POLL_SECONDS = 0.05
CODE_CONCURRENCY = 2


@dataclass(frozen=True)
class _Running:
    lane: Lane
    thread: threading.Thread
    cancel: Cancel


class Worker:
    """Runs the jobs addressed to its post, each in a thread. It must already hold the post."""

    def __init__(self, services: Services, post: Post) -> None:
        self._services = services
        self._post = post
        self._store = JobStore(post.folder)
        self._running: dict[str, _Running] = {}
        self._unstored: dict[str, str] = {}  # By job, why its outcome could not be stored.
        limits = services.settings.jobs
        self._room = {"model": limits.model_concurrency, "code": CODE_CONCURRENCY, "batch": 1}
        # A worker that is named after one job will never be given another.
        self._patience = 0.0 if self._store.get(post.name) else limits.idle_seconds

    def run(self, abandon: Callable[[], object] = lambda: None) -> None:
        """Ends when idle for long enough, or when its home is deleted. If busy then, calls `abandon`."""
        busy_at = time.monotonic()
        try:
            while not self._store.was_deleted():
                self._attend()
                if self._running:
                    busy_at = time.monotonic()
                elif time.monotonic() - busy_at >= self._patience and self._leave():
                    return
                time.sleep(POLL_SECONDS)
            if self._running:
                abandon()
        finally:
            for running in self._running.values():
                running.cancel.request()
            for running in self._running.values():
                running.thread.join(timeout=5)
            self._post.held.release()
            self._store.close()

    def _attend(self) -> None:
        jobs = {job.id: job for job in self._store.unfinished(self._post.name)}
        for job_id, running in list(self._running.items()):
            if not running.thread.is_alive():
                del self._running[job_id]
                # No effect on a finished job. Otherwise its outcome could not be stored.
                unknown = f"The job ended without an answer. See {self._post.log}, then ask again."
                self._store.fail(job_id, self._unstored.pop(job_id, unknown))
            elif job_id not in jobs:
                running.cancel.request()
        for job in jobs.values():
            if job.state == "queued" and self._has_room(job.lane) and self._store.claim(job.id):
                self._begin(job)

    def _has_room(self, lane: Lane) -> bool:
        return sum(running.lane == lane for running in self._running.values()) < self._room[lane]

    def _begin(self, job: Job) -> None:
        cancel = Cancel()
        thread = threading.Thread(target=self._perform, args=(job.id, cancel), name=job.id, daemon=True)
        self._running[job.id] = _Running(job.lane, thread, cancel)
        thread.start()

    def _perform(self, job_id: str, cancel: Cancel) -> None:
        try:
            perform(job_id, self._store, self._services, cancel)
        except StorageError as error:
            self._unstored[job_id] = str(error)

    def _leave(self) -> bool:
        with self._post.gate():
            if self._store.unfinished(self._post.name):
                return False
            self._post.held.release()
            return True


class _ScrubbingFormatter(logging.Formatter):
    def __init__(self, scrub: Scrubber) -> None:
        super().__init__("%(asctime)s %(levelname)s worker[%(process)d] %(name)s: %(message)s")
        self._scrub = scrub

    def format(self, record: logging.LogRecord) -> str:
        return self._scrub(super().format(record))


def _start_log(settings: Settings) -> None:
    handler: logging.Handler
    try:
        settings.log_file.parent.mkdir(parents=True, exist_ok=True)
        settings.log_file.touch(mode=0o600)
        handler = WatchedFileHandler(settings.log_file, encoding="utf-8")
    except OSError:
        handler = logging.StreamHandler()
    handler.setFormatter(_ScrubbingFormatter(Scrubber(settings)))
    logging.getLogger().addHandler(handler)
    logging.getLogger("toolkiln").setLevel(settings.logging.level)


def main() -> None:
    post = Post(Path(sys.argv[1]), sys.argv[2])
    handed = json.load(sys.stdin)
    carried = Carried.model_validate(handed["carried"])
    os.environ.update(carried.variables(handed["secrets"]))
    settings = carried.restored(handed["secrets"])
    _start_log(settings)
    post.held.acquire(blocking=False)
    services = Services(settings)
    worker = Worker(services, post)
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
        services.close()


if __name__ == "__main__":
    main()
