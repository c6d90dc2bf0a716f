"""Starts a worker that outlives this process, and tells whether one is alive."""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from toolkiln.disk import check_room
from toolkiln.errors import SetupError
from toolkiln.jobs import detach
from toolkiln.jobs.settings import TIME_ZONE, VARIABLES, StoredSettings

READY = "ready"
START_SECONDS = 60
MAX_LOG_BYTES = 1_000_000


class WorkerSlot:
    """A worker's name and the lock that it holds while it lives. The system frees the lock when it dies."""

    def __init__(self, folder: Path, name: str) -> None:
        self.folder = folder
        self.name = name
        self.log = folder / "worker.log"
        self.lock = FileLock(folder / "workers" / f"{name}.lock", thread_local=False)
        self.tie = folder / "workers" / f"{name}.tied"  # Holds the id of the server that it cannot outlive.

    def is_alive(self) -> bool:
        try:
            with self.lock.acquire(blocking=False):
                return False
        except Timeout:
            return True

    def ended_with_its_server(self) -> bool:
        """Of a dead worker: whether a client killed it, so that its job is not to blame."""
        try:
            server = int(self.tie.read_text())
        except (OSError, ValueError):
            return False
        import psutil

        return not psutil.pid_exists(server)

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
        given = json.dumps({"settings": settings.model_dump(), "secrets": secrets}).encode()
        said: list[str] = []
        with suppress(OSError):
            self.tie.parent.mkdir(exist_ok=True)
            self.tie.unlink(missing_ok=True)
            too_long = self.log.exists() and self.log.stat().st_size > MAX_LOG_BYTES
            with self.log.open("wb" if too_long else "ab") as log:
                starter = detach.start(
                    [_bare_python(), "-I", "-S", detach.__file__, *worker],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    env=environment,
                    cwd=self.folder.anchor,
                )
            # Windows cannot wait on a pipe with a timeout.
            talk = threading.Thread(target=_hand_over, args=(starter, given, said), daemon=True)
            talk.start()
            talk.join(START_SECONDS)
            if detach.TIED in said:
                self.tie.write_text(str(os.getpid()))
        if READY not in said:
            raise SetupError(f"The job worker did not start. See {self.log}, and run `toolkiln doctor`.")


def _bare_python() -> str:
    """On Windows a virtual environment's python.exe adds a job object, which would hide the client's."""
    return getattr(sys, "_base_executable", sys.executable) if sys.platform == "win32" else sys.executable


def _hand_over(starter: "subprocess.Popen[bytes]", given: bytes, said: list[str]) -> None:
    """Reads up to READY, not to the end: that python.exe holds the pipe open for the worker's whole life."""
    assert starter.stdin and starter.stdout
    with starter:
        with suppress(OSError), starter.stdin:
            starter.stdin.write(given)
        for line in starter.stdout:
            said.append(line.decode(errors="replace").strip())
            if said[-1] == READY:
                return


def start_stop_lock(folder: Path) -> FileLock:
    """Held to check, start or stop any worker, so that no job is left to a worker that is exiting."""
    return FileLock(folder / "gate.lock")


def remove_stale_locks(folder: Path, needed: Callable[[str], bool]) -> None:
    """`needed` says whether a worker still has jobs, which its tie must then outlast."""
    with start_stop_lock(folder):
        for tie in folder.glob("workers/*.tied"):
            if not needed(tie.stem) and not WorkerSlot(folder, tie.stem).is_alive():
                tie.unlink(missing_ok=True)
        for lock in folder.glob("workers/*.lock"):
            if not WorkerSlot(folder, lock.stem).is_alive():
                lock.unlink(missing_ok=True)
