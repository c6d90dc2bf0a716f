"""The launcher, with the real server and a uv that ends when and as the test says."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from filelock import FileLock

pytestmark = pytest.mark.skipif(os.name != "posix", reason="The stand-in for uv is a shell script.")

LAUNCHER = Path(__file__).parents[2] / "bundle" / "launcher"
LISTED, HIDDEN = {"name": "recorded"}, {"name": "hidden", "_meta": {"ui": {"visibility": ["app"]}}}
BUILD = {
    "wheel": "wheels/toolkiln.whl",
    "revisions": ["2025-06-18", "2025-11-25"],
    "answers": {"initialize": {"instructions": "recorded"}, "tools/list": {"tools": [LISTED, HIDDEN]}},
}
UV = """#!/bin/sh
echo "$@" >> calls
until [ -s status ]; do sleep 0.02; done
echo "no route" >&2
exit "$(cat status)"
"""


class Session:
    def __init__(self, process):
        self.process = process
        self.notified = []

    def send(self, method, number=None, **params):
        message = {"jsonrpc": "2.0", "method": method, "params": params} | ({"id": number} if number else {})
        print(json.dumps(message), file=self.process.stdin, flush=True)

    def reply(self, number):
        """The next reply must be this one, so a request that is answered twice shows."""
        while "id" not in (message := json.loads(self.process.stdout.readline())):
            self.notified.append(message["method"])
        assert message["id"] == number
        return message.get("result", message.get("error"))

    def ask(self, method, **params):
        self.send(method, 1, **params)
        return self.reply(1)

    def greet(self, revision="2025-06-18"):
        who = {"name": "test", "version": "0"}
        answer = self.ask("initialize", protocolVersion=revision, capabilities={}, clientInfo=who)
        self.send("notifications/initialized")
        return answer

    def call(self, tool, **arguments):
        return self.ask("tools/call", name=tool, arguments=arguments)


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "extension"
    shutil.copytree(LAUNCHER, root / "launcher", ignore=shutil.ignore_patterns("__pycache__"))
    (root / "wheels").mkdir()
    (root / "build.json").write_text(json.dumps(BUILD))
    (root / "uv").write_text(UV)
    (root / "uv").chmod(0o700)
    with FileLock(root / "wheels" / "compiled.lock"):  # Or it would compile the tests' own environment.
        yield root
    (root / "status").write_text("1")


@pytest.fixture
def start(root, tmp_path):
    with ExitStack() as stack:

        def start(*folders, wait=200):
            code = f"import start, stand_in; stand_in.WAIT_SECONDS = {wait}; raise SystemExit(start.main())"
            process = subprocess.Popen(
                [sys.executable, "-c", code, *map(str, folders)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                cwd=tmp_path,
                env=os.environ | {"UV": str(root / "uv"), "PYTHONPATH": str(root / "launcher")},
                text=True,
            )
            return Session(stack.enter_context(process))

        yield start


def test_while_it_installs_it_shakes_hands_lists_and_says_what_is_happening(start):
    session = start(wait=0.1)
    assert session.ask("server/discover")["code"] == -32601
    assert session.greet("2025-06-18") == {"instructions": "recorded", "protocolVersion": "2025-06-18"}
    assert session.greet("1999-01-01")["protocolVersion"] == "2025-11-25"
    print("not JSON\n[1]\n{}", file=session.process.stdin)
    assert session.ask("tools/list") == {"tools": [LISTED]}
    refused = session.call("list_tools")
    assert refused["isError"] and "still installing" in refused["content"][0]["text"]
    assert "still installing" in session.ask("resources/read", uri="toolkiln://guide")["message"]
    session.process.stdin.close()
    assert session.process.wait(30) == 0


@pytest.mark.slow
def test_a_failure_is_explained_and_the_next_call_tries_again_and_reaches_the_server(start, root, tmp_path):
    folders = [tmp_path / "Sales, 2026", tmp_path / "-my data"]
    for folder in folders:
        folder.mkdir()
    (root / "status").write_text("1")
    session = start(*folders, tmp_path / "unplugged")
    session.greet()
    assert "The cause: no route" in session.call("list_tools")["content"][0]["text"]
    assert not (root / "wheels" / "complete").exists()

    (root / "status").unlink()
    session.send("tools/call", 2, name="no_such_tool")
    session.send("tools/call", 3, name="list_data_files", arguments={})
    session.send("notifications/cancelled", requestId=2)
    assert session.ask("ping") == {}
    (root / "status").write_text("0")
    assert session.reply(3)["structuredContent"]["roots"] == list(map(str, folders))
    assert "notifications/tools/list_changed" in session.notified
    assert "run_tool" in [tool["name"] for tool in session.ask("tools/list")["tools"]]
    assert (root / "wheels" / "complete").exists()
    session.process.stdin.close()
    assert (session.process.stdout.read(), session.process.wait(30)) == ("", 0)


@pytest.mark.slow
def test_with_no_folder_chosen_nothing_may_be_read_and_a_later_start_needs_no_uv(start, root, tmp_path):
    (root / "wheels" / "complete").touch()
    (tmp_path / "${user_config.folders}").mkdir()
    table = tmp_path / "${user_config.folders}" / "people.csv"
    table.write_text("age\n1\n")
    session = start("${user_config.folders}", "", ".")
    assert session.greet()["serverInfo"]["name"] == "toolkiln"
    refusal = session.call("describe_data", data_path=str(table))["content"][0]["text"]
    assert "nothing may be read" in refusal
    assert "Settings > Extensions" in refusal and "--data-root" not in refusal
    assert not (root / "calls").exists()
