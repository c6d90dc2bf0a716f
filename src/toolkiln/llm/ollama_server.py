"""One Ollama server: the models it has, and what each can do."""

import re
from dataclasses import dataclass

import psutil

from toolkiln.llm.choice import PREFERRED, Installed, ranked
from toolkiln.llm.endpoint import Endpoint, is_loopback
from toolkiln.llm.errors import NoModelError, RefusedError, TransientError
from toolkiln.llm.protocol import Role
from toolkiln.tools.cancel import Cancel

SUGGESTED_MODEL = "qwen2.5-coder:7b"
_THINKERS = re.compile(r"deepseek-r1|qwq|qwen3(?!-coder)|gpt-oss|magistral|reasoning|thinking")


@dataclass
class Traits:
    """What a model can do. Replies correct it where the server does not say."""

    chats: bool = True
    thinks: bool = False
    think_switch: bool = False  # Whether the server accepts `think` for this model.
    longest_context: int | None = None
    context: int = 0  # In use. It only grows, since each change reloads the model.


def installed_models(endpoint: Endpoint, cancel: Cancel) -> list[Installed] | None:
    """None behind a gateway that passes chat requests only."""
    try:
        listing = endpoint.fetch("/api/tags", None, cancel)
    except RefusedError as error:
        if error.status in (404, 405, 501):
            return None
        raise
    entries = listing.get("models", False)
    if not isinstance(entries, list | None):
        raise endpoint.not_a_model_server()
    return [Installed.from_listing(entry) for entry in entries or [] if isinstance(entry, dict)]


def read_traits(endpoint: Endpoint, name: str, cancel: Cancel) -> Traits:
    try:
        shown = endpoint.fetch("/api/show", {"model": name}, cancel)
    except (RefusedError, TransientError):
        shown = {}
    lengths = [
        size for key, size in (shown.get("model_info") or {}).items() if key.endswith(".context_length")
    ]
    longest = max(lengths, default=None)
    if not (capabilities := shown.get("capabilities")):
        return Traits(thinks=bool(_THINKERS.search(name.lower())), longest_context=longest)
    return Traits(
        chats="completion" in capabilities and not shown.get("remote_host"),
        thinks="thinking" in capabilities,
        think_switch="thinking" in capabilities,
        longest_context=longest,
    )


def best_model(endpoint: Endpoint, role: Role, cancel: Cancel) -> str:
    installed = installed_models(endpoint, cancel)
    if installed is None:
        return PREFERRED[role]
    memory = psutil.virtual_memory().total if is_loopback(endpoint.url) else None
    for model in ranked(installed, role, memory):
        if read_traits(endpoint, model.name, cancel).chats:
            return model.name
    raise NoModelError(
        f"Ollama at {endpoint.url} has no local chat model. Run `ollama pull {SUGGESTED_MODEL}`."
    )


def missing_model(endpoint: Endpoint, name: str, role: Role) -> NoModelError:
    return NoModelError(
        f"Ollama at {endpoint.url} does not have the model {name!r}. "
        f"Run `ollama pull {name}`, or name another in llm.models.{role}."
    )
