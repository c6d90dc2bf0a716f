"""Who trained a model, as far as its names show."""

import re
from collections.abc import Iterable

# One entry for each maker, with all its lines and generations.
_FAMILIES = {
    "qwen": r"qwen|qwq|qvq",
    "llama": r"(?<!o)llama",
    "mistral": r"m[ia][sx]tral|(?:code|dev|magi|mini|math)stral|pixtral",
    "gemma": r"gemma|gemini",
    "phi": r"(?<![a-z])phi(?![a-z])|phimoe",
    "gpt": r"(?<![a-z])gpt-?(?:oss|[3-9])|chatgpt|^o[1-9](?![a-z0-9])",
    "claude": r"claude",
    "deepseek": r"deepseek",
    "granite": r"granite",
    "smollm": r"smol",
    "olmo": r"olmo|tulu",
    "glm": r"glm|codegeex",
    "command": r"command-?[ar]|cohere|(?<![a-z])aya(?![a-z])",
    "nemotron": r"nemotron",
    "falcon": r"falcon",
    "exaone": r"exaone",
    "internlm": r"internlm",
    "kimi": r"kimi",
    "minimax": r"minimax",
    "grok": r"grok",
    "lfm": r"(?<![a-z])lfm",
    "yi": r"(?<![a-z])yi(?![a-z])",
}
# These lines go on from another maker's weights, so with Llama's architecture they are Llama too.
_FURTHER_TRAINED = re.compile(r"deepseek-r1|nemotron|tulu")


def family_of(names: Iterable[str], architecture: str = "") -> str:
    """Such as "qwen", or "deepseek+qwen" for one maker's training of another's model. Empty: unknown."""
    texts = [name.lower().rpartition("/")[2] for name in names]
    # Many makers use Llama's architecture. The others are seldom used without their weights.
    if architecture != "llama" or any(_FURTHER_TRAINED.search(text) for text in texts):
        texts.append(architecture.lower())
    found = [
        family for family, pattern in _FAMILIES.items() if any(re.search(pattern, text) for text in texts)
    ]
    return "+".join(sorted(found))
