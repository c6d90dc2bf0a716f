"""Chat through any OpenAI-compatible endpoint."""

import json
import logging
from contextlib import closing
from typing import Any
from urllib.parse import urlsplit

from toolkiln.errors import did_you_mean
from toolkiln.llm.choice import ListedModel, ranked
from toolkiln.llm.endpoint import Endpoint
from toolkiln.llm.families import family_of
from toolkiln.llm.parsing import answer_tokens, stream_is_looping, without_thoughts
from toolkiln.llm.protocol import (
    Completion,
    Message,
    ModelInfo,
    NoModelError,
    Prompt,
    RefusedError,
    Role,
    TransientError,
    no_checking_model,
    required_roles,
    temperature_for,
)
from toolkiln.settings.sections import LlmSettings
from toolkiln.tools.cancel import Cancel

log = logging.getLogger(__name__)

# Servers differ in which of these they accept. Each is given up for good once a refusal names it.
_OPTIONAL = {
    "max_tokens": ("max_completion_tokens",),
    "stream_options": ("stream_options",),
    "temperature": ("temperature",),
    "seed": ("seed",),
    "json_schema": ("response_format", "json_schema"),
    "json_object": ("response_format", "json_object"),
}


class OpenAiProvider:
    def __init__(self, url: str, settings: LlmSettings) -> None:
        parts = urlsplit(url)
        self._endpoint = Endpoint(
            parts._replace(path=parts.path.rstrip("/").removesuffix("/chat/completions") or "/v1").geturl(),
            api_key=settings.api_key,
            down_advice="Start the server, or correct llm.base_url.",
        )
        self._settings = settings
        self._only_model: str | None = None
        self._refused: set[tuple[str, str]] = set()  # (model, feature)
        self._thinking_models: set[str] = set()

    @property
    def where(self) -> str:
        return f"the OpenAI-compatible endpoint {self._endpoint.url}"

    def name(self, role: Role, cancel: Cancel) -> str:
        models = self._settings.models
        if role == "checking" and not models.checking:
            raise no_checking_model()
        if named := getattr(models, role) or models.coding or models.reasoning or self._only_model:
            return str(named)
        # Models here may cost money, so Toolkiln never picks one among several.
        offered = [ListedModel.from_listing({"name": name}) for name in self._offered(cancel) or []]
        names = [model.name for model in ranked(offered, role, None)]
        if len(names) != 1:
            listing = f" It offers {', '.join(names[:10])}." if names else ""
            raise NoModelError(f"Set llm.models.coding to the model to use at {self._endpoint.url}.{listing}")
        self._only_model = names[0]
        return names[0]

    def info(self, role: Role, cancel: Cancel) -> ModelInfo | None:
        if role == "checking" and self._settings.models.checking in (None, "", self.name("coding", cancel)):
            return None
        name = self.name(role, cancel)
        return ModelInfo(name, family_of([name]), ListedModel.from_listing({"name": name}).billions)

    def check(self, cancel: Cancel) -> None:
        offered = self._offered(cancel)
        for role in required_roles(self._settings.models.checking):
            name = self.name(role, cancel)
            if offered and not any(
                ListedModel(each.removeprefix("models/")).is_called(name) for each in offered
            ):
                raise self._missing(name, role, did_you_mean(name, offered))

    def complete(self, prompt: Prompt, cancel: Cancel) -> Completion:
        name = self.name(prompt.role, cancel)
        if (name, "logprobs") in self._refused:
            return self._answer(prompt, name, {}, cancel)
        try:
            return self._answer(prompt, name, {"logprobs": True}, cancel)
        except (RefusedError, TransientError) as error:
            # Refusals of it come with many statuses, and not all name it, so only a second try can tell.
            may_be_the_cause = isinstance(error, RefusedError) and error.status != 401
            if not may_be_the_cause and "logprob" not in str(error).lower():
                raise
        completion = self._answer(prompt, name, {}, cancel)
        log.info("%s does not accept logprobs; going on without them", name)
        self._refused.add((name, "logprobs"))
        return completion

    def close(self) -> None:
        self._endpoint.close()

    def _answer(self, prompt: Prompt, name: str, extra: dict[str, Any], cancel: Cancel) -> Completion:
        while True:
            body, features = self._body(prompt, name)
            known_to_think = name in self._thinking_models
            try:
                completion = self._chat(body | extra, cancel)
            except RefusedError as error:
                detail = error.detail.lower()
                if extra and "logprob" in detail:  # The refusal may quote the whole request.
                    raise
                if error.status == 404 and "model" in detail:
                    raise self._missing(name, prompt.role) from None
                blamed = [each for each in features if any(word in detail for word in _OPTIONAL[each])]
                if error.status not in (400, 422) or not blamed:
                    raise
                log.info("%s does not accept %s; going on without it", name, blamed[0])
                self._refused.add((name, blamed[0]))
                continue
            # Only its first reply shows that a model thinks, and so needs more room.
            if not completion.cut_off or known_to_think or name not in self._thinking_models:
                return completion

    def _offered(self, cancel: Cancel) -> list[str] | None:
        try:
            entries = self._endpoint.fetch("/models", None, cancel).get("data") or []
        except RefusedError as error:
            if error.status in (404, 405):
                return None
            raise
        return [str(entry["id"]) for entry in entries if isinstance(entry, dict) and "id" in entry]

    def _missing(self, name: str, role: Role, hint: str = "") -> NoModelError:
        return NoModelError(
            f"{self._endpoint.url} does not offer the model {name!r}. "
            f"Name another in llm.models.{role}.{hint}"
        )

    def _body(self, prompt: Prompt, name: str) -> tuple[dict[str, Any], list[str]]:
        """The request, and the optional features that it uses."""
        room = prompt.max_tokens + (self._settings.thinking_tokens if name in self._thinking_models else 0)
        wanted: dict[str, Any] = {
            "max_tokens": room,
            "stream_options": {"include_usage": True},
            "temperature": temperature_for(prompt, self._settings.temperature),
            "seed": prompt.seed,
        }
        body = {key: value for key, value in wanted.items() if (name, key) not in self._refused}
        features = list(body)
        if "max_tokens" not in body:
            body["max_completion_tokens"] = room
        messages = prompt.messages
        if prompt.schema is not None:
            if (name, "json_schema") not in self._refused:
                features.append("json_schema")
                described = {"name": prompt.schema.get("title", "reply"), "schema": prompt.schema}
                body["response_format"] = {"type": "json_schema", "json_schema": described}
            else:
                messages = _with_schema_request(prompt.schema, messages)
                if (name, "json_object") not in self._refused:
                    features.append("json_object")
                    body["response_format"] = {"type": "json_object"}
        return body | {"model": name, "messages": messages, "stream": True}, features

    def _chat(self, body: dict[str, Any], cancel: Cancel) -> Completion:
        pieces: list[str] = []
        logprobs: list[Any] = []
        usage: dict[str, Any] = {}
        finish: str | None = None
        thought = False
        lines = self._endpoint.lines("/chat/completions", body, cancel, self._settings.timeout_seconds)
        with closing(lines):
            for line in lines:
                if line.startswith("{"):  # A server that ignores `stream` sends one object.
                    line += "".join(lines)
                elif line.startswith((":", "event:", "id:", "retry:")):
                    continue
                if (data := line.removeprefix("data:").strip()) == "[DONE]":
                    finish = finish or "stop"
                    break
                event = self._endpoint.parse(data)
                usage = event.get("usage") or usage
                for choice in event.get("choices") or []:
                    delta = choice.get("delta") or choice.get("message") or {}
                    pieces.append(_text_of(delta.get("content")))
                    thinking = bool(delta.get("reasoning") or delta.get("reasoning_content"))
                    thought |= thinking
                    if isinstance(given := choice.get("logprobs"), dict) and (
                        pieces[-1] or (logprobs and not thinking)
                    ):
                        logprobs += given.get("content") or []
                    finish = choice.get("finish_reason") or finish
                if not finish and stream_is_looping(pieces):
                    finish = "length"
                    break
        if finish in (None, "error"):
            raise self._endpoint.dropped()
        raw = "".join(pieces)
        text = without_thoughts(raw)
        if thought or text != raw or (usage.get("completion_tokens_details") or {}).get("reasoning_tokens"):
            self._thinking_models.add(body["model"])
        return Completion(
            text=text,
            model=body["model"],
            cut_off=finish in ("length", "content_filter"),
            prompt_tokens=usage.get("prompt_tokens") or 0,
            reply_tokens=usage.get("completion_tokens") or 0,
            tokens=answer_tokens(logprobs),
        )


def _text_of(content: str | list[dict[str, Any]] | None) -> str:
    """A message's text. Some servers send a list of typed parts, with thoughts among them."""
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    return content or ""


def _with_schema_request(schema: dict[str, Any], messages: list[Message]) -> list[Message]:
    request = f"\n\nReply with one JSON object that fits this schema:\n{json.dumps(schema)}"
    return [*messages[:-1], {"role": messages[-1]["role"], "content": messages[-1]["content"] + request}]
