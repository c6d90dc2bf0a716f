"""Runs a batch: sends each file to the sandbox or a cluster, and collects the results in order."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from toolkiln.batch.chunks import MAX_CHUNK, Chunks
from toolkiln.batch.combined import CombinedTable
from toolkiln.batch.files import Items, file_names
from toolkiln.batch.journal import Journal, fingerprint_of
from toolkiln.batch.one_file import FileOutput, run_on_file
from toolkiln.batch.report import BatchProgress, BatchReport, FileResult
from toolkiln.errors import InputError, ToolFailedError
from toolkiln.running.arguments import Arguments, as_object, check_arguments
from toolkiln.running.runs import table_profiles, tool_reply
from toolkiln.services import Services
from toolkiln.sources.kept import keep_pasted
from toolkiln.sources.kinds import current, current_tables, source_of
from toolkiln.sources.locate import Guard, as_uri, one_source, open_inputs, resolve_path
from toolkiln.toolcode.hidden_inputs import hidden_inputs_of, local_time
from toolkiln.toolcode.policy import policy_problems
from toolkiln.tools.cancel import Cancel
from toolkiln.tools.data import DataSource, Inputs, ReadOptions
from toolkiln.tools.tool import ToolVersion

# How far work may run ahead of a slow file, which bounds the results held in memory.
_AHEAD = 256
_MOST_WAITING = 4096


def run_batch(
    services: Services,
    tool: ToolVersion,
    files: Items,
    arguments: Arguments = None,
    *,
    read_options: ReadOptions | Mapping[str, Any] | str | None = None,
    tables: Mapping[str, Any] | str | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    scheduler: str | None = None,
    resume: bool = True,
    guard: Guard | None = None,
    on_file: Callable[[FileResult, BatchProgress], None] | None = None,
    cancel: Cancel | None = None,
) -> BatchReport:
    """Runs a tool on each file. A bad file is reported; a fault common to all raises before any is run."""
    settings, given = services.settings, as_object(arguments)
    found = file_names(files, settings.data.roots, guard, settings, read_options)
    names = found.names
    if problems := policy_problems(tool.source, settings.sandbox):
        raise InputError(f"{tool.name} was not run: the sandbox policy forbids it. {' '.join(problems)}")
    with ExitStack() as stack:
        shared = first_inputs(names, read_options, tables, services, guard)
        shared.tables = current_tables(shared.tables, settings, cancel)
        combined = None
        if out is not None:
            read = chain(
                names, (str(path) for table in shared.tables.values() for path in source_of(table).files())
            )
            combined = stack.enter_context(closing(CombinedTable(Path(out), overwrite, read)))
        further_fingerprint = fingerprint_of(shared.tables.values())
        check_arguments(tool, given, table_profiles(services, shared.tables, cancel))
        sources = "\n".join(one.source for one in (tool, *tool.members) if not isinstance(one, str))
        hidden = hidden_inputs_of(sources, {"arguments": given, "where": tool.where})
        identity = [
            tool.model_dump(include={"name", "version", "source_hash", "parameters", "contract"}),
            tool.model_dump(include={"baseline", "accepts_changes", "where", "members"}),
            given,
            shared.data.options.model_dump(),
            {name: [table.data_path, table.options.model_dump()] for name, table in shared.tables.items()},
            settings.sandbox.model_dump(include={"mode", "docker_base_image", "docker_wheels"}),
            scheduler is None,
            local_time(hidden),
        ]
        journal = stack.enter_context(closing(Journal(settings.home, identity)))
        resume = resume and not (hidden.clock or hidden.chance)
        stop = Cancel()
        stack.enter_context((cancel or Cancel()).calling(stop.request))
        if scheduler is None:
            # One more than the cores, since each call also waits on the host and the fork server.
            width = min(settings.sandbox.max_workers, (os.cpu_count() or 1) + 1)
        else:
            from toolkiln.batch.cluster import Cluster

            cluster = stack.enter_context(closing(Cluster(scheduler, settings.output_dir, hidden.time_zone)))
            width = cluster.width
        pool = ThreadPoolExecutor(width, thread_name_prefix="toolkiln-batch")
        stack.callback(pool.shutdown, cancel_futures=True)
        stack.callback(stop.request)
        most_running = 2 * width
        submit: Callable[[Inputs], Future[FileOutput]]
        if scheduler is None:
            submit = partial(pool.submit, partial(run_on_file, services, tool, arguments=given, cancel=stop))
        else:
            submit = Chunks(partial(cluster.run_on_files, tool, given, stop), pool, width).submit
            if not any(map(as_uri, names)):  # A table is fetched as it starts to wait.
                most_running = min(most_running * MAX_CHUNK, _MOST_WAITING)

        def source_for(name: str) -> DataSource:
            located = one_source(as_uri(name) or resolve_path(Path(name), guard=guard), shared.data.options)
            return current(Inputs(data=located), settings, stop).data

        dispatcher = _Dispatcher(tool, shared, journal, resume, source_for, submit)
        report = BatchReport(tool.name, tool.version, len(names), earlier_outputs=found.earlier_outputs)
        estimator = _ProgressEstimator(report)
        for result in dispatcher.results(names, most_running, stop):
            if fingerprint_of(shared.tables.values()) != further_fingerprint:
                raise InputError("A further table was changed during the batch. Run the batch again.")
            report.add(result)
            if combined:
                combined.add(result)
            if on_file:
                on_file(result, estimator.progress())
        if combined and (written := combined.finish()):
            report.out = str(written)
        if not report.failed:  # Otherwise the same command, once the bad files are mended, runs only those.
            journal.remove(names)
    if report.succeeded > report.resumed:
        services.registry.count_use(tool.name, runs=report.succeeded - report.resumed)
    return report


def first_inputs(
    names: list[str],
    read_options: Any,
    tables: Any,
    services: Services,
    guard: Guard | None = None,
    keep: Callable[[Any], str] | None = None,
) -> Inputs:
    """The first usable file, with the options and further tables that all files share."""
    errors: list[InputError] = []
    for name in names:
        try:
            path = as_uri(name) or resolve_path(Path(name), guard=guard)
        except InputError as error:
            errors = errors or [error]
        else:
            search, keep = services.settings.data.roots, keep or partial(keep_pasted, services.settings)
            return open_inputs(path, read_options, tables, search=search, guard=guard, keep=keep)
    raise (
        InputError(f"None of the {len(names):,} files can be read. {errors[0]}")
        if len(names) > 1
        else errors[0]
    )


@dataclass
class _Pending:
    name: str
    result: FileResult | None = None


@dataclass(frozen=True)
class _Dispatcher:
    """Submits files a few at a time, and yields their results in the order of the files."""

    tool: ToolVersion
    shared: Inputs
    journal: Journal
    resume: bool
    source_for: Callable[[str], DataSource]
    submit: Callable[[Inputs], Future[FileOutput]]

    def results(self, names: list[str], most_running: int, stop: Cancel) -> Iterator[FileResult]:
        waiting = iter(names)
        queue: deque[_Pending] = deque()
        running: dict[Future[FileOutput], tuple[_Pending, Inputs, str]] = {}
        while True:
            stop.raise_if_requested()
            room = len(running) < most_running and len(queue) < most_running + _AHEAD
            if room and (name := next(waiting, None)):
                queue.append(pending := _Pending(name))
                if started := self._start(pending):
                    running[self.submit(started[0])] = (pending, *started)
            elif running:
                # With a timeout, since Windows delivers no Ctrl-C to an endless wait.
                for future in wait(running, timeout=0.5, return_when=FIRST_COMPLETED).done:
                    self._finish(future, *running.pop(future))
            elif not queue:
                return
            while queue and (result := queue[0].result):
                queue.popleft()
                yield result

    def _start(self, pending: _Pending) -> tuple[Inputs, str] | None:
        """The file's inputs and fingerprint, or None when it is unusable or already in the journal."""
        try:
            inputs = Inputs(data=self.source_for(pending.name), tables=self.shared.tables)
            fingerprint = fingerprint_of(inputs.sources)
        except InputError as error:
            pending.result = FileResult(pending.name, error=str(error), kind=type(error).__name__)
            return None
        if self.resume and (output := self.journal.get(inputs.data.data_path, fingerprint)):
            pending.result = self._file_result(pending, inputs, output, resumed=True)
            return None
        return inputs, fingerprint

    def _finish(
        self, future: Future[FileOutput], pending: _Pending, inputs: Inputs, fingerprint: str
    ) -> None:
        try:
            output = future.result()
        except (InputError, ToolFailedError) as error:
            pending.result = FileResult(pending.name, error=str(error), kind=type(error).__name__)
        else:
            # Under the fingerprint from before the run, so a file that changed meanwhile is run again.
            if not _rests_on_the_clock(inputs, output):
                self.journal.put(inputs.data.data_path, fingerprint, output)
            pending.result = self._file_result(pending, inputs, output, resumed=False)

    def _file_result(
        self, pending: _Pending, inputs: Inputs, output: FileOutput, resumed: bool
    ) -> FileResult:
        reply = tool_reply("ok", self.tool, inputs, output.arguments, output.result)
        return FileResult(pending.name, reply, resumed=resumed)


def _rests_on_the_clock(inputs: Inputs, output: FileOutput) -> bool:
    """A view in a database file may give other rows though the file is unchanged."""
    pairs = zip(inputs.sources, output.result.sources, strict=False)
    return any(used.fetched_at and source.kind != "server" for source, used in pairs)


class _ProgressEstimator:
    """Estimates the time left. It ignores resumed files, and the first, which also started the sandbox."""

    def __init__(self, report: BatchReport) -> None:
        self._report = report
        self._started = time.monotonic()

    def progress(self) -> BatchProgress:
        report = self._report
        done = report.succeeded + report.failed
        timed = report.succeeded - report.resumed - 1
        if timed < 1:
            self._started = time.monotonic()
        left = (time.monotonic() - self._started) / timed * (report.total - done) if timed >= 3 else None
        return BatchProgress(done, report.total, report.failed, left)
