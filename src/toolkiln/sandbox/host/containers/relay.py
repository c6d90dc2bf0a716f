"""The first process of a container: it takes tasks from standard input and gives them to a fork server.

It sees users' data, which is why it is not the fork server itself. When its input ends, as it does however
the host dies, it exits, and the container with it.
"""

import os
import shutil
import sys
import threading
import traceback
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from toolkiln.errors import CancelledError, SandboxError
from toolkiln.sandbox import wire
from toolkiln.sandbox.host.launchers.forked import ForkedWorkers
from toolkiln.sandbox.host.launchers.local import LocalLauncher
from toolkiln.sandbox.host.launchers.processes import WorkerSetup
from toolkiln.sandbox.host.selftest import run_self_test
from toolkiln.sandbox.host.task import Input, Limits, Task, WorkerLostError, WorkerOutput
from toolkiln.sandbox.worker.confinement import linux
from toolkiln.tools.cancel import Cancel

WORK = Path("/work")
TABLES = WORK / "tables"


class Relay:
    def __init__(self, launcher: LocalLauncher) -> None:
        self._launcher = launcher
        self._running: dict[int, Cancel] = {}
        self._writing = threading.Lock()

    def serve(self) -> None:
        while True:
            message = wire.read_message(sys.stdin.buffer.read)
            if "cancel" not in message:
                try:
                    self._accept(message)
                except OSError as error:
                    if error.errno not in wire.DISK_FULL_ERRORS:
                        raise
                    # The stream is now in the middle of a table, so the host must start afresh.
                    self.send({"id": message["id"], "last": True}, WorkerOutput(wire.DISK_FULL_REPLY))
                    wire.discard(sys.stdin.buffer.read, sys.maxsize)
            elif cancel := self._running.get(message["cancel"]):
                cancel.request()

    def send(self, message: dict[str, Any], output: WorkerOutput | None = None) -> None:
        with self._writing, ExitStack() as stack:
            output = output or WorkerOutput()
            files = {name: stack.enter_context(path.open("rb")) for name, path in output.files.items()}
            sizes = [(name, os.fstat(file.fileno()).st_size) for name, file in files.items()]
            header = {**message, "reply": len(output.reply), "files": sizes}
            sys.stdout.buffer.write(wire.framed(wire.encoded(header)) + output.reply)
            for name, size in sizes:
                wire.copy_exactly(files[name].read, sys.stdout.buffer.write, size)
            sys.stdout.buffer.flush()

    def _accept(self, message: dict[str, Any]) -> None:
        for name in message["forget"]:
            (TABLES / name).unlink()
        cleanup = ExitStack()
        inputs = []
        for given in message["inputs"]:
            path = TABLES / given["name"]
            if given["size"] is not None:
                with path.open("wb") as copy:
                    wire.copy_exactly(sys.stdin.buffer.read, copy.write, given["size"])
            if not given["keep"]:
                cleanup.callback(path.unlink)
            inputs.append(Input(cleanup.enter_context(path.open("rb"))))
        task = Task(message["request"], Limits(**message["limits"]), inputs)
        self._running[message["id"]] = Cancel()
        threading.Thread(target=self._perform, args=[message["id"], task, cleanup], daemon=True).start()

    def _perform(self, number: int, task: Task, cleanup: ExitStack) -> None:
        try:
            with cleanup, self._launcher.perform(task, self._running[number]) as output:
                self.send({"id": number, "fault": output.fault and output.fault.model_dump()}, output)
        except (CancelledError, WorkerLostError):
            self.send({"id": number, "lost": True})
        except BaseException:  # The stream may be cut in mid-message, so the host must start afresh.
            traceback.print_exc()
            os._exit(1)
        finally:
            del self._running[number]


def _unenforced_restrictions() -> list[str]:
    """The restrictions that are not in force here. An engine may ignore one that it cannot apply."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    routes = Path("/proc/net/route").read_text().splitlines()[1:]
    findings = {
        "the container runs as root": os.getuid() == 0,
        "the container has capabilities": int(status["CapEff"], 16) != 0,
        "the container's root is writable": not os.statvfs("/").f_flag & os.ST_RDONLY,
        "the container has a network": any(not route.startswith("lo") for route in routes),
    }
    return [finding for finding, found in findings.items() if found]


def main(options: dict[str, Any]) -> None:
    linux.refuse_tracing()
    TABLES.mkdir()
    shutil.copytree("/opt/matplotlib", WORK / "matplotlib")
    shared = options["shared"]
    setup = WorkerSetup(
        WORK / "sandbox",
        WORK / "matplotlib",
        options["libraries"],
        "landlock" if shared else "none",
    )
    launcher = LocalLauncher(ForkedWorkers(setup), "in a container")
    found = []
    if shared and not linux.landlock_version():
        found = ["the engine's kernel offers no Landlock"]
    elif shared:
        try:
            found = run_self_test(launcher, setup.workspace, Cancel())
        except SandboxError as error:
            found = [str(error)]
    relay = Relay(launcher)
    relay.send({"unenforced": _unenforced_restrictions(), "failures": found})
    try:
        relay.serve()
    except EOFError:
        os._exit(0)
