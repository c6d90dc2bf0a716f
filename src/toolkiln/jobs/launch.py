"""Starts a worker that outlives this process, and tells whether one is alive."""

import json
import os
import subprocess
import sys
from pathlib import Path

from filelock import FileLock, Timeout

from toolkiln.disk import check_room
from toolkiln.errors import SetupError
from toolkiln.jobs.settings import TIME_ZONE, VARIABLES, StoredSettings

READY = "ready"
START_SECONDS = 60
MAX_LOG_BYTES = 1_000_000

# This intermediate process ends at once, so the worker is outside our process group and tree.
_DETACH = """
import subprocess, sys
def start(**options):
    subprocess.Popen(sys.argv[1:], stdin=sys.stdin, stdout=sys.stdout, stderr=sys.stderr, **options)
if sys.platform == "win32":
    flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    try:
        start(creationflags=flags | subprocess.CREATE_BREAKAWAY_FROM_JOB)
    except OSError:
        start(creationflags=flags)
else:
    start(start_new_session=True)
"""


class WorkerSlot:
    """A worker's name and the lock that it holds while it lives. The system frees the lock when it dies."""

    def __init__(self, folder: Path, name: str) -> None:
        self.folder = folder
        self.name = name
        self.log = folder / "worker.log"
        self.lock = FileLock(folder / "workers" / f"{name}.lock", thread_local=False)

    def is_alive(self) -> bool:
        try:
            with self.lock.acquire(blocking=False):
                return False
        except Timeout:
            return True

    def start(self, settings: StoredSettings, secrets: dict[str, str]) -> None:
        """Returns once the new worker holds the lock. Secrets reach it through a pipe only."""
        check_room(self.folder)  # Without it, the worker would die at once and leave its job queued.
        environment = {
            name: value
            for name, value in os.environ.items()
            if not name.upper().startswith("TOOLKILN_") and name not in VARIABLES
        }
        # A process reads its time zone as it starts.
        environment |= {name: value for name, value in settings.environment.items() if name in TIME_ZONE}
        worker = [sys.executable, "-P", "-m", "toolkiln.jobs.worker", str(self.folder), self.name]
        try:
            too_long = self.log.exists() and self.log.stat().st_size > MAX_LOG_BYTES
            with self.log.open("wb" if too_long else "ab") as log:
                output = subprocess.run(
                    [sys.executable, "-I", "-S", "-c", _DETACH, *worker],
                    input=json.dumps({"settings": settings.model_dump(), "secrets": secrets}).encode(),
                    stdout=subprocess.PIPE,
                    stderr=log,
                    env=environment,
                    cwd=self.folder.anchor,
                    timeout=START_SECONDS,
                    check=False,
                ).stdout
        except (OSError, subprocess.TimeoutExpired):
            output = b""
        if READY.encode() not in output:
            raise SetupError(f"The job worker did not start. See {self.log}, and run `toolkiln doctor`.")


def start_stop_lock(folder: Path) -> FileLock:
    """Held to check, start or stop any worker, so that no job is left to a worker that is exiting."""
    return FileLock(folder / "gate.lock")


def remove_stale_locks(folder: Path) -> None:
    with start_stop_lock(folder):
        for lock in folder.glob("workers/*.lock"):
            if not WorkerSlot(folder, lock.stem).is_alive():
                lock.unlink(missing_ok=True)
