"""Stops blocking work from another thread, or from a cancelled coroutine."""

import asyncio
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from toolkiln.errors import CancelledError

T = TypeVar("T")


class Cancel:
    def __init__(self) -> None:
        self._event = threading.Event()
        self._lock = threading.Lock()
        self._callbacks: list[Callable[[], None]] = []

    @property
    def requested(self) -> bool:
        return self._event.is_set()

    def request(self) -> None:
        with self._lock:
            self._event.set()
            while self._callbacks:
                self._callbacks.pop()()

    def raise_if_requested(self) -> None:
        if self.requested:
            raise CancelledError("Cancelled at the caller's request.")

    def sleep(self, seconds: float) -> None:
        self._event.wait(seconds)
        self.raise_if_requested()

    @contextmanager
    def calling(self, interrupt: Callable[[], None]) -> Iterator[None]:
        """Calls `interrupt`, which must not block, if a request comes while the block runs."""
        with self._lock:
            if self.requested:
                interrupt()
            else:
                self._callbacks.append(interrupt)
        try:
            yield
        finally:
            with self._lock:
                if interrupt in self._callbacks:
                    self._callbacks.remove(interrupt)


async def in_thread(work: Callable[[Cancel], T]) -> T:
    """Runs blocking work off the event loop, and stops it when the awaiting task is cancelled."""
    cancel = Cancel()
    try:
        return await asyncio.to_thread(work, cancel)
    except asyncio.CancelledError:
        cancel.request()
        raise
