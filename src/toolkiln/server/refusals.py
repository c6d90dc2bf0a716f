"""Answers a bad cursor and a missing resource as MCP's specification says."""

from typing import Any

from fastmcp.exceptions import ValidationError
from fastmcp.server.middleware import CallNext, Middleware, MiddlewareContext
from mcp.server import context
from mcp.shared.exceptions import MCPError
from mcp_types import INVALID_PARAMS


async def refuse_cursors(
    ctx: context.ServerRequestContext[Any, Any], call_next: context.CallNext
) -> context.HandlerResult:
    """Every list comes whole, so no cursor is ours. FastMCP would ignore it."""
    if ctx.method.endswith("/list") and (ctx.params or {}).get("cursor"):
        raise MCPError(code=INVALID_PARAMS, message="Invalid cursor. Leave it out: this list has one page.")
    return await call_next(ctx)


class MissingResources(Middleware):
    """Adds the URI to the error. FastMCP would log an `MCPError` from a resource itself as a crash."""

    async def on_read_resource(self, context: MiddlewareContext[Any], call_next: CallNext[Any, Any]) -> Any:
        try:
            return await call_next(context)
        except ValidationError as error:
            data = {"uri": str(context.message.uri)}
            raise MCPError(code=INVALID_PARAMS, message=str(error), data=data) from None
