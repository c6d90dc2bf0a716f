"""Where the private Ollama keeps its program, its models and its running state."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

RECORD_FORMAT = 1


@dataclass(frozen=True)
class Folder:
    root: Path

    @classmethod
    def inside(cls, cache_dir: Path) -> "Folder":
        return cls(cache_dir / "ollama")

    @property
    def prefix(self) -> Path:
        return self.root / "program"

    @property
    def program(self) -> Path | None:
        places = ("Library/bin/ollama.exe", "bin/ollama.exe") if os.name == "nt" else ("bin/ollama",)
        return next((path for place in places if (path := self.prefix / place).is_file()), None)

    @property
    def models(self) -> Path:
        return self.root / "models"

    @property
    def downloads(self) -> Path:
        return self.root / "downloads"

    @property
    def log(self) -> Path:
        return self.root / "ollama.log"

    @property
    def leases(self) -> Path:
        """One locked file for each call in progress. The system drops the lock if its process dies."""
        return self.root / "run" / "leases"

    @property
    def gate(self) -> Path:
        """Locked to take a lease, to start the server and to decide to stop it, so that these never cross."""
        return self.root / "run" / "gate.lock"

    @property
    def keeper_lock(self) -> Path:
        """Locked for as long as the keeper lives."""
        return self.root / "run" / "keeper.lock"

    @property
    def running(self) -> Path:
        """The server's address and process id."""
        return self.root / "run" / "server.json"

    def imported(self) -> dict[str, str]:
        """Each model's name and where it came from. The last is the one in use."""
        models = read_json(self.root / "setup.json").get("models")
        return models if isinstance(models, dict) and self.program and self.models.is_dir() else {}

    def record_import(self, name: str, origin: str) -> None:
        earlier = {key: value for key, value in self.imported().items() if key != name}
        write_json(self.root / "setup.json", {"format": RECORD_FORMAT, "models": earlier | {name: origin}})


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}


def write_json(path: Path, content: dict[str, Any]) -> None:
    partial = path.with_suffix(".partial")
    partial.write_text(json.dumps(content, indent=1))
    partial.replace(path)
