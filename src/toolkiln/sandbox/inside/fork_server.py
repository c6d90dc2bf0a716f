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
from typing import Any

from toolkiln.sandbox.inside import worker
from toolkiln.sandbox.inside.orders import NUMBER, STATUS

LOOK_SECONDS = 0.2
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
    def __init__(self, setup: dict[str, Any], become_worker: Callable[[socket.socket, str], None]) -> None:
        self._setup = setup
        self._become_worker = become_worker
        self._children: dict[int, Child] = {}
        self._control = socket.socket(fileno=os.dup(0))
        self._wakeup, self._alarm = socket.socketpair()
        self._alarm.setblocking(False)
        self._selector = selectors.PollSelector()
        self._selector.register(self._control, selectors.EVENT_READ)
        self._selector.register(self._wakeup, selectors.EVENT_READ)
        signal.set_wakeup_fd(self._alarm.fileno(), warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)

    def serve(self) -> None:
        """Until the host goes. A parent-death signal would fire when the thread that started us ends."""
        next_look = 0.0
        while os.getppid() == self._setup["host"]:
            for key, _ in self._selector.select(LOOK_SECONDS):
                if key.fileobj is self._control:
                    if not self._take_order():
                        return
                elif key.fileobj is self._wakeup:
                    self._wakeup.recv(4096)
                    self._reap()
                else:
                    self._follow_leash(key.data)
            if time.monotonic() >= next_look:
                next_look = time.monotonic() + LOOK_SECONDS
                self._stop_thread_floods()

    def shut_down(self) -> None:
        for child in self._children.values():
            child.kill()
        with suppress(ChildProcessError):
            while True:
                os.wait()
        shutil.rmtree(self._setup["scratch"], ignore_errors=True)

    def _take_order(self) -> bool:
        message, descriptors, _, _ = socket.recv_fds(self._control, NUMBER.size, 2)
        if not message:
            return False
        channel, leash = (socket.socket(fileno=descriptor) for descriptor in descriptors)
        folder = os.path.join(self._setup["scratch"], str(NUMBER.unpack(message)[0]))
        with channel:
            pid = _forked(lambda: self._become_worker(channel, folder))
        self._children[pid] = Child(pid, folder, leash)
        self._selector.register(leash, selectors.EVENT_READ, self._children[pid])
        return True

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
    server_pid = os.getpid()
    if setup["preload"]:
        gc.disable()
        prepared = worker.load(setup)
        gc.freeze()  # A collection in a worker would otherwise touch, and so copy, every page.
        gc.enable()

        def become_worker(channel: socket.socket, folder: str) -> None:
            worker.serve(prepared, channel, folder, server_pid)

    else:

        def become_worker(channel: socket.socket, folder: str) -> None:
            os.dup2(channel.fileno(), 0)
            os.execv(sys.executable, worker.command(setup, folder))

    server = Server(setup, become_worker)
    try:
        server.serve()
    except Exception:
        traceback.print_exc()
        os._exit(1)  # Leaves the log for the host to quote.
    server.shut_down()
    os._exit(0)
