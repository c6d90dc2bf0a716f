"""What a call waits for before it runs: a free slot, and the launcher. Both waits can be cancelled."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager

from toolkiln.errors import BusyError, CancelledError, SandboxError
from toolkiln.sandbox.host.task import Launcher
from toolkiln.tools.cancel import Cancel

CLOSED = "The sandbox has been closed. Open a new one."


class Pool:
    """Bounds how many calls run at once, and how many wait. First come, first served."""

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


class LazyLauncher:
    """Starts the launcher in a thread on first use.

    A cancelled caller leaves the start running for the next one. A failed start is retried.
    """

    def __init__(self, start: Callable[[Cancel], Launcher]) -> None:
        self._start = start
        self._attempt: Future[Launcher] | None = None
        self._closing = Cancel()
        self._lock = threading.Lock()

    def get(self, cancel: Cancel) -> Launcher:
        with self._lock:
            if self._closing.requested:
                raise SandboxError(CLOSED)
            if self._attempt is None or (self._attempt.done() and self._attempt.exception()):
                self._attempt = Future()
                threading.Thread(
                    target=self._run, args=[self._attempt], name="sandbox-start", daemon=True
                ).start()
            attempt = self._attempt
        if not attempt.done():
            woken = threading.Event()
            attempt.add_done_callback(lambda _: woken.set())
            with cancel.calling(woken.set):
                woken.wait()
            cancel.raise_if_requested()
        return attempt.result()

    def close(self) -> None:
        with self._lock:
            self._closing.request()
            attempt, self._attempt = self._attempt, None
        if attempt and not attempt.exception():
            attempt.result().close()

    def _run(self, attempt: Future[Launcher]) -> None:
        try:
            attempt.set_result(self._start(self._closing))
        except CancelledError:
            attempt.set_exception(SandboxError(CLOSED))
        except BaseException as error:
            attempt.set_exception(error)
