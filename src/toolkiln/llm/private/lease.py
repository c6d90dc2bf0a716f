"""Borrows the private Ollama for the length of a call, starting it if no process has."""

import logging
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from filelock import FileLock

from toolkiln.errors import ModelError
from toolkiln.llm.endpoint import Endpoint
from toolkiln.llm.errors import TransientError, UnreachableError
from toolkiln.llm.private.folder import Folder, read_json
from toolkiln.llm.private.keeper import is_held
from toolkiln.tools.cancel import Cancel

log = logging.getLogger(__name__)

START_SECONDS = 90
_POLL_SECONDS = 0.05


@contextmanager
def leased(folder: Folder, idle_seconds: float, cancel: Cancel) -> Iterator[str]:
    """Gives the server's address. It is not stopped while the block runs."""
    with ExitStack() as held:
        try:
            folder.leases.mkdir(parents=True, exist_ok=True)
            with FileLock(folder.gate):
                held.enter_context(FileLock(folder.leases / uuid.uuid4().hex))
            url = _answering(folder, idle_seconds, cancel)
        except OSError as error:
            raise ModelError(
                f"Cannot start the private Ollama in {folder.root}: {error.strerror or error}. "
                "Make that folder writable, or set cache_dir."
            ) from None
        yield url


def _answering(folder: Folder, idle_seconds: float, cancel: Cancel) -> str:
    deadline = time.monotonic() + START_SECONDS
    started = False
    while time.monotonic() < deadline:
        with FileLock(folder.gate):
            if not is_held(folder.keeper_lock):
                if started:
                    break
                started = True
                _start_keeper(folder, idle_seconds, deadline, cancel)
        url = read_json(folder.running).get("url")
        if url and _answers(url, cancel):
            return str(url)
        cancel.sleep(_POLL_SECONDS)
    last_words = folder.log.read_text(errors="replace").strip().rpartition("\n")[2][-300:]
    raise ModelError(
        f"The private Ollama did not start ({last_words or 'it wrote nothing'}). "
        f"Its log is {folder.log}. `toolkiln setup --force` installs it afresh."
    )


def _start_keeper(folder: Folder, idle_seconds: float, deadline: float, cancel: Cancel) -> None:
    log.info("Starting the private Ollama")
    folder.running.unlink(missing_ok=True)
    # Its own session and no inherited streams: it outlives this process, and never writes into an MCP pipe.
    with folder.log.open("wb") as output:
        keeper = subprocess.Popen(
            [sys.executable, "-m", "toolkiln.llm.private.keeper", str(folder.root), str(idle_seconds)],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd=folder.root,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0)
            | getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
    reaper = threading.Thread(target=keeper.wait, daemon=True)
    reaper.start()
    while reaper.is_alive() and not folder.running.exists() and time.monotonic() < deadline:
        cancel.sleep(_POLL_SECONDS)


def _answers(url: str, cancel: Cancel) -> bool:
    with closing(Endpoint(url)) as endpoint:
        try:
            endpoint.fetch("/api/version", None, cancel)
        except (UnreachableError, TransientError):
            return False
    return True
