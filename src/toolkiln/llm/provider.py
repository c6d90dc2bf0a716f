"""What the client asks of one model server."""

from typing import Protocol

from toolkiln.llm.parsing import without_thoughts
from toolkiln.llm.protocol import Completion, Prompt, Role
from toolkiln.tools.cancel import Cancel

ROLES: tuple[Role, ...] = ("reasoning", "coding")
_LOOP_REPEATS = 4
_LONGEST_LOOP = 10  # Lines.


class Provider(Protocol):
    @property
    def where(self) -> str:
        """The server in a few words, with no secret."""

    def name(self, role: Role, cancel: Cancel) -> str: ...

    def check(self, cancel: Cancel) -> None:
        """Raises `ModelError` unless the server answers and has a model for each role."""

    def complete(self, prompt: Prompt, cancel: Cancel) -> Completion:
        """One try; the client retries."""

    def close(self) -> None: ...


def is_looping(text: str) -> bool:
    """Whether a reply ends with the same few lines over and over, as it would up to its token limit."""
    lines = [line for line in without_thoughts(text).split("\n")[:-1] if line.strip()]
    return _ends_in_a_cycle(lines) or _ends_in_repeated_lines(lines)


def stream_is_looping(pieces: list[str]) -> bool:
    """`is_looping` for a reply that is still arriving. It looks only when a line has just ended."""
    return bool(pieces) and "\n" in pieces[-1] and is_looping("".join(pieces))


def _ends_in_repeated_lines(lines: list[str]) -> bool:
    """Catches a loop that repeats its lines in a varying order."""
    last = lines[-_LONGEST_LOOP:]
    is_code = sum(len(line.strip()) for line in last) > 20 * _LONGEST_LOOP  # Not brackets, or a list's items.
    return is_code and all(lines.count(line) >= _LOOP_REPEATS for line in last)


def _ends_in_a_cycle(lines: list[str]) -> bool:
    return any(
        lines[-size * _LOOP_REPEATS :] == lines[-size:] * _LOOP_REPEATS and len("".join(lines[-size:])) > 20
        for size in range(1, min(_LONGEST_LOOP, len(lines) // _LOOP_REPEATS) + 1)
    )


def temperature_for(prompt: Prompt, default: float) -> float:
    if prompt.schema is not None:
        return 0.0
    return default if prompt.temperature is None else prompt.temperature
