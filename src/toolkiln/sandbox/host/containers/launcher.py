"""Runs tasks in one long-lived container, or in one container each where calls cannot be kept apart."""

import os
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import docker
from toolkiln.errors import SandboxError
from toolkiln.sandbox.disk import FULL_REPLY
from toolkiln.sandbox.host.containers.container import Container, Shape, remove_never_started
from toolkiln.sandbox.host.containers.image import ensure_image
from toolkiln.sandbox.host.containers.link import Link
from toolkiln.sandbox.host.launchers.startup import Scratch
from toolkiln.sandbox.host.task import MB, Answer, Task, WorkerLostError
from toolkiln.settings import Settings
from toolkiln.settings.disk import disk_full
from toolkiln.tools.cancel import Cancel

OVERHEAD_BYTES = 768 * MB  # The relay, and the fork server with its libraries.
PROCESSES_PER_CALL = 96
RESTRICTIONS = "no network, read-only root, no capabilities"


class DockerLauncher:
    shares_files = False

    def __init__(
        self, settings: Settings, api: docker.APIClient, cancel: Cancel, build: Callable[[str], None] | None
    ) -> None:
        options = settings.sandbox
        self._api = api
        self._keep_bytes = options.cache_limit_mb * MB
        self._links: set[Link] = set()
        self._closed = False
        self._restarting = threading.Lock()
        self._scratch = Scratch(settings.sandbox_workspace)
        try:
            self._shape = Shape(
                image=ensure_image(api, options, build),
                libraries=options.allowed_libraries,
                memory_bytes=OVERHEAD_BYTES + options.max_workers * options.memory_limit_mb * MB,
                processes=(options.max_workers + 1) * PROCESSES_PER_CALL,
            )
            remove_never_started(api)
            link = self._open(self._shape, cancel)
        except BaseException:
            self.close()
            raise
        self._shared: Link | None = link
        self.description = (
            f"docker: one container ({RESTRICTIONS}), with Landlock and seccomp; self-test passed"
        )
        if breaches := link.greeting.breaches:
            self._end(link)
            self._shared = None
            self.description = f"docker: a container for each call ({RESTRICTIONS}), since {breaches[0]}"

    @contextmanager
    def perform(self, task: Task, cancel: Cancel) -> Iterator[Answer]:
        if self._closed:
            raise WorkerLostError
        with tempfile.TemporaryDirectory(dir=self._scratch.path, ignore_cleanup_errors=True) as folder:
            with ExitStack() as stack:
                link = self._shared_link(cancel)
                if link is None:
                    link = self._open(self._shape_for(task), cancel)
                    stack.callback(self._end, link)
                answer = link.perform(task, Path(folder), cancel)
            if answer.reply == FULL_REPLY:
                raise disk_full("Docker's containers")
            yield answer

    def close(self) -> None:
        self._closed = True
        for link in list(self._links):
            self._end(link)
        self._scratch.close()
        self._api.close()

    def _shared_link(self, cancel: Cancel) -> Link | None:
        with self._restarting:
            if self._shared and not self._shared.alive:
                self._end(self._shared)
                link = self._open(self._shape, cancel)
                if link.greeting.breaches:
                    self._end(link)
                    raise SandboxError(f"A new container failed its self-test: {link.greeting.breaches[0]}.")
                self._shared = link
            return self._shared

    def _shape_for(self, task: Task) -> Shape:
        inputs = sum(os.fstat(given.file.fileno()).st_size for given in task.inputs)
        disk = 64 * MB + inputs + task.limits.output_bytes
        memory = OVERHEAD_BYTES + task.limits.memory_bytes + disk  # That disk is held in memory.
        return replace(self._shape, memory_bytes=memory, processes=PROCESSES_PER_CALL, disk_bytes=disk)

    def _open(self, shape: Shape, cancel: Cancel) -> Link:
        link = Link(Container(self._api, shape), self._keep_bytes, cancel)
        self._links.add(link)
        if self._closed:
            self._end(link)
            raise WorkerLostError
        if link.greeting.loose:
            self._end(link)
            raise SandboxError(f"The engine ignored a restriction: {'; '.join(link.greeting.loose)}.")
        return link

    def _end(self, link: Link) -> None:
        self._links.discard(link)
        link.close()
