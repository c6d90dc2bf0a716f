"""The model that the pipeline calls: finds a server, and retries, times and logs each call."""

import dataclasses
import itertools
import logging
import os
import random
import threading
import time
from collections.abc import Callable
from typing import TypeVar
from urllib.parse import urlsplit

from toolkiln.errors import ModelError, SettingsError
from toolkiln.llm.choice import checking_warning, is_cloud_model, small_model_warning
from toolkiln.llm.endpoint import is_loopback
from toolkiln.llm.ollama import OllamaProvider
from toolkiln.llm.openai import OpenAiProvider
from toolkiln.llm.private.installation import Installation
from toolkiln.llm.protocol import (
    Completion,
    ModelInfo,
    NoModelError,
    Prompt,
    Provider,
    Role,
    TransientError,
    UnreachableError,
    required_roles,
)
from toolkiln.settings import Settings
from toolkiln.tools.cancel import Cancel

log = logging.getLogger(__name__)

T = TypeVar("T")
LONGEST_PAUSE_SECONDS = 60.0
USUAL_PORT = 11434
USUAL_ADDRESS = f"http://127.0.0.1:{USUAL_PORT}"


class ChatModel:
    """The `Model` that calls a real server. Safe to share between threads."""

    def __init__(
        self, settings: Settings, *, usual_address: str = USUAL_ADDRESS, first_pause: float = 0.5
    ) -> None:
        self._settings = settings
        self._usual_address = usual_address
        self._first_pause = first_pause
        self._provider: Provider | None = None
        self._lock = threading.Lock()

    def complete(self, prompt: Prompt, cancel: Cancel | None = None) -> Completion:
        stop = cancel or Cancel()
        if log.isEnabledFor(logging.DEBUG):
            turns = "\n".join(f"[{message['role']}]\n{message['content']}" for message in prompt.messages)
            log.debug("Prompt for the %s model:\n%s", prompt.role, turns)
        started = time.monotonic()
        completion = self._with_retries(lambda provider: provider.complete(prompt, stop), stop)
        completion = dataclasses.replace(completion, seconds=time.monotonic() - started)
        log.info(
            "%s read %d tokens and wrote %d in %.1f s%s",
            completion.model,
            completion.prompt_tokens,
            completion.reply_tokens,
            completion.seconds,
            ", and was cut off" if completion.cut_off else "",
        )
        log.debug("Reply of %s:\n%s", completion.model, completion.text)
        return completion

    def name(self, role: Role) -> str:
        cancel = Cancel()
        return self._with_retries(lambda provider: provider.name(role, cancel), cancel)

    def info(self, role: Role) -> ModelInfo | None:
        cancel = Cancel()
        return self._with_retries(lambda provider: provider.info(role, cancel), cancel)

    def describe(self) -> str:
        """Checks that the server answers and has its models, and names them in one line."""
        cancel = Cancel()
        self._with_retries(lambda provider: provider.check(cancel), cancel)
        reasoning, coding = self.name("reasoning"), self.name("coding")
        models = coding if reasoning == coding else f"{reasoning} for reasoning and {coding} for code"
        checker = self.info("checking")
        checks = f"{checker.name} checks" if checker else "no second model checks"
        return f"{models}, through {self._get_provider(cancel).where}; {checks}"

    def warning(self) -> str | None:
        """What better models would gain, if anything."""
        coder = self.info("coding")
        assert coder is not None
        warnings = [small_model_warning(coder.name)]
        if self._settings.validation.confirm:
            warnings.append(checking_warning(coder, self.info("checking")))
        return " ".join(filter(None, warnings)) or None

    def close(self) -> None:
        with self._lock:
            if self._provider:
                self._provider.close()
            self._provider = None

    def _get_provider(self, cancel: Cancel) -> Provider:
        with self._lock:
            if self._provider is None:
                self._provider = _find_provider(self._settings, self._usual_address, cancel)
            return self._provider

    def _with_retries(self, call: Callable[[Provider], T], cancel: Cancel) -> T:
        first_fault: TransientError | None = None
        for retries in itertools.count():
            try:
                return call(self._get_provider(cancel))
            except TransientError as error:
                first_fault = first_fault or error
                fault: ModelError = error
            except (UnreachableError, NoModelError) as error:
                # A server that went away mid-reply may be restarting; one that was never there is not.
                if not first_fault or isinstance(error, NoModelError):
                    self._forget_provider()
                    raise
                fault = error
            if retries >= self._settings.llm.max_retries:
                break
            backoff = self._first_pause * 2**retries * random.uniform(1, 1.25)
            pause = min(max(backoff, getattr(fault, "retry_after", 0.0)), LONGEST_PAUSE_SECONDS)
            log.info("Trying again in %.1f s: %s", pause, fault)
            cancel.sleep(pause)
        self._forget_provider()
        cause = first_fault if isinstance(fault, UnreachableError) else fault
        raise ModelError(f"{cause} (Tried {retries + 1} times.)" if retries else str(cause))

    def _forget_provider(self) -> None:
        """Makes the next call search again, so that it finds an Ollama that was started or set up later."""
        if not self._settings.llm.base_url:
            # Not closed: another thread may be mid-call, and an idle provider holds no connection.
            with self._lock:
                self._provider = None


def users_address(usual: str = USUAL_ADDRESS) -> str:
    """The address of the user's own Ollama: OLLAMA_HOST if it is set, or else the usual one."""
    named = os.environ.get("OLLAMA_HOST", "").strip().strip("\"'")
    return _from_ollama_host(named) if named else usual


def is_remote(settings: Settings) -> bool:
    """Whether prompts may leave this machine."""
    names = settings.llm.models.model_dump().values()
    in_cloud = any(name and is_cloud_model(name) for name in names)
    return in_cloud or not is_loopback(settings.llm.base_url or users_address())


def _find_provider(settings: Settings, usual_address: str, cancel: Cancel) -> Provider:
    """The server in the settings, else the user's Ollama, else the private one."""
    llm = settings.llm
    if llm.provider == "openai":
        if not llm.base_url:
            raise SettingsError(
                "llm.provider is openai, so llm.base_url must name the endpoint, such as http://127.0.0.1:8000/v1."
            )
        return OpenAiProvider(llm.base_url, llm)
    if llm.base_url:
        return OllamaProvider(llm.base_url, llm)
    advice = "Start it with `ollama serve`."
    provider = OllamaProvider(users_address(usual_address), llm, advice)
    try:
        provider.check(cancel)
    except ModelError as error:
        provider.close()
        if isinstance(error, TransientError):
            raise
        return _private_provider(settings, error, cancel)
    return provider


def _private_provider(settings: Settings, fault: ModelError, cancel: Cancel) -> Provider:
    """`fault` is why the user's own Ollama cannot be used."""
    expected = not isinstance(fault, UnreachableError) or bool(os.environ.get("OLLAMA_HOST"))
    ollama = Installation.inside(settings.cache_dir)
    if not ollama.imported():
        if expected:
            raise NoModelError(f"{fault} Or run `toolkiln setup` for a private Ollama with a model.")
        raise NoModelError(
            "No model is set up, and no Ollama is running. Run `toolkiln setup` to download both, "
            "start your own with `ollama serve`, or name a server in llm.base_url."
        )
    from toolkiln.llm.private.provider import PrivateProvider

    provider = PrivateProvider(ollama, settings.llm)
    try:
        for role in required_roles(settings.llm.models.checking):
            provider.name(role, cancel)
    except NoModelError as error:
        raise fault if expected else error from None
    log.log(
        logging.WARNING if expected else logging.INFO, "Using the private Ollama instead of yours. %s", fault
    )
    return provider


def _from_ollama_host(text: str) -> str:
    """Reads the variable as Ollama does: scheme, host and port are each optional."""
    try:
        parts = urlsplit(text if "://" in text else f"http://{text}")
        port = parts.port
    except ValueError:
        raise SettingsError(
            "OLLAMA_HOST is not an address such as 127.0.0.1:11434. Correct it, or set llm.base_url."
        ) from None
    # It doubles as the address that the server binds, so it is often "every interface".
    host = {None: "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}.get(parts.hostname, parts.hostname or "")
    netloc = f"[{host}]" if ":" in host else host
    if port is not None or "://" not in text:
        netloc += f":{USUAL_PORT if port is None else port}"
    login, at, _ = parts.netloc.rpartition("@")
    return parts._replace(netloc=login + at + netloc).geturl().rstrip("/")
