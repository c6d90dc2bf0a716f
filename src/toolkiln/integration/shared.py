"""One Kiln for each home in use, so that calls share a warm sandbox."""

import atexit
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from toolkiln.app import Kiln
from toolkiln.settings import Settings, load_settings

# Each open Kiln may hold a sandbox of some hundred MB.
_MOST_KEPT = 3


@dataclass(eq=False)
class _Shared:
    kiln: Kiln
    users: int = 0


_lock = threading.Lock()
_open: list[_Shared] = []  # Least recently used first.


@contextmanager
def borrowed(source: Kiln | Settings | None) -> Iterator[Kiln]:
    """The caller's own Kiln, or the shared one for these settings (None: the current ones)."""
    if isinstance(source, Kiln):
        yield source
        return
    settings = source or load_settings()
    with _lock:
        shared = next((one for one in _open if one.kiln.settings == settings), None)
        shared = shared or _Shared(Kiln(settings=settings))
        shared.users += 1
        _open[:] = [*(one for one in _open if one is not shared), shared]
        stale = [one for one in _open[:-_MOST_KEPT] if not one.users]
        _open[:] = [one for one in _open if one not in stale]
    try:
        for one in stale:
            one.kiln.close()
        yield shared.kiln
    finally:
        with _lock:
            shared.users -= 1


@atexit.register
def close_shared() -> None:
    with _lock:
        while _open:
            _open.pop().kiln.close()
