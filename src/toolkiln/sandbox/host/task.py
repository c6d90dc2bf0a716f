"""One piece of work for a single-use worker, and what every launcher gives back for it."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, Protocol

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


@dataclass(frozen=True)
class Input:
    """An open file that the worker may read."""

    file: BinaryIO
    key: str | None = None  # Names content that never changes, which a launcher may keep a copy of.


@dataclass(frozen=True)
class Task:
    request: dict[str, Any]
    limits: Limits
    inputs: Sequence[Input] = ()


@dataclass(frozen=True)
class Answer:
    """`reply` is untrusted. `files` are the regular files that the worker left, by name."""

    reply: bytes = b""
    fault: Fault | None = None
    files: dict[str, Path] = field(default_factory=dict)


class Launcher(Protocol):
    description: str
    shares_files: bool  # Whether its workers see this machine's system files.

    def perform(self, task: Task, cancel: Cancel) -> AbstractContextManager[Answer]:
        """The answer's files last until the block ends."""

    def close(self) -> None: ...


class WorkerLostError(Exception):
    """The fork server or container died under a task, through no fault of the task's own."""
