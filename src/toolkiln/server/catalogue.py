"""The tools that run, list, show and withdraw promoted tools."""

import asyncio
from typing import Any

from fastmcp.tools import ToolResult

from toolkiln.app import inspection_text
from toolkiln.errors import InputError, UnknownToolError, nearest
from toolkiln.registry.names import BUILT_IN
from toolkiln.running.markdown import as_json, inline, span
from toolkiln.server.arguments import MAX_PAGE, ListTools, Named, Rollback, Run
from toolkiln.server.backend import Backend
from toolkiln.server.results import plain_result, reply_result
from toolkiln.tools.cancel import Cancel, in_thread
from toolkiln.tools.reply import ToolSummary

_SHARED_ARGUMENTS = ("data_path", "read_options", "tables")


async def run_tool(backend: Backend, given: Run) -> ToolResult:
    def run(cancel: Cancel) -> ToolResult:
        inputs = backend.access.inputs(given.data_path, given.read_options, given.tables)
        reply = backend.kiln.run(given.name, inputs, given.arguments, version=given.version, cancel=cancel)
        return reply_result(backend, reply)

    return await in_thread(run)


async def run_by_own_name(backend: Backend, name: str, arguments: dict[str, Any]) -> ToolResult:
    shared = {key: value for key, value in arguments.items() if key in _SHARED_ARGUMENTS}
    own = {key: value for key, value in arguments.items() if key not in shared}
    try:
        return await run_tool(backend, Run.checked(name, shared | {"name": name, "arguments": own}))
    except InputError:
        # Any name at all arrives here, and a wrong name is the fault to report first.
        await asyncio.to_thread(_require_known, backend, name)
        raise


def _require_known(backend: Backend, name: str) -> None:
    try:
        backend.services.registry.history(name)
    except UnknownToolError:
        if built_in := nearest(name[:80], BUILT_IN, cutoff=0.8):
            raise UnknownToolError(
                f"There is no tool named {name[:80]!r}. Did you mean {built_in!r}?"
            ) from None
        raise


async def list_tools(backend: Backend, given: ListTools) -> ToolResult:
    page = await backend.kiln.alist_tools(given.query, limit=min(given.limit, MAX_PAGE), offset=given.offset)
    structured = page.model_dump(mode="json")
    end = given.offset + len(page.tools)
    if page.tools:
        lines = [f"Tools {given.offset + 1} to {end} of {page.total}. Call one with `run_tool`.", ""]
        lines += map(_tool_line, page.tools)
    elif page.total:
        lines = [f"There are {page.total} tools, and none on this page."]
    else:
        lines = [
            f"{'No tool matches' if given.query else 'There is no tool yet'}. `generate_tool` builds one."
        ]
    if page.tools and end < page.total:
        structured["next_offset"] = end
        lines += ["", f"For more, call `list_tools` again with `offset` {end}."]
    return plain_result("\n".join(lines), structured)


def _tool_line(tool: ToolSummary) -> str:
    properties, required = tool.input_schema["properties"], tool.input_schema["required"]
    arguments = [
        span(f"{name} (required)" if name in required else f"{name}={as_json(schema.get('default'))}")
        for name, schema in properties.items()
        if name not in _SHARED_ARGUMENTS
    ]
    tables = ", ".join(map(span, properties["tables"].get("properties", ())))
    return (
        f"- {span(tool.name)} (version {tool.version}, {tool.verification}): {inline(tool.description)}"
        + (f" Arguments: {', '.join(arguments)}." if arguments else "")
        + (f" Further tables: {tables}." if tables else "")
    )


async def inspect_tool(backend: Backend, given: Named) -> ToolResult:
    found = backend.access.without_outside_evidence(await asyncio.to_thread(backend.kiln.inspect, given.name))
    return plain_result(inspection_text(found), found.structured())


async def retire_tool(backend: Backend, given: Named) -> ToolResult:
    tool = await asyncio.to_thread(backend.kiln.retire, given.name)
    await backend.announcer.check()
    text = f"{span(tool.name)} is retired. Its history is kept, and `rollback_tool` brings it back."
    return plain_result(text, {"status": "retired", "tool": tool.model_dump(mode="json")})


async def rollback_tool(backend: Backend, given: Rollback) -> ToolResult:
    tool = await asyncio.to_thread(backend.kiln.rollback, given.name, given.version)
    await backend.announcer.check()
    text = f"{span(tool.name)} now serves version {tool.version}."
    return plain_result(text, {"status": "active", "tool": tool.model_dump(mode="json")})
