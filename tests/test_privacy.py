"""Rows stay with their owner: not in a readable home, a trace, or a remote model's prompt."""

import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from tests.support.in_process import sandbox as sandbox
from toolkiln import Kiln
from toolkiln.cli.commands import main
from toolkiln.errors import SettingsError
from toolkiln.llm import open_model
from toolkiln.llm.client import is_remote
from toolkiln.settings import load_settings

ROOT = Path(__file__).parents[1]


def list_tools(home):
    with pytest.raises(SystemExit):
        main(["list"])


@pytest.mark.parametrize("start", [Kiln, list_tools])
@pytest.mark.parametrize("exists", [True, False])
def test_the_home_is_made_private(tmp_path, monkeypatch, start, exists):
    home = tmp_path / "toolkiln"
    if exists:
        home.mkdir()
        home.chmod(0o755)
    monkeypatch.setenv("TOOLKILN_HOME", str(home))
    start(home)
    assert home.stat().st_mode & 0o777 == 0o700


def test_a_folder_for_all_users_is_refused_and_left_open(tmp_path):
    tmp_path.chmod(0o1777)
    with pytest.raises(SettingsError, match="shared with other users"):
        Kiln(tmp_path)
    assert tmp_path.stat().st_mode & 0o7777 == 0o1777


@pytest.fixture
def langsmith():
    """A stand-in for LangSmith, with the paths that were posted to it."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", "2")
            self.end_headers()
            self.wfile.write(b"{}")

        def do_POST(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            server.posted.append(self.path)
            self.do_GET()

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posted = []
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


# A missing question ends the graph at its first node, which is enough for a trace and needs no sandbox.
OURS = """
from toolkiln import Kiln, ToolkilnError
from toolkiln.pipeline import runner
runner.try_reuse = lambda *_: None
try:
    Kiln().generate("", {path!r})
except ToolkilnError as error:
    print(error)
"""
HOSTS = "from toolkiln.pipeline import run_pipeline; print(run_pipeline('', {path!r})['errors'])"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("program", "variable", "traced"),
    [
        (OURS, "LANGSMITH_TRACING", False),
        (OURS, "LANGCHAIN_TRACING", False),
        (OURS, "TOOLKILN_LOGGING__LANGSMITH", True),
        (HOSTS, "LANGSMITH_TRACING", True),
    ],
    ids=["inherited", "inherited, old name", "asked for", "a host's graph"],
)
def test_only_our_setting_or_a_host_turns_tracing_on(langsmith, people, program, variable, traced):
    address = f"http://127.0.0.1:{langsmith.server_port}"
    variables = {variable: "true", "LANGSMITH_ENDPOINT": address, "LANGSMITH_API_KEY": "key"}
    command = [sys.executable, "-c", program.format(path=str(people))]
    assert "question" in subprocess.check_output(command, env=os.environ | variables, text=True)
    assert bool(langsmith.posted) == traced


@pytest.mark.parametrize(
    ("settings", "ollama_host", "remote"),
    [
        ({}, "", False),
        ({}, "0.0.0.0", False),
        ({}, "gpu.example.com", True),
        ({"llm.base_url": "http://localhost:8000"}, "gpu.example.com", False),
        ({"llm.base_url": "https://models.example.com/v1"}, "", True),
        ({"llm.models.coding": "qwen3-coder:480b-cloud"}, "", True),
    ],
)
def test_which_models_are_remote(monkeypatch, settings, ollama_host, remote):
    monkeypatch.delenv("TOOLKILN_LLM__BASE_URL")
    monkeypatch.setenv("OLLAMA_HOST", ollama_host)
    assert is_remote(load_settings(overrides=settings)) == remote


RIGHT = "def run(df):\n    return df.loc[df['plan'] == 'gold', 'fee'].sum()"


@pytest.fixture
def prompts(sandbox, ollama, tmp_path):
    """All that a model is sent when its first solution is `body`. The scripted one plays the remote one."""
    table = tmp_path / "accounts.csv"
    rows = [
        f"{plan},{fee},hunter{fee}x,{90210 + fee},zone{fee % 2}"
        for fee, plan in enumerate(["gold", "Basic"] * 4, 1)
    ]
    table.write_text("\n".join(["plan,fee,password,pin,area", *rows]))

    def sent(body, address):
        ollama.script(*[f"def run(df):\n    {body}"] * 2, RIGHT)
        settings = load_settings(overrides={"llm.base_url": address})
        with Kiln(settings=settings, sandbox=sandbox, model=open_model(load_settings())) as kiln:
            reply = kiln.generate("What is the total fee of gold accounts?", table)
        assert list(reply.result.values.values()) == [16]
        return json.dumps(ollama.requests)

    return sent


@pytest.mark.parametrize(
    "body",
    [
        "return df['password'].astype(float).sum()",
        "return df['password'].astype(object).mean()",
        "raise ValueError(df.to_csv().upper())",
        "return df.loc[df['password'] == 'hunter', 'fee'].sum()",
        "return df.loc[df['password'] == 'gold', 'fee'].sum()",
        "return df.loc[df['pin'] == 'absent', 'fee'].sum()",
        "return {}[df['pin'].max()]",
        "return df['fee'].agg(df['password'][0])",
        "return getattr(df, df['password'][0])",
        "return df['fee'].sum(**{df['password'][0]: 1})",
        "return ('an argument with ' + df['password']).astype(object).mean()",
        "raise NameError(f\"name 'df' is not defined in {df.to_dict()}\")",
    ],
)
def test_a_remote_model_gets_cells_of_the_needed_columns_only(prompts, body):
    sent = prompts(body, "https://models.example.com")
    assert "Basic" in sent
    assert "password" in sent
    assert not re.search(r"hunter\d|9021\d|zone\d", sent, re.IGNORECASE)


@pytest.mark.parametrize(
    ("call", "error", "told"),
    [
        ("totl()", "AttributeError", "no attribute 'totl'"),
        ("nlargest(top=1)", "TypeError", "unexpected keyword argument 'top'"),
        ("between(1)", "TypeError", "missing 1 required positional argument"),
    ],
)
def test_a_remote_model_is_still_told_what_is_wrong_with_its_code(prompts, call, error, told):
    sent = prompts(f"return df['fee'].{call}", "https://models.example.com")
    assert f"on line 2 with {error}" in sent
    assert told in sent


@pytest.mark.parametrize(
    ("column", "cell", "shown"), [("area", "zone1", True), ("password", "hunter", False)]
)
def test_a_remote_model_can_ask_for_labels_that_repeat_and_no_others(prompts, ollama, column, cell, shown):
    ollama.script_json("Intent", {"columns": [column]})
    sent = prompts(f"return df.loc[df[{column!r}] == 'absent', 'fee'].sum()", "https://models.example.com")
    assert (cell in sent) == shown


def test_a_local_model_sees_other_columns_too(prompts, ollama):
    assert re.search(r"hunter\d", prompts("return df['password'].astype(float).sum()", ollama.url))


def test_nothing_installs_toolkiln_by_name():
    """The name is not ours on PyPI."""
    by_name = re.compile(r"""(?:pipx? install|uv add|uvx)(?: -[\w-]+)* ['"]?toolkiln(?:\[\w+\])?+(?! @)""")
    folders = [ROOT / name for name in ("src", "docs", "examples", "docker")]
    files = [*ROOT.glob("*.md"), *(path for folder in folders for path in folder.rglob("*"))]
    texts = [path for path in files if path.is_file() and path.suffix not in (".png", ".pyc")]
    assert [path for path in texts if by_name.search(path.read_text(encoding="utf-8"))] == []
