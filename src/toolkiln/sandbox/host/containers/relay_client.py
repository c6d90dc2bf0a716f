"""The host's end of a relay: many tasks at once over one container's streams. Replies are untrusted."""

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
from toolkiln.sandbox.host.containers.container import Container
from toolkiln.sandbox.host.launchers.processes import START_SECONDS
from toolkiln.sandbox.host.task import MB, Input, Limits, Task, WorkerLostError, WorkerOutput
from toolkiln.tools.cancel import Cancel
from toolkiln.tools.result import Fault


class Handshake(BaseModel):
    unenforced: list[str]  # Restrictions on the container that did not take effect.
    failures: list[str]  # Of the self-test, which shows whether calls can share the container.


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
    outputs: queue.SimpleQueue[WorkerOutput | OSError | None] = field(default_factory=queue.SimpleQueue)


class RelayClient:
    def __init__(self, container: Container, keep_bytes: int, cancel: Cancel) -> None:
        self.alive = True
        self._container = container
        self._keep_bytes = keep_bytes
        self._held: OrderedDict[str, int] = OrderedDict()  # Tables that the container holds, with sizes.
        self._pending: dict[int, Pending] = {}
        self._numbers = itertools.count()
        self._writing = threading.Lock()
        timer = threading.Timer(START_SECONDS, container.disconnect)
        timer.daemon = True
        timer.start()
        try:
            with cancel.calling(container.disconnect):
                self.handshake = Handshake.model_validate_json(wire.read_frame(container.read, MB))
        except (EOFError, OSError, ValueError, wire.OversizeError):
            container.remove()
            cancel.raise_if_requested()
            raise SandboxError(f"Its container did not start ({container.last_error}).") from None
        finally:
            timer.cancel()
        threading.Thread(target=self._listen, name="sandbox-container", daemon=True).start()

    def perform(self, task: Task, folder: Path, cancel: Cancel) -> WorkerOutput:
        number = next(self._numbers)
        pending = self._pending[number] = Pending(task.limits, folder)
        try:
            try:
                self._send_task(number, task)
            except WorkerLostError:
                pending.outputs.put(None)  # Queued behind the relay's own reply, if it sent one.
            # The relay enforces the time limit. This only covers a relay that has stopped answering.
            with cancel.calling(lambda: pending.outputs.put(None)):
                output = pending.outputs.get(timeout=min(task.limits.seconds + START_SECONDS, 1e6))
        except queue.Empty:
            self.close()
            return WorkerOutput(fault=task.limits.timeout_fault())
        finally:
            del self._pending[number]
        if cancel.requested:
            with self._writing, suppress(OSError):
                self._container.write(wire.framed(wire.encoded({"cancel": number})))
            cancel.raise_if_requested()
        if output is None:
            raise WorkerLostError
        if isinstance(output, OSError):
            raise output
        return output

    def close(self) -> None:
        self.alive = False
        self._container.remove()

    def _send_task(self, number: int, task: Task) -> None:
        wire.request_frame(task.request)  # Refuses what is not JSON before anything is noted as sent.
        with self._writing:
            if not self.alive:
                raise WorkerLostError
            inputs = [
                self._describe_input(given, f"{number}-{place}") for place, given in enumerate(task.inputs)
            ]
            message = {"id": number, "request": task.request, "limits": vars(task.limits), "inputs": inputs}
            try:
                self._container.write(wire.request_frame({**message, "forget": self._evict(inputs)}))
                for given, described in zip(task.inputs, inputs, strict=True):
                    if size := described["size"]:
                        given.file.seek(0)
                        wire.copy_exactly(_padded(given.file), self._container.write, size)
            except OSError:
                self.close()
                raise WorkerLostError from None

    def _describe_input(self, given: Input, fallback_name: str) -> dict[str, Any]:
        """`size` is None for a table that the container already holds."""
        status = os.fstat(given.file.fileno())
        if given.key is None:
            return {"name": fallback_name, "size": status.st_size, "keep": False}
        name = f"{given.key}-{status.st_ino}-{status.st_size}-{status.st_mtime_ns}"
        held = self._held.pop(name, None) is not None
        self._held[name] = status.st_size
        return {"name": name, "size": None if held else status.st_size, "keep": True}

    def _evict(self, needed: Sequence[dict[str, Any]]) -> list[str]:
        names = []
        while sum(self._held.values()) > self._keep_bytes and len(self._held) > len(needed):
            names.append(self._held.popitem(last=False)[0])
        return names

    def _listen(self) -> None:
        try:
            with suppress(EOFError, OSError, ValueError, wire.OversizeError):
                while True:
                    self._receive(Header.model_validate_json(wire.read_frame(self._container.read, MB)))
        finally:
            self.close()
            for pending in list(self._pending.values()):
                pending.outputs.put(None)

    def _receive(self, header: Header) -> None:
        total = sum(size for _, size in header.files)
        pending = self._pending.get(header.id)
        if pending is None:  # Cancelled meanwhile.
            wire.discard(self._container.read, header.reply + total)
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
                wire.discard(self._container.read, size)
                continue
            except OSError as error:
                pending.outputs.put(error)
                raise
            files[name] = path
        pending.outputs.put(None if header.lost else WorkerOutput(reply, header.fault, files))
        if header.last:
            raise EOFError


def _padded(file: BinaryIO) -> Callable[[int], bytes]:
    """Reads zeros past the end: a file that shrinks must still fill its announced size.

    The cache sees the change and reads the file again.
    """
    return lambda size: file.read(size) or bytes(size)
