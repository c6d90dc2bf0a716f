"""Chat through Ollama's native API, which unlike /v1 can size the context and forbid truncation."""

import logging
import re
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import psutil

from toolkiln.llm.choice import PREFERRED, ListedModel, ranked
from toolkiln.llm.endpoint import Endpoint, is_loopback
from toolkiln.llm.parsing import extract_json, stream_is_looping, without_thoughts
from toolkiln.llm.protocol import (
    ROLES,
    Completion,
    NoModelError,
    Prompt,
    PromptTooLongError,
    RefusedError,
    Role,
    TransientError,
    temperature_for,
)
from toolkiln.settings.sections import LlmSettings
from toolkiln.tools.cancel import Cancel

log = logging.getLogger(__name__)

DOWN_ADVICE = (
    "Start it with `ollama serve`, or unset llm.base_url and run `toolkiln setup` for a private one."
)
_BYTES_PER_TOKEN = 3  # Rather few, so that an estimate errs towards a larger context.
SUGGESTED_MODEL = "qwen2.5-coder:7b"
_THINKING_MODELS = re.compile(r"deepseek-r1|qwq|qwen3(?!-coder)|gpt-oss|magistral|reasoning|thinking")


@dataclass
class _Capabilities:
    """What a model can do. Replies correct it where the server does not say."""

    chats: bool = True
    thinks: bool = False
    think_switch: bool = False  # Whether the server accepts `think` for this model.
    longest_context: int | None = None
    context: int = 0  # In use. It only grows, since each change reloads the model.


@dataclass(frozen=True)
class _Reply:
    completion: Completion
    had_thoughts: bool


class OllamaProvider:
    def __init__(self, url: str, settings: LlmSettings, down_advice: str = DOWN_ADVICE) -> None:
        root = url.rstrip("/").removesuffix("/v1").removesuffix("/api")
        self._endpoint = Endpoint(root, api_key=settings.api_key, down_advice=down_advice)
        self._settings = settings
        self._names: dict[Role, str] = {}
        self._capabilities: dict[str, _Capabilities] = {}

    @property
    def where(self) -> str:
        return f"Ollama at {self._endpoint.url}"

    def name(self, role: Role, cancel: Cancel) -> str:
        if role not in self._names:
            named = getattr(self._settings.models, role)
            self._names[role] = named or _best_model(self._endpoint, role, cancel)
        return self._names[role]

    def check(self, cancel: Cancel) -> None:
        installed = _installed_models(self._endpoint, cancel)
        if installed is None:
            raise self._endpoint.not_a_model_server()
        for role in ROLES:
            name = self.name(role, cancel)
            if not any(model.is_called(name) for model in installed):
                del self._names[role]
                raise _missing_model(self._endpoint, name, role)

    def complete(self, prompt: Prompt, cancel: Cancel) -> Completion:
        name = self.name(prompt.role, cancel)
        if name not in self._capabilities:
            self._capabilities[name] = _read_capabilities(self._endpoint, name, cancel)
        try:
            return self._answer(prompt, name, self._capabilities[name], cancel)
        except RefusedError as error:
            if error.status != 404:
                raise
            # Choose afresh next time: the user may pull or remove models while a server runs.
            self._names.pop(prompt.role, None)
            self._capabilities.pop(name, None)
            if "model" in error.detail.lower():
                raise _missing_model(self._endpoint, name, prompt.role) from None
            raise self._endpoint.not_a_model_server() from None

    def close(self) -> None:
        self._endpoint.close()

    def _answer(self, prompt: Prompt, name: str, caps: _Capabilities, cancel: Cancel) -> Completion:
        """Asks a second time if the model's thoughts left no usable answer."""
        think = caps.thinks and self._settings.thinking_tokens > 0
        first = self._chat_with_room(prompt, name, caps, think, cancel)
        text = first.completion.text
        if think and caps.think_switch and not (text.strip() and _fits_schema(prompt, text)):
            log.info("%s gave no usable answer after its thoughts; asking again without them", name)
            second = self._chat_with_room(prompt, name, caps, False, cancel)
        elif first.had_thoughts and not caps.thinks:
            caps.thinks = True
            if text.strip():
                return first.completion
            second = self._chat_with_room(prompt, name, caps, True, cancel)
        else:
            return first.completion
        return replace(
            second.completion,
            prompt_tokens=first.completion.prompt_tokens + second.completion.prompt_tokens,
            reply_tokens=first.completion.reply_tokens + second.completion.reply_tokens,
        )

    def _chat_with_room(
        self, prompt: Prompt, name: str, caps: _Capabilities, think: bool, cancel: Cancel
    ) -> _Reply:
        """Doubles the context until both prompt and reply fit."""
        settings = self._settings
        thoughts = settings.thinking_tokens if caps.thinks else 0
        usual = settings.context_tokens + thoughts
        most = min(max(settings.max_context_tokens, usual), caps.longest_context or 1 << 30)
        context = min(max(caps.context, usual), most)
        # Ollama before 0.12 ignores `truncate`, so do not rely on its refusal alone.
        size = sum(len(message["content"].encode(errors="replace")) for message in prompt.messages)
        while context < most and size / _BYTES_PER_TOKEN > context:
            context = min(context * 2, most)
        while True:
            try:
                reply = self._chat(self._body(prompt, name, caps, think, context), cancel)
            except PromptTooLongError:
                reply = None
            if reply and reply.completion.prompt_tokens < context:
                done = reply.completion
                full = done.cut_off and done.prompt_tokens + done.reply_tokens >= context - 1
                if not full or context >= most:
                    caps.context = context
                    return reply
            elif context >= most:
                way_out = "use a model with a larger context"
                if most != caps.longest_context:
                    way_out = "raise llm.max_context_tokens"
                raise PromptTooLongError(
                    f"The prompt does not fit in the {most:,} tokens that {name} can be given. "
                    f"Shorten the question, or {way_out}."
                )
            context = min(context * 2, most)
            log.info("Growing the context of %s to %d tokens", name, context)

    def _body(
        self, prompt: Prompt, name: str, caps: _Capabilities, think: bool, context: int
    ) -> dict[str, Any]:
        settings = self._settings
        options: dict[str, Any] = {
            "temperature": temperature_for(prompt, settings.temperature),
            "seed": prompt.seed,
            "num_ctx": context,
            "num_predict": prompt.max_tokens + (settings.thinking_tokens if caps.thinks else 0),
        }
        if not caps.thinks:
            options["repeat_penalty"] = 1  # Code has to repeat the question's column names exactly.
        if settings.threads:
            options["num_thread"] = settings.threads
        body = {
            "model": name,
            "messages": prompt.messages,
            "stream": True,
            "truncate": False,
            "shift": False,
            "keep_alive": f"{settings.keep_alive_seconds}s",
            "options": options,
        }
        if caps.think_switch:
            body["think"] = think
        if prompt.schema is not None:
            body["format"] = prompt.schema
        return body

    def _chat(self, body: dict[str, Any], cancel: Cancel) -> _Reply:
        pieces: list[str] = []
        thoughts: list[str] = []
        lines = self._endpoint.lines("/api/chat", body, cancel, self._settings.timeout_seconds)
        with closing(lines):
            for line in lines:
                event = self._endpoint.parse(line)
                message = event.get("message") or {}
                pieces.append(message.get("content") or "")
                thoughts.append(message.get("thinking") or "")
                if event.get("done"):
                    break
                if stream_is_looping(pieces):
                    event = {"done_reason": "length", "eval_count": len(pieces)}
                    break
            else:
                raise self._endpoint.dropped()
        raw = "".join(pieces)
        text = without_thoughts(raw)
        if thought := "".join(thoughts) + raw[: len(raw) - len(text)]:
            log.debug("Thoughts of %s:\n%s", body["model"], thought)
        completion = Completion(
            text=text,
            model=body["model"],
            cut_off=event.get("done_reason") == "length",
            prompt_tokens=event.get("prompt_eval_count") or 0,
            reply_tokens=event.get("eval_count") or 0,
        )
        return _Reply(completion, bool(thought))


def _fits_schema(prompt: Prompt, text: str) -> bool:
    """Whether the reply has JSON if a schema was asked for. With thinking on, Ollama may ignore it."""
    return prompt.schema is None or extract_json(text) is not None


def _installed_models(endpoint: Endpoint, cancel: Cancel) -> list[ListedModel] | None:
    """The server's models, or None behind a gateway that passes only chat requests."""
    try:
        listing = endpoint.fetch("/api/tags", None, cancel)
    except RefusedError as error:
        if error.status in (404, 405, 501):
            return None
        raise
    entries = listing.get("models", False)
    if not isinstance(entries, list | None):
        raise endpoint.not_a_model_server()
    return [ListedModel.from_listing(entry) for entry in entries or [] if isinstance(entry, dict)]


def _read_capabilities(endpoint: Endpoint, name: str, cancel: Cancel) -> _Capabilities:
    try:
        shown = endpoint.fetch("/api/show", {"model": name}, cancel)
    except (RefusedError, TransientError):
        shown = {}
    lengths = [
        size for key, size in (shown.get("model_info") or {}).items() if key.endswith(".context_length")
    ]
    longest = max(lengths, default=None)
    if not (capabilities := shown.get("capabilities")):
        return _Capabilities(thinks=bool(_THINKING_MODELS.search(name.lower())), longest_context=longest)
    return _Capabilities(
        chats="completion" in capabilities and not shown.get("remote_host"),
        thinks="thinking" in capabilities,
        think_switch="thinking" in capabilities,
        longest_context=longest,
    )


def _best_model(endpoint: Endpoint, role: Role, cancel: Cancel) -> str:
    installed = _installed_models(endpoint, cancel)
    if installed is None:
        return PREFERRED[role]
    memory = psutil.virtual_memory().total if is_loopback(endpoint.url) else None
    for model in ranked(installed, role, memory):
        if _read_capabilities(endpoint, model.name, cancel).chats:
            return model.name
    raise NoModelError(
        f"Ollama at {endpoint.url} has no local chat model. Run `ollama pull {SUGGESTED_MODEL}`."
    )


def _missing_model(endpoint: Endpoint, name: str, role: Role) -> NoModelError:
    return NoModelError(
        f"Ollama at {endpoint.url} does not have the model {name!r}. "
        f"Run `ollama pull {name}`, or name another in llm.models.{role}."
    )
