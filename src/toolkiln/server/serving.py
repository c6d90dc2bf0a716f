"""Runs the server until its client leaves or it is told to stop."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from toolkiln.app.kiln import Kiln
from toolkiln.server.build import server_for
from toolkiln.server.extension import ExtensionAdvice
from toolkiln.server.state import ServerState
from toolkiln.server.stdio import serve_stdio

# Calls wait for the sandbox in threads. With asyncio's six, a few slow tools would block every other call.
MAX_THREADS = 256


def serve(kiln: Kiln, http: tuple[str, int] | None = None, *, extension: bool = False) -> None:
    """Over standard input and output, or over HTTP at the given host and port."""
    with suppress(KeyboardInterrupt):
        asyncio.run(_serve(ServerState(kiln, shared=http is not None), http, extension))


async def _serve(state: ServerState, http: tuple[str, int] | None, extension: bool) -> None:
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(MAX_THREADS))
    if http is None:
        server = server_for(state)
        if extension:
            server.add_middleware(ExtensionAdvice())
        await serve_stdio(server)
    else:
        from toolkiln.server.http import serve_http

        await serve_http(state, *http)
