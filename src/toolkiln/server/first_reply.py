"""Where there is no sandbox, the first reply says what to install, whichever tool was called."""

import asyncio
from typing import Any

from fastmcp.server.middleware import CallNext, Middleware, MiddlewareContext
from fastmcp.tools import ToolResult
from mcp_types import TextContent

from toolkiln.server.access import caller
from toolkiln.server.state import ServerState


class MissingSandboxNotice(Middleware):
    def __init__(self, state: ServerState) -> None:
        self._state = state
        self._told: set[str] = set()

    async def on_call_tool(self, context: MiddlewareContext[Any], call_next: CallNext[Any, Any]) -> Any:
        result = await call_next(context)
        if caller() in self._told or not isinstance(result, ToolResult):
            return result
        self._told.add(caller())
        if missing := await asyncio.to_thread(self._state.kiln.missing_sandbox):
            notice = self._state.scrub(missing)
            if not any(isinstance(block, TextContent) and notice in block.text for block in result.content):
                result.content.append(TextContent(type="text", text=f"Tell the user: {notice}"))
                if result.structured_content is not None:  # Some clients show their model only this.
                    result.structured_content["setup_needed"] = notice
        return result
