"""Supervises one worker through one task: the clock, the output folder, and cancellation."""

import os
import stat
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from toolkiln.sandbox import wire
from toolkiln.sandbox.host import faults
from toolkiln.sandbox.host.task import Answer, Input, Limits, Task
from toolkiln.sandbox.orders import NEEDS_EVERYTHING
from toolkiln.tools.cancel import Cancel
from toolkiln.tools.result import Fault

WATCH_SECONDS = 0.02


class Worker(Protocol):
    folder: Path
    has_everything: bool  # False: of the libraries, it has only pandas.

    def send(self, frame: bytes, inputs: Sequence[Input]) -> None: ...

    def wait_until_ready(self) -> None: ...

    def read(self, size: int, timeout: float) -> bytes | None:
        """None when nothing came in time, and empty at the end of the stream."""

    def memory_growth(self) -> int:
        """Bytes beyond what it held when ready, or 0 where the kernel enforces the limit itself."""

    def interrupt(self) -> None:
        """Kills it without waiting. Safe from any thread."""

    def stop(self) -> int:
        """Kills it, waits, and gives its exit status."""

    def release(self) -> None:
        """Kills it and removes its folder, perhaps later."""


class Workers(Protocol):
    def take(self, everything: bool) -> Worker: ...

    def close(self) -> None: ...


class BreachError(Exception):
    def __init__(self, fault: Fault) -> None:
        self.fault = fault


class LocalLauncher:
    shares_files = True

    def __init__(self, workers: Workers, description: str) -> None:
        self._workers = workers
        self.description = description

    @contextmanager
    def perform(self, task: Task, cancel: Cancel) -> Iterator[Answer]:
        frame = wire.request_frame({**task.request, "limits": vars(task.limits)})
        for everything in (False, True):
            worker = self._workers.take(everything)
            try:
                with cancel.calling(worker.interrupt):
                    try:
                        answer = _supervised(worker, frame, task)
                    finally:
                        cancel.raise_if_requested()
                if answer:
                    yield answer
                    return
            finally:
                worker.release()

    def close(self) -> None:
        self._workers.close()


def _supervised(worker: Worker, frame: bytes, task: Task) -> Answer | None:
    """None when the code needs a library that this worker lacks."""
    limits = task.limits
    worker.send(frame, task.inputs)
    worker.wait_until_ready()  # Only now does the clock start.
    deadline = time.monotonic() + limits.seconds
    next_look = time.monotonic() + WATCH_SECONDS

    def read(size: int) -> bytes:
        nonlocal next_look
        while True:
            part = worker.read(size, WATCH_SECONDS)
            # By the clock, so that a worker cannot put off the look by sending a trickle of bytes.
            if (now := time.monotonic()) >= next_look:
                next_look = now + WATCH_SECONDS
                if now >= deadline:
                    raise BreachError(faults.out_of_time(limits))
                _files_within(worker.folder, limits)
                growth = worker.memory_growth()
                if growth and growth > limits.memory_bytes + _size_of(task.inputs):
                    raise BreachError(faults.out_of_memory(limits))
            if part is not None:
                return part

    try:
        try:
            reply = wire.read_frame(read, limits.reply_bytes)
        except EOFError:
            status = worker.stop()
            if status == NEEDS_EVERYTHING and not worker.has_everything:
                return None
            return Answer(fault=faults.ended(status, limits))
        if not os.listdir(worker.folder):
            return Answer(reply)
        worker.stop()  # From here on, nothing can change the files.
        return Answer(reply, files=_files_within(worker.folder, limits))
    except wire.OversizeError:
        return Answer(fault=faults.reply_too_long(limits))
    except BreachError as breach:
        return Answer(fault=breach.fault)


def _size_of(inputs: Sequence[Input]) -> int:
    return sum(os.fstat(given.file.fileno()).st_size for given in inputs)


def _files_within(folder: Path, limits: Limits) -> dict[str, Path]:
    """The regular files in the folder, if all that is there is within the limits."""
    files = {}
    total = 0
    with os.scandir(folder) as entries:
        for count, entry in enumerate(entries, start=1):
            try:
                status = os.lstat(entry)
            except FileNotFoundError:
                continue
            total += status.st_size
            if count > limits.output_files or total > limits.output_bytes:
                raise BreachError(faults.too_many_files(limits))
            if stat.S_ISREG(status.st_mode) and status.st_nlink == 1 and status.st_mode & stat.S_IRUSR:
                files[entry.name] = Path(entry)
    return files
