"""Imports the libraries once, then forks a single-use worker for each order.

Every worker inherits this process's memory, so nothing of a user's may ever enter it: not a request, not a
reply, not even the name of a file that a worker left.
"""

import gc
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
from typing import Any, NoReturn

from toolkiln.sandbox.orders import ORDER, STATUS
from toolkiln.sandbox.worker import forked_worker

LOOK_SECONDS = 0.2
ATTEND_SECONDS = 0.02
MAX_THREADS = 64


@dataclass
class Child:
    pid: int
    folder: str
    leash: socket.socket
    running: bool = True
    released: bool = False

    def kill(self) -> None:
        """Only while it is unreaped, since its pid could be another process's afterwards."""
        if self.running:
            for send in (os.killpg, os.kill):
                with suppress(OSError):
                    send(self.pid, signal.SIGKILL)


class Server:
    def __init__(self, setup: dict[str, Any]) -> None:
        self._setup = setup
        self._pid = os.getpid()
        self._prepared: forked_worker.Prepared | None = None
        self._children: dict[int, Child] = {}
        self._next_look = 0.0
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
            if self._attend(LOOK_SECONDS):
                self._take_order()

    def _attend(self, timeout: float) -> bool:
        """Looks after the workers, and says whether an order is waiting."""
        # A parent-death signal would not do: it fires when the thread that started us ends.
        if os.getppid() != self._setup["host"]:
            self._shut_down()
        ordered = False
        for key, _ in self._selector.select(timeout):
            if key.fileobj is self._control:
                ordered = True
            elif key.fileobj is self._wakeup:
                self._wakeup.recv(4096)
                self._reap()
            else:
                self._follow_leash(key.data)
        if time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + LOOK_SECONDS
            self._stop_thread_floods()
        return ordered

    def _shut_down(self) -> NoReturn:
        for child in self._children.values():
            child.kill()
        with suppress(ChildProcessError):
            while True:
                os.wait()
        shutil.rmtree(self._setup["scratch"], ignore_errors=True)
        os._exit(0)

    def _take_order(self) -> None:
        message, descriptors, _, _ = socket.recv_fds(self._control, ORDER.size, 2)
        if not message:
            self._shut_down()
        channel, leash = (socket.socket(fileno=descriptor) for descriptor in descriptors)
        number, everything, rehearse = ORDER.unpack(message)
        loaded = self._prepared and (self._prepared.everything or not everything)
        if not self._setup["preload"]:
            with suppress(OSError):
                self._control.send(b"!")
        elif not loaded:
            self._load(everything)
        folder = os.path.join(self._setup["scratch"], str(number))
        with channel:
            pid = _forked(lambda: self._become_worker(channel, folder, everything, rehearse))
        self._children[pid] = Child(pid, folder, leash)
        self._selector.register(leash, selectors.EVENT_READ, self._children[pid])

    def _load(self, everything: bool) -> None:
        """Takes seconds. A timer, as a thread would make forks unsafe, sees to running workers meanwhile."""

        def attend(*_: object) -> None:
            self._attend(0)
            signal.setitimer(signal.ITIMER_REAL, ATTEND_SECONDS)

        signal.signal(signal.SIGALRM, attend)
        attend()
        gc.disable()
        self._prepared = forked_worker.load(self._setup, everything)
        gc.freeze()  # A collection in a worker would otherwise touch, and so copy, every page.
        gc.enable()
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
        signal.setitimer(signal.ITIMER_REAL, 0)

    def _become_worker(self, channel: socket.socket, folder: str, everything: bool, rehearse: bool) -> None:
        if self._prepared:
            forked_worker.serve(self._prepared, channel, folder, self._pid, rehearse)
        else:
            os.dup2(channel.fileno(), 0)
            os.execv(sys.executable, forked_worker.command(self._setup, folder, everything))

    def _follow_leash(self, child: Child) -> None:
        child.kill()
        with suppress(OSError):
            if child.leash.recv(64):
                return
        self._selector.unregister(child.leash)
        child.leash.close()
        child.released = True
        self._forget_if_done(child)

    def _reap(self) -> None:
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if child := self._children.get(ended[0]):
                    child.running = False
                    with suppress(OSError):
                        child.leash.send(STATUS.pack(os.waitstatus_to_exitcode(ended[1])))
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
                _forked(lambda: shutil.rmtree(child.folder, ignore_errors=True))

    def _stop_thread_floods(self) -> None:
        """No resource limit counts one process's threads, and they use up the machine's process ids."""
        for child in self._children.values():
            with suppress(OSError):
                if os.stat(f"/proc/{child.pid}/task").st_nlink - 2 > MAX_THREADS:
                    child.kill()


def _forked(work: Callable[[], None]) -> int:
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
