"""The models that set-up can fetch, and which of them suits a machine."""

import re
from dataclasses import dataclass
from pathlib import Path

import psutil

GIB = 1024**3


@dataclass(frozen=True)
class HubModel:
    name: str  # In Ollama.
    repository: str
    file: str | None = None  # A GGUF file; None for a repository of safetensors.
    needs_gib: float = 0
    needs_cores: int = 1

    @property
    def origin(self) -> str:
        return f"{self.repository}/{self.file}" if self.file else self.repository


def _qwen(size: str, needs_gib: float, needs_cores: int = 1) -> HubModel:
    repository = f"Qwen/Qwen2.5-Coder-{size.upper()}-Instruct-GGUF"
    file = f"qwen2.5-coder-{size}-instruct-q4_k_m.gguf"
    return HubModel(f"qwen2.5-coder:{size}", repository, file, needs_gib, needs_cores)


# Best first; all are under Apache-2.0, which the 3B Qwen is not. The memory leaves room for other work.
DEFAULTS = (
    _qwen("14b", needs_gib=30, needs_cores=8),
    _qwen("7b", needs_gib=11),
    _qwen("1.5b", needs_gib=0),
    HubModel("smollm2:1.7b", "HuggingFaceTB/SmolLM2-1.7B-Instruct"),
)


def suited_to(memory_bytes: int, cores: int) -> list[HubModel]:
    """Best first. Each is the fallback for the one before."""
    return [each for each in DEFAULTS if memory_bytes >= each.needs_gib * GIB and cores >= each.needs_cores]


def usable_memory() -> int:
    """The machine's memory, or a container's limit where that is lower."""
    total = int(psutil.virtual_memory().total)
    try:
        return min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    except (OSError, ValueError):
        return total


def ollama_name(text: str) -> str:
    """A name that Ollama accepts, from a file's or a repository's."""
    stem = re.sub(r"[^a-z0-9._-]+", "-", text.lower().removesuffix(".gguf"))[:60].strip("._-")
    return f"{stem or 'imported'}:latest"
