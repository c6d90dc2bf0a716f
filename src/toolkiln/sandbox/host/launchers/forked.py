"""The host's end of the fork server.

Each worker comes with two sockets. The channel joins host and worker, so requests and replies never pass
through the server. The monitor joins host and server: a byte or a close from the host kills the worker, and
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
from toolkiln.sandbox.host.launchers import processes
from toolkiln.sandbox.host.task import Input, WorkerLostError

SPARES = 2
CORES = max(2, os.cpu_count() or 1)  # Even one core is free between calls.
STOP_SECONDS = 30.0


class ForkedWorker:
    def __init__(self, server: "ForkServer", folder: Path, channel: socket.socket, monitor: socket.socket):
        self.folder = folder
        self.extras = server.extras
        self.limits_memory = server.preloaded  # Both hold on Linux alone.
        self._server = server
        self._channel = channel
        self._monitor = monitor
        self._interrupted = False
        # poll(), since select() fails in a host that has over 1,024 descriptors open.
        self._poller = select.poll()
        self._poller.register(channel, select.POLLIN)
        self._poller.register(monitor, select.POLLIN)

    def wait_until_ready(self) -> int:
        try:
            pid = int(wire.read_frame(lambda size: self.read(size, processes.START_SECONDS) or b""))
        except EOFError:
            if not self._server.has_served and not self._interrupted:
                raise processes.start_failure(self._server.log) from None
            self.stop()  # Finds out whether the server is dead too.
            raise WorkerLostError from None
        self._server.has_served = True
        return pid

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
        except (BlockingIOError, ConnectionError):  # Only the monitor is readable: the worker has ended.
            return b""

    def interrupt(self) -> None:
        self._interrupted = True
        with suppress(OSError):
            self._channel.shutdown(socket.SHUT_RDWR)  # Wakes the caller even if the server is still starting.
        with suppress(OSError):
            self._monitor.send(b"k")

    def stop(self) -> int:
        with suppress(OSError):
            self._monitor.send(b"k")
        if self._interrupted:
            raise WorkerLostError
        self._monitor.settimeout(STOP_SECONDS)
        try:
            (status,) = wire.EXIT_STATUS.unpack(wire.read_exactly(self._monitor.recv, wire.EXIT_STATUS.size))
        except (EOFError, OSError):
            self._server.close()
            raise WorkerLostError from None
        return int(status)

    def release(self) -> None:
        self._server.busy.discard(self)
        with suppress(OSError):
            self._monitor.shutdown(socket.SHUT_RDWR)  # A close would not do if the host has forked.
        self._monitor.close()
        self._channel.close()


class ForkServer:
    def __init__(self, setup: processes.WorkerSetup) -> None:
        self.preloaded = setup.preload
        self.extras = wire.Extras.NONE if setup.on_demand else wire.Extras.SCIENCE
        self.has_served = False
        self.busy: set[ForkedWorker] = set()
        self._scratch = processes.ScratchFolder(setup.workspace)
        self.log = self._scratch.path / "start.log"
        self._numbers = itertools.count()
        self._closing = threading.Lock()
        self._control, theirs = socket.socketpair()
        with theirs, self.log.open("wb") as log:
            self._process = subprocess.Popen(
                processes.command("fork_server", setup, self._scratch.path),
                env=processes.environment(setup, self._scratch.path),
                cwd=self._scratch.path,
                stdin=theirs.fileno(),
                stdout=log,
                stderr=log,
                start_new_session=True,  # Ctrl-C is the host's to handle.
            )

    def usable(self) -> bool:
        return self._process.poll() is None and self.log.exists()

    def request_worker(self) -> ForkedWorker:
        """Returns at once; the fork happens while the host does other work."""
        number = next(self._numbers)
        # Prefaulting only slows things down once the calls, this one included, take every core.
        prefault = len(self.busy) + 1 < CORES
        channel, their_channel = socket.socketpair()
        monitor, their_monitor = socket.socketpair()
        # If the server is dead, the worker's first read finds that out.
        with their_channel, their_monitor, suppress(OSError):
            socket.send_fds(
                self._control,
                [wire.FORK_REQUEST.pack(number, self.extras, prefault)],
                [their_channel.fileno(), their_monitor.fileno()],
            )
            if not self.preloaded:
                self._control.recv(1)  # macOS may discard a socket that is closed while it is in transit.
        return ForkedWorker(self, self._scratch.path / str(number), channel, monitor)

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
    """Keeps spare workers forked ahead, and replaces a server that has died."""

    def __init__(self, setup: processes.WorkerSetup) -> None:
        self._setup = setup
        self._server: ForkServer | None = None
        self._spares: deque[ForkedWorker] = deque()
        self._closed = False
        self._lock = threading.Lock()

    def take(self, extras: wire.Extras) -> ForkedWorker:
        with self._lock:
            if self._closed:
                raise WorkerLostError
            if self._server is None or not self._server.usable():
                self._stop_server()
                self._server = ForkServer(self._setup)
            if extras not in self._server.extras:
                self._server.extras |= extras
                self._release_spares()
            while len(self._spares) <= SPARES:
                self._spares.append(self._server.request_worker())
            worker = self._spares.popleft()
            self._server.busy.add(worker)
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
