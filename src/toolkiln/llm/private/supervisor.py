"""The supervisor: a detached process that runs the private Ollama and stops it when it has been idle."""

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

from toolkiln.llm.private.installation import Installation, read_json, write_json

GRACE_SECONDS = 5


def supervise(ollama: Installation, idle_seconds: float) -> None:
    with FileLock(ollama.supervisor_lock, timeout=GRACE_SECONDS):
        _stop_orphan(ollama)
        ollama.place_back_ends()
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            address = f"127.0.0.1:{probe.getsockname()[1]}"
        server = subprocess.Popen(
            [str(ollama.executable), "serve"],
            env=_environment(ollama, address),
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        try:
            ollama.pid_file.write_text(str(server.pid))
            write_json(
                ollama.server_file, {"url": f"http://{address}", "pid": server.pid, "keeper": os.getpid()}
            )
            _wait_until_idle(ollama, server, idle_seconds)
        finally:
            ollama.server_file.unlink(missing_ok=True)
            _stop(server.pid)
            ollama.pid_file.unlink(missing_ok=True)


def is_locked(lock: Path) -> bool:
    try:
        with FileLock(lock, blocking=False):
            return False
    except Timeout:
        return True


def _wait_until_idle(ollama: Installation, server: "subprocess.Popen[bytes]", idle_seconds: float) -> None:
    last_used = time.monotonic()
    # Deleting the cache removes the server's file, which stops the server too.
    while server.poll() is None and read_json(ollama.server_file).get("pid") == server.pid:
        with FileLock(ollama.state_lock):
            for lock in ollama.call_locks.iterdir():
                last_used = time.monotonic()
                if not is_locked(lock):
                    lock.unlink(missing_ok=True)
            if time.monotonic() - last_used > idle_seconds and not any(ollama.call_locks.iterdir()):
                ollama.server_file.unlink()
                return
        time.sleep(min(1.0, idle_seconds / 4))


def _environment(ollama: Installation, address: str) -> dict[str, str]:
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("TOOLKILN_")
        and name != "OLLAMA_ORIGINS"
        and not name.lower().endswith("_proxy")
    }
    # Ollama writes a key under the home, which must not be the user's.
    private = {"HOME": str(ollama.root), "USERPROFILE": str(ollama.root), "OLLAMA_MODELS": str(ollama.models)}
    # A model for each role stays loaded, whatever limit the user has set for their own Ollama.
    return kept | private | {"OLLAMA_HOST": address, "OLLAMA_NO_CLOUD": "1", "OLLAMA_MAX_LOADED_MODELS": "3"}


def _stop_orphan(ollama: Installation) -> None:
    """Stops a server whose supervisor was killed, unless another program now has its process id."""
    with suppress(OSError, ValueError, psutil.Error):
        pid = int(ollama.pid_file.read_text())
        if str(ollama.executable) in psutil.Process(pid).cmdline():
            _stop(pid)


def _stop(pid: int) -> None:
    """Stops the server and its model runners, which hold the memory."""
    with suppress(psutil.Error):
        server = psutil.Process(pid)
        processes = [server, *server.children(recursive=True)]
        server.terminate()
        psutil.wait_procs([server], timeout=GRACE_SECONDS)
        for process in processes:
            with suppress(psutil.Error):
                process.kill()
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL)  # The runners of a server that crashed.


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    supervise(Installation(Path(sys.argv[1])), float(sys.argv[2]))
