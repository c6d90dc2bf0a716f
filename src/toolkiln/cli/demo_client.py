"""The demo's MCP client: starts `toolkiln serve` and calls it over stdio."""

import asyncio
import os
import sys
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mcp import Client, MCPError, StdioServerParameters
from mcp.client.stdio import stdio_client

from toolkiln.cli.terminal import live_status
from toolkiln.errors import SetupError, ToolFailedError
from toolkiln.tools.reply import Reply


@dataclass(frozen=True)
class TimedReply:
    reply: Reply
    seconds: float


class DemoClient:
    def __init__(self, client: Client) -> None:
        self._client = client

    async def call(self, tool: str, arguments: dict[str, Any], on_progress: Any = None) -> Any:
        """The structured content of the result. An error result raises `ToolFailedError`."""
        result = await self._client.call_tool(tool, arguments, progress_callback=on_progress)
        if result.is_error:
            raise ToolFailedError("\n".join(block.text for block in result.content if block.type == "text"))
        return result.structured_content

    async def ask(self, question: str, table: Path) -> TimedReply:
        # No waiting, so that the job's id is known at once and Ctrl-C can cancel it.
        request = {"query": question, "data_path": str(table), "wait_seconds": 0}
        answered = await self.answer("generate_tool", request)
        # As any client would; it also keeps the look-up of the new tool's schema out of its time.
        await self._client.list_tools()
        return answered

    async def answer(self, tool: str, arguments: dict[str, Any]) -> TimedReply:
        """Calls the tool, and follows its job, if any, to the end."""
        shown: Counter[str] = Counter()

        async def reply_of(name: str, given: dict[str, Any]) -> Reply:
            received: Counter[str] = Counter()

            async def on_progress(progress: float, total: float | None, message: str | None) -> None:
                if message:
                    received[message] += 1
                    if received[message] > shown[message]:  # Each `get_job` repeats all progress so far.
                        shown[message] += 1
                        say(message)

            return Reply.model_validate(await self.call(name, given, on_progress))

        with live_status() as say:
            started = time.perf_counter()
            reply = await reply_of(tool, arguments)
            try:
                while reply.status == "running":
                    reply = await reply_of("get_job", {"job_id": reply.job_id})
            except asyncio.CancelledError:
                # A job outlives its server, and after Ctrl-C nobody wants this one.
                await self._client.call_tool("cancel_job", {"job_id": reply.job_id}, read_timeout_seconds=5)
                raise
            return TimedReply(reply, time.perf_counter() - started)


def with_server(folder: Path, script: Callable[[DemoClient], Awaitable[None]]) -> None:
    """Runs the script against a server that may read the folder."""

    async def session() -> None:
        server = StdioServerParameters(
            command=sys.executable,
            args=["-P", "-m", "toolkiln", "serve", "--quiet", "--data-root", str(folder)],
            env=dict(os.environ),
        )
        async with Client(stdio_client(server, errlog=sys.__stderr__ or sys.stderr)) as client:
            await script(DemoClient(client))

    try:
        asyncio.run(session())
    except (ExceptionGroup, MCPError) as caught:
        error: Exception = caught
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, MCPError):
            raise SetupError(f"The server failed ({error}). `toolkiln doctor` checks the set-up.") from None
        raise error from None
