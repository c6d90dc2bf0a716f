"""Turns a reply into an MCP result: lean text first, then charts, all within what clients accept."""

import base64
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from fastmcp.tools import ToolResult
from mcp_types import ImageContent, TextContent

from toolkiln.running.fitting import Detail, Rank
from toolkiln.running.markdown import span
from toolkiln.running.text import lean_text
from toolkiln.server.state import ServerState
from toolkiln.server.view import exact_integers
from toolkiln.tools.reply import Reply

# Claude Desktop refuses a result of 1 MB. The rest is for the envelope and the closing notes.
MAX_BYTES = 950_000
MAX_TEXT_BYTES = 300_000
MAX_ERROR_CHARACTERS = 20_000
_IMAGE_ENVELOPE_BYTES = 100


def plain_result(text: str, structured: dict[str, Any] | None, is_error: bool = False) -> ToolResult:
    return ToolResult(content=[_text(text)], structured_content=structured, is_error=is_error)


def error_result(state: ServerState, message: str) -> ToolResult:
    return plain_result(state.scrub(message)[:MAX_ERROR_CHARACTERS], None, is_error=True)


def reply_result(state: ServerState, reply: Reply, closing: str = "") -> ToolResult:
    reply = state.access.without_outside_evidence(reply)
    structured = reply.structured()
    resources = _resources(state, reply)
    links = Detail(f"Resources: {', '.join(map(span, resources))}" if resources else "", "", Rank.RESOURCES)
    text = _cut_middle(lean_text(reply, state.settings.server.reply_rows, [closing, links]))
    size = _size(text) + _size(structured)
    if size > MAX_BYTES:
        structured = _shrink_to_fit(structured, MAX_BYTES - _size(text))
        size = _size(text) + _size(structured)
    images, left_out = _images(reply, MAX_BYTES - size) if state.settings.server.images else ([], 0)
    if left_out:
        text += f"\n\nCharts not attached, as a reply may hold only 1 MB: {left_out}. Their files are above."
    if resources:
        structured["resources"] = resources
    meta = exact_integers(structured)
    if meta and size + sum(len(image.data) for image in images) + _size(meta) > MAX_BYTES:
        meta = None  # The view then shows them as approximate.
    return ToolResult(
        meta=meta,
        content=[_text(text), *images],
        structured_content=structured,
        is_error=reply.status == "rejected",
    )


def _resources(state: ServerState, reply: Reply) -> list[str]:
    result = reply.result
    state.outputs.grant_tables([table.uri for table in (result.tables if result else ()) if table.uri])
    uris = state.outputs.grant(result) if result else []
    if reply.job_id and reply.record_path:
        uris.append(f"toolkiln://records/{reply.job_id}")
    return uris


def _images(reply: Reply, room: int) -> tuple[list[ImageContent], int]:
    images: list[ImageContent] = []
    left_out = 0
    for plot in reply.result.plots if reply.result else ():
        if not plot.path:  # A provisional chart is not saved.
            continue
        with suppress(OSError):  # Retention has removed it.
            path = Path(plot.path)
            size = path.stat().st_size * 4 // 3 + _IMAGE_ENVELOPE_BYTES
            if size > room:
                left_out += 1
                continue
            data = base64.b64encode(path.read_bytes()).decode()
            images.append(ImageContent(type="image", data=data, mime_type=plot.mime_type))
            room -= size
    return images, left_out


def _shrink_to_fit(structured: dict[str, Any], room: int) -> dict[str, Any]:
    """Halves the tables, then drops the largest parts whole, since half a list could pass for all of it."""
    result = structured.get("result") or {"tables": [], "values": {}, "warnings": []}
    result["warnings"].append("The reply was too large for a client, so rows or values were left out of it.")
    while _size(structured) > room and any(len(table["rows"]) > 1 for table in result["tables"]):
        for table in result["tables"]:
            del table["rows"][max(1, len(table["rows"]) // 2) :]
    parts = [(structured, name) for name in ("code", "alternatives", "arguments", "run_again", "evidence")]
    parts += [(result["values"], name) for name in result["values"]]
    excess = _size(structured) - room
    for holder, name in sorted(parts, key=lambda part: -_size(part[0].get(part[1]))):
        if excess > 0 and name in holder:
            excess -= _size(holder.pop(name))
    for table in result["tables"] if excess > 0 else ():
        table["rows"] = []
    return structured


def _cut_middle(text: str) -> str:
    """Keeps both ends: the answer comes first, and its warnings and label last."""
    if _size(text) <= MAX_TEXT_BYTES:
        return text
    end = MAX_TEXT_BYTES // 13  # Escaping can make six bytes of one character.
    head, tail = text[:end].rpartition("\n")[0], text[-end:].partition("\n")[2]
    return f"{head}\n\n(The middle of this reply was left out: it was too large for a client.)\n\n{tail}"


def _size(value: Any) -> int:
    return len(json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace"))


def _text(text: str) -> TextContent:
    return TextContent(type="text", text=text.encode(errors="replace").decode())
