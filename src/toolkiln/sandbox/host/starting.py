"""Starts a launcher once, on first use, in such a way that waiting for it can be cancelled."""

import threading
from collections.abc import Callable
from concurrent.futures import Future

from toolkiln.errors import CancelledError, SandboxError
from toolkiln.sandbox.host.task import Launcher
from toolkiln.tools.cancel import Cancel

CLOSED = "The sandbox has been closed. Open a new one."


class LazyLauncher:
    """A caller that gives up leaves the start running for the next. A failed start is tried afresh."""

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
