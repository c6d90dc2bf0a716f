"""Runs tasks in one long-lived container, or in one container each if the self-test fails there."""

import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import docker
from toolkiln.disk import disk_full
from toolkiln.errors import SandboxError
from toolkiln.sandbox import wire
from toolkiln.sandbox.host.containers.container import Container, ContainerSpec, remove_never_started
from toolkiln.sandbox.host.containers.image import ensure_image
from toolkiln.sandbox.host.containers.relay_client import RelayClient
from toolkiln.sandbox.host.launchers.processes import ScratchFolder
from toolkiln.sandbox.host.task import MB, Task, WorkerLostError, WorkerOutput
from toolkiln.settings import Settings
from toolkiln.tools.cancel import Cancel

OVERHEAD_BYTES = 768 * MB  # The relay, and the fork server with its libraries.
PROCESSES_PER_CALL = 96
RESTRICTIONS = "no network, read-only root, no capabilities"


class DockerLauncher:
    shares_files = False

    def __init__(
        self,
        settings: Settings,
        api: docker.APIClient,
        cancel: Cancel,
        progress: Callable[[str], None] | None,
    ) -> None:
        options = settings.sandbox
        self._api = api
        self._keep_bytes = options.cache_limit_mb * MB
        self._clients: set[RelayClient] = set()
        self._closed = False
        self._restarting = threading.Lock()
        self._scratch = ScratchFolder(settings.sandbox_workspace)
        try:
            self._spec = ContainerSpec(
                image=ensure_image(api, options, progress),
                libraries=options.allowed_libraries,
                memory_bytes=OVERHEAD_BYTES + options.max_workers * options.memory_limit_mb * MB,
                processes=(options.max_workers + 1) * PROCESSES_PER_CALL,
            )
            remove_never_started(api)
            client = self._open(self._spec, cancel)
        except BaseException:
            self.close()
            raise
        self._shared: RelayClient | None = client
        self.description = (
            f"docker: one container ({RESTRICTIONS}), with Landlock and seccomp; self-test passed"
        )
        if failures := client.handshake.failures:
            self._close_client(client)
            self._shared = None
            self.description = f"docker: a container for each call ({RESTRICTIONS}), since {failures[0]}"

    @contextmanager
    def perform(self, task: Task, cancel: Cancel) -> Iterator[WorkerOutput]:
        if self._closed:
            raise WorkerLostError
        with tempfile.TemporaryDirectory(dir=self._scratch.path, ignore_cleanup_errors=True) as folder:
            with ExitStack() as stack:
                client = self._shared_client(cancel)
                if client is None:
                    client = self._open(self._spec_for(task), cancel)
                    stack.callback(self._close_client, client)
                output = client.perform(task, Path(folder), cancel)
            if output.reply == wire.DISK_FULL_REPLY:
                raise disk_full("Docker's containers")
            yield output

    def close(self) -> None:
        self._closed = True
        for client in list(self._clients):
            self._close_client(client)
        self._scratch.close()
        self._api.close()

    def _shared_client(self, cancel: Cancel) -> RelayClient | None:
        with self._restarting:
            if self._shared and not self._shared.alive:
                self._close_client(self._shared)
                client = self._open(self._spec, cancel)
                if client.handshake.failures:
                    self._close_client(client)
                    raise SandboxError(
                        f"A new container failed its self-test: {client.handshake.failures[0]}."
                    )
                self._shared = client
            return self._shared

    def _spec_for(self, task: Task) -> ContainerSpec:
        disk = 64 * MB + task.input_bytes() + task.limits.output_bytes
        memory = OVERHEAD_BYTES + task.limits.memory_bytes + disk  # That disk is held in memory.
        return replace(self._spec, memory_bytes=memory, processes=PROCESSES_PER_CALL, disk_bytes=disk)

    def _open(self, spec: ContainerSpec, cancel: Cancel) -> RelayClient:
        client = RelayClient(Container(self._api, spec), self._keep_bytes, cancel)
        self._clients.add(client)
        if self._closed:
            self._close_client(client)
            raise WorkerLostError
        if client.handshake.unenforced:
            self._close_client(client)
            raise SandboxError(f"The engine ignored a restriction: {'; '.join(client.handshake.unenforced)}.")
        return client

    def _close_client(self, client: RelayClient) -> None:
        self._clients.discard(client)
        client.close()
