"""`toolkiln serve`: the MCP server."""

import gc
import os
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from toolkiln.errors import InputError
from toolkiln.settings import load_settings

DEFAULT_HOST, DEFAULT_PORT = "127.0.0.1", 8000


class Transport(StrEnum):
    STDIO = "stdio"
    HTTP = "http"


def serve(
    transport: Annotated[
        Transport, typer.Option(help="HTTP is served at /mcp, with a token.")
    ] = Transport.STDIO,
    host: Annotated[
        str | None,
        typer.Option(help="Any but loopback needs server.token or server.jwt.", show_default=DEFAULT_HOST),
    ] = None,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="0 picks a free one.", show_default=str(DEFAULT_PORT))
    ] = None,
    data_root: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="DIR", help="A folder that clients may read. Repeat it for more; HTTP needs one."
        ),
    ] = None,
    extension: Annotated[bool, typer.Option(hidden=True, help="Started by the bundle's launcher.")] = False,
) -> None:
    """Serve MCP over standard input and output, or over HTTP."""
    if transport is Transport.STDIO and (host, port) != (None, None):
        raise InputError("--host and --port apply to HTTP only. Add --transport http.")
    settings = load_settings()
    roots = [*settings.data.roots, *(root.expanduser().resolve() for root in data_root or ())]
    settings = settings.model_copy(update={"data": settings.data.model_copy(update={"roots": roots})})
    # FastMCP reads these on import. It would otherwise obey a .env in whatever folder the client starts us
    # from, and write a log of its own that keeps secrets in.
    os.environ.update(FASTMCP_ENV_FILE=os.devnull, FASTMCP_LOG_ENABLED="false")
    # Imports make many objects and no garbage, so collecting among them, now or later, is wasted time.
    gc.disable()
    from toolkiln.app.kiln import Kiln
    from toolkiln.server import serving

    gc.freeze()
    gc.enable()

    address = (host or DEFAULT_HOST, DEFAULT_PORT if port is None else port)
    with Kiln(settings=settings) as kiln:
        serving.serve(kiln, address if transport is Transport.HTTP else None, extension=extension)
