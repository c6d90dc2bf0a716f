"""Remembers completions on disk, so that an evaluation pays for each distinct prompt once."""

import dataclasses
import hashlib
import json
from pathlib import Path

from toolkiln.disk import replace_file
from toolkiln.llm.protocol import Completion, Model, ModelInfo, Prompt, Role, model_info
from toolkiln.tools.cancel import Cancel

FORMAT = 1


class ReplayingModel:
    """Caches a model's completions. A cached one keeps the seconds and tokens of the original call."""

    def __init__(self, inner: Model, folder: Path) -> None:
        self._inner = inner
        self._folder = Path(folder)

    def complete(self, prompt: Prompt, cancel: Cancel | None = None) -> Completion:
        if cancel:
            cancel.raise_if_requested()
        asked = {"format": FORMAT, "model": self.name(prompt.role), "prompt": dataclasses.asdict(prompt)}
        # Unsorted: the order of a schema's properties is the order in which the model writes them.
        path = self._folder / f"{hashlib.sha256(json.dumps(asked).encode()).hexdigest()}.json"
        try:
            kept = Completion(**json.loads(path.read_bytes())["completion"])
            return dataclasses.replace(kept, tokens=[(token, chance) for token, chance in kept.tokens])
        except (OSError, ValueError, KeyError, TypeError):
            pass
        completion = self._inner.complete(prompt, cancel)
        stored = asked | {"completion": dataclasses.asdict(completion)}
        replace_file(path, json.dumps(stored, indent=1).encode())
        return completion

    def name(self, role: Role) -> str:
        return self._inner.name(role)

    def info(self, role: Role) -> ModelInfo | None:
        return model_info(self._inner, role)

    def close(self) -> None:
        self._inner.close()
