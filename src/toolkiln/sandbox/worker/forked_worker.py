"""A single-use worker on Linux or macOS: it gets ready, takes one request, is confined, and replies."""

import json
import math
import os
import resource
import select
import signal
import socket
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from toolkiln.sandbox import wire
from toolkiln.sandbox.orders import NEEDS_EVERYTHING
from toolkiln.sandbox.worker import actions
from toolkiln.sandbox.worker.confinement import linux, seatbelt
from toolkiln.sandbox.worker.confinement.readable import readable_paths
from toolkiln.sandbox.worker.rehearsal import Rehearsal

LOADED_ON_DEMAND = ("scipy", "statsmodels", "sklearn", "matplotlib", "seaborn", "toolkiln.kit")
MAX_INPUTS = 64
MAX_DESCRIPTORS = 256
UNLIMITED = 1 << 62


class Jail(Protocol):
    def prepare(self, folder: str) -> None:
        """Whatever can be done before the request is known."""

    def lock(self, inputs: list[int]) -> None:
        """From here on, the process reads only the libraries and these files."""


@dataclass(frozen=True)
class Prepared:
    jail: Jail | None
    rehearsal: Rehearsal | None
    everything: bool


class MissingLibraries:
    """An import hook that hands the call back. Importing here would count against the call's limits,
    and would miss what the runtime sets up in these libraries."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name in LOADED_ON_DEMAND:
            os._exit(NEEDS_EVERYTHING)


def load(setup: dict[str, Any], everything: bool) -> Prepared:
    actions.load_libraries(everything)
    rehearsal = Rehearsal(Path(setup["scratch"])) if setup["preload"] else None
    if setup["confinement"] == "none":
        return Prepared(None, rehearsal, everything)
    kind = linux.LinuxJail if setup["confinement"] == "landlock" else seatbelt.SeatbeltJail
    return Prepared(kind(readable_paths(setup["libraries"])), rehearsal, everything)


def serve(
    prepared: Prepared, channel: socket.socket, folder: str, server_pid: int, rehearse: bool = False
) -> None:
    os.setsid()
    if sys.platform == "linux":
        linux.die_with(server_pid)
        linux.offer_to_oom_killer()
    os.closerange(3, channel.fileno())
    os.closerange(channel.fileno() + 1, 1 << 20 if sys.platform == "linux" else MAX_DESCRIPTORS * 4)
    os.mkdir(folder, 0o700)
    os.chdir(folder)
    actions.make_own(folder)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    null = os.open(os.devnull, os.O_RDWR)
    if rehearse and prepared.rehearsal and not _is_wanted(channel):
        prepared.rehearsal.run()
    baseline = linux.address_space() if sys.platform == "linux" else None
    if prepared.jail:
        prepared.jail.prepare(folder)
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
    if prepared.jail:
        prepared.jail.lock(inputs)
    for standard in (0, 1, 2):  # Only now, so that a failure to confine reaches the log.
        os.dup2(null, standard)
    if not prepared.everything:
        sys.meta_path.insert(0, MissingLibraries())
    # Until the host has this, a death is not the code's doing.
    channel.sendall(wire.framed(str(os.getpid()).encode()))
    channel.sendall(wire.framed(actions.reply_to(request, paths, Path(folder))))
    channel.recv(1)  # Tearing down takes milliseconds, better spent after the host has the reply.


def _is_wanted(channel: socket.socket) -> bool:
    poller = select.poll()
    poller.register(channel, select.POLLIN)
    return bool(poller.poll(0))


def _set_limits(limits: dict[str, Any], baseline: int | None, mapped: int) -> None:
    used = resource.getrusage(resource.RUSAGE_SELF)
    cpu = math.ceil(used.ru_utime + used.ru_stime + limits["seconds"])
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


def command(setup: dict[str, Any], folder: str, everything: bool) -> list[str]:
    """Starts a worker as a fresh interpreter, the way this process was started."""
    options = {**setup, "module": __name__, "folder": folder, "everything": everything}
    return [sys.executable, *sys.orig_argv[1:-1], json.dumps(options)]


def main(setup: dict[str, Any]) -> None:
    server_pid = os.getppid()
    channel = socket.socket(fileno=os.dup(0))
    serve(load(setup, setup["everything"]), channel, setup["folder"], server_pid)
    os._exit(0)
