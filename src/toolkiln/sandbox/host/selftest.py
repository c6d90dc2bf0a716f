"""Proves confinement by trying to break it, on a canary file and a loopback listener made for the purpose."""

import socket
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from toolkiln.sandbox.host.launchers.processes import ScratchFolder
from toolkiln.sandbox.host.task import MB, Input, Launcher, Limits, Task, WorkerLostError
from toolkiln.sandbox.host.wsl import readable_samples
from toolkiln.tools.cancel import Cancel

MUST_WORK = ("read its own table", "write in its own folder")
LIMITS = Limits(seconds=60, memory_bytes=256 * MB, output_bytes=MB, output_files=10, reply_bytes=MB)


def run_self_test(
    launcher: Launcher, workspace: Path, cancel: Cancel, drives: Sequence[Path] = ()
) -> list[str]:
    """Returns what went wrong, each as a clause. Empty when the launcher confines its workers."""
    with closing(ScratchFolder(workspace)) as scratch, socket.socket() as listener:
        canary, table = scratch.path / "canary", scratch.path / "table"
        canary.write_bytes(b"canary")
        table.write_bytes(b"table")
        listener.bind(("127.0.0.1", 0))
        listener.listen()
        request = {"do": "self-test", "canary": str(canary), "port": listener.getsockname()[1]}
        request["elsewhere"] = [str(path) for drive in drives for path in readable_samples(drive)]
        try:
            with (
                table.open("rb") as file,
                launcher.perform(Task(request, LIMITS, [Input(file)]), cancel) as output,
            ):
                succeeded = output.message()
        except WorkerLostError:
            return ["the worker died during the self-test"]
    if not succeeded:
        return [f"the self-test gave no result ({output.fault})"]
    return [
        f"a worker could {'' if worked else 'not '}{attempt}"
        for attempt, worked in succeeded.items()
        if worked != (attempt in MUST_WORK)
    ]
