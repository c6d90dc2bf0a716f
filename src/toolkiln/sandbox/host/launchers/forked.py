"""The host's end of the fork server.

Each worker comes with two sockets. The channel joins host and worker, so requests and replies never pass
through the server. The leash joins host and server: a byte or a close from the host kills the worker, and
the server sends back its exit status.
"""

import itertools
import os
import select
import socket
import subprocess
import threading
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from toolkiln.sandbox import wire
from toolkiln.sandbox.host.launchers import startup
from toolkiln.sandbox.host.launchers.processes import MemoryGauge
from toolkiln.sandbox.host.task import Input, WorkerLostError
from toolkiln.sandbox.orders import ORDER, STATUS

SPARES = 2
CORES = max(2, os.cpu_count() or 1)  # Even one core is free between calls.
STOP_SECONDS = 30.0


class ForkedWorker:
    def __init__(self, server: "ForkServer", folder: Path, channel: socket.socket, leash: socket.socket):
        self.folder = folder
        self.has_everything = server.everything
        self._server = server
        self._channel = channel
        self._leash = leash
        self._interrupted = False
        self._gauge: MemoryGauge | None = None
        # poll(), since select() fails in a host that has over 1,024 descriptors open.
        self._poller = select.poll()
        self._poller.register(channel, select.POLLIN)
        self._poller.register(leash, select.POLLIN)

    def wait_until_ready(self) -> None:
        try:
            pid = int(wire.read_frame(lambda size: self.read(size, startup.START_SECONDS) or b""))
        except EOFError:
            if not self._server.has_served and not self._interrupted:
                raise startup.start_failure(self._server.log) from None
            self.stop()  # Finds out whether the server is dead too.
            raise WorkerLostError from None
        self._server.has_served = True
        if not self._server.preloaded:
            self._gauge = MemoryGauge(pid)

    def send(self, frame: bytes, inputs: Sequence[Input]) -> None:
        descriptors = [given.file.fileno() for given in inputs]
        with suppress(ConnectionError):  # The read that follows finds out why.
            sent = socket.send_fds(self._channel, [frame], descriptors) if inputs else 0
            if sent < len(frame):
                self._channel.sendall(frame[sent:])

    def read(self, size: int, timeout: float) -> bytes | None:
        if not self._poller.poll(timeout * 1000):
            return None
        try:
            return self._channel.recv(size, socket.MSG_DONTWAIT)
        except (BlockingIOError, ConnectionError):  # Only the leash stirred: the worker has ended.
            return b""

    def memory_growth(self) -> int:
        return self._gauge.growth() if self._gauge else 0

    def interrupt(self) -> None:
        self._interrupted = True
        with suppress(OSError):
            self._channel.shutdown(socket.SHUT_RDWR)  # Wakes the caller even if the server is still starting.
        with suppress(OSError):
            self._leash.send(b"k")

    def stop(self) -> int:
        with suppress(OSError):
            self._leash.send(b"k")
        if self._interrupted:
            raise WorkerLostError
        self._leash.settimeout(STOP_SECONDS)
        try:
            (status,) = STATUS.unpack(wire.read_exactly(self._leash.recv, STATUS.size))
        except (EOFError, OSError):
            self._server.close()
            raise WorkerLostError from None
        return int(status)

    def release(self) -> None:
        self._server.at_work.discard(self)
        with suppress(OSError):
            self._leash.shutdown(socket.SHUT_RDWR)  # A close would not do if the host has forked.
        self._leash.close()
        self._channel.close()


class ForkServer:
    def __init__(self, setup: startup.WorkerSetup) -> None:
        self.preloaded = setup.preload
        self.everything = not setup.on_demand
        self.has_served = False
        self.at_work: set[ForkedWorker] = set()
        self._scratch = startup.Scratch(setup.workspace)
        self.log = self._scratch.path / "start.log"
        self._numbers = itertools.count()
        self._closing = threading.Lock()
        self._control, theirs = socket.socketpair()
        with theirs, self.log.open("wb") as log:
            self._process = subprocess.Popen(
                startup.command("fork_server", setup, self._scratch.path),
                env=startup.environment(setup, self._scratch.path),
                cwd=self._scratch.path,
                stdin=theirs.fileno(),
                stdout=log,
                stderr=log,
                start_new_session=True,  # Ctrl-C is the host's to handle.
            )

    def usable(self) -> bool:
        return self._process.poll() is None and self.log.exists()

    def order(self) -> ForkedWorker:
        """Returns at once; the fork happens while the host does other work."""
        number = next(self._numbers)
        # Rehearsals only slow things down once the calls, this one too, take every core.
        rehearse = len(self.at_work) + 1 < CORES
        channel, their_channel = socket.socketpair()
        leash, their_leash = socket.socketpair()
        # If the server is dead, the worker's first read finds that out.
        with their_channel, their_leash, suppress(OSError):
            socket.send_fds(
                self._control,
                [ORDER.pack(number, self.everything, rehearse)],
                [their_channel.fileno(), their_leash.fileno()],
            )
            if not self.preloaded:
                self._control.recv(1)  # macOS may discard a socket that is closed while it is in transit.
        return ForkedWorker(self, self._scratch.path / str(number), channel, leash)

    def close(self) -> None:
        with self._closing:
            with suppress(OSError):
                self._control.shutdown(socket.SHUT_RDWR)
            self._control.close()
            try:
                self._process.wait(5 if self.has_served else 0)
            except subprocess.TimeoutExpired:
                self._process.kill()
                self._process.wait()
            self._scratch.close()


class ForkedWorkers:
    """Keeps spares ordered ahead, and replaces a server that has died."""

    def __init__(self, setup: startup.WorkerSetup) -> None:
        self._setup = setup
        self._server: ForkServer | None = None
        self._spares: deque[ForkedWorker] = deque()
        self._closed = False
        self._lock = threading.Lock()

    def take(self, everything: bool) -> ForkedWorker:
        with self._lock:
            if self._closed:
                raise WorkerLostError
            if self._server is None or not self._server.usable():
                self._stop_server()
                self._server = ForkServer(self._setup)
            if everything and not self._server.everything:
                self._server.everything = True
                self._release_spares()
            while len(self._spares) <= SPARES:
                self._spares.append(self._server.order())
            worker = self._spares.popleft()
            self._server.at_work.add(worker)
            return worker

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._stop_server()

    def _release_spares(self) -> None:
        while self._spares:
            self._spares.pop().release()

    def _stop_server(self) -> None:
        self._release_spares()
        if self._server:
            self._server.close()
            self._server = None
