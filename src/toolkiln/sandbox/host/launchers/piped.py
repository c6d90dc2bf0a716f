"""Workers that are new interpreters and need only pipes and paths. `unconfined` uses them on Windows."""

import queue
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from toolkiln.sandbox import wire
from toolkiln.sandbox.host.launchers import processes
from toolkiln.sandbox.host.task import Input, WorkerLostError


class PipedWorker:
    extras = wire.Extras.SCIENCE  # Being unconfined, it can load DuckDB during a call.
    limits_memory = False

    def __init__(self, setup: processes.WorkerSetup, scratch: Path) -> None:
        self._root = Path(tempfile.mkdtemp(dir=scratch))
        self.folder = self._root / "output"
        self.folder.mkdir()
        with (self._root / "start.log").open("wb") as log:
            self._process = subprocess.Popen(
                processes.command("piped_worker", setup, self._root),
                env=processes.environment(setup, self._root),
                cwd=self.folder,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout
        # Windows cannot wait on a pipe with a timeout, so a thread does each read.
        self._wanted: queue.SimpleQueue[int] = queue.SimpleQueue()
        self._parts: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._asked = False
        threading.Thread(target=self._read_on_request, name="sandbox-pipe", daemon=True).start()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def wait_until_ready(self) -> int:
        try:
            return int(wire.read_frame(lambda size: self.read(size, processes.START_SECONDS) or b""))
        except EOFError:
            raise processes.start_failure(self._root / "start.log") from None

    def send(self, frame: bytes, inputs: Sequence[Input]) -> None:
        paths = []
        for number, given in enumerate(inputs):
            if given.key:
                paths.append(given.file.name)
            else:  # A user's path could lead elsewhere by now, so the worker gets a copy of the open file.
                paths.append(str(self._root / f"input-{number}"))
                given.file.seek(0)
                with open(paths[-1], "wb") as copy:
                    shutil.copyfileobj(given.file, copy)
        unsent = memoryview(wire.framed(wire.encoded(paths)) + frame)
        with suppress(OSError):  # The read that follows finds out why.
            while unsent:
                unsent = unsent[self._requests.write(unsent) :]

    def read(self, size: int, timeout: float) -> bytes | None:
        if not self._asked:
            self._wanted.put(size)
            self._asked = True
        try:
            part = self._parts.get(timeout=timeout)
        except queue.Empty:
            return None
        self._asked = False
        return part

    def interrupt(self) -> None:
        if self.alive:
            processes.kill_tree(self._process.pid)

    def stop(self) -> int:
        self.interrupt()
        return self._process.wait()

    def release(self) -> None:
        self.stop()
        self._wanted.put(0)
        with suppress(OSError):
            self._requests.close()
        shutil.rmtree(self._root, ignore_errors=True)

    def _read_on_request(self) -> None:
        with self._replies:
            while size := self._wanted.get():
                self._parts.put(self._replies.read(size))


class PipedWorkers:
    """Keeps one interpreter starting ahead of the next call."""

    def __init__(self, setup: processes.WorkerSetup) -> None:
        self._setup = setup
        self._scratch = processes.ScratchFolder(setup.workspace)
        self._spare: PipedWorker | None = PipedWorker(setup, self._scratch.path)
        self._lock = threading.Lock()

    def take(self, extras: wire.Extras) -> PipedWorker:
        with self._lock:
            if self._spare is None:
                raise WorkerLostError
            if not self._spare.alive:
                self._spare.release()
                self._spare = PipedWorker(self._setup, self._scratch.path)
            taken, self._spare = self._spare, PipedWorker(self._setup, self._scratch.path)
            return taken

    def close(self) -> None:
        with self._lock:
            if self._spare:
                self._spare.release()
                self._spare = None
                self._scratch.close()
