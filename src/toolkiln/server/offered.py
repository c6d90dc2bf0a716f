"""Every tool that a client can call: the built-in ones, then the promoted ones straight from the registry."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

from fastmcp.server.providers import Provider
from fastmcp.tools import Tool, ToolResult
from fastmcp.utilities.versions import VersionSpec
from mcp_types import ToolAnnotations
from pydantic import PrivateAttr

from toolkiln.errors import ToolkilnError
from toolkiln.running import summarise
from toolkiln.server import schemas
from toolkiln.server.backend import Backend
from toolkiln.server.built_in import BUILT_IN_TOOLS, READS, BuiltIn
from toolkiln.server.catalogue import run_by_own_name
from toolkiln.server.results import error_result

Answer = Callable[[dict[str, Any]], Awaitable[ToolResult]]

log = logging.getLogger(__name__)


class _Offered(Tool):
    _answer: Answer = PrivateAttr()

    async def run(self, arguments: dict[str, Any]) -> ToolResult:
        return await self._answer(arguments)


class OfferedTools(Provider):
    def __init__(self, backend: Backend) -> None:
        super().__init__()
        self._backend = backend
        self._built_in = {entry.name: self._from_built_in(entry) for entry in BUILT_IN_TOOLS}

    async def _list_tools(self) -> Sequence[Tool]:
        try:
            promoted = await asyncio.to_thread(self._most_useful)
        except ToolkilnError as error:
            # The built-in tools stay, so that a call can tell the user how to mend it.
            log.warning("Promoted tools are not listed. %s", error)
            promoted = []
        return [*self._built_in.values(), *promoted]

    async def _get_tool(self, name: str, version: VersionSpec | None = None) -> Tool:
        """Listed or not, a name goes to the registry when it is called, which offers the nearest one."""
        if built_in := self._built_in.get(name):
            return built_in
        answer = partial(run_by_own_name, self._backend, name)
        return self._offer(answer, name="promoted_tool", parameters={"type": "object"})

    def _most_useful(self) -> list[Tool]:
        tools = self._backend.services.registry.most_useful(self._backend.settings.server.max_listed_tools)
        # By name: an order that followed the use counts would spoil the client's prompt cache.
        return [
            self._offer(
                partial(run_by_own_name, self._backend, tool.name),
                name=tool.name,
                description=f"{tool.description} (Version {tool.version}, {tool.verification}.)",
                parameters=summarise(tool).input_schema,
                output_schema=schemas.REPLY,
                annotations=READS,
            )
            for tool in sorted(tools, key=lambda tool: tool.name)
        ]

    def _from_built_in(self, entry: BuiltIn) -> Tool:
        async def answer(arguments: dict[str, Any]) -> ToolResult:
            return await entry.handler(self._backend, entry.arguments.checked(entry.name, arguments))

        annotations: ToolAnnotations = entry.annotations.model_copy(update={"title": entry.title})
        return self._offer(
            answer,
            name=entry.name,
            title=entry.title,
            description=entry.description,
            parameters=entry.arguments.input_schema(),
            output_schema=entry.output_schema,
            annotations=annotations,
        )

    def _offer(self, answer: Answer, **fields: Any) -> Tool:
        tool = _Offered(**fields)
        tool._answer = partial(self._without_traceback, answer)
        return tool

    async def _without_traceback(self, answer: Answer, arguments: dict[str, Any]) -> ToolResult:
        backend = self._backend
        backend.calls_in_flight += 1
        try:
            result = await answer(arguments)
            await backend.announce_outputs()
            return result
        except ToolkilnError as error:
            return error_result(backend, str(error))
        except Exception as error:
            log.exception("A call failed")
            return error_result(
                backend,
                f"A fault in Toolkiln itself ({type(error).__name__}). Its log has the details: "
                f"{backend.settings.log_file}. `toolkiln doctor` checks the set-up.",
            )
        finally:
            backend.calls_in_flight -= 1
