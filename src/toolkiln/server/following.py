"""Waits for a job, passing its progress on, and words where it stands."""

import asyncio
import time

from fastmcp.server.dependencies import get_context
from fastmcp.tools import ToolResult

from toolkiln.jobs import Job
from toolkiln.running.markdown import inline
from toolkiln.server.arguments import MAX_WAIT_SECONDS, CancelJob, Generate, GetJob, RunBatch
from toolkiln.server.backend import Backend
from toolkiln.server.results import error_result, reply_result
from toolkiln.tools.reply import Progress, Reply

POLL_SECONDS = 0.04
REVIVE_SECONDS = 1.0
# Some clients extend their timeout each time they hear of progress.
HEARTBEAT_SECONDS = 5.0
# CodeAgent starts a server for each call, and its 30 seconds include our start-up.
ONE_CALL_SECONDS = 25


async def get_job(backend: Backend, given: GetJob) -> ToolResult:
    deadline = deadline_of(backend, given)
    job = await asyncio.to_thread(lambda: backend.jobs.look(backend.job(given.job_id).id))
    return await job_result(backend, await follow(backend, job, deadline, from_start=False))


async def cancel_job(backend: Backend, given: CancelJob) -> ToolResult:
    job = await asyncio.to_thread(lambda: backend.jobs.cancel(backend.job(given.job_id).id))
    late = "The job had already finished, so there was nothing to cancel."
    return await job_result(backend, job, "" if job.state == "cancelled" else late)


def deadline_of(backend: Backend, given: Generate | RunBatch | GetJob) -> float:
    seconds = min(given.wait_seconds, MAX_WAIT_SECONDS)
    if "wait_seconds" not in given.model_fields_set and (age := backend.age_if_started_for_this_call()):
        seconds = min(seconds, ONE_CALL_SECONDS - age)
    return time.monotonic() + seconds


async def follow(backend: Backend, job: Job, deadline: float, *, from_start: bool = True) -> Job:
    """The job once it has finished, or as it stands at the deadline. Giving up leaves it running."""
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
        if job.finished or now >= deadline or backend.stopping:
            return job
        await asyncio.sleep(min(POLL_SECONDS, deadline - now))
        if now - looked_at >= REVIVE_SECONDS:
            job, looked_at = await asyncio.to_thread(backend.jobs.look, job.id), now
        else:
            job = await asyncio.to_thread(backend.jobs.peek, job.id)


def status_of(job: Job) -> Progress:
    if job.progress:
        return job.progress[-1]
    if job.state == "queued":
        return Progress(stage="queued", message="Waiting for the worker")
    return Progress(stage="starting", message="The worker is starting")


async def job_result(backend: Backend, job: Job, closing: str = "") -> ToolResult:
    if job.state == "failed":
        return error_result(backend, f"{job.error}\n\n(Job {job.id} failed.)")
    if job.reply:
        reply = job.reply.model_copy(update={"job_id": job.id})
        if reply.status == "promoted":
            # Before the reply, so that a client that lists again at once finds the tool.
            await backend.announcer.check()
    elif job.state == "cancelled":
        reply = Reply(status="cancelled", job_id=job.id)
    else:
        status = status_of(job)
        provisional = next((event.provisional for event in reversed(job.progress) if event.provisional), None)
        reply = Reply(status="running", job_id=job.id, stage=status.stage, result=provisional)
        reply.verification = "unconfirmed" if provisional else None
        ahead = await asyncio.to_thread(backend.jobs.ahead_of, job) if job.state == "queued" else 0
        closing = f"Jobs ahead of it: {ahead}." if ahead else f"Now: {inline(status.message)}"
    result = await asyncio.to_thread(reply_result, backend, reply, closing)
    if result.structured_content is not None and not job.finished:
        result.structured_content["next_call"] = {"tool": "get_job", "arguments": {"job_id": job.id}}
    return result
