"""The sandbox as the host process sees it: a pool, a table cache and a launcher."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from toolkiln.errors import InputError, SandboxError, TableError
from toolkiln.sandbox.disk import FULL_REPLY
from toolkiln.sandbox.host import faults, replies
from toolkiln.sandbox.host.cache import TableCache
from toolkiln.sandbox.host.modes import choose_launcher
from toolkiln.sandbox.host.pool import Pool
from toolkiln.sandbox.host.starting import LazyLauncher
from toolkiln.sandbox.host.task import MB, Answer, Input, Launcher, Limits, Task, WorkerLostError
from toolkiln.sandbox.host.time_zone import with_time_zone
from toolkiln.sandbox.protocol import Call
from toolkiln.settings import Settings
from toolkiln.settings.disk import check_room, disk_full, storage_errors
from toolkiln.sources.file_version import open_checked, version_of
from toolkiln.tools.cancel import Cancel
from toolkiln.tools.data import DataSource, Profile
from toolkiln.tools.result import Outcome, Result

NOT_ISOLATED = (
    "This run was not isolated: sandbox.mode is 'unconfined', so the code could reach your files "
    "and the network."
)
MAX_TABLES = 32
RESULT_BYTES = 16 * MB
PROFILE_BYTES = 64 * MB


class HostSandbox:
    def __init__(
        self, settings: Settings, start: Callable[[Settings, Cancel], Launcher] = choose_launcher
    ) -> None:
        options = settings.sandbox
        self._settings = settings
        self._workspace = settings.sandbox_workspace
        self._limits = Limits(
            seconds=options.timeout_seconds,
            memory_bytes=options.memory_limit_mb * MB,
            output_bytes=options.output_limit_mb * MB,
            output_files=options.output_limit_files,
            reply_bytes=RESULT_BYTES,
        )
        self._pool = Pool(options.max_workers, options.max_queue)
        self._cache = TableCache(self._workspace / "tables", options.cache_limit_mb * MB, self._parse)
        self._launcher = LazyLauncher(partial(start, settings))

    def run(self, call: Call, cancel: Cancel | None = None) -> Outcome:
        cancel = cancel or Cancel()
        if len(call.tables) > MAX_TABLES:
            raise InputError(f"A call can take at most {MAX_TABLES} further tables. Join some beforehand.")
        with storage_errors(self._workspace):
            outcome = self._run(call, cancel)
            # Through the cache, which settles why a table was unusable and has dropped any damaged entry.
            return outcome or self._run(replace(call, cache=True), cancel) or Outcome(fault=faults.garbled())

    def profile(self, source: DataSource, cancel: Cancel | None = None) -> Profile:
        with storage_errors(self._workspace):
            return self._cache.profile(source, cancel or Cancel())

    def describe(self) -> str:
        with storage_errors(self._workspace):
            return self._launcher.get(Cancel()).description

    def close(self) -> None:
        self._launcher.close()

    def _run(self, call: Call, cancel: Cancel) -> Outcome | None:
        """None when a table turned out to be unusable."""
        direct = None if call.cache or (call.data and call.data.version) else call.data
        cached = ([("", call.data)] if call.data and not direct else []) + list(call.tables.items())
        limits = replace(self._limits, seconds=call.timeout_seconds) if call.timeout_seconds else self._limits
        with ExitStack() as stack:
            inputs: list[Input] = []
            warnings: list[str] = []
            if direct:
                inputs.append(Input(stack.enter_context(open_checked(direct.path))))
                version = version_of(inputs[0].file)
                limits = replace(limits, reply_bytes=PROFILE_BYTES)
            opened = []
            for name, source in cached:
                table, entry = self._cache.open(source, cancel)
                opened.append((table, entry))
                stack.enter_context(table.file)
                inputs.append(table)
                warnings += [f"{name}: {warning}" if name else warning for warning in entry.profile.warnings]
            answer = stack.enter_context(self._perform(Task(_request(call, direct), limits, inputs), cancel))
            # A worker maps its tables, so it would also have seen damage done while it ran.
            if not all(entry.matches(table.file) for table, entry in opened):
                return None
            if answer.fault:
                return Outcome(fault=answer.fault)
            message = replies.message_in(answer)
            if message.get("damaged"):
                for key in filter(None, (table.key for table in inputs)):
                    self._cache.discard(key)
                return None
            if direct and ("refused" in message or version_of(inputs[0].file) != version):
                return None
            if message.get("out_of_memory"):
                return Outcome(fault=faults.out_of_memory(limits))
            outcome = replies.outcome_in(message)
            if not direct:
                outcome.profile = None
            elif outcome.profile:
                warnings = outcome.profile.warnings + warnings
            if outcome.result:
                self._finish(outcome.result, call, answer, warnings)
            return outcome

    def _finish(self, result: Result, call: Call, answer: Answer, warnings: list[str]) -> None:
        if call.keep_files:
            with storage_errors(self._settings.output_dir):
                replies.keep_files(result, answer.files, self._settings.output_dir)
        else:
            replies.forget_files(result)
        notice = [NOT_ISOLATED] if self._settings.sandbox.mode == "unconfined" else []
        result.warnings = list(dict.fromkeys(notice + warnings + result.warnings))

    @contextmanager
    def _parse(self, source: DataSource, file: BinaryIO, cancel: Cancel) -> Iterator[tuple[Profile, Path]]:
        """A call of its own, so that no generated code is ever in a process that fills the cache."""
        name = source.path.name
        request = {"do": "parse", "read": _reading(source)}
        # The Arrow file is written from memory, so that limit bounds it too.
        room = 2 * (self._limits.memory_bytes + os.fstat(file.fileno()).st_size)
        limits = replace(self._limits, output_bytes=room, reply_bytes=PROFILE_BYTES)
        with self._perform(Task(request, limits, [Input(file)]), cancel) as answer:
            message = replies.message_in(answer)
            fault = faults.out_of_memory(limits) if message.get("out_of_memory") else answer.fault
            if fault and fault.kind == "timeout":
                raise TableError(
                    f"Reading {name} took over {limits.seconds:g} seconds. Raise sandbox.timeout_seconds."
                )
            if fault:
                raise TableError(f"Cannot read {name}. {fault.message}")
            if "refused" in message:
                raise TableError(str(message["refused"]))
            try:
                parsed = Profile.model_validate(message["profile"]), answer.files["table.arrow"]
            except (KeyError, ValueError):
                raise TableError(f"Cannot read {name}. {faults.garbled().message}") from None
            yield parsed

    @contextmanager
    def _perform(self, task: Task, cancel: Cancel) -> Iterator[Answer]:
        with self._pool.slot(cancel), ExitStack() as stack:
            # A task changes nothing outside its own folder, so it is safe to repeat.
            for _ in range(3):
                try:
                    launcher = self._launcher.get(cancel)
                    zoned = stack.enter_context(with_time_zone(task, launcher.shares_files))
                    answer = stack.enter_context(launcher.perform(zoned, cancel))
                    break
                except WorkerLostError:
                    cancel.raise_if_requested()
                except SandboxError:
                    check_room(self._workspace)
                    raise
            else:
                check_room(self._workspace)
                raise SandboxError(
                    "The sandbox died three times under this call. Check that the machine has memory "
                    "to spare, then run `toolkiln doctor`."
                )
            if answer.reply == FULL_REPLY:
                raise disk_full(self._workspace)
            yield answer


def _reading(source: DataSource) -> dict[str, Any]:
    return {"name": source.path.name, "options": source.options.model_dump()}


def _request(call: Call, direct: DataSource | None) -> dict[str, Any]:
    return {
        "do": "run",
        "read": _reading(direct) if direct else None,
        "code": call.code,
        "kind": call.kind,
        "has_frame": call.data is not None,
        "tables": list(call.tables),
        "arguments": call.arguments,
        "perturbation": call.perturbation,
        "keep_files": call.keep_files,
    }
