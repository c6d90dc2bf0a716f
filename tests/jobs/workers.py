"""Workers for tests: as threads, which start at once, and a way to find real ones."""

import threading
import time

import psutil

from toolkiln import Kiln
from toolkiln.jobs.queue import JobQueue
from toolkiln.jobs.worker import Worker


class ThreadWorkers:
    """Runs the real worker loop on a shared sandbox, since starting a worker process takes seconds."""

    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.started = []  # The secrets that each worker was handed.
        self._threads = []
        self._queues = []

    def queue(self, kiln):
        self._queues.append((JobQueue(kiln, self.start), kiln.settings.home))
        return self._queues[-1][0]

    def start(self, slot, settings, secrets):
        self.started.append(secrets)
        kiln = Kiln(settings=settings.with_secrets(secrets), sandbox=self.sandbox)
        slot.lock.acquire(blocking=False)
        worker = Worker(kiln, slot)

        def run():
            try:
                worker.run()
            finally:
                kiln.close()

        self._threads.append(threading.Thread(target=run, daemon=True))
        self._threads[-1].start()

    @property
    def alive(self):
        return sum(thread.is_alive() for thread in self._threads)

    def stop(self):
        for queue, home in self._queues:
            queue.close()
            (home / "jobs" / "jobs.sqlite").unlink(missing_ok=True)
        for thread in self._threads:
            thread.join(30)
        assert not self.alive


def worker_processes(home):
    """Only those of this home, which is the test's own."""
    return [
        process
        for process in psutil.process_iter(["cmdline"])
        if {"toolkiln.jobs.worker", str(home / "jobs")} <= set(process.info["cmdline"] or ())
        and "-c" not in process.info["cmdline"]
    ]


def end_worker_processes(home):
    """A worker leaves by itself when its store is gone."""
    (home / "jobs" / "jobs.sqlite").unlink(missing_ok=True)
    try:
        wait_until(lambda: not worker_processes(home))
    finally:
        for process in worker_processes(home):
            process.kill()


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.03)
    return found
