"""Advice for users of the Claude Desktop extension, who have a folder picker and no `toolkiln` command."""

import re
import sys
from typing import Any

from fastmcp.server.middleware import CallNext, Middleware, MiddlewareContext
from mcp_types import TextContent

from toolkiln.wording import command_line

PICKER = (
    "To allow a folder, the user can add it to Data folders, in the app's Settings > Extensions > Toolkiln."
)
_HOW_TO_ALLOW = re.compile(
    r"To allow (a folder of tables|its folder), the user can run .* takes --data-root\."
)


class ExtensionAdvice(Middleware):
    async def on_call_tool(self, context: MiddlewareContext[Any], call_next: CallNext[Any, Any]) -> Any:
        result = await call_next(context)
        if getattr(result, "is_error", False) and isinstance(first := result.content[0], TextContent):
            first.text = advised(first.text)
        return result


def advised(error: str) -> str:
    error = _HOW_TO_ALLOW.sub(PICKER, error)
    if "`toolkiln " in error:
        words = [sys.executable, "-m", "toolkiln"]
        command = command_line(words)
        error += f"\n\nIn a terminal, the user types `{command}` in place of `toolkiln`."
    return error
