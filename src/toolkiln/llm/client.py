"""The model that the pipeline talks to: finds a server, retries, times and logs each call."""

import dataclasses
import itertools
import logging
import random
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from toolkiln.errors import ModelError
from toolkiln.llm.discovery import USUAL_ADDRESS, find_provider
from toolkiln.llm.errors import NoModelError, TransientError, UnreachableError
from toolkiln.llm.protocol import Completion, Prompt, Role
from toolkiln.llm.provider import Provider
from toolkiln.settings import Settings
from toolkiln.tools.cancel import Cancel

log = logging.getLogger(__name__)

T = TypeVar("T")
LONGEST_PAUSE_SECONDS = 60.0


class ChatModel:
    """Safe to share between threads."""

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

    def describe(self) -> str:
        """Checks that the server answers and has its models, and names them in one line."""
        cancel = Cancel()
        self._with_retries(lambda provider: provider.check(cancel), cancel)
        reasoning, coding = self.name("reasoning"), self.name("coding")
        models = coding if reasoning == coding else f"{reasoning} for reasoning and {coding} for code"
        return f"{models}, through {self._get_provider(cancel).where}"

    def close(self) -> None:
        with self._lock:
            if self._provider:
                self._provider.close()
            self._provider = None

    def _get_provider(self, cancel: Cancel) -> Provider:
        with self._lock:
            if self._provider is None:
                self._provider = find_provider(self._settings, self._usual_address, cancel)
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
