"""Puts the server together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, Any

from fastmcp import FastMCP
from fastmcp.server.auth import TokenVerifier
from fastmcp.tools import Tool
from fastmcp.utilities.versions import VersionSpec
from mcp.server.subscriptions import ListenHandler
from mcp_types import SubscriptionsListenRequestParams

from toolkiln import __version__
from toolkiln.app import Kiln
from toolkiln.jobs import JobQueue
from toolkiln.server.backend import Backend
from toolkiln.server.guide import INSTRUCTIONS, explore_prompt
from toolkiln.server.offered import OfferedTools
from toolkiln.server.refusals import MissingResources, refuse_cursors
from toolkiln.server.resources import add_resources
from toolkiln.server.tasks import JobTasks


class _Server(FastMCP):
    def __init__(self, offered: OfferedTools, **options: Any) -> None:
        super().__init__(providers=[offered], **options)
        self._offered = offered

    async def _get_tool(self, name: str, version: VersionSpec | None = None) -> Tool | None:
        """Only one provider has tools, so a call need not start a task to ask each of them."""
        return await self._offered.get_tool(name, version)


def build_server(kiln: Kiln, jobs: JobQueue | None = None) -> FastMCP:
    """A server with stdio's rules for paths. `kiln` stays the caller's to close."""
    return assemble(Backend(kiln, jobs))


def assemble(backend: Backend, verifier: TokenVerifier | None = None) -> FastMCP:
    @asynccontextmanager
    async def lifespan(server: FastMCP) -> AsyncIterator[None]:
        watcher = backend.announcer.start()
        try:
            yield
        finally:
            watcher.cancel()
            backend.jobs.close()

    server = _Server(
        OfferedTools(backend),
        name="toolkiln",
        instructions=INSTRUCTIONS,
        version=__version__,
        auth=verifier,
        lifespan=lifespan,
        middleware=[backend.announcer, MissingResources()],
        mask_error_details=True,
        dereference_schemas=False,  # Ours have no references.
    )
    server._mcp_server.middleware.append(refuse_cursors)
    # FastMCP's own bus would tell every client of one client's charts.
    server._mcp_server.add_request_handler(
        "subscriptions/listen", SubscriptionsListenRequestParams, ListenHandler(backend.announcer)
    )
    server.add_extension(JobTasks(backend))
    add_resources(server, backend)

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
