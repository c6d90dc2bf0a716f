"""Tells every connected client when the tools change, whichever process changed them."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from fastmcp import FastMCP
from fastmcp.server.middleware import CallNext, Middleware, MiddlewareContext
from mcp.server.connection import Connection

from toolkiln.errors import ToolkilnError

POLL_SECONDS = 0.5
SEND_SECONDS = 2


class Announcer(Middleware):
    """Clients on 2026-07-28 subscribe through FastMCP. Handshake clients are told one by one."""

    def __init__(self, revision: Callable[[], int]) -> None:
        self._revision = revision
        self._announced: int | None = None
        self._connections: set[Connection] = set()
        self._server: FastMCP | None = None

    async def on_initialize(self, context: MiddlewareContext[Any], call_next: CallNext[Any, Any]) -> Any:
        result = await call_next(context)
        if context.fastmcp_context is not None:
            # A session lasts one request; only its connection lasts as long as the client.
            connection = context.fastmcp_context.session._connection
            self._connections.add(connection)
            connection.exit_stack.callback(self._connections.discard, connection)
        return result

    def attach(self, server: FastMCP) -> None:
        self._server = server
        self._announced = self._current()

    async def watch(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            await self.check()

    async def check(self) -> None:
        revision = await asyncio.to_thread(self._current)
        if revision == self._announced or self._server is None:
            return
        self._announced = revision
        await self._server.notify_tools_changed()
        await self._server.notify_resources_changed()
        await asyncio.gather(*map(_tell, list(self._connections)))

    def _current(self) -> int | None:
        try:
            return self._revision()
        except ToolkilnError:
            return None  # The next call that needs the registry reports it, with the fix.


async def _tell(connection: Connection) -> None:
    # A client that has stopped reading must not hold up the others.
    with suppress(TimeoutError):
        async with asyncio.timeout(SEND_SECONDS):
            await connection.send_tool_list_changed()
            await connection.send_resource_list_changed()
