"""A single-use worker on Linux or macOS: it takes one request, confines itself, and replies."""

import json
import math
import os
import resource
import select
import signal
import socket
import sys
from pathlib import Path
from typing import Any, Protocol

from toolkiln.sandbox import wire
from toolkiln.sandbox.worker import handlers
from toolkiln.sandbox.worker.confinement import linux, seatbelt
from toolkiln.sandbox.worker.confinement.readable import readable_paths
from toolkiln.sandbox.worker.warming import Prefaulter, load_libraries

LOADED_ON_DEMAND = ("scipy", "statsmodels", "sklearn", "matplotlib", "seaborn", "toolkiln.kit")
MAX_INPUTS = 64
MAX_DESCRIPTORS = 256
UNLIMITED = 1 << 62


class Jail(Protocol):
    def prepare(self, folder: str) -> None:
        """Does what can be done before the request is known."""

    def lock(self, inputs: list[int], spills: bool = False) -> None:
        """From here on, the process reads only the libraries and these files."""


class ExitOnImport:
    """An import hook that exits, so that the host retries on a worker that has these libraries.

    Importing here would count against the call's limits, and would miss the hooks that `warm_up` installs.
    """

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name in LOADED_ON_DEMAND:
            os._exit(wire.NEEDS_SCIENCE)


class Runtime:
    """The loaded libraries and the jail. The fork server makes it, and each worker inherits a copy."""

    def __init__(self, setup: dict[str, Any], extras: wire.Extras) -> None:
        load_libraries(extras)
        self.extras = extras
        self._prefaulter = Prefaulter(Path(setup["scratch"])) if setup["preload"] else None
        self._jail: Jail | None = None
        if setup["confinement"] != "none":
            kind = linux.LinuxJail if setup["confinement"] == "landlock" else seatbelt.SeatbeltJail
            self._jail = kind(readable_paths(setup["libraries"]))

    def serve(self, channel: socket.socket, folder: str, server_pid: int, prefault: bool = False) -> None:
        """The whole life of one worker."""
        os.setsid()
        if sys.platform == "linux":
            linux.die_with(server_pid)
            linux.offer_to_oom_killer()
        os.closerange(3, channel.fileno())
        os.closerange(channel.fileno() + 1, 1 << 20 if sys.platform == "linux" else MAX_DESCRIPTORS * 4)
        os.mkdir(folder, 0o700)
        os.chdir(folder)
        handlers.isolate_process(folder)
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        null = os.open(os.devnull, os.O_RDWR)
        if prefault and self._prefaulter and not _request_is_waiting(channel):
            self._prefaulter.run()
        baseline = linux.address_space() if sys.platform == "linux" else None
        if self._jail:
            self._jail.prepare(folder)
        try:
            start, inputs, _, _ = socket.recv_fds(channel, wire.HEADER.size, MAX_INPUTS)
            start += wire.read_exactly(channel.recv, wire.HEADER.size - len(start))
            request = json.loads(wire.read_exactly(channel.recv, wire.HEADER.unpack(start)[0]))
        except (EOFError, ConnectionError):
            return
        paths = [
            Path(f"/proc/self/fd/{fd}" if sys.platform == "linux" else seatbelt.path_of(fd)) for fd in inputs
        ]
        _set_limits(request["limits"], baseline, sum(os.fstat(fd).st_size for fd in inputs))
        if self._jail:
            self._jail.lock(inputs, request["limits"]["spills"])
        for standard in (0, 1, 2):  # Only now, so that a failure to confine reaches the log.
            os.dup2(null, standard)
        if wire.Extras.SCIENCE not in self.extras:
            sys.meta_path.insert(0, ExitOnImport())
        # The sign that it is ready. The host blames a death before this on the set-up, not the code.
        channel.sendall(wire.framed(str(os.getpid()).encode()))
        channel.sendall(wire.framed(handlers.handle(request, paths, Path(folder))))
        channel.recv(1)  # Tearing down takes milliseconds, better spent after the host has the reply.


def _request_is_waiting(channel: socket.socket) -> bool:
    poller = select.poll()
    poller.register(channel, select.POLLIN)
    return bool(poller.poll(0))


def _set_limits(limits: dict[str, Any], baseline: int | None, mapped: int) -> None:
    used = resource.getrusage(resource.RUSAGE_SELF)
    cpu = math.ceil(used.ru_utime + used.ru_stime + limits["seconds"] * limits["threads"])
    _lower(resource.RLIMIT_CPU, cpu, cpu + 1)
    _lower(resource.RLIMIT_CORE, 0)
    _lower(resource.RLIMIT_FSIZE, limits["output_bytes"])
    _lower(resource.RLIMIT_NOFILE, MAX_DESCRIPTORS)
    if baseline is not None:
        _lower(resource.RLIMIT_AS, baseline + mapped + limits["memory_bytes"])


def _lower(kind: int, soft: int, hard: int | None = None) -> None:
    ceiling = resource.getrlimit(kind)[1]
    ceiling = UNLIMITED if ceiling == resource.RLIM_INFINITY else ceiling
    resource.setrlimit(kind, (min(soft, ceiling), min(hard or soft, ceiling)))


def main(setup: dict[str, Any]) -> None:
    """The entry point of a worker that is a new interpreter, as on macOS."""
    channel = socket.socket(fileno=os.dup(0))
    Runtime(setup, wire.Extras(setup["extras"])).serve(channel, setup["folder"], setup["server"])
    os._exit(0)
