"""MCP tasks, for clients that ask for them. A task is a job, so it too outlives this process."""

import asyncio
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, Literal

from fastmcp import Context
from fastmcp.server.extensions import (
    ExtensionRequestHandler,
    MethodBinding,
    ServerExtension,
    ToolCallContinuation,
    ToolCallOutcome,
)
from fastmcp.tools import ToolResult
from fastmcp.utilities.tasks import TASKS_EXTENSION_ID
from mcp.server.context import ServerRequestContext
from mcp.shared.exceptions import MCPError
from mcp_types import INVALID_PARAMS, CallToolRequestParams, CallToolResult, RequestParams
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from toolkiln.errors import ToolkilnError
from toolkiln.jobs.job import Job
from toolkiln.server.job_handlers import job_result, status_of
from toolkiln.server.state import ServerState

TASK_TOOLS = ("generate_tool", "run_batch")


class _TaskParams(RequestParams):
    task_id: str = Field(alias="taskId")


class _Task(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True)

    result_type: Literal["task", "complete"]
    task_id: str
    status: Literal["working", "completed", "cancelled"]
    status_message: str
    created_at: str
    last_updated_at: str
    ttl_ms: int
    poll_interval_ms: int = 500
    result: dict[str, Any] | None = None


class JobTasks(ServerExtension):
    identifier = TASKS_EXTENSION_ID

    def __init__(self, state: ServerState) -> None:
        self._state = state

    def methods(self) -> Sequence[MethodBinding]:
        handlers: dict[str, ExtensionRequestHandler] = {
            "tasks/get": self._get,
            "tasks/update": self._update,
            "tasks/cancel": self._cancel,
        }
        versions = frozenset(MODERN_PROTOCOL_VERSIONS)
        return [MethodBinding(name, _TaskParams, handler, versions) for name, handler in handlers.items()]

    async def intercept_tool_call(
        self, params: CallToolRequestParams, context: Context, call_next: ToolCallContinuation
    ) -> ToolCallOutcome:
        arguments = params.arguments or {}
        # A caller that says how long it will wait is answered by then, whatever its client can do.
        if params.name not in TASK_TOOLS or "wait_seconds" in arguments or not _wants_tasks(context):
            return await call_next()
        started = await self.server.call_tool(params.name, arguments | {"wait_seconds": 0})
        if not (job_id := (started.structured_content or {}).get("job_id")):
            return started
        return self._task(await self._owned_job(job_id), "task")

    async def _get(self, _: ServerRequestContext[Any, Any], params: _TaskParams) -> _Task:
        job = await self._owned_job(params.task_id)
        task = self._task(job, "complete")
        if task.status == "completed":
            task.result = _as_json(await job_result(self._state, job))
            await self._state.notify_of_outputs()
        return task

    async def _update(self, _: ServerRequestContext[Any, Any], params: _TaskParams) -> dict[str, Any]:
        """Only checks the task's owner, since a job never asks for input."""
        await self._owned_job(params.task_id)
        return {}

    async def _cancel(self, _: ServerRequestContext[Any, Any], params: _TaskParams) -> dict[str, Any]:
        job = await self._owned_job(params.task_id, restart_worker=False)
        await asyncio.to_thread(self._state.jobs.cancel, job.id)
        return {}

    async def _owned_job(self, job_id: str, restart_worker: bool = True) -> Job:
        try:
            job = await asyncio.to_thread(self._state.job, job_id)
            return await asyncio.to_thread(self._state.jobs.poll, job.id) if restart_worker else job
        except ToolkilnError as error:
            raise MCPError(code=INVALID_PARAMS, message=self._state.scrub(str(error))) from None

    def _task(self, job: Job, result_type: Literal["task", "complete"]) -> _Task:
        # A task whose tool reports an error has completed; "failed" is for faults of the protocol.
        return _Task(
            result_type=result_type,
            task_id=job.id,
            status="cancelled" if job.state == "cancelled" else "completed" if job.finished else "working",
            status_message=job.state if job.finished else status_of(job).message,
            created_at=datetime.fromtimestamp(job.created, UTC).isoformat(),
            last_updated_at=datetime.fromtimestamp(job.updated, UTC).isoformat(),
            ttl_ms=int(self._state.settings.jobs.keep_days * 86_400_000),
        )


def _wants_tasks(context: Context) -> bool:
    request = context.request_context
    modern = request is not None and request.protocol_version in MODERN_PROTOCOL_VERSIONS
    return modern and context.client_extension_settings(TASKS_EXTENSION_ID) is not None


def _as_json(result: ToolResult) -> dict[str, Any]:
    wire = CallToolResult(
        content=result.content, structured_content=result.structured_content, is_error=result.is_error
    )
    return wire.model_dump(mode="json", by_alias=True, exclude_none=True)
