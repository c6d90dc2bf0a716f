"""What the pipeline asks of a model."""

from dataclasses import dataclass
from typing import Any, Literal, Protocol, TypedDict

from toolkiln.tools.cancel import Cancel

Role = Literal["reasoning", "coding"]


class Message(TypedDict):
    role: Literal["system", "user", "assistant"]
    content: str


@dataclass(frozen=True)
class Prompt:
    role: Role
    messages: list[Message]
    schema: dict[str, Any] | None = None  # Constrains the reply to JSON, at temperature 0.
    max_tokens: int = 1024  # For the answer; a thinking model gets room for its thoughts on top.
    temperature: float | None = None  # None: `llm.temperature`.
    seed: int = 0


@dataclass(frozen=True)
class Completion:
    text: str  # Without thoughts.
    model: str
    cut_off: bool = False
    prompt_tokens: int = 0
    reply_tokens: int = 0
    seconds: float = 0.0


class Model(Protocol):
    def complete(self, prompt: Prompt, cancel: Cancel | None = None) -> Completion:
        """Raises `ModelError` once retries are spent."""

    def name(self, role: Role) -> str:
        """The model that serves this role."""

    def close(self) -> None: ...
