"""Starts a worker that outlives this process, and tells whether one is alive."""

import json
import os
import subprocess
import sys
from pathlib import Path

from filelock import FileLock, Timeout

from toolkiln.errors import SetupError
from toolkiln.jobs.carried import TIME_ZONE, VARIABLES, Carried
from toolkiln.settings.disk import check_room

READY = "ready"
START_SECONDS = 60
MAX_LOG_BYTES = 1_000_000

# The go-between ends at once, so the worker is in neither our process group nor our process tree.
_GO_BETWEEN = """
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


class Post:
    """The place of one named worker. The system frees its lock however the worker dies."""

    def __init__(self, folder: Path, name: str) -> None:
        self.folder = folder
        self.name = name
        self.log = folder / "worker.log"
        self.held = FileLock(folder / "workers" / f"{name}.lock", thread_local=False)

    def gate(self) -> FileLock:
        """Held to look at, start or give up any post, so that no job slips past a worker that is leaving."""
        return FileLock(self.folder / "gate.lock")

    def is_filled(self) -> bool:
        try:
            with self.held.acquire(blocking=False):
                return False
        except Timeout:
            return True

    def fill(self, carried: Carried, secrets: dict[str, str]) -> None:
        """Returns once the new worker holds the post. Secrets reach it through a pipe only."""
        check_room(self.folder)  # Without it, the worker would die at once and leave its job queued.
        environment = {
            name: value
            for name, value in os.environ.items()
            if not name.upper().startswith("TOOLKILN_") and name not in VARIABLES
        }
        # A process reads its time zone as it starts.
        environment |= {name: value for name, value in carried.environment.items() if name in TIME_ZONE}
        worker = [sys.executable, "-P", "-m", "toolkiln.jobs.worker", str(self.folder), self.name]
        try:
            overgrown = self.log.exists() and self.log.stat().st_size > MAX_LOG_BYTES
            with self.log.open("wb" if overgrown else "ab") as log:
                answer = subprocess.run(
                    [sys.executable, "-I", "-S", "-c", _GO_BETWEEN, *worker],
                    input=json.dumps({"carried": carried.model_dump(), "secrets": secrets}).encode(),
                    stdout=subprocess.PIPE,
                    stderr=log,
                    env=environment,
                    cwd=self.folder.anchor,
                    timeout=START_SECONDS,
                    check=False,
                ).stdout
        except (OSError, subprocess.TimeoutExpired):
            answer = b""
        if READY.encode() not in answer:
            raise SetupError(f"The job worker did not start. See {self.log}, and run `toolkiln doctor`.")

    def tidy(self) -> None:
        """Removes the lock files of workers that are gone. Call it with the gate held."""
        for lock in self.folder.glob("workers/*.lock"):
            if not Post(self.folder, lock.stem).is_filled():
                lock.unlink(missing_ok=True)
