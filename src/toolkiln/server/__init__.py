"""The MCP server: the only part of Toolkiln that imports FastMCP."""

from toolkiln.server.build import build_server
from toolkiln.server.serving import serve

__all__ = ["build_server", "serve"]
