"""Imports the libraries once, then forks a single-use worker whenever the host asks.

Every worker inherits this process's memory, so nothing of a user's may ever enter it: not a request, not a
reply, not even the name of a file that a worker left.
"""

import gc
import json
import os
import selectors
import shutil
import signal
import socket
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

from toolkiln.sandbox import wire

if TYPE_CHECKING:
    from toolkiln.sandbox.worker.forked_worker import Runtime

CHECK_SECONDS = 0.2
LOADING_POLL_SECONDS = 0.02
MAX_THREADS = 64


@dataclass
class Child:
    pid: int
    folder: str
    monitor: socket.socket
    running: bool = True
    released: bool = False

    def kill(self) -> None:
        """Kills the worker, unless it has been reaped and its pid could be another process's."""
        if self.running:
            for send in (os.killpg, os.kill):
                with suppress(OSError):
                    send(self.pid, signal.SIGKILL)


class Server:
    def __init__(self, setup: dict[str, Any]) -> None:
        self._setup = setup
        self._pid = os.getpid()
        self._runtime: Runtime | None = None
        self._children: dict[int, Child] = {}
        self._next_check = 0.0
        self._control = socket.socket(fileno=os.dup(0))
        self._wakeup, self._alarm = socket.socketpair()
        self._alarm.setblocking(False)
        self._selector = selectors.PollSelector()
        self._selector.register(self._control, selectors.EVENT_READ)
        self._selector.register(self._wakeup, selectors.EVENT_READ)
        signal.set_wakeup_fd(self._alarm.fileno(), warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)

    def serve(self) -> NoReturn:
        while True:
            if self._poll(CHECK_SECONDS):
                self._fork_worker()

    def _poll(self, timeout: float) -> bool:
        """Reaps and kills workers as needed, and says whether the host has asked for a new one."""
        # A parent-death signal would not do: it fires when the thread that started us ends.
        if os.getppid() != self._setup["host"]:
            self._shut_down()
        requested = False
        for key, _ in self._selector.select(timeout):
            if key.fileobj is self._control:
                requested = True
            elif key.fileobj is self._wakeup:
                self._wakeup.recv(4096)
                self._reap()
            else:
                self._on_monitor(key.data)
        if time.monotonic() >= self._next_check:
            self._next_check = time.monotonic() + CHECK_SECONDS
            self._enforce_thread_limit()
        return requested

    def _shut_down(self) -> NoReturn:
        for child in self._children.values():
            child.kill()
        with suppress(ChildProcessError):
            while True:
                os.wait()
        shutil.rmtree(self._setup["scratch"], ignore_errors=True)
        os._exit(0)

    def _fork_worker(self) -> None:
        message, descriptors, _, _ = socket.recv_fds(self._control, wire.FORK_REQUEST.size, 2)
        if not message:
            self._shut_down()
        channel, monitor = (socket.socket(fileno=descriptor) for descriptor in descriptors)
        number, flags, prefault = wire.FORK_REQUEST.unpack(message)
        extras = wire.Extras(flags)
        loaded = self._runtime and extras in self._runtime.extras
        if not self._setup["preload"]:
            with suppress(OSError):
                self._control.send(b"!")
        elif not loaded:
            self._load(extras)
        folder = os.path.join(self._setup["scratch"], str(number))
        with channel:
            pid = _fork(lambda: self._become_worker(channel, folder, extras, prefault))
        self._children[pid] = Child(pid, folder, monitor)
        self._selector.register(monitor, selectors.EVENT_READ, self._children[pid])

    def _load(self, extras: wire.Extras) -> None:
        """Imports the libraries. A timer polls the workers meanwhile: a thread would make forks unsafe."""

        def poll(*_: object) -> None:
            self._poll(0)
            signal.setitimer(signal.ITIMER_REAL, LOADING_POLL_SECONDS)

        signal.signal(signal.SIGALRM, poll)
        poll()
        gc.disable()
        from toolkiln.sandbox.worker.forked_worker import Runtime  # Imports pandas.

        self._runtime = Runtime(self._setup, extras)
        gc.freeze()  # A collection in a worker would otherwise touch, and so copy, every page.
        gc.enable()
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
        signal.setitimer(signal.ITIMER_REAL, 0)

    def _become_worker(
        self, channel: socket.socket, folder: str, extras: wire.Extras, prefault: bool
    ) -> None:
        if self._runtime:
            self._runtime.serve(channel, folder, self._pid, prefault)
            return
        # Without preloading, a worker is a new interpreter, started the way that this one was.
        options = self._setup | {
            "module": "toolkiln.sandbox.worker.forked_worker",
            "folder": folder,
            "extras": extras,
            "server": self._pid,
        }
        os.dup2(channel.fileno(), 0)
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:-1], json.dumps(options)])

    def _on_monitor(self, child: Child) -> None:
        """A byte from the host kills the worker. A close also releases its folder."""
        child.kill()
        with suppress(OSError):
            if child.monitor.recv(64):
                return
        self._selector.unregister(child.monitor)
        child.monitor.close()
        child.released = True
        self._forget_if_done(child)

    def _reap(self) -> None:
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if child := self._children.get(ended[0]):
                    child.running = False
                    with suppress(OSError):
                        child.monitor.send(wire.EXIT_STATUS.pack(os.waitstatus_to_exitcode(ended[1])))
                    self._forget_if_done(child)

    def _forget_if_done(self, child: Child) -> None:
        if child.released and not child.running:
            if self._children.get(child.pid) is child:
                del self._children[child.pid]
            try:
                os.rmdir(child.folder)
            except FileNotFoundError:
                pass
            except OSError:
                _fork(lambda: shutil.rmtree(child.folder, ignore_errors=True))

    def _enforce_thread_limit(self) -> None:
        """Kills a worker with too many threads. No resource limit counts them, and each takes a pid."""
        for child in self._children.values():
            with suppress(OSError):
                if os.stat(f"/proc/{child.pid}/task").st_nlink - 2 > MAX_THREADS:
                    child.kill()


def _fork(work: Callable[[], None]) -> int:
    if pid := os.fork():
        return pid
    status = 1
    try:
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        work()
        status = 0
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def main(setup: dict[str, Any]) -> None:
    try:
        Server(setup).serve()
    except BaseException:
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
        traceback.print_exc()
        os._exit(1)  # Leaves the log for the host to quote.
