"""`run_batch`: checks the files and the tool here, and leaves the work to a job."""

import asyncio
import os
from pathlib import Path

from fastmcp.tools import ToolResult

from toolkiln.app.rechecking import ready_tool
from toolkiln.errors import InputError
from toolkiln.jobs import Batch, Work
from toolkiln.running import check_arguments
from toolkiln.server.arguments import RunBatch
from toolkiln.server.backend import Backend
from toolkiln.server.caller import caller
from toolkiln.server.following import deadline_of, follow, job_result
from toolkiln.tools.cancel import Cancel, in_thread

MAX_FILES = 100_000


async def run_batch(backend: Backend, given: RunBatch) -> ToolResult:
    deadline = deadline_of(backend, given)
    batch = await in_thread(lambda cancel: _checked(backend, given, cancel))
    job = await asyncio.to_thread(backend.jobs.submit, Work(batch=batch, owner=caller()))
    return await job_result(backend, await follow(backend, job, deadline))


def _checked(backend: Backend, given: RunBatch, cancel: Cancel) -> Batch:
    from toolkiln.batch.batch import first_inputs
    from toolkiln.batch.files import file_names
    from toolkiln.batch.report import left_out_notes

    access, services = backend.access, backend.services
    listed = file_names(given.data_paths, access.folders, access.guard)
    found = list(map(Path, listed.names))
    if len(found) > MAX_FILES:
        raise InputError(f"That is {len(found):,} files, and a job takes {MAX_FILES:,}. Split it by folder.")
    # A link is still a link here only when it leads somewhere forbidden.
    files = [
        path
        for path in found
        if not os.path.islink(path) and access.allows_name(path) and access.allows([path])
    ]
    if not files:
        raise InputError(f"{_left_out(found)} Nothing else was named.")
    first = first_inputs(list(map(str, files)), given.read_options, given.tables, services, access.guard)
    access.require_table_names(first)
    ready = ready_tool(services, given.name, given.version, first, cancel, given.arguments)
    further = {name: services.sandbox.profile(table, cancel) for name, table in first.tables.items()}
    check_arguments(ready.tool, given.arguments, further)
    left_out = sorted(set(found) - set(files))
    return Batch(
        tool=ready.tool.name,
        version=ready.tool.version,
        files=files,
        first=first,
        arguments=given.arguments or {},
        warnings=[
            *ready.warnings,
            *ready.edits,
            *left_out_notes(listed.earlier_outputs),
            *([_left_out(left_out)] if left_out else []),
        ],
    )


def _left_out(paths: list[Path]) -> str:
    names = ", ".join(str(path).encode(errors="replace").decode() for path in paths[:5]) + (
        ", …" if len(paths) > 5 else ""
    )
    return (
        f"Left out, as not table files or as links to where clients may not read ({len(paths):,}): {names}."
    )
