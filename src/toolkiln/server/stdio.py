"""The stdio transport, with one thread for each direction.

The SDK's own sends every read, write and flush through a thread pool, which is a large part of a warm call.
"""

import asyncio
import os
import queue
import sys
import threading
from contextlib import suppress
from typing import Any, Self

from fastmcp import FastMCP
from mcp.server.stdio import stdio_server

DRAIN_SECONDS = 2


async def serve_stdio(server: FastMCP) -> None:
    if sys.platform == "win32":  # Moving its standard handles takes more care, which the SDK's has.
        await server.run_stdio_async(show_banner=False)
        return
    # The protocol moves to private descriptors, so that no stray print or child process can touch it.
    reader: Any = _Reader(os.dup(0))
    writer: Any = _Writer(os.dup(1))
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    try:
        async with stdio_server(reader, writer) as (incoming, outgoing):
            protocol = server._mcp_server
            await protocol.run(incoming, outgoing, protocol.create_initialization_options())
    finally:
        writer.drain()


class _Reader:
    def __init__(self, descriptor: int) -> None:
        self._lines: asyncio.Queue[bytes] = asyncio.Queue()
        threading.Thread(
            target=self._read, args=(descriptor, asyncio.get_running_loop()), daemon=True
        ).start()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> str:
        if line := await self._lines.get():
            return line.decode(errors="replace")
        raise StopAsyncIteration

    def _read(self, descriptor: int, loop: asyncio.AbstractEventLoop) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            with suppress(OSError), open(descriptor, "rb") as wire:
                for line in wire:
                    loop.call_soon_threadsafe(self._lines.put_nowait, line)
            loop.call_soon_threadsafe(self._lines.put_nowait, b"")


class _Writer:
    def __init__(self, descriptor: int) -> None:
        self._messages: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._write, args=(descriptor,), daemon=True)
        self._thread.start()

    async def write(self, message: str) -> None:
        self._messages.put(message)

    async def flush(self) -> None:
        """The thread flushes each message."""

    def drain(self) -> None:
        self._messages.put("")
        self._thread.join(DRAIN_SECONDS)

    def _write(self, descriptor: int) -> None:
        with suppress(OSError), open(descriptor, "wb") as wire:  # The client has gone.
            while message := self._messages.get():
                wire.write(message.encode())
                wire.flush()
