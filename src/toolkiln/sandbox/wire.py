"""What crosses the sandbox's boundary: length-prefixed frames, and a few fixed messages."""

import enum
import errno
import json
import struct
from collections.abc import Callable
from typing import Any

from toolkiln.errors import InputError


class Extras(enum.IntFlag):
    """The libraries that a worker has beside pandas. Each group is loaded when a call first needs it."""

    NONE = 0
    SQL = 1  # DuckDB.
    SCIENCE = 2  # SciPy, statsmodels, scikit-learn, matplotlib, seaborn and the kit.


HEADER = struct.Struct("!I")

# From the host to the fork server: the number that names the worker's folder, its extras, and
# whether a core is free for prefaulting.
FORK_REQUEST = struct.Struct("!QB?")
EXIT_STATUS = struct.Struct("!i")  # From the fork server to the host; negative for a signal.
NEEDS_SCIENCE = 86  # The exit status of a worker whose code imported a library that was not loaded.
PROGRESS_FILE = "progress"  # In the folder of a worker that reads a table.

# A full disk is not the code's fault, so it has a reply of its own.
DISK_FULL_ERRORS = (errno.ENOSPC, errno.EDQUOT)
DISK_FULL_REPLY = b'{"disk_full":true}'


class OversizeError(Exception):
    """The other side announced a frame above the size limit."""


def framed(payload: bytes) -> bytes:
    return HEADER.pack(len(payload)) + payload


def encoded(message: Any) -> bytes:
    """JSON in UTF-8. A lone surrogate, which no client could decode, becomes a question mark."""
    return json.dumps(message, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def request_frame(request: dict[str, Any]) -> bytes:
    """Frames a request as ASCII JSON, so that an odd file name or argument arrives exactly as it is."""
    try:
        return framed(json.dumps(request).encode())
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"The arguments must be plain JSON values: {error}.") from None


def read_message(read: Callable[[int], bytes]) -> Any:
    """Reads one JSON frame with no size limit, so it is only for what the host sends."""
    return json.loads(read_frame(read))


def read_frame(read: Callable[[int], bytes], limit: int | None = None) -> bytes:
    """Raises EOFError when the stream ends first."""
    (size,) = HEADER.unpack(read_exactly(read, HEADER.size))
    if limit is not None and size > limit:
        raise OversizeError
    return read_exactly(read, size)


def read_exactly(read: Callable[[int], bytes], size: int) -> bytes:
    parts: list[bytes] = []
    copy_exactly(read, parts.append, size)
    return b"".join(parts)


def copy_exactly(read: Callable[[int], bytes], write: Callable[[bytes], object], size: int) -> None:
    while size:
        part = read(min(size, 1 << 20))
        if not part:
            raise EOFError
        write(part)
        size -= len(part)


def discard(read: Callable[[int], bytes], size: int) -> None:
    copy_exactly(read, lambda _: None, size)
