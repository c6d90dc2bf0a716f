"""The demo's MCP client: starts `toolkiln serve` and calls it over stdio."""

import asyncio
import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mcp import Client, MCPError, StdioServerParameters
from mcp.client.stdio import stdio_client

from toolkiln.cli.terminal import live_status
from toolkiln.errors import SetupError, ToolFailedError, ToolkilnError
from toolkiln.tools.reply import Reply


@dataclass(frozen=True)
class TimedCall:
    """One MCP call, its reply and how long it took."""

    tool: str
    arguments: dict[str, Any]
    reply: Reply
    seconds: float


def ask_then_call(table: Path, question: str, swaps: Mapping[str, str]) -> list[TimedCall]:
    """Generates a tool, then calls it twice by name, with each default that is in `swaps` replaced."""
    try:
        with live_status() as say:
            return asyncio.run(_session(table, question, swaps, say))
    except (ExceptionGroup, MCPError) as caught:
        error: Exception = caught
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, MCPError):
            raise SetupError(f"The server failed ({error}). `toolkiln doctor` checks the set-up.") from None
        raise error from None


async def _session(
    table: Path, question: str, swaps: Mapping[str, str], say: Callable[[str], None]
) -> list[TimedCall]:
    server = StdioServerParameters(
        command=sys.executable,
        args=["-P", "-m", "toolkiln", "serve", "--quiet", "--data-root", str(table.parent)],
        env=dict(os.environ),
    )
    say("Starting `toolkiln serve`")
    async with Client(stdio_client(server, errlog=sys.__stderr__ or sys.stderr)) as client:
        say("Sending the question")
        # No waiting, so that the job's id is known at once and Ctrl-C can cancel it.
        request = {"query": question, "data_path": str(table), "wait_seconds": 0}
        first = await _timed_call(client, "generate_tool", request, say)
        if first.reply.tool is None:
            raise ToolkilnError(first.reply.reason or f"The generation was {first.reply.status}.")
        used = first.reply.arguments or {}
        swapped = {
            key: swaps[value] for key, value in used.items() if isinstance(value, str) and value in swaps
        }
        # As any client would; it also keeps the look-up of the tool's schema out of the time.
        await client.list_tools()
        say(f"Calling {first.reply.tool.name}")
        call = (client, first.reply.tool.name, {"data_path": str(table)} | swapped, say)
        return [first, await _timed_call(*call), await _timed_call(*call)]


async def _timed_call(
    client: Client, tool: str, arguments: dict[str, Any], say: Callable[[str], None]
) -> TimedCall:
    shown: Counter[str] = Counter()

    async def call(name: str, given: dict[str, Any]) -> Reply:
        received: Counter[str] = Counter()

        async def on_progress(progress: float, total: float | None, message: str | None) -> None:
            if message:
                received[message] += 1
                if received[message] > shown[message]:  # Each `get_job` repeats all progress so far.
                    shown[message] += 1
                    say(message)

        result = await client.call_tool(name, given, progress_callback=on_progress)
        if result.is_error:
            raise ToolFailedError("\n".join(block.text for block in result.content if block.type == "text"))
        return Reply.model_validate(result.structured_content)

    started = time.perf_counter()
    reply = await call(tool, arguments)
    try:
        while reply.status == "running":
            reply = await call("get_job", {"job_id": reply.job_id})
    except asyncio.CancelledError:
        # A job outlives its server, and after Ctrl-C nobody wants this one.
        await client.call_tool("cancel_job", {"job_id": reply.job_id}, read_timeout_seconds=5)
        raise
    return TimedCall(tool, arguments, reply, time.perf_counter() - started)
