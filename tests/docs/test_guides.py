"""The examples of the tutorials and how-to guides, run from the pages' own text."""

import json
from pathlib import Path

import pytest

from tests.docs.examples import follow, is_shown, save, save_files


class Borrowed:
    """The shared sandbox, for commands that would start and close their own."""

    def __init__(self, sandbox):
        self._sandbox = sandbox

    def __getattr__(self, name):
        return getattr(self._sandbox, name)

    def close(self):
        pass


@pytest.fixture(autouse=True)
def reader(sandbox, ollama, tmp_path, monkeypatch):
    """A user of the test's own, in a folder that has the files of Getting started."""
    monkeypatch.setattr("toolkiln.sandbox.host.sandbox.HostSandbox", lambda _: Borrowed(sandbox))
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    for name in ("XDG_CONFIG_HOME", "CLAUDE_CONFIG_DIR", "APPDATA", "LOCALAPPDATA"):
        monkeypatch.setenv(name, str(tmp_path / "config"))
    monkeypatch.setenv("COLUMNS", "500")
    (tmp_path / "tables").mkdir()
    monkeypatch.chdir(tmp_path / "tables")
    save_files("getting-started.md")


def test_output_must_match_but_for_spacing_and_cuts():
    assert is_shown("Total:  1.5\n…\nEnd (…/a.csv)\n", "Total: 1.5\nSteps\nEnd (/data/a.csv)")
    assert not is_shown("Total: 1.5", "Total: 125")
    assert not is_shown("Total: 1.5", "Total: 1.5\nCaution")


def test_getting_started(ollama, tmp_path):
    ollama.script("SELECT avg(sales) AS mean_sales FROM df", "def run(df):\n    return df['sales'].mean()")
    # `make test-wheel` installs from a wheel and a git URL.
    *_, installed = follow("getting-started.md", not_run=("pip install", "-m venv", "bin/activate"))
    assert ollama.code_requests and str(Path.cwd()) in installed.out
    (config,) = tmp_path.rglob("claude_desktop_config.json")
    assert "toolkiln" in json.loads(config.read_text())["mcpServers"]


def test_trust(kiln):
    follow("trust.md")

    def standing(file, *arguments, **options):
        reply = kiln.run("region_sales", file, *arguments, **options)
        return reply.verification, bool(reply.approved)

    assert kiln.review("region_sales", "right").approved.via == "client"
    assert standing("april.csv", {"region": "east"}, where="sales > 100") == ("confirmed", True)
    save("may.csv", Path("april.csv").read_text().replace("west", "West"))
    assert standing("may.csv", accept_changes=True) == ("unconfirmed", False)
    kiln.define("march.csv", {"sales": "in cents"})
    assert standing("april.csv") == ("confirmed", True)
    kiln.review("region_sales", "wrong")
    assert standing("april.csv") == ("unconfirmed", False)
