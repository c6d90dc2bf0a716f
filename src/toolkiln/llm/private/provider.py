"""Chat through the private Ollama, which starts on demand, on a new port each time."""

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
from toolkiln.llm.ollama import OllamaProvider
from toolkiln.llm.private.installation import Installation, read_json
from toolkiln.llm.private.supervisor import is_locked
from toolkiln.llm.protocol import (
    Completion,
    ModelInfo,
    NoModelError,
    Prompt,
    Role,
    TransientError,
    UnreachableError,
    no_checking_model,
    required_roles,
)
from toolkiln.settings.sections import LlmSettings, ModelNames
from toolkiln.tools.cancel import Cancel

log = logging.getLogger(__name__)

START_SECONDS = 90
_POLL_SECONDS = 0.05
_SUPERVISOR = "toolkiln.llm.private.supervisor"


class PrivateProvider:
    def __init__(self, ollama: Installation, settings: LlmSettings) -> None:
        self._ollama = ollama
        self._settings = settings
        self._current: tuple[object, OllamaProvider] | None = None

    @property
    def where(self) -> str:
        return f"the private Ollama in {self._ollama.root}"

    def name(self, role: Role, cancel: Cancel) -> str:
        imported = list(self._ollama.imported())
        named = getattr(self._settings.models, role)
        if not imported:
            raise NoModelError(f"There is no model in {self.where}. Run `toolkiln setup`.")
        if named and not {named, f"{named}:latest"} & set(imported):
            add = " add it with `toolkiln setup --checking-model`," if role == "checking" else ""
            raise NoModelError(
                f"llm.models.{role} names {named!r}, but {self.where} has only {', '.join(imported)}. "
                f"Unset that key,{add} or start your own Ollama and run `ollama pull {named}`."
            )
        if role == "checking" and not named:
            if checker := self.info(role, cancel):
                return checker.name
            raise no_checking_model()
        return str(named or imported[-1])

    def info(self, role: Role, cancel: Cancel) -> ModelInfo | None:
        with self._server(cancel) as server:
            return server.info(role, cancel)

    def check(self, cancel: Cancel) -> None:
        with self._server(cancel) as server:
            server.check(cancel)

    def complete(self, prompt: Prompt, cancel: Cancel) -> Completion:
        self.name(prompt.role, cancel)  # A role with no model is not a sign of missing files.
        with self._server(cancel) as server:
            return server.complete(prompt, cancel)

    def close(self) -> None:
        """Leaves the server running: other processes may be using it, and it ends by itself."""
        if self._current:
            self._current[1].close()

    @contextmanager
    def _server(self, cancel: Cancel) -> Iterator[OllamaProvider]:
        roles = required_roles(self._settings.models.checking)
        names = ModelNames(**{role: self.name(role, cancel) for role in roles})
        with running_server(self._ollama, self._settings.keep_alive_seconds, cancel) as url:
            current = self._current
            state = (url, names, self._ollama.imported())  # A model that was added since may now check.
            if current is None or current[0] != state:
                settings = self._settings.model_copy(update={"models": names, "api_key": None})
                advice = f"Its log is {self._ollama.log}."
                current = self._current = (state, OllamaProvider(url, settings, advice, is_slow=True))
            try:
                yield current[1]
            except NoModelError:
                raise NoModelError(
                    f"A model's files are missing from {self._ollama.models}. Run `toolkiln setup --force`."
                ) from None


@contextmanager
def running_server(ollama: Installation, idle_seconds: float, cancel: Cancel) -> Iterator[str]:
    """Starts the server if no process has, yields its URL, and keeps it running until the block ends."""
    with ExitStack() as held:
        try:
            ollama.call_locks.mkdir(parents=True, exist_ok=True)
            with FileLock(ollama.state_lock):
                held.enter_context(FileLock(ollama.call_locks / uuid.uuid4().hex))
            url = _wait_for_server(ollama, idle_seconds, cancel)
        except OSError as error:
            raise ModelError(
                f"Cannot start the private Ollama in {ollama.root}: {error.strerror or error}. "
                "Make that folder writable, or set cache_dir."
            ) from None
        yield url


def _wait_for_server(ollama: Installation, idle_seconds: float, cancel: Cancel) -> str:
    deadline = time.monotonic() + START_SECONDS
    started = False
    while time.monotonic() < deadline:
        with FileLock(ollama.state_lock):
            if not is_locked(ollama.supervisor_lock):
                if started:
                    break
                started = True
                _start_supervisor(ollama, idle_seconds, deadline, cancel)
        url = read_json(ollama.server_file).get("url")
        if url and _is_up(url, cancel):
            return str(url)
        cancel.sleep(_POLL_SECONDS)
    last_line = ollama.log.read_text(errors="replace").strip().rpartition("\n")[2][-300:]
    raise ModelError(
        f"The private Ollama did not start ({last_line or 'it wrote nothing'}). "
        f"Its log is {ollama.log}. `toolkiln setup --force` installs it afresh."
    )


def _start_supervisor(ollama: Installation, idle_seconds: float, deadline: float, cancel: Cancel) -> None:
    log.info("Starting the private Ollama")
    ollama.server_file.unlink(missing_ok=True)
    # Its own session and no inherited streams: it outlives this process, and never writes into an MCP pipe.
    with ollama.log.open("wb") as output:
        supervisor = subprocess.Popen(
            [sys.executable, "-m", _SUPERVISOR, str(ollama.root), str(idle_seconds)],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd=ollama.root,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0)
            | getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
    reaper = threading.Thread(target=supervisor.wait, daemon=True)
    reaper.start()
    while reaper.is_alive() and not ollama.server_file.exists() and time.monotonic() < deadline:
        cancel.sleep(_POLL_SECONDS)


def _is_up(url: str, cancel: Cancel) -> bool:
    with closing(Endpoint(url)) as endpoint:
        try:
            endpoint.fetch("/api/version", None, cancel)
        except (UnreachableError, TransientError):
            return False
    return True
