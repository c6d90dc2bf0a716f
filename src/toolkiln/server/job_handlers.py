"""The built-in tools that start a job, wait for one or cancel one."""

import asyncio
import time

from fastmcp.server.dependencies import get_context
from fastmcp.tools import ToolResult

from toolkiln.errors import BusyError, TableError
from toolkiln.jobs.job import Job, JobSpec
from toolkiln.running.markdown import inline
from toolkiln.server.access import caller
from toolkiln.server.results import error_result, reply_result
from toolkiln.server.schemas import MAX_WAIT_SECONDS, CancelJob, Generate, GetJob, RunBatch
from toolkiln.server.state import ServerState
from toolkiln.tools.cancel import Cancel, in_thread
from toolkiln.tools.data import DataSource
from toolkiln.tools.reply import Batch, Progress, Reply, Request

POLL_SECONDS = 0.04
WORKER_CHECK_SECONDS = 1.0
# Some clients extend their timeout each time they hear of progress.
HEARTBEAT_SECONDS = 5.0
# CodeAgent starts a server for each call, and its 30 seconds include our start-up.
ONE_CALL_SECONDS = 25
# Enough for the sandbox to start. A tool that needs longer than this and than the caller's wait goes
# to a worker, which tries reuse again and is not bound by the client's timeout.
MIN_REUSE_SECONDS = 10
_ANSWER_SECONDS = 5  # Left for the call itself, after its files have been read.


async def generate_tool(state: ServerState, given: Generate) -> ToolResult:
    """Answers in this process when a tool fits, and otherwise through a job."""
    deadline = _deadline(state, given)
    request = await in_thread(lambda cancel: _request(state, given, cancel))
    job = None
    if not await asyncio.to_thread(state.kiln.slow_to_read, request.inputs):
        job = await _try_reuse(state, request, max(MIN_REUSE_SECONDS, deadline - time.monotonic()))
    if job is None:
        job = await asyncio.to_thread(state.jobs.submit, JobSpec(request=request, owner=caller()))
        job = await wait_for_job(state, job, deadline)
    if job.reply and job.reply.run_again:
        # A job that was joined may have been asked of a copy of this file.
        job.reply.data_path = job.reply.run_again["data_path"] = request.inputs.data.data_path
        for used in job.reply.result.sources if job.reply.result else ():
            used.data_path = request.inputs.tables.get(used.name, request.inputs.data).data_path
    return await job_result(state, job)


def _request(state: ServerState, given: Generate, cancel: Cancel) -> Request:
    inputs = state.kiln.current(state.inputs(given), cancel)
    asked = given.model_dump(include={"query", "name", "description", "code", "check", "expected", "reuse"})
    return Request(inputs=inputs, follow_up=given.follow_up, **asked)


async def _try_reuse(state: ServerState, request: Request, seconds: float) -> Job | None:
    """A finished job, if a tool fits in time. Also refuses a bad request before anything is queued."""

    def attempt(cancel: Cancel) -> Job | None:
        reply = state.kiln.try_reuse(request, cancel)
        return None if reply is None else state.jobs.record(JobSpec(request=request, owner=caller()), reply)

    try:
        async with asyncio.timeout(seconds):
            return await in_thread(attempt)
    except TimeoutError:
        return None


async def read_ahead(state: ServerState, sources: list[DataSource]) -> None:
    """Has a job read large files, since that goes on whether or not the client, or this server, waits."""
    deadline = (
        time.monotonic() + ONE_CALL_SECONDS - (state.age_if_started_for_this_call() or 0) - _ANSWER_SECONDS
    )
    job = await asyncio.to_thread(state.jobs.submit, JobSpec(read=sources, owner=caller()))
    job = await wait_for_job(state, job, deadline)
    if job.error:
        raise TableError(job.error)
    if not job.finished:
        raise BusyError(
            f"The file is large, and is still being read ({status_of(job).message}). That goes on in the "
            f"background as job {job.id}, and is needed only once. Repeat this call to wait for it."
        )


async def run_batch(state: ServerState, given: RunBatch) -> ToolResult:
    deadline = _deadline(state, given)
    batch = await in_thread(lambda cancel: _prepare_batch(state, given, cancel))
    job = await asyncio.to_thread(state.jobs.submit, JobSpec(batch=batch, owner=caller()))
    return await job_result(state, await wait_for_job(state, job, deadline))


def _prepare_batch(state: ServerState, given: RunBatch, cancel: Cancel) -> Batch:
    batch = state.kiln.prepare_batch(
        given.name,
        given.data_paths,
        given.arguments,
        paths=state.access,
        version=given.version,
        read_options=given.read_options,
        tables=given.tables,
        cancel=cancel,
    )
    return batch.model_copy(update=given.model_dump(include={"where", "accept_changes"}))


async def get_job(state: ServerState, given: GetJob) -> ToolResult:
    deadline = _deadline(state, given)
    job = await asyncio.to_thread(lambda: state.jobs.poll(state.job(given.job_id).id))
    return await job_result(state, await wait_for_job(state, job, deadline, from_start=False))


async def cancel_job(state: ServerState, given: CancelJob) -> ToolResult:
    job = await asyncio.to_thread(lambda: state.jobs.cancel(state.job(given.job_id).id))
    late = "The job had already finished, so there was nothing to cancel."
    return await job_result(state, job, "" if job.state == "cancelled" else late)


def _deadline(state: ServerState, given: Generate | RunBatch | GetJob) -> float:
    seconds = min(given.wait_seconds, MAX_WAIT_SECONDS)
    if "wait_seconds" not in given.model_fields_set and (age := state.age_if_started_for_this_call()):
        seconds = min(seconds, ONE_CALL_SECONDS - age)
    return time.monotonic() + seconds


async def wait_for_job(state: ServerState, job: Job, deadline: float, *, from_start: bool = True) -> Job:
    """Reports progress until the job ends or the deadline passes. The job itself goes on running."""
    session = get_context().session
    seen = job.progress if job.finished or not from_start else []
    sent, sent_at, looked_at = 0, 0.0, time.monotonic()
    while True:
        now = time.monotonic()
        news = [event for place, event in enumerate(job.progress) if seen[place : place + 1] != [event]]
        seen = job.progress
        if not news and not job.finished and now - sent_at >= HEARTBEAT_SECONDS:
            news = [status_of(job)]
        for event in news:
            # Repairs go back to earlier stages, so there is no total to count towards.
            sent, sent_at = sent + 1, now
            await session.report_progress(sent, message=f"{event.stage}: {event.message}")
        if job.finished or now >= deadline or state.stopping:
            return job
        await asyncio.sleep(min(POLL_SECONDS, deadline - now))
        if now - looked_at >= WORKER_CHECK_SECONDS:
            job, looked_at = await asyncio.to_thread(state.jobs.poll, job.id), now
        else:
            job = await asyncio.to_thread(state.jobs.get, job.id)


def status_of(job: Job) -> Progress:
    if job.progress:
        return job.progress[-1]
    if job.state == "queued":
        return Progress(stage="queued", message="Waiting for the worker")
    return Progress(stage="starting", message="The worker is starting")


async def job_result(state: ServerState, job: Job, closing: str = "") -> ToolResult:
    if job.state == "failed":
        return error_result(state, f"{job.error}\n\n(Job {job.id} failed.)")
    if job.reply:
        reply = job.reply.model_copy(update={"job_id": job.id})
        if reply.status == "promoted":
            # Before the reply, so that a client that lists again at once finds the tool.
            await state.notifier.check()
    elif job.state == "cancelled":
        reply = Reply(status="cancelled", job_id=job.id)
    else:
        status = status_of(job)
        provisional = next((event.provisional for event in reversed(job.progress) if event.provisional), None)
        reply = Reply(status="running", job_id=job.id, stage=status.stage, result=provisional)
        reply.verification = "unconfirmed" if provisional else None
        ahead = await asyncio.to_thread(state.jobs.ahead_of, job) if job.state == "queued" else 0
        closing = f"Jobs ahead of it: {ahead}." if ahead else f"Now: {inline(status.message)}"
        closing = "\n\n".join(filter(None, [closing, state.jobs.caveat(job)]))
    result = await asyncio.to_thread(reply_result, state, reply, closing)
    if result.structured_content is not None and not job.finished:
        result.structured_content["next_call"] = {"tool": "get_job", "arguments": {"job_id": job.id}}
        result.structured_content["progress"] = status_of(job).message
    return result
