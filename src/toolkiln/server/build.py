"""Builds the MCP server from its tools, resources, prompt and middleware."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, Any

from fastmcp import FastMCP
from fastmcp.exceptions import ValidationError
from fastmcp.server.auth import TokenVerifier
from fastmcp.server.middleware import CallNext, Middleware, MiddlewareContext
from fastmcp.tools import Tool
from fastmcp.utilities.versions import VersionSpec
from mcp.server import context
from mcp.server.subscriptions import ListenHandler
from mcp.shared.exceptions import MCPError
from mcp_types import INVALID_PARAMS, SubscriptionsListenRequestParams

from toolkiln import __version__
from toolkiln.app.kiln import Kiln
from toolkiln.jobs.queue import JobQueue
from toolkiln.server.first_reply import MissingSandboxNotice
from toolkiln.server.guide import INSTRUCTIONS, explore_prompt
from toolkiln.server.resources import add_resources
from toolkiln.server.state import ServerState
from toolkiln.server.tasks import JobTasks
from toolkiln.server.tool_list import ToolProvider
from toolkiln.server.view import add_view


class _Server(FastMCP):
    def __init__(self, tools: ToolProvider, **options: Any) -> None:
        super().__init__(providers=[tools], **options)
        self._tools = tools

    async def _get_tool(self, name: str, version: VersionSpec | None = None) -> Tool | None:
        """Only one provider has tools, so a call need not start a task to ask each of them."""
        return await self._tools.get_tool(name, version)


def build_server(kiln: Kiln, jobs: JobQueue | None = None) -> FastMCP:
    """A server with stdio's rules for paths. The caller closes `kiln`."""
    return server_for(ServerState(kiln, jobs))


def server_for(state: ServerState, verifier: TokenVerifier | None = None) -> FastMCP:
    @asynccontextmanager
    async def lifespan(server: FastMCP) -> AsyncIterator[None]:
        watcher = state.notifier.start()
        try:
            yield
        finally:
            watcher.cancel()
            state.jobs.close()

    server = _Server(
        ToolProvider(state),
        name="toolkiln",
        instructions=INSTRUCTIONS,
        version=__version__,
        auth=verifier,
        lifespan=lifespan,
        middleware=[state.notifier, ResourceErrorMiddleware(), MissingSandboxNotice(state)],
        mask_error_details=True,
        dereference_schemas=False,  # Ours have no references.
    )
    server._mcp_server.middleware.append(reject_cursors)
    # FastMCP's own handler would notify every client of one client's charts.
    server._mcp_server.add_request_handler(
        "subscriptions/listen", SubscriptionsListenRequestParams, ListenHandler(state.notifier)
    )
    server.add_extension(JobTasks(state))
    add_resources(server, state)
    add_view(server)

    @server.prompt(
        title="Explore a table",
        description="Describe a file, choose questions worth asking, and answer them with checked tools.",
    )
    async def explore_data(
        data_path: Annotated[str, "Path of the table."],
        goal: Annotated[str, "What you hope to learn, if you know."] = "",
    ) -> str:
        return explore_prompt(data_path, goal)

    return server


async def reject_cursors(
    ctx: context.ServerRequestContext[Any, Any], call_next: context.CallNext
) -> context.HandlerResult:
    """Rejects a list request with a cursor, since every list has one page. FastMCP would ignore it."""
    if ctx.method.endswith("/list") and (ctx.params or {}).get("cursor"):
        raise MCPError(code=INVALID_PARAMS, message="Invalid cursor. Leave it out: this list has one page.")
    return await call_next(ctx)


class ResourceErrorMiddleware(Middleware):
    """Adds the URI to the error. FastMCP would log an `MCPError` from a resource itself as a crash."""

    async def on_read_resource(self, context: MiddlewareContext[Any], call_next: CallNext[Any, Any]) -> Any:
        try:
            return await call_next(context)
        except ValidationError as error:
            data = {"uri": str(context.message.uri)}
            raise MCPError(code=INVALID_PARAMS, message=str(error), data=data) from None
