"""The result view, an MCP App. Its source is in `view/`; `make view` builds it into `view.html`."""

import re
from collections.abc import Iterator
from importlib.resources import files
from typing import Any

from fastmcp import FastMCP
from fastmcp.apps.config import UI_EXTENSION_ID, UI_MIME_TYPE, AppConfig
from fastmcp.server.dependencies import get_context
from pydantic_core import to_json

URI = "ui://toolkiln/result.html"
SHOWN_IN_VIEW = {"ui": {"resourceUri": URI}}
FOR_THE_VIEW_ALONE = {"ui": {"visibility": ["app"]}}
_LARGEST_EXACT_IN_JAVASCRIPT = 2**53 - 1
_LONG_INTEGER = re.compile(rb"[\[:,]-?\d{16}")

Place = list[str | int]


def add_view(server: FastMCP) -> None:
    @server.resource(URI, title="The result view", mime_type=UI_MIME_TYPE, app=AppConfig(prefers_border=True))
    async def view() -> str:
        """A page that shows an answer to a person, for hosts of MCP Apps."""
        return (files(__package__) / "view.html").read_text(encoding="utf-8")


def client_shows_views() -> bool:
    return get_context().client_supports_extension(UI_EXTENSION_ID)


def exact_integers(structured: dict[str, Any]) -> dict[str, Any] | None:
    """A result's `_meta`, with the digits of each integer that a host's JSON parser would round."""
    # The search spares nearly every reply the walk.
    found = list(_long_integers(structured, [])) if _LONG_INTEGER.search(to_json(structured)) else []
    return {"toolkiln/integers": found} if found else None


def _long_integers(value: Any, place: Place) -> Iterator[tuple[Place, str]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _long_integers(item, [*place, key])
    elif isinstance(value, int) and abs(value) > _LARGEST_EXACT_IN_JAVASCRIPT:
        yield place, str(value)
