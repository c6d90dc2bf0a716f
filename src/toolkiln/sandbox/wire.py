"""Length-prefixed frames, the only thing that crosses a sandbox's boundary."""

import json
import struct
from collections.abc import Callable
from typing import Any

from toolkiln.errors import InputError

HEADER = struct.Struct("!I")


class OversizeError(Exception):
    """The other side announced a frame above the cap."""


def framed(payload: bytes) -> bytes:
    return HEADER.pack(len(payload)) + payload


def encoded(message: Any) -> bytes:
    """JSON in UTF-8. A lone surrogate, which no client could decode, becomes a question mark."""
    return json.dumps(message, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def request_frame(request: dict[str, Any]) -> bytes:
    """In ASCII, so that an odd file name or argument arrives exactly as it is."""
    try:
        return framed(json.dumps(request).encode())
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"The arguments must be plain JSON values: {error}.") from None


def read_message(read: Callable[[int], bytes]) -> Any:
    """Only for what the host sends, which is trusted."""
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
