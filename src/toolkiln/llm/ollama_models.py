"""The models of one Ollama server: what each is and can do, and which serves each role."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import psutil

from toolkiln.llm.choice import PREFERRED, SUGGESTED_MODEL, ListedModel, able_to_check, ranked, usable_memory
from toolkiln.llm.endpoint import Endpoint, is_loopback
from toolkiln.llm.families import family_of
from toolkiln.llm.protocol import (
    ModelInfo,
    NoModelError,
    RefusedError,
    Role,
    TransientError,
    no_checking_model,
    required_roles,
)
from toolkiln.llm.thinking import Switch, switch_of, thinks_by_name
from toolkiln.settings.sections import ModelNames
from toolkiln.tools.cancel import Cancel

_PENALTY = re.compile(r"^(?:presence|frequency)_penalty\b", re.M)
_ORIGIN_KEY = re.compile(r"general\.(basename|name|base_model\.\d+\.name)")


@dataclass
class Capabilities:
    """What a model is and can do. Replies correct it where the server does not say."""

    listed: ListedModel
    info: ModelInfo
    chats: bool = True
    thinks: bool = False
    switch: Switch | None = None  # None: the server does not accept `think` for this model.
    penalties: tuple[str, ...] = ()  # For repeating a word, among the model's own options.
    longest_context: int | None = None
    context: int = 0  # In use. It only grows, since each change reloads the model.


class OllamaModels:
    def __init__(self, endpoint: Endpoint, named: ModelNames) -> None:
        self._endpoint = endpoint
        self._named = named
        self._chosen: dict[Role, str | None] = {}
        self._capabilities: dict[str, Capabilities] = {}

    def name(self, role: Role, cancel: Cancel) -> str:
        if name := self._name(role, cancel):
            return name
        raise no_checking_model()

    def info(self, role: Role, cancel: Cancel) -> ModelInfo | None:
        if not (name := self._name(role, cancel)):
            return None
        if role != "checking":
            return self.capabilities(name, cancel).info
        installed = self._installed(cancel)
        if installed is not None and not any(model.is_called(name) for model in installed):
            if self._named.checking:
                raise self.missing(name, role)
            self._chosen.pop(role, None)
            return self.info(role, cancel)
        coder = self.capabilities(self.name("coding", cancel), cancel)
        return None if coder.listed.is_called(name) else _beside(coder, self.capabilities(name, cancel))

    def check(self, cancel: Cancel) -> None:
        installed = self._installed(cancel)
        if installed is None:
            raise self._endpoint.not_a_model_server()
        for role in required_roles(self._named.checking):
            name = self.name(role, cancel)
            if not any(model.is_called(name) for model in installed):
                raise self.missing(name, role)

    def capabilities(self, name: str, cancel: Cancel) -> Capabilities:
        if name not in self._capabilities:
            self._capabilities[name] = self._read_capabilities(name, cancel)
        return self._capabilities[name]

    def missing(self, name: str, role: Role) -> NoModelError:
        """Also forgets the model: the user may pull or remove models while a server runs."""
        self._chosen.pop(role, None)
        self._chosen.pop("checking", None)  # It was chosen to suit the others.
        self._capabilities.pop(name, None)
        return NoModelError(
            f"Ollama at {self._endpoint.url} does not have the model {name!r}. "
            f"Run `ollama pull {name}`, or name another in llm.models.{role}."
        )

    def _name(self, role: Role, cancel: Cancel) -> str | None:
        if named := getattr(self._named, role):
            return str(named)
        if role in self._chosen:
            return self._chosen[role]
        chosen = self._best_checker(cancel) if role == "checking" else self._best(role, cancel)
        self._chosen[role] = chosen
        return chosen

    def _best(self, role: Role, cancel: Cancel) -> str:
        installed = self._installed(cancel)
        if installed is None:
            return PREFERRED[role]
        memory = psutil.virtual_memory().total if is_loopback(self._endpoint.url) else None
        for model in ranked(installed, role, memory):
            if self.capabilities(model.name, cancel).chats:
                return model.name
        raise NoModelError(
            f"Ollama at {self._endpoint.url} has no local chat model. Run `ollama pull {SUGGESTED_MODEL}`."
        )

    def _best_checker(self, cancel: Cancel) -> str | None:
        coder = self.capabilities(self.name("coding", cancel), cancel)
        reasoner = self.capabilities(self.name("reasoning", cancel), cancel)
        memory = usable_memory() if is_loopback(self._endpoint.url) else None
        for model in able_to_check(self._installed(cancel) or [], coder.listed, reasoner.listed, memory):
            candidate = self.capabilities(model.name, cancel)
            if candidate.chats and _beside(coder, candidate).is_independent_of(coder.info):
                return model.name
        return None

    def _installed(self, cancel: Cancel) -> list[ListedModel] | None:
        """The server's models, or None behind a gateway that passes only chat requests."""
        try:
            listing = self._endpoint.fetch("/api/tags", None, cancel)
        except RefusedError as error:
            if error.status in (404, 405, 501):
                return None
            raise
        entries = listing.get("models", False)
        if not isinstance(entries, list | None):
            raise self._endpoint.not_a_model_server()
        return [ListedModel.from_listing(entry) for entry in entries or [] if isinstance(entry, dict)]

    def _read_capabilities(self, name: str, cancel: Cancel) -> Capabilities:
        shown: dict[str, Any] = {}
        installed: list[ListedModel] = []
        with suppress(RefusedError, TransientError):
            shown = self._endpoint.fetch("/api/show", {"model": name}, cancel)
        with suppress(RefusedError, TransientError):
            installed = self._installed(cancel) or []
        details, facts = shown.get("details") or {}, shown.get("model_info") or {}
        unlisted = ListedModel.from_listing({"name": name, "details": details})
        listed = next((model for model in installed if model.is_called(name)), unlisted)
        # A copy keeps its original's digest, or names it as its parent; the weights have a name of their own.
        names = [name, str(details.get("parent_model") or "")]
        names += [model.name for model in installed if model.digest and model.digest == listed.digest]
        names += [str(value) for key, value in facts.items() if _ORIGIN_KEY.fullmatch(key)]
        info = ModelInfo(name, family_of(names, listed.architecture), listed.billions)
        longest = max((size for key, size in facts.items() if key.endswith(".context_length")), default=None)
        if not (capabilities := shown.get("capabilities")):
            return Capabilities(listed, info, thinks=thinks_by_name(name), longest_context=longest)
        thinks = "thinking" in capabilities
        return Capabilities(
            listed,
            info,
            chats="completion" in capabilities and not shown.get("remote_host"),
            thinks=thinks,
            switch=switch_of(shown.get("thinking"), info) if thinks else None,
            penalties=tuple(_PENALTY.findall(str(shown.get("parameters") or ""))),
            longest_context=longest,
        )


def _beside(coder: Capabilities, checker: Capabilities) -> ModelInfo:
    """What may be the coder's weights under another name is of the coder's family."""
    if checker.listed.may_be_copy_of(coder.listed):
        return replace(checker.info, family=coder.info.family)
    return checker.info
