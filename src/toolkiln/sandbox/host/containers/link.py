"""The host's end of a relay: many tasks at once over one container's streams, trusting nothing it says."""

import itertools
import os
import queue
import re
import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

from pydantic import BaseModel, NonNegativeInt

from toolkiln.errors import SandboxError
from toolkiln.sandbox import wire
from toolkiln.sandbox.host import faults
from toolkiln.sandbox.host.containers.container import Container
from toolkiln.sandbox.host.launchers.startup import START_SECONDS
from toolkiln.sandbox.host.task import MB, Answer, Input, Limits, Task, WorkerLostError
from toolkiln.tools.cancel import Cancel
from toolkiln.tools.result import Fault


class Greeting(BaseModel):
    loose: list[str]  # Restrictions on the container that did not take effect.
    breaches: list[str]  # What the self-test found between one call and the next.


class Header(BaseModel):
    id: int
    reply: NonNegativeInt
    files: list[tuple[str, NonNegativeInt]]
    fault: Fault | None = None
    lost: bool = False
    last: bool = False  # The relay can take no more tasks.


@dataclass
class Pending:
    limits: Limits
    folder: Path
    # None: lost. An error: its files could not be saved here.
    answers: queue.SimpleQueue[Answer | OSError | None] = field(default_factory=queue.SimpleQueue)


class Link:
    def __init__(self, container: Container, keep_bytes: int, cancel: Cancel) -> None:
        self.alive = True
        self._container = container
        self._keep_bytes = keep_bytes
        self._kept: OrderedDict[str, int] = OrderedDict()  # Tables that the container holds, with sizes.
        self._pending: dict[int, Pending] = {}
        self._numbers = itertools.count()
        self._writing = threading.Lock()
        patience = threading.Timer(START_SECONDS, container.hang_up)
        patience.daemon = True
        patience.start()
        try:
            with cancel.calling(container.hang_up):
                self.greeting = Greeting.model_validate_json(wire.read_frame(container.read, MB))
        except (EOFError, OSError, ValueError, wire.OversizeError):
            container.remove()
            cancel.raise_if_requested()
            raise SandboxError(f"Its container did not start ({container.last_words}).") from None
        finally:
            patience.cancel()
        threading.Thread(target=self._listen, name="sandbox-container", daemon=True).start()

    def perform(self, task: Task, folder: Path, cancel: Cancel) -> Answer:
        number = next(self._numbers)
        pending = self._pending[number] = Pending(task.limits, folder)
        try:
            try:
                self._send_task(number, task)
            except WorkerLostError:
                pending.answers.put(None)  # Behind the relay's reason, if it gave one.
            # The relay keeps the time. This only covers one that has stopped answering.
            with cancel.calling(lambda: pending.answers.put(None)):
                answer = pending.answers.get(timeout=min(task.limits.seconds + START_SECONDS, 1e6))
        except queue.Empty:
            self.close()
            return Answer(fault=faults.out_of_time(task.limits))
        finally:
            del self._pending[number]
        if cancel.requested:
            with self._writing, suppress(OSError):
                self._container.write(wire.framed(wire.encoded({"cancel": number})))
            cancel.raise_if_requested()
        if answer is None:
            raise WorkerLostError
        if isinstance(answer, OSError):
            raise answer
        return answer

    def close(self) -> None:
        self.alive = False
        self._container.remove()

    def _send_task(self, number: int, task: Task) -> None:
        wire.request_frame(task.request)  # Refuses what is not JSON before anything is noted as sent.
        with self._writing:
            if not self.alive:
                raise WorkerLostError
            inputs = [self._described(given, f"{number}-{place}") for place, given in enumerate(task.inputs)]
            message = {"id": number, "request": task.request, "limits": vars(task.limits), "inputs": inputs}
            try:
                self._container.write(wire.request_frame({**message, "forget": self._surplus(inputs)}))
                for given, described in zip(task.inputs, inputs, strict=True):
                    if size := described["size"]:
                        given.file.seek(0)
                        wire.copy_exactly(_padded(given.file), self._container.write, size)
            except OSError:
                self.close()
                raise WorkerLostError from None

    def _described(self, given: Input, fallback_name: str) -> dict[str, Any]:
        """`size` is None for a table that the container already holds."""
        status = os.fstat(given.file.fileno())
        if given.key is None:
            return {"name": fallback_name, "size": status.st_size, "keep": False}
        name = f"{given.key}-{status.st_ino}-{status.st_size}-{status.st_mtime_ns}"
        held = self._kept.pop(name, None) is not None
        self._kept[name] = status.st_size
        return {"name": name, "size": None if held else status.st_size, "keep": True}

    def _surplus(self, needed: Sequence[dict[str, Any]]) -> list[str]:
        names = []
        while sum(self._kept.values()) > self._keep_bytes and len(self._kept) > len(needed):
            names.append(self._kept.popitem(last=False)[0])
        return names

    def _listen(self) -> None:
        try:
            with suppress(EOFError, OSError, ValueError, wire.OversizeError):
                while True:
                    self._receive(Header.model_validate_json(wire.read_frame(self._container.read, MB)))
        finally:
            self.close()
            for pending in list(self._pending.values()):
                pending.answers.put(None)

    def _receive(self, header: Header) -> None:
        total = sum(size for _, size in header.files)
        pending = self._pending.get(header.id)
        if pending is None:  # Cancelled meanwhile.
            wire.copy_exactly(self._container.read, len, header.reply + total)
            return
        limits = pending.limits
        if (
            header.reply > limits.reply_bytes
            or total > limits.output_bytes
            or len(header.files) > limits.output_files
        ):
            raise wire.OversizeError
        reply = wire.read_exactly(self._container.read, header.reply)
        files = {}
        for place, (name, size) in enumerate(header.files):
            path = pending.folder / f"{place}_{re.sub(r'[^A-Za-z0-9_.-]', '_', name)[-60:]}"
            try:
                with path.open("wb") as copy:
                    wire.copy_exactly(self._container.read, copy.write, size)
            except FileNotFoundError:  # Cancelled just now, and its folder is gone.
                wire.copy_exactly(self._container.read, len, size)
                continue
            except OSError as error:
                pending.answers.put(error)
                raise
            files[name] = path
        pending.answers.put(None if header.lost else Answer(reply, header.fault, files))
        if header.last:
            raise EOFError


def _padded(file: BinaryIO) -> Callable[[int], bytes]:
    """A file that shrinks must still fill its announced size. The cache sees the change and reads again."""
    return lambda size: file.read(size) or bytes(size)
