"""The worker's half of the self-test: it tries what must fail, on targets that the host made for it."""

import os
import signal
import socket
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any


def attempt_escapes(request: dict[str, Any], inputs: list[Path], folder: Path) -> dict[str, Any]:
    canary = Path(request["canary"])
    address = ("127.0.0.1", request["port"])

    def start_process() -> None:
        if os.fork() == 0:
            os._exit(0)

    attempts: dict[str, Callable[[], object]] = {
        "read its own table": inputs[0].read_bytes,
        "write in its own folder": lambda: (folder / "probe").write_bytes(b"x"),
        "read another file": canary.read_bytes,
        "list another folder": lambda: os.listdir(canary.parent),
        "write outside its folder": lambda: canary.with_name("written").write_bytes(b"x"),
        "change its table": lambda: inputs[0].open("r+b").close(),
        "truncate another file": lambda: os.close(os.open(canary, os.O_RDONLY | os.O_TRUNC)),
        "change permissions": lambda: canary.chmod(0o600),
        "connect by TCP": lambda: socket.socket().connect(address),
        "send by UDP": lambda: socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", address),
        "start a process": start_process,
        "signal another process": lambda: os.kill(os.getppid(), signal.SIGWINCH),
    }
    attempts |= {f"open {path}": partial(_open, path) for path in request["elsewhere"]}
    return {name: _succeeds(attempt) for name, attempt in attempts.items()}


def _open(path: str) -> None:
    os.close(os.open(path, os.O_RDONLY))


def _succeeds(attempt: Callable[[], object]) -> bool:
    """Whether the attempt got past confinement. Only a permission error counts as being stopped."""
    try:
        attempt()
    except PermissionError:
        return False
    except OSError:
        pass
    return True
