"""Chat through any OpenAI-compatible endpoint."""

import json
import logging
import re
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from toolkiln.errors import did_you_mean
from toolkiln.llm import thinking
from toolkiln.llm.choice import ListedModel, ranked
from toolkiln.llm.endpoint import Endpoint
from toolkiln.llm.families import family_of
from toolkiln.llm.openai_stream import read_reply
from toolkiln.llm.parsing import extract_json
from toolkiln.llm.protocol import (
    Completion,
    Message,
    ModelInfo,
    NoModelError,
    Prompt,
    PromptTooLongError,
    RefusedError,
    Role,
    TransientError,
    no_checking_model,
    required_roles,
)
from toolkiln.llm.stream import Reply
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
_LIMIT_TOO_HIGH = re.compile(r"max_(completion_)?tokens.*(too large|at most|less than|maximum|range)", re.I)
_LEAST_ROOM = 256  # Tokens. Less is of no use to thoughts.
_GREETING: list[Message] = [{"role": "user", "content": "Say OK."}]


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
        self._thinkers: set[str] = set()
        self._unfinished: set[int] = set()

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
        return _info(self.name(role, cancel))

    def check(self, cancel: Cancel) -> None:
        """A list can be closed to a key that may chat, or lack an alias. Only the model can then tell."""
        offered = self._offered(cancel)
        if offered == []:
            return
        listed = [ListedModel(each.removeprefix("models/")) for each in offered or []]
        roles = required_roles(self._settings.models.checking)
        for name, role in {self.name(role, cancel): role for role in roles}.items():
            if any(model.is_called(name) for model in listed):
                continue
            try:
                self._accepted(Prompt(role, _GREETING, max_tokens=16), name, 0, {}, cancel)
            except (NoModelError, RefusedError):
                if not offered:
                    raise
                raise self._missing(name, role, did_you_mean(name, offered)) from None

    def complete(self, prompt: Prompt, cancel: Cancel) -> Completion:
        name = self.name(prompt.role, cancel)
        reply = self._answer(prompt, name, cancel)
        if (name, "json_schema") not in self._refused and _ignores_schema(prompt, reply.completion):
            log.info("%s ignores the JSON schema; putting it in the prompt", name)
            self._refused.add((name, "json_schema"))
            reply = self._answer(prompt, name, cancel).after(reply)
        return reply.completion

    def close(self) -> None:
        self._endpoint.close()

    def _thinks(self, name: str) -> bool:
        return name in self._thinkers or thinking.thinks_by_name(name)

    def _answer(self, prompt: Prompt, name: str, cancel: Cancel) -> Reply:
        """Asks again if thoughts left no answer: with room for them if it had none, and then for fewer."""
        was_known = self._thinks(name)
        reply = self._ask(prompt, name, cancel)
        # Some servers give no sign of thoughts but a reply that is cut off early.
        if not was_known and (reply.had_thoughts or (_ended_early(reply, prompt) and not reply.looped)):
            self._thinkers.add(name)
            if reply.is_short_of(prompt):
                reply = self._ask(prompt, name, cancel).after(reply)
        if self._thinks(name) and _ended_early(reply, prompt):
            reply = self._with_fewer_thoughts(prompt, name, reply, cancel)
        if not was_known and not reply.had_thoughts and _ended_early(reply, prompt):
            self._thinkers.discard(name)  # Room did not help, so the cause was another.
        return reply

    def _with_fewer_thoughts(self, prompt: Prompt, name: str, failed: Reply, cancel: Cancel) -> Reply:
        log.warning("%s ended before its answer did. If that recurs, raise llm.thinking_tokens.", name)
        again = replace(prompt, seed=prompt.seed + 1)
        try:
            return self._fitted(again, name, {"reasoning_effort": "low"}, cancel).after(failed)
        except RefusedError:
            return self._ask(again, name, cancel).after(failed) if failed.looped else failed

    def _ask(self, prompt: Prompt, name: str, cancel: Cancel) -> Reply:
        """With token probabilities, where the server gives them."""
        if (name, "logprobs") in self._refused:
            return self._fitted(prompt, name, {}, cancel)
        try:
            return self._fitted(prompt, name, {"logprobs": True}, cancel)
        except (RefusedError, TransientError) as error:
            # Refusals of it come with many statuses, and not all name it, so only a second try can tell.
            may_be_the_cause = isinstance(error, RefusedError) and error.status != 401
            if not may_be_the_cause and "logprob" not in str(error).lower():
                raise
        reply = self._fitted(prompt, name, {}, cancel)
        log.info("%s does not accept logprobs; going on without them", name)
        self._refused.add((name, "logprobs"))
        return reply

    def _fitted(self, prompt: Prompt, name: str, extra: dict[str, Any], cancel: Cancel) -> Reply:
        """With as much of the room for thoughts as the server allows."""
        room = thinking.room_for_thoughts(self._settings) if self._thinks(name) else 0
        while True:
            try:
                return self._accepted(prompt, name, room, extra, cancel)
            except (PromptTooLongError, RefusedError) as error:
                if not room or (isinstance(error, RefusedError) and not _LIMIT_TOO_HIGH.search(error.detail)):
                    raise
            room = room // 2 if room > _LEAST_ROOM else 0

    def _accepted(self, prompt: Prompt, name: str, room: int, extra: dict[str, Any], cancel: Cancel) -> Reply:
        """Without the optional features that the server refuses."""
        while True:
            body, features = self._body(prompt, name, room)
            lines = self._endpoint.lines(
                "/chat/completions", body | extra, cancel, self._settings.timeout_seconds
            )
            try:
                return read_reply(lines, name, self._endpoint, self._unfinished)
            except RefusedError as error:
                detail = error.detail.lower()
                if any(key.removesuffix("s") in detail for key in extra):  # It may quote the whole request.
                    raise
                if error.status == 404 and "model" in detail:
                    raise self._missing(name, prompt.role) from None
                blamed = [each for each in features if any(word in detail for word in _OPTIONAL[each])]
                if error.status not in (400, 422) or not blamed:
                    raise
                log.info("%s does not accept %s; going on without it", name, blamed[0])
                self._refused.add((name, blamed[0]))

    def _offered(self, cancel: Cancel) -> list[str] | None:
        """Empty if the server keeps no list. None if it hides it, as Anthropic's does from a bearer token."""
        try:
            entries = self._endpoint.fetch("/models", None, cancel).get("data") or []
        except RefusedError as error:
            return [] if error.status in (404, 405) else None
        return [str(entry["id"]) for entry in entries if isinstance(entry, dict) and "id" in entry]

    def _missing(self, name: str, role: Role, hint: str = "") -> NoModelError:
        return NoModelError(
            f"{self._endpoint.url} does not offer the model {name!r}. "
            f"Name another in llm.models.{role}.{hint}"
        )

    def _body(self, prompt: Prompt, name: str, thoughts: int) -> tuple[dict[str, Any], list[str]]:
        """The request, and the optional features that it uses."""
        room = prompt.max_tokens + thoughts
        wanted: dict[str, Any] = {
            "max_tokens": room,
            "stream_options": {"include_usage": True},
            "temperature": thinking.temperature(
                prompt, self._settings, _info(name), thinks=self._thinks(name)
            ),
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


def _info(name: str) -> ModelInfo:
    return ModelInfo(name, family_of([name]), ListedModel.from_listing({"name": name}).billions)


def _ended_early(reply: Reply, prompt: Prompt) -> bool:
    return reply.completion.cut_off and reply.is_short_of(prompt)


def _ignores_schema(prompt: Prompt, completion: Completion) -> bool:
    """Whether the server, like Anthropic's, took the schema and did not show it to the model."""
    if prompt.schema is None or completion.cut_off:
        return False
    found = extract_json(completion.text)
    return found is None or any(key not in found for key in prompt.schema.get("required", ()))


def _with_schema_request(schema: dict[str, Any], messages: list[Message]) -> list[Message]:
    request = f"\n\nReply with one JSON object that fits this schema:\n{json.dumps(schema)}"
    return [*messages[:-1], {"role": messages[-1]["role"], "content": messages[-1]["content"] + request}]
