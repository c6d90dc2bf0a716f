"""Puts a Linux Docker engine behind a Windows named pipe, which is where Docker Desktop has its own.

Wine cannot open a Unix socket, so each connection crosses loopback. Only who knows the key gets through.
On Linux: `engine_bridge.py COMMAND...` runs the command with ENGINE_BRIDGE set. On Windows: `pipe_to_engine`.
"""

import asyncio
import os
import secrets
import sys
import threading
from contextlib import contextmanager, suppress


async def splice(one, other):
    """Like a pipe, which cannot be half closed: the end of either direction ends both."""

    async def copy(reader, writer):
        with suppress(OSError):
            while part := await reader.read(1 << 16):
                writer.write(part)
                await writer.drain()
        writer.close()

    await asyncio.gather(copy(one[0], other[1]), copy(other[0], one[1]))


async def run_beside_bridge(command):
    key = secrets.token_hex(16)

    async def accept(reader, writer):
        with suppress(OSError, asyncio.CancelledError):
            if secrets.compare_digest(await reader.readline(), f"{key}\n".encode()):
                engine = await asyncio.open_unix_connection(os.environ["DOCKER_HOST"].removeprefix("unix://"))
                await splice((reader, writer), engine)
        writer.close()

    server = await asyncio.start_server(accept, "127.0.0.1", 0)
    bridge = f"{server.sockets[0].getsockname()[1]}:{key}"
    process = await asyncio.create_subprocess_exec(*command, env=os.environ | {"ENGINE_BRIDGE": bridge})
    return await process.wait()


@contextmanager
def pipe_to_engine():
    """Gives a value for DOCKER_HOST."""
    port, key = os.environ["ENGINE_BRIDGE"].split(":")
    name = f"toolkiln-test-{secrets.token_hex(4)}"
    loop = asyncio.ProactorEventLoop()

    async def accept(reader, writer):
        engine = await asyncio.open_connection("127.0.0.1", int(port))
        engine[1].write(f"{key}\n".encode())
        await splice((reader, writer), engine)

    def protocol():
        return asyncio.StreamReaderProtocol(asyncio.StreamReader(loop=loop), accept, loop=loop)

    (server,) = loop.run_until_complete(loop.start_serving_pipe(protocol, rf"\\.\pipe\{name}"))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    try:
        yield f"npipe:////./pipe/{name}"
    finally:
        loop.call_soon_threadsafe(server.close)


if __name__ == "__main__":
    sys.exit(asyncio.run(run_beside_bridge(sys.argv[1:])))
