"""What a model that thinks before it answers needs: room, a temperature, and a way to think less."""

import re
from dataclasses import dataclass
from typing import Any

from toolkiln.llm.protocol import ModelInfo, Prompt, temperature_for
from toolkiln.settings.sections import LlmSettings

USUAL_TOKENS = 4096
LEAST_TOKENS = 1024  # For a model that cannot be told not to think.
_THINKERS = re.compile(
    r"deepseek-(r1|reasoner)|qwq|qwen3(?!.*(coder|instruct))|gpt-oss|magistral|(?<!non-)reasoning|thinking"
    r"|^o[1-9](?![a-z0-9])|gpt-[5-9](?!.*chat)|gemini-(2\.5|[3-9])"
)
# Thoughts go round in circles at temperature 0. These are what the models' makers ask for.
_TEMPERATURES = {"gpt": 1.0, "gemma": 1.0}
_USUAL_TEMPERATURE = 0.6


@dataclass(frozen=True)
class Switch:
    """The values of Ollama's `think` for one model."""

    usual: bool | str = True
    least: bool | str = False


def thinks_by_name(name: str) -> bool:
    """A guess, for a server that does not say."""
    return bool(_THINKERS.search(name.lower().rpartition("/")[2]))


def switch_of(described: Any, info: ModelInfo) -> Switch:
    """`described` is `thinking` in /api/show, which Ollama 0.24 does not have."""
    match described:
        case {"values": [first, *_] as values}:
            levels = [value for value in values if value and value != "none"]
            default = described.get("default")
            usual = default if default in levels else levels[0] if levels else first
            return Switch(usual, False if False in values else first)
    # gpt-oss ignores true and false, and always thinks.
    return Switch("medium", "low") if info.family == "gpt" else Switch()


def room_for_thoughts(settings: LlmSettings) -> int:
    return USUAL_TOKENS if settings.thinking_tokens is None else settings.thinking_tokens


def temperature(prompt: Prompt, settings: LlmSettings, info: ModelInfo, *, thinks: bool) -> float:
    asked = temperature_for(prompt, settings.temperature)
    if not thinks:
        return asked
    return asked or settings.temperature or _TEMPERATURES.get(info.family, _USUAL_TEMPERATURE)
