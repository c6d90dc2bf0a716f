"""The models that `setup` chooses from, and which suit a machine."""

from dataclasses import dataclass

from toolkiln.llm.choice import WEAK_BELOW_BILLIONS, ListedModel, able_to_check
from toolkiln.llm.families import family_of
from toolkiln.llm.private.hub import HubModel

GIB = 1024**3
_SPARE_BYTES = 4 * GIB  # Beside two models' weights: for their contexts, the table and the system.


@dataclass(frozen=True)
class Default:
    model: HubModel
    billions: float
    gigabytes: float  # Once imported.
    needs_gib: float = 0  # It leaves room for other work.
    needs_cores: int = 1

    @property
    def listed(self) -> ListedModel:
        return ListedModel(self.model.name, self.billions, int(self.gigabytes * 1e9))


def _unsloth(name: str, stem: str, quantisation: str = "Q4_K_M") -> HubModel:
    # Only the text weights: Ollama 0.24 cannot load these models with a separate file for images.
    return HubModel(name, f"unsloth/{stem}-GGUF", f"{stem}-{quantisation}.gguf")


def _qwen_coder(size: str) -> HubModel:
    repository = f"Qwen/Qwen2.5-Coder-{size.upper()}-Instruct-GGUF"
    return HubModel(f"qwen2.5-coder:{size}", repository, f"qwen2.5-coder-{size}-instruct-q4_k_m.gguf")


# Best first; all are under Apache-2.0. Gemma's 26B uses 4B for each token, so it needs few cores.
DEFAULTS = (
    Default(_unsloth("qwen3.5:27b", "Qwen3.5-27B"), 27, 16.7, needs_gib=60, needs_cores=16),
    Default(_unsloth("gemma4:26b", "gemma-4-26B-A4B-it", "UD-Q4_K_M"), 25, 17, needs_gib=30),
    Default(_unsloth("qwen3.5:9b", "Qwen3.5-9B"), 9, 5.7, needs_gib=11),
    Default(_unsloth("gemma4:e4b", "gemma-4-E4B-it"), 7.5, 5, needs_gib=11),
    Default(_qwen_coder("7b"), 7.6, 4.7, needs_gib=11),
    Default(_unsloth("gemma4:e2b", "gemma-4-E2B-it"), 4.6, 3.1, needs_gib=7),
    Default(_qwen_coder("1.5b"), 1.5, 1.1),
    Default(HubModel("smollm2:1.7b", "HuggingFaceTB/SmolLM2-1.7B-Instruct"), 1.7, 1.1),
)


def suited_to(memory_bytes: int, cores: int) -> list[HubModel]:
    """The default models that a machine can run, best first."""
    return [
        each.model for each in DEFAULTS if memory_bytes >= each.needs_gib * GIB and cores >= each.needs_cores
    ]


def suited_to_check(coder: str, memory_bytes: int) -> list[HubModel]:
    """The lesser default models, best first, that would be chosen to check this one and fit beside it."""
    names = [each.model.name for each in DEFAULTS]
    if coder not in names:
        return []
    first, *lesser = DEFAULTS[names.index(coder) :]
    return [
        each.model
        for each in lesser
        if family_of([each.model.name]) != family_of([coder])
        and each.billions >= WEAK_BELOW_BILLIONS
        and first.listed.size_bytes + each.listed.size_bytes + _SPARE_BYTES <= memory_bytes
        and able_to_check([each.listed], first.listed, first.listed, memory_bytes)
    ]
