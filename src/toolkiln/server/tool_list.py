"""The tools that a client can call: the built-in ones, then the promoted ones. Routes each call."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from fastmcp.server.providers import Provider
from fastmcp.tools import Tool, ToolResult
from fastmcp.utilities.versions import VersionSpec
from mcp_types import ToolAnnotations
from pydantic import PrivateAttr

from toolkiln.errors import InputError, ToolkilnError, UnknownToolError, nearest
from toolkiln.server import handlers, job_handlers, schemas, view
from toolkiln.server.guide import GENERATE_TOOL
from toolkiln.server.results import error_result
from toolkiln.server.state import ServerState

Handler = Callable[[dict[str, Any]], Awaitable[ToolResult]]

log = logging.getLogger(__name__)

READS = ToolAnnotations(
    read_only_hint=True, destructive_hint=False, idempotent_hint=True, open_world_hint=False
)
ADDS = ToolAnnotations(
    read_only_hint=False, destructive_hint=False, idempotent_hint=False, open_world_hint=False
)
REMOVES = ToolAnnotations(
    read_only_hint=False, destructive_hint=True, idempotent_hint=True, open_world_hint=False
)
REPLACES = REMOVES.model_copy(update={"idempotent_hint": False})


@dataclass(frozen=True)
class BuiltIn:
    """A built-in tool. It is named after its handler, and described for the calling model."""

    handler: Callable[[ServerState, Any], Awaitable[ToolResult]]
    arguments: type[schemas.Arguments]
    output_schema: schemas.Schema
    annotations: ToolAnnotations
    title: str
    description: str
    for_the_view: bool = False  # Only the view calls it, and its host hides it from the model.

    @property
    def name(self) -> str:
        return self.handler.__name__


BUILT_IN_TOOLS = (
    BuiltIn(
        job_handlers.generate_tool, schemas.Generate, schemas.REPLY, ADDS, "Answer a question", GENERATE_TOOL
    ),
    BuiltIn(
        handlers.run_tool,
        schemas.Run,
        schemas.REPLY,
        READS,
        "Run a tool",
        "Run a stored tool on a table, even one missing from your own list. Calls no model.",
    ),
    BuiltIn(
        job_handlers.run_batch,
        schemas.RunBatch,
        schemas.REPLY,
        READS,
        "Run a tool on many files",
        "Like run_tool, on many files. Gives one table, with the file as a column.",
    ),
    BuiltIn(
        handlers.combine_tools,
        schemas.Combine,
        schemas.REPLY,
        ADDS,
        "Make a report",
        "Make a report: one tool that runs several on one table.",
    ),
    BuiltIn(
        handlers.list_tools,
        schemas.ListTools,
        schemas.TOOL_PAGE,
        READS,
        "Find tools",
        "Search all stored tools, with their arguments.",
    ),
    BuiltIn(
        handlers.list_data_files,
        schemas.ListFiles,
        schemas.FILES,
        READS,
        "Find data files",
        "List the files and database tables that may be read.",
    ),
    BuiltIn(
        handlers.describe_data,
        schemas.Describe,
        schemas.PROFILE,
        READS,
        "Describe a table",
        "Show a table's columns, types, values and terms, and how it was read. Call it before asking about "
        "a new table. If it was misread, pass read_options from then on.",
    ),
    BuiltIn(
        handlers.run_code,
        schemas.RunCode,
        schemas.REPLY,
        READS,
        "Run a snippet",
        "Run one DuckDB SELECT, or Python, once on the table `df`. Gives the last expression, output and "
        "charts. No state, files or network. For an answer to rely on, use generate_tool.",
    ),
    BuiltIn(
        job_handlers.get_job,
        schemas.GetJob,
        schemas.REPLY,
        READS,
        "Follow a job",
        "Wait for a job's answer. Repeat while it is `running`; keep wait_seconds under your timeout.",
    ),
    BuiltIn(
        job_handlers.cancel_job,
        schemas.CancelJob,
        schemas.REPLY,
        REMOVES,
        "Cancel a job",
        "Stop a queued or running job.",
    ),
    BuiltIn(
        handlers.inspect_tool,
        schemas.NamedTool,
        schemas.INSPECTION,
        READS,
        "Inspect a tool",
        "Show a tool's code, checks, evidence and versions.",
    ),
    BuiltIn(
        handlers.define_terms,
        schemas.DefineTerms,
        schemas.DEFINED,
        REMOVES,
        "Define terms",
        "Store what the user says a term or column means, for later questions on this kind of table.",
    ),
    BuiltIn(
        handlers.review_tool,
        schemas.ReviewTool,
        schemas.REVIEWED,
        REMOVES,
        "Record a verdict",
        "Record that the user called a tool's answer right or wrong. Only what the person said, never your "
        "own judgement. Wrong stops its reuse.",
    ),
    BuiltIn(
        handlers.review_in_view,
        schemas.ReviewInView,
        schemas.REVIEWED,
        REMOVES,
        "Record a verdict from the view",
        "For the result view alone.",
        for_the_view=True,
    ),
    BuiltIn(
        handlers.retire_tool,
        schemas.NamedTool,
        schemas.CHANGE,
        REMOVES,
        "Retire a tool",
        "Take a tool out of service. Its history is kept.",
    ),
    BuiltIn(
        handlers.rollback_tool,
        schemas.Rollback,
        schemas.CHANGE,
        REPLACES,
        "Roll a tool back",
        "Serve an earlier version of a tool, or bring a retired tool back.",
    ),
)


class _HandlerTool(Tool):
    _handler: Handler = PrivateAttr()

    async def run(self, arguments: dict[str, Any]) -> ToolResult:
        return await self._handler(arguments)


class ToolProvider(Provider):
    def __init__(self, state: ServerState) -> None:
        super().__init__()
        self._state = state
        self._built_in = {entry.name: self._from_built_in(entry) for entry in BUILT_IN_TOOLS}

    async def _list_tools(self) -> Sequence[Tool]:
        try:
            promoted = await asyncio.to_thread(self._most_useful)
        except ToolkilnError as error:
            # The built-in tools stay, so that a call can tell the user how to mend it.
            log.warning("Promoted tools are not listed. %s", error)
            promoted = []
        shows_views = view.client_shows_views()
        offered = [entry.name for entry in BUILT_IN_TOOLS if shows_views or not entry.for_the_view]
        return [*(self._built_in[name] for name in offered), *promoted]

    async def _get_tool(self, name: str, version: VersionSpec | None = None) -> Tool:
        """Any other name is taken for a promoted tool, listed or not. Its call reports a wrong name."""
        if built_in := self._built_in.get(name):
            return built_in
        handler = partial(self._run_promoted, name)
        return self._tool(handler, name="promoted_tool", parameters={"type": "object"})

    def _most_useful(self) -> list[Tool]:
        tools = self._state.kiln.most_useful_tools(self._state.settings.server.max_listed_tools)
        # By name: an order that followed the use counts would spoil the client's prompt cache.
        return [
            self._tool(
                partial(self._run_promoted, tool.name),
                name=tool.name,
                description=f"{tool.description} (Version {tool.version}, {tool.label}.)",
                parameters=tool.input_schema,
                output_schema=schemas.RUN,
                annotations=READS,
                meta=view.SHOWN_IN_VIEW,
            )
            for tool in sorted(tools, key=lambda tool: tool.name)
            if tool.name not in self._built_in
        ]

    async def _run_promoted(self, name: str, arguments: dict[str, Any]) -> ToolResult:
        try:
            return await handlers.run_promoted_tool(self._state, name, arguments)
        except InputError:
            # Any name at all arrives here, and a wrong name is the fault to report first.
            await asyncio.to_thread(self._require_known, name)
            raise

    def _require_known(self, name: str) -> None:
        try:
            self._state.kiln.inspect(name)
        except UnknownToolError:
            if built_in := nearest(name[:80], self._built_in, cutoff=0.8):
                raise UnknownToolError(
                    f"There is no tool named {name[:80]!r}. Did you mean {built_in!r}?"
                ) from None
            raise

    def _from_built_in(self, entry: BuiltIn) -> Tool:
        async def handler(arguments: dict[str, Any]) -> ToolResult:
            return await entry.handler(self._state, entry.arguments.parse(entry.name, arguments))

        annotations = entry.annotations.model_copy(update={"title": entry.title})
        meta = view.SHOWN_IN_VIEW if entry.output_schema is schemas.REPLY else None
        return self._tool(
            handler,
            meta=view.FOR_THE_VIEW_ALONE if entry.for_the_view else meta,
            name=entry.name,
            title=entry.title,
            description=entry.description,
            parameters=entry.arguments.input_schema(),
            output_schema=entry.output_schema,
            annotations=annotations,
        )

    def _tool(self, handler: Handler, **fields: Any) -> Tool:
        tool = _HandlerTool(**fields)
        tool._handler = partial(self._call, handler)
        return tool

    async def _call(self, handler: Handler, arguments: dict[str, Any]) -> ToolResult:
        """Every call passes through here. A failure becomes an error result, never a traceback."""
        state = self._state
        state.calls_in_flight += 1
        try:
            result = await handler(arguments)
            await state.notify_of_outputs()
            return result
        except ToolkilnError as error:
            return error_result(state, str(error))
        except Exception as error:
            log.exception("A call failed")
            return error_result(
                state,
                f"A fault in Toolkiln itself ({type(error).__name__}). Its log has the details: "
                f"{state.settings.log_file}. `toolkiln doctor` checks the set-up.",
            )
        finally:
            state.calls_in_flight -= 1
