"""Prompts, completions, the interfaces of a model and of its server, and their errors."""

from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, TypedDict, runtime_checkable

from toolkiln.errors import ModelError
from toolkiln.tools.cancel import Cancel

Role = Literal["reasoning", "coding", "checking"]
ROLES: tuple[Role, ...] = ("reasoning", "coding")  # Those that must have a model.
SMALL_BELOW_BILLIONS = 6.5  # A model sold as 7B may have 6.7.
LARGE_BILLIONS = 14


class Message(TypedDict):
    role: Literal["system", "user", "assistant"]
    content: str


@dataclass(frozen=True)
class Prompt:
    role: Role
    messages: list[Message]
    schema: dict[str, Any] | None = None  # Constrains the reply to JSON, at the least temperature.
    max_tokens: int = 1024  # For the answer; a thinking model gets room for its thoughts on top.
    temperature: float | None = None  # None: `llm.temperature`.
    seed: int = 0
    stop: tuple[str, ...] = ()  # The reply may end at any of these. It only saves time, so it can be ignored.


@dataclass(frozen=True)
class Completion:
    text: str  # Without thoughts.
    model: str
    cut_off: bool = False
    prompt_tokens: int = 0
    reply_tokens: int = 0
    seconds: float = 0.0
    # Each token of the reply, without thoughts, and its probability. Empty where the server gives none.
    # A token that is part of a character has no true text, so the tokens may not add up to `text`.
    tokens: list[tuple[str, float]] = field(default_factory=list)


@dataclass(frozen=True)
class ModelInfo:
    name: str
    # Models of one family share their training, and so their mistakes. "a+b" is of both. Empty: unknown.
    family: str = ""
    billions: float = 0.0  # Of parameters. 0: unknown.

    @property
    def is_large(self) -> bool:
        """Whether it starts with a large context."""
        return round(self.billions) >= LARGE_BILLIONS

    def is_independent_of(self, other: "ModelInfo") -> bool:
        """Whether the two are known to be of different families."""
        known = bool(self.family and other.family)
        return known and set(self.family.split("+")).isdisjoint(other.family.split("+"))


class Model(Protocol):
    """What the pipeline needs of a model."""

    def complete(self, prompt: Prompt, cancel: Cancel | None = None) -> Completion:
        """Raises `ModelError` once retries are spent."""

    def name(self, role: Role) -> str:
        """The model that serves this role."""

    def close(self) -> None: ...


@runtime_checkable
class Informative(Protocol):
    """What a `Model` may add. Without it, it is taken for one model, and never given the checking role."""

    def info(self, role: Role) -> ModelInfo | None:
        """None for the checking role, if there is no second model."""


def model_info(model: Model, role: Role) -> ModelInfo | None:
    if isinstance(model, Informative):
        return model.info(role)
    return None if role == "checking" else ModelInfo(model.name(role))


class Provider(Protocol):
    """One model server, as the client uses it."""

    @property
    def where(self) -> str:
        """The server in a few words, with no secret."""

    def name(self, role: Role, cancel: Cancel) -> str: ...

    def info(self, role: Role, cancel: Cancel) -> ModelInfo | None: ...

    def check(self, cancel: Cancel) -> None:
        """Raises `ModelError` unless the server answers and has a model for each role."""

    def complete(self, prompt: Prompt, cancel: Cancel) -> Completion:
        """One try; the client retries."""

    def close(self) -> None: ...


def required_roles(checking: str | None) -> tuple[Role, ...]:
    """A checking model must be there only if the settings name it."""
    return (*ROLES, "checking") if checking else ROLES


def temperature_for(prompt: Prompt, default: float) -> float:
    if prompt.schema is not None:
        return 0.0
    return default if prompt.temperature is None else prompt.temperature


class PromptTooLongError(ModelError):
    """The prompt fits no context that the model and the settings allow. A shorter one may work."""


class RepeatingError(ModelError):
    """The server ended a reply that repeated one token. That is the model's fault, and would recur."""


class NoModelError(ModelError):
    """The server answers, but lacks a model to use."""


def no_checking_model() -> NoModelError:
    return NoModelError("There is no checking model. Name one in llm.models.checking.")


class UnreachableError(ModelError):
    """Nothing answers at the address."""


class TransientError(ModelError):
    """A full queue, a rate limit or a broken stream: worth another try."""

    def __init__(self, message: str, retry_after: float = 0.0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class RefusedError(ModelError):
    """The server rejected the request itself, so sending it again unchanged cannot help."""

    def __init__(self, message: str, status: int, detail: str) -> None:
        super().__init__(message)
        self.status = status
        self.detail = detail
