"""Notifies clients when the tools change, in whichever process, or when they have new resources."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from fastmcp.server.middleware import CallNext, Middleware, MiddlewareContext
from mcp.server.connection import Connection
from mcp.server.subscriptions import ResourcesListChanged, ServerEvent, ToolsListChanged

from toolkiln.errors import ToolkilnError
from toolkiln.server.access import caller

POLL_SECONDS = 0.5
SEND_SECONDS = 2

Listener = Callable[[ServerEvent], None]


class ChangeNotifier(Middleware):
    """Clients on protocol 2026-07-28 subscribe to this. Older ones are notified by connection."""

    def __init__(self, revision: Callable[[], int]) -> None:
        self._revision = revision
        self._notified_revision: int | None = None
        # The values are the owners, as `caller` gives them.
        self._connections: dict[Connection, str] = {}
        self._listeners: dict[Listener, str] = {}

    async def on_initialize(self, context: MiddlewareContext[Any], call_next: CallNext[Any, Any]) -> Any:
        result = await call_next(context)
        if context.fastmcp_context is not None:
            # A session lasts one request; only its connection lasts as long as the client.
            connection = context.fastmcp_context.session._connection
            self._connections[connection] = caller()
            connection.exit_stack.callback(self._connections.pop, connection, None)
        return result

    def subscribe(self, listener: Listener) -> Callable[[], None]:
        def unsubscribe() -> None:
            self._listeners.pop(listener, None)

        self._listeners[listener] = caller()
        return unsubscribe

    async def publish(self, event: ServerEvent, only: str | None = None) -> None:
        """To everyone, or only to the clients of one owner."""
        for listener, owner in list(self._listeners.items()):
            if only in (None, owner):
                listener(event)
        told = [connection for connection, owner in self._connections.items() if only in (None, owner)]
        await asyncio.gather(*(_notify(connection, event) for connection in told))

    def start(self) -> asyncio.Task[None]:
        self._notified_revision = self._current()
        return asyncio.create_task(self._watch())

    async def check(self) -> None:
        revision = await asyncio.to_thread(self._current)
        if revision != self._notified_revision:
            self._notified_revision = revision
            await asyncio.gather(self.publish(ToolsListChanged()), self.publish(ResourcesListChanged()))

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            await self.check()

    def _current(self) -> int | None:
        try:
            return self._revision()
        except ToolkilnError:
            return None  # The next call that needs the registry reports it, with the fix.


async def _notify(connection: Connection, event: ServerEvent) -> None:
    # A client that has stopped reading must not hold up the others.
    with suppress(TimeoutError):
        async with asyncio.timeout(SEND_SECONDS):
            if isinstance(event, ToolsListChanged):
                await connection.send_tool_list_changed()
            else:
                await connection.send_resource_list_changed()
