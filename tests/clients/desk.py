"""One user's machine for a real client: a user folder, a Toolkiln home and a scripted model."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.jobs.workers import end_worker_processes
from tests.server.calls import MEAN
from tests.support.scripted_ollama import Delay, ScriptedOllama

_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
CLIENTS = Path(os.environ.get("MCP_CLIENTS_DIR") or _CACHE / "toolkiln-test-clients")
NODE = CLIENTS / "node" / "bin" / "node"
QUESTION = "What is the mean age?"
MEAN_AGE, MEAN_BMI = 41.25, 26.125


@dataclass
class Desk:
    folder: Path
    environment: dict
    ollama: ScriptedOllama

    @property
    def table(self):
        return self.folder / "people.csv"

    def run(self, *command, **variables):
        done = subprocess.run(
            list(map(str, command)),
            env=self.environment | variables,
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=220,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    def node(self, program, *arguments):
        return self.run(
            NODE, CLIENTS / "node_modules" / ".bin" / program, *arguments, MCP_INSPECTOR_SECRET_STORE="memory"
        )

    def install(self, client):
        """The path of the config that `toolkiln install` wrote."""
        words = ["install", client, "--data-root", self.folder, "--json"]
        return json.loads(self.run(sys.executable, "-m", "toolkiln", *words).stdout)["config"]


@contextmanager
def desk(folder, model_seconds=0):
    assert (CLIENTS / "installed").exists(), "Run tests/clients/install.sh first."
    home = folder / "toolkiln-home"
    home.mkdir()
    (folder / "people.csv").write_text("name,age,bmi\nAda,23,21.5\nBen,45,27.0\nCy,61,31.2\nDi,36,24.8\n")
    ignored = ("TOOLKILN_", "XDG_", "CLAUDE_")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(ignored)}
    with ScriptedOllama() as ollama:
        ollama.script(Delay(model_seconds, MEAN), "def run(df):\n    return df['age'].sum() / len(df)")
        (home / "config.yaml").write_text(f"llm:\n  base_url: {ollama.url}\n")
        try:
            yield Desk(folder, environment | {"HOME": str(folder), "TOOLKILN_HOME": str(home)}, ollama)
        finally:
            end_worker_processes(home)
