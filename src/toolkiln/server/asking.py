"""`generate_tool`: answers from this process when a tool fits, and otherwise through a job."""

import asyncio
import time

from fastmcp.tools import ToolResult

from toolkiln.jobs import Job, Work
from toolkiln.server.arguments import Generate
from toolkiln.server.backend import Backend
from toolkiln.server.caller import caller
from toolkiln.server.following import deadline_of, follow, job_result
from toolkiln.tools.cancel import Cancel, in_thread
from toolkiln.tools.reply import Request

# Enough for the sandbox to start. A tool that needs longer than this and than the caller's wait goes
# to a worker, which tries reuse again and is not bound by the client's timeout.
MIN_REUSE_SECONDS = 10


async def generate_tool(backend: Backend, given: Generate) -> ToolResult:
    deadline = deadline_of(backend, given)
    request = await asyncio.to_thread(_request, backend, given)
    job = await _reused(backend, request, max(MIN_REUSE_SECONDS, deadline - time.monotonic()))
    if job is None:
        job = await asyncio.to_thread(backend.jobs.submit, Work(request=request, owner=caller()))
        job = await follow(backend, job, deadline)
    if job.reply and job.reply.run_again:
        # A job that was joined may have been asked of a copy of this file.
        job.reply.data_path = job.reply.run_again["data_path"] = str(request.inputs.data.path)
    return await job_result(backend, job)


def _request(backend: Backend, given: Generate) -> Request:
    inputs = backend.access.inputs(given.data_path, given.read_options, given.tables)
    return Request(inputs=inputs, **given.model_dump(include={"query", "name", "code", "expected", "reuse"}))


async def _reused(backend: Backend, request: Request, seconds: float) -> Job | None:
    """Also refuses an empty question or a bad name, before anything is queued."""

    def attempt(cancel: Cancel) -> Job | None:
        from toolkiln.pipeline import try_reuse

        reply = try_reuse(request, backend.services, cancel)
        return None if reply is None else backend.jobs.record(Work(request=request, owner=caller()), reply)

    try:
        async with asyncio.timeout(seconds):
            return await in_thread(attempt)
    except TimeoutError:
        return None
