"""A task for a single-use worker, its limits, and what a launcher returns for it."""

import os
import signal
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, Protocol

from pydantic_core import from_json

from toolkiln.sandbox.protocol import OnProgress
from toolkiln.tools.cancel import Cancel
from toolkiln.tools.result import Fault

MB = 1 << 20


@dataclass(frozen=True)
class Limits:
    seconds: float
    memory_bytes: int
    output_bytes: int
    output_files: int
    reply_bytes: int
    spills: bool = False  # Whether DuckDB may write temporary files.
    threads: int = 1  # That may work at once, which the limit on processor time allows for.

    def timeout_fault(self) -> Fault:
        return Fault(
            kind="timeout",
            message=f"Timed out: stopped at the time limit of {self.seconds:g} seconds. "
            "Look for an endless loop, or raise sandbox.timeout_seconds.",
        )

    def memory_fault(self) -> Fault:
        return Fault(
            kind="memory",
            message=f"Out of memory: stopped at the memory limit of {self.memory_bytes // MB} MB. "
            "One SQL SELECT can do with far less than pandas. Else work on less data at a time, or raise "
            "sandbox.memory_limit_mb.",
        )

    def output_fault(self) -> Fault:
        return Fault(
            kind="output",
            message=f"Stopped at the output limit of {self.output_files} files and "
            f"{self.output_bytes // MB} MB. Return less, or raise sandbox.output_limit_files "
            "or sandbox.output_limit_mb.",
        )

    def reply_size_fault(self) -> Fault:
        return Fault(
            kind="output",
            message=f"The result is over the limit of {self.reply_bytes // MB} MB. "
            "Return a summary, or a DataFrame, which is saved as a file.",
        )

    def exit_fault(self, status: int) -> Fault:
        """The fault for a worker that ended without a reply. A negative status is a signal."""
        if status >= 0:
            how = f"exited with status {status}"
        else:
            name = next((known.name for known in signal.Signals if known == -status), f"signal {-status}")
            if name == "SIGXCPU":
                return self.timeout_fault()
            if name == "SIGXFSZ":
                return self.output_fault()
            how = f"was ended by {name}"
        return Fault(
            kind="crash",
            message=f"The worker crashed: it {how} before it gave a result. A library can do that when "
            "memory runs out (see sandbox.memory_limit_mb), and code that exits or starts many "
            "threads does.",
        )


@dataclass(frozen=True)
class Input:
    """An open file that the worker may read."""

    file: BinaryIO
    key: str | None = None  # Its cache key, if it has one. A launcher may keep a copy under it.


@dataclass(frozen=True)
class Task:
    request: dict[str, Any]
    limits: Limits
    inputs: Sequence[Input] = ()
    on_progress: OnProgress | None = None

    def input_bytes(self) -> int:
        return sum(os.fstat(given.file.fileno()).st_size for given in self.inputs)


@dataclass(frozen=True)
class WorkerOutput:
    """`reply` is untrusted. `files` are the regular files that the worker left, by name."""

    reply: bytes = b""
    fault: Fault | None = None
    files: dict[str, Path] = field(default_factory=dict)

    def message(self) -> dict[str, Any]:
        """The parsed reply; empty when it is not a JSON object."""
        try:
            message = from_json(self.reply, allow_inf_nan=False)
        except ValueError:
            return {}
        return message if isinstance(message, dict) else {}


class Launcher(Protocol):
    """Starts workers in one way: forked, as new interpreters, or in containers."""

    description: str
    shares_files: bool  # Whether its workers see this machine's system files.

    def perform(self, task: Task, cancel: Cancel) -> AbstractContextManager[WorkerOutput]:
        """Runs the task on a new worker. The output's files last until the block ends."""

    def close(self) -> None: ...


class WorkerLostError(Exception):
    """The fork server or container died under a task, through no fault of the task's own."""
