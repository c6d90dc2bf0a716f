"""A single-use worker that speaks over its standard streams and is not confined."""

import os
import threading
import time
from pathlib import Path
from typing import Any

from toolkiln.sandbox import wire


def main(setup: dict[str, Any]) -> None:
    requests, replies = open(os.dup(0), "rb", buffering=0), open(os.dup(1), "wb")  # noqa: SIM115
    null = os.open(os.devnull, os.O_RDWR)
    os.dup2(null, 0)
    os.dup2(null, 1)
    threading.Thread(target=_exit_with, args=[setup["host"]], daemon=True).start()
    # Only now, so that nothing that a library prints can reach the stream of replies.
    from toolkiln.sandbox.worker import handlers, warming

    warming.load_libraries(wire.Extras.SCIENCE)
    handlers.isolate_process(os.getcwd())
    os.dup2(null, 2)
    replies.write(wire.framed(str(os.getpid()).encode()))
    replies.flush()
    paths = [Path(path) for path in wire.read_message(requests.read)]
    request = wire.read_message(requests.read)
    replies.write(wire.framed(handlers.handle(request, paths, Path.cwd())))
    replies.flush()
    os._exit(0)


def _exit_with(host: int) -> None:
    import psutil

    try:
        process = psutil.Process(host)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    finally:
        os._exit(1)
