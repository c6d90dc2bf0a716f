"""Picks a model for each role among those that an Ollama server has."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from toolkiln.llm.protocol import ModelInfo, Role

PREFERRED: dict[Role, str] = {"reasoning": "deepseek-r1:70b", "coding": "qwen2.5-coder:32b"}
SUGGESTED_MODEL = "qwen3.5:9b"
WEAK_BELOW_BILLIONS = 2.5
_MEMORY_SHARE = 0.8  # For the weights. Contexts and other work need the rest.
# A checking model that is far weaker than the coder mostly disputes right answers.
_LEAST_CHECKING_SHARE = 1 / 3  # Of the coder's parameters.
_CHECKS_ANY_CODER_BILLIONS = 20

_NOT_FOR_CHAT = re.compile(
    r"embed|bert|minilm|\bbge|\be5\b|rerank|guard|shield|\bocr\b|whisper|[:-](base|text|code)(-|$)|^starcoder"
)
# Size is the best single guide, but at equal size these write analysis code better, or worse, than the rest.
_STRONG_FAMILIES = re.compile(
    r"qwen-?(2\.5|[3-9])|gpt-oss|devstral|codestral|gemma-?[3-9]|phi-?4|llama-?3\.3"
)
_CURRENT_FAMILIES = re.compile(r"qwen-?(3\.[5-9]|[4-9])(?![\d.]*b)|gemma-?[4-9](?![\d.]*b)|gpt-oss")
_WEAK_FAMILIES = re.compile(r"llava|moondream|vision|llama-?2|codellama|vicuna|orca|tinyllama|medllama")
_CODERS = re.compile(r"coder|devstral|codestral")


@dataclass(frozen=True)
class ListedModel:
    """One entry of a server's list of models."""

    name: str
    billions: float = 0.0  # Of parameters; 0 when unknown.
    size_bytes: int = 0
    local_chat: bool = True
    architecture: str = ""
    digest: str = ""

    @classmethod
    def from_listing(cls, entry: dict[str, Any]) -> "ListedModel":
        name = str(entry.get("name") or entry.get("model") or "")
        details = entry.get("details") or {}
        remote = entry.get("remote_host") or entry.get("remote_model") or is_cloud_model(name)
        other_use = _NOT_FOR_CHAT.search(name.lower()) or "bert" in str(details.get("family", ""))
        return cls(
            name=name,
            billions=_billions(str(details.get("parameter_size", ""))) or _billions(name),
            size_bytes=int(entry.get("size") or 0),
            local_chat=bool(name) and not remote and not other_use,
            architecture=str(details.get("family") or ""),
            digest=str(entry.get("digest") or ""),
        )

    @property
    def likely_billions(self) -> float:
        return self.billions or self.size_bytes / 0.6e9

    def may_be_copy_of(self, other: "ListedModel") -> bool:
        same_shape = (self.architecture, self.billions) == (other.architecture, other.billions)
        return same_shape and bool(self.architecture and self.billions)

    def is_called(self, name: str) -> bool:
        return self.name.lower() in (name.lower(), f"{name.lower()}:latest")


def is_cloud_model(name: str) -> bool:
    """Whether Ollama would send this model's prompts on to its makers' servers."""
    return name.lower().endswith((":cloud", "-cloud"))


def ranked(installed: Sequence[ListedModel], role: Role, memory_bytes: int | None) -> list[ListedModel]:
    """Local chat models, best first. Those too large for the memory, where it is known, come last."""

    def rank(model: ListedModel) -> tuple[bool, bool, float]:
        name = model.name.lower()
        fits = memory_bytes is None or model.size_bytes < memory_bytes * _MEMORY_SHARE
        score = math.log2(model.likely_billions or 1)
        score += bool(_STRONG_FAMILIES.search(name)) - 2 * bool(_WEAK_FAMILIES.search(name))
        score += 1.5 * bool(_CURRENT_FAMILIES.search(name))
        # For both roles: one model that serves both stays loaded.
        score += 1.1 * bool(_CODERS.search(name))
        return name == PREFERRED.get(role), fits, score if fits else -model.size_bytes

    return sorted((model for model in installed if model.local_chat), key=rank, reverse=True)


def able_to_check(
    installed: Sequence[ListedModel], coder: ListedModel, reasoner: ListedModel, memory_bytes: int | None
) -> list[ListedModel]:
    """Models strong enough to check the coder that fit in memory beside those in use, best first."""
    least = min(coder.likely_billions * _LEAST_CHECKING_SHARE, _CHECKS_ANY_CODER_BILLIONS)

    def is_able(model: ListedModel) -> bool:
        loaded = sum(each.size_bytes for each in {coder, reasoner, model})
        fits = memory_bytes is None or loaded < memory_bytes * _MEMORY_SHARE
        return fits and model.likely_billions >= least and not _WEAK_FAMILIES.search(model.name.lower())

    return [model for model in ranked(installed, "checking", memory_bytes) if is_able(model)]


def usable_memory() -> int:
    """The machine's memory, or a container's limit where that is lower."""
    total = int(psutil.virtual_memory().total)
    try:
        return min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    except (OSError, ValueError):
        return total


def checking_warning(coder: ModelInfo, checker: ModelInfo | None) -> str | None:
    """What a user would gain from a checking model of another family, if there is none."""
    if checker and checker.is_independent_of(coder):
        return None
    gain = "makes other mistakes, so it catches more wrong answers and can confirm more right ones"
    if unknown := next((each for each in (coder, checker) if each and not each.family), None):
        return (
            f"Toolkiln cannot tell who trained {unknown.name}, so no second model counts as another family. "
            f"One that does {gain}. Give it a name that shows its family; see docs/model-servers.md."
        )
    cause = f"{checker.name} is of the same family as" if checker else "No second model checks"
    return (
        f"{cause} {coder.name}. A model of another family and a like size {gain}. "
        "Install one, or name one in llm.models.checking; see docs/models.md."
    )


def small_model_warning(name: str) -> str | None:
    """A warning, for a model whose name shows that it is very small."""
    if not 0 < _billions(name) < WEAK_BELOW_BILLIONS:
        return None
    return (
        f"{name} is a weak model: it manages simple questions and gets many others wrong, "
        f"so read each tool's code. For better answers use one of 7B or more, such as {SUGGESTED_MODEL}."
    )


def _billions(text: str) -> float:
    size = re.search(r"(\d+(?:\.\d+)?)([mbt])\b", text.lower())
    return float(size[1]) * {"m": 0.001, "b": 1, "t": 1000}[size[2]] if size else 0.0
