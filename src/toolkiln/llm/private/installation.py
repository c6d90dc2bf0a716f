"""The private Ollama's files in the cache: its executable, models, locks and running state."""

import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from toolkiln.disk import replace_file

RECORD_FORMAT = 1


@dataclass(frozen=True)
class Installation:
    """Paths in the cache. Other versions of Toolkiln share the folder, so the names never change."""

    root: Path

    @classmethod
    def inside(cls, cache_dir: Path) -> "Installation":
        return cls(cache_dir / "ollama")

    @property
    def prefix(self) -> Path:
        return self.root / "program"

    @property
    def executable(self) -> Path | None:
        places = ("Library/bin/ollama.exe", "bin/ollama.exe") if os.name == "nt" else ("bin/ollama",)
        return next((path for place in places if (path := self.prefix / place).is_file()), None)

    def place_back_ends(self) -> None:
        """The package for Windows has them in Library/lib, but Ollama looks there only under its own folder.

        Without them it falls back, in silence, to code that uses none of the processor's vector units.
        """
        packaged = self.prefix / "Library" / "lib" / "ollama"
        searched = self.prefix / "Library" / "bin" / "lib" / "ollama"
        if packaged.is_dir() and not searched.exists():
            partial = searched.with_suffix(".partial")
            shutil.copytree(packaged, partial, dirs_exist_ok=True)
            partial.rename(searched)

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
    def call_locks(self) -> Path:
        """Holds one locked file for each call in progress. The system drops a lock if its process dies."""
        return self.root / "run" / "leases"

    @property
    def state_lock(self) -> Path:
        """Held to begin a call, to start the server and to decide to stop it, so that these never race."""
        return self.root / "run" / "gate.lock"

    @property
    def supervisor_lock(self) -> Path:
        """Held for as long as the supervisor lives."""
        return self.root / "run" / "keeper.lock"

    @property
    def server_file(self) -> Path:
        """The server's address and process id."""
        return self.root / "run" / "server.json"

    @property
    def pid_file(self) -> Path:
        """Outlasts a killed supervisor, so that the next one can stop its server."""
        return self.root / "run" / "ollama.pid"

    def imported(self) -> dict[str, str]:
        """Each model's name and where it came from. The last is the one in use."""
        models = read_json(self.root / "setup.json").get("models")
        return models if isinstance(models, dict) and self.executable and self.models.is_dir() else {}

    def record_import(self, name: str, origin: str, *, in_use: bool = True) -> None:
        others = {key: value for key, value in self.imported().items() if key != name}
        models = others | {name: origin} if in_use else {name: origin} | others
        write_json(self.root / "setup.json", {"format": RECORD_FORMAT, "models": models})


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}


def write_json(path: Path, content: dict[str, Any]) -> None:
    replace_file(path, json.dumps(content, indent=1).encode())
