"""One running container, as a pair of byte streams."""

import io
import json
import socket
import struct
import time
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from docker.types import LogConfig, Mount

import docker
import toolkiln
from toolkiln.sandbox import wire
from toolkiln.sandbox.host.containers.image import ENGINE_ERRORS, engine_errors

LABEL = "toolkiln.sandbox"
NOBODY = 65534
STREAM_HEADER = struct.Struct("!BxxxI")  # The engine's own framing of stdout and stderr.
STDOUT = 1
NEVER_STARTED_SECONDS = 600
BOOTSTRAP = """
import io, json, sys, zipfile
read = sys.stdin.buffer.read
zipfile.ZipFile(io.BytesIO(read(int.from_bytes(read(4), "big")))).extractall("/work/code")
sys.path.append("/work/code")
from toolkiln.sandbox.host.containers.relay import main
main(json.loads(sys.argv[1]))
"""


@dataclass(frozen=True)
class ContainerSpec:
    image: str
    libraries: Sequence[str]
    memory_bytes: int
    processes: int
    # Set for a container that serves one call: nothing in it confines writes, so its disk is this small.
    disk_bytes: int | None = None


class Container:
    def __init__(self, api: docker.APIClient, spec: ContainerSpec) -> None:
        self._api = api
        self._unread = 0
        self._stream = None
        self._stderr = b""
        with engine_errors("create a container"):
            self._id = _create(api, spec)
        try:
            with engine_errors("start a container"):
                # Attached first, so that the container never runs without being tied to this process.
                self._stream = api.attach_socket(
                    self._id, {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
                )
                self._socket = getattr(self._stream, "_sock", self._stream)
                self._socket.settimeout(None)
                api.start(self._id)
                self.write(wire.framed(_package()))
        except BaseException:
            self.remove()
            raise

    @property
    def last_error(self) -> str:
        lines = self._stderr.decode(errors="replace").strip().splitlines()
        return lines[-1][:300] if lines else "it gave no reason"

    def write(self, data: bytes) -> None:
        try:
            self._socket.sendall(data)
        except Exception as error:  # A named pipe on Windows raises errors that are no OSError.
            raise OSError(error) from None

    def read(self, size: int) -> bytes:
        """From its standard output. Raises EOFError once it has ended."""
        while not self._unread:
            stream, length = STREAM_HEADER.unpack(wire.read_exactly(self._receive, STREAM_HEADER.size))
            if stream == STDOUT:
                self._unread = length
            else:
                self._stderr = (self._stderr + wire.read_exactly(self._receive, length))[-4096:]
        part = self._receive(min(size, self._unread))
        self._unread -= len(part)
        return part

    def _receive(self, size: int) -> bytes:
        try:
            if not hasattr(self._socket, "recv_into"):  # An engine that is reached through ssh.
                return bytes(self._socket.recv(size))
            # A named pipe's `recv` waits on the handle itself, so another thread's write would end the wait.
            buffer = bytearray(size)
            return bytes(buffer[: self._socket.recv_into(buffer)])
        except Exception:
            return b""

    def disconnect(self) -> None:
        """Does not block. The container then ends by itself, and whoever reads from it is woken."""
        with suppress(*ENGINE_ERRORS, RuntimeError):  # The last is from a named pipe that is closed already.
            self._socket.shutdown(socket.SHUT_RDWR)

    def remove(self) -> None:
        with suppress(*ENGINE_ERRORS):
            self._api.remove_container(self._id, force=True, v=True)
        if self._stream is not None:
            self.disconnect()
            if response := getattr(self._stream, "_response", None):
                response.close()
            self._socket.close()


def remove_never_started(api: docker.APIClient) -> None:
    """Removes containers left by a host that was killed between creating and starting them."""
    with suppress(*ENGINE_ERRORS):
        for found in api.containers(all=True, filters={"label": LABEL, "status": "created"}):
            if time.time() - found["Created"] > NEVER_STARTED_SECONDS:
                api.remove_container(found["Id"], v=True)


def _create(api: docker.APIClient, spec: ContainerSpec) -> str:
    shared = spec.disk_bytes is None
    disk = f"size={spec.disk_bytes},nr_inodes=10000,uid={NOBODY},gid={NOBODY},mode=700"
    restrictions = api.create_host_config(
        auto_remove=True,
        network_mode="none",
        ipc_mode="none",
        read_only=True,
        cap_drop=["ALL"],
        security_opt=["no-new-privileges"],
        mem_limit=spec.memory_bytes,
        memswap_limit=spec.memory_bytes,
        pids_limit=spec.processes,
        log_config=LogConfig(type="none"),  # Its output is users' data, which the engine must not keep.
        mounts=[Mount("/work", None)] if shared else None,
        tmpfs=None if shared else {"/work": disk},
    )
    options = json.dumps({"shared": shared, "libraries": list(spec.libraries)})
    created = api.create_container(
        spec.image,
        entrypoint=["python3", "-P", "-c", BOOTSTRAP, options],
        user=f"{NOBODY}:{NOBODY}",
        stdin_open=True,  # With `detach` off, the engine closes it when we disconnect.
        labels=[LABEL],
        host_config=restrictions,
        use_config_proxy=False,  # Proxy addresses may hold passwords.
    )
    return str(created["Id"])


@cache
def _package() -> bytes:
    root = Path(toolkiln.__file__).parent
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", strict_timestamps=False) as archive:
        for path in root.rglob("*"):
            if path.is_file() and "__pycache__" not in path.parts:
                archive.write(path, path.relative_to(root.parent))
    return packed.getvalue()
