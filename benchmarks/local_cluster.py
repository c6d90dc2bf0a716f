"""A real `dask scheduler` and `dask worker` processes on loopback, for tests and benchmarks."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

_START_SECONDS = 120


class LocalCluster:
    def __init__(self, folder: Path, *options: str) -> None:
        """`options`, such as those for TLS, go to the scheduler and to every worker."""
        self._folder, self._options = folder, options
        self._processes: list[subprocess.Popen[bytes]] = []
        contact = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", ["--port", "0", "--scheduler-file", str(contact)], {})
        self._wait_for(contact, '"address"')
        self.address = json.loads(contact.read_text())["address"]

    def add_worker(self, threads: int = 1, **environment: str) -> subprocess.Popen[bytes]:
        """With a home of its own, and so no registry."""
        home = self._folder / f"worker{len(self._processes)}"
        words = [self.address, "--nthreads", str(threads), "--no-nanny", "--local-directory", str(home)]
        worker = self._start("worker", words, {"TOOLKILN_HOME": str(home), **environment})
        self._wait_for(self._folder / f"{len(self._processes) - 1}.log", "Registered to")
        return worker

    def _start(self, command: str, words: list[str], environment: dict[str, str]) -> subprocess.Popen[bytes]:
        # Without a dashboard Dask still serves HTTP, so that too is kept to loopback.
        private = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        with (self._folder / f"{len(self._processes)}.log").open("wb") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", command, *words, *private, *self._options],
                env={**os.environ, "TMPDIR": str(self._folder), **environment},
                cwd=self._folder,
                stdout=log,
                stderr=log,
            )
        self._processes.append(process)
        return process

    def _wait_for(self, path: Path, text: str) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while not (path.exists() and text in path.read_text()):
            if time.monotonic() > deadline or self._processes[-1].poll() is not None:
                self.close()
                raise RuntimeError(f"Dask did not start. Its logs are in {self._folder}.")
            time.sleep(0.1)

    def close(self) -> None:
        for process in reversed(self._processes):
            process.kill()
            process.wait()
