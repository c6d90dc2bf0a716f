"""A detached process that runs the private Ollama and ends it once nobody has used it for a while."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
from filelock import FileLock, Timeout

from toolkiln.llm.private.folder import Folder, read_json, write_json

GRACE_SECONDS = 5


def keep(folder: Folder, idle_seconds: float) -> None:
    with FileLock(folder.keeper_lock, timeout=GRACE_SECONDS):
        _end_orphan(folder)
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            address = f"127.0.0.1:{probe.getsockname()[1]}"
        server = subprocess.Popen(
            [str(folder.program), "serve"],
            env=_environment(folder, address),
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        try:
            _pid_file(folder).write_text(str(server.pid))
            write_json(folder.running, {"url": f"http://{address}", "pid": server.pid, "keeper": os.getpid()})
            _wait_until_idle(folder, server, idle_seconds)
        finally:
            folder.running.unlink(missing_ok=True)
            _end(server.pid)
            _pid_file(folder).unlink(missing_ok=True)


def is_held(lock: Path) -> bool:
    try:
        with FileLock(lock, blocking=False):
            return False
    except Timeout:
        return True


def _wait_until_idle(folder: Folder, server: "subprocess.Popen[bytes]", idle_seconds: float) -> None:
    last_used = time.monotonic()
    # The record of this server is gone once the cache is deleted.
    while server.poll() is None and read_json(folder.running).get("pid") == server.pid:
        with FileLock(folder.gate):
            for lease in folder.leases.iterdir():
                last_used = time.monotonic()
                if not is_held(lease):
                    lease.unlink(missing_ok=True)
            if time.monotonic() - last_used > idle_seconds and not any(folder.leases.iterdir()):
                folder.running.unlink()
                return
        time.sleep(min(1.0, idle_seconds / 4))


def _environment(folder: Folder, address: str) -> dict[str, str]:
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("TOOLKILN_")
        and name != "OLLAMA_ORIGINS"
        and not name.lower().endswith("_proxy")
    }
    # Ollama writes a key under the home, which must not be the user's.
    private = {"HOME": str(folder.root), "USERPROFILE": str(folder.root), "OLLAMA_MODELS": str(folder.models)}
    return kept | private | {"OLLAMA_HOST": address, "OLLAMA_NO_CLOUD": "1"}


def _pid_file(folder: Folder) -> Path:
    return folder.running.with_name("ollama.pid")


def _end_orphan(folder: Folder) -> None:
    """Ends the server of a keeper that was killed, unless its id has passed to another program."""
    with suppress(OSError, ValueError, psutil.Error):
        pid = int(_pid_file(folder).read_text())
        if str(folder.program) in psutil.Process(pid).cmdline():
            _end(pid)


def _end(pid: int) -> None:
    """Ends the server and its model runners, which hold the memory."""
    with suppress(psutil.Error):
        server = psutil.Process(pid)
        family = [server, *server.children(recursive=True)]
        server.terminate()
        psutil.wait_procs([server], timeout=GRACE_SECONDS)
        for process in family:
            with suppress(psutil.Error):
                process.kill()
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL)  # The runners of a server that crashed.


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    keep(Folder(Path(sys.argv[1])), float(sys.argv[2]))
