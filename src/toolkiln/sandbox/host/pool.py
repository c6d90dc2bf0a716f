"""Bounds how many calls run at once, and how many wait."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from toolkiln.errors import BusyError
from toolkiln.tools.cancel import Cancel


class Pool:
    """First come, first served."""

    def __init__(self, workers: int, queue: int) -> None:
        self._workers = workers
        self._queue = queue
        self._running = 0
        self._waiting: deque[threading.Event] = deque()
        self._lock = threading.Lock()

    @contextmanager
    def slot(self, cancel: Cancel) -> Iterator[None]:
        turn = threading.Event()
        with self._lock:
            if self._running < self._workers:
                self._running += 1
                turn.set()
            elif len(self._waiting) < self._queue:
                self._waiting.append(turn)
            else:
                raise BusyError(
                    f"The sandbox is busy: {self._running} calls are running and {len(self._waiting)} are "
                    "waiting. Try again shortly, or raise sandbox.max_workers or sandbox.max_queue."
                )
        try:
            with cancel.calling(turn.set):
                turn.wait()
            cancel.raise_if_requested()
            yield
        finally:
            with self._lock:
                if turn in self._waiting:
                    self._waiting.remove(turn)
                elif self._waiting:
                    self._waiting.popleft().set()
                else:
                    self._running -= 1
