"""Chat through Ollama's native API, which unlike /v1 can size the context and forbid truncation."""

import logging
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any

from toolkiln.llm import thinking
from toolkiln.llm.endpoint import Endpoint
from toolkiln.llm.ollama_models import Capabilities, OllamaModels
from toolkiln.llm.parsing import extract_json
from toolkiln.llm.protocol import (
    Completion,
    ModelInfo,
    Prompt,
    PromptTooLongError,
    RefusedError,
    RepeatingError,
    Role,
)
from toolkiln.llm.stream import Reply, Stream
from toolkiln.settings.sections import LlmSettings
from toolkiln.tools.cancel import Cancel

log = logging.getLogger(__name__)

DOWN_ADVICE = (
    "Start it with `ollama serve`, or unset llm.base_url and run `toolkiln setup` for a private one."
)
_BYTES_PER_TOKEN = 3  # Rather few, so that an estimate errs towards a larger context.
# Each holds its model's prompt, a failed attempt and a long repair, so that no question reloads the model.
_SMALL_CONTEXT = 4096
_LARGE_CONTEXT = 12288


class OllamaProvider:
    def __init__(
        self, url: str, settings: LlmSettings, down_advice: str = DOWN_ADVICE, *, is_slow: bool = False
    ) -> None:
        """On a server that `is_slow`, thoughts take minutes, so a model thinks only if told to."""
        root = url.rstrip("/").removesuffix("/v1").removesuffix("/api")
        self._endpoint = Endpoint(root, api_key=settings.api_key, down_advice=down_advice)
        self._settings = settings
        self._models = OllamaModels(self._endpoint, settings.models)
        self._may_think = not is_slow if settings.thinking_tokens is None else settings.thinking_tokens > 0
        self._unfinished: set[int] = set()

    @property
    def where(self) -> str:
        return f"Ollama at {self._endpoint.url}"

    def name(self, role: Role, cancel: Cancel) -> str:
        return self._models.name(role, cancel)

    def info(self, role: Role, cancel: Cancel) -> ModelInfo | None:
        return self._models.info(role, cancel)

    def check(self, cancel: Cancel) -> None:
        self._models.check(cancel)

    def complete(self, prompt: Prompt, cancel: Cancel) -> Completion:
        name = self.name(prompt.role, cancel)
        try:
            return self._answer(prompt, name, self._models.capabilities(name, cancel), cancel)
        except RefusedError as error:
            if error.status != 404:
                raise
            missing = self._models.missing(name, prompt.role)
            raise (
                missing if "model" in error.detail.lower() else self._endpoint.not_a_model_server()
            ) from None

    def close(self) -> None:
        self._endpoint.close()

    def _answer(self, prompt: Prompt, name: str, caps: Capabilities, cancel: Cancel) -> Completion:
        """Asks a second time if the model's thoughts left no usable answer."""
        switch, was_known = caps.switch, caps.thinks
        think = (switch.usual if self._may_think else switch.least) if switch else None
        first = self._chat_with_room(prompt, name, caps, think, cancel)
        caps.thinks |= first.had_thoughts
        failed = first.is_short_of(prompt)
        if switch and think != switch.least and (failed or not _fits_schema(prompt, first.completion.text)):
            think = switch.least
        elif failed and first.had_thoughts and (first.looped or not was_known):
            prompt = replace(prompt, seed=prompt.seed + first.looped)
        else:
            return first.completion
        log.info("%s gave no usable answer after its thoughts; asking again", name)
        return self._chat_with_room(prompt, name, caps, think, cancel).after(first).completion

    def _room_for_thoughts(self, caps: Capabilities) -> int:
        can_stop = caps.switch is not None and caps.switch.least is False
        if not caps.thinks or (can_stop and not self._may_think):
            return 0
        return thinking.room_for_thoughts(self._settings) or thinking.LEAST_TOKENS

    def _chat_with_room(
        self, prompt: Prompt, name: str, caps: Capabilities, think: bool | str | None, cancel: Cancel
    ) -> Reply:
        """Doubles the context until both prompt and reply fit."""
        settings = self._settings
        thoughts = self._room_for_thoughts(caps)
        large = min(_LARGE_CONTEXT, settings.max_context_tokens - thoughts) if caps.info.is_large else 0
        usual = (settings.context_tokens or max(_SMALL_CONTEXT, large)) + thoughts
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
        self, prompt: Prompt, name: str, caps: Capabilities, think: bool | str | None, context: int
    ) -> dict[str, Any]:
        settings = self._settings
        thinks = caps.thinks and think is not False
        options: dict[str, Any] = {
            "temperature": thinking.temperature(prompt, settings, caps.info, thinks=thinks),
            "seed": prompt.seed,
            "num_ctx": context,
            "num_predict": prompt.max_tokens + self._room_for_thoughts(caps),
            "repeat_penalty": 1,  # Code has to repeat the question's column names exactly.
            **dict.fromkeys(caps.penalties, 0),
        }
        if prompt.stop and not caps.thinks:  # It would end a model's thoughts too.
            options["stop"] = prompt.stop
        if settings.threads:
            options["num_thread"] = settings.threads
        body = {
            "model": name,
            "messages": prompt.messages,
            "stream": True,
            "truncate": False,
            "shift": False,
            "logprobs": True,
            "keep_alive": f"{settings.keep_alive_seconds}s",
            "options": options,
        }
        if think is not None:
            body["think"] = think
        if prompt.schema is not None:
            body["format"] = prompt.schema
        return body

    def _chat(self, body: dict[str, Any], cancel: Cancel) -> Reply:
        stream = Stream(body["model"])
        lines = self._endpoint.lines("/api/chat", body, cancel, self._settings.timeout_seconds)
        with closing(lines), suppress(RepeatingError):
            for line in lines:
                event = self._endpoint.parse(line)
                message = event.get("message") or {}
                stream.add(
                    message.get("content") or "", message.get("thinking") or "", event.get("logprobs") or []
                )
                if event.get("done"):
                    return stream.reply(
                        cut_off=event.get("done_reason") == "length",
                        read=event.get("prompt_eval_count") or 0,
                        written=event.get("eval_count") or 0,
                    )
                if stream.looping:
                    break
            else:
                if not stream.is_stuck(self._unfinished):
                    raise self._endpoint.dropped()
        return stream.looped_reply()


def _fits_schema(prompt: Prompt, text: str) -> bool:
    """Whether the reply has JSON if a schema was asked for. With thinking on, Ollama may ignore it."""
    return prompt.schema is None or extract_json(text) is not None
