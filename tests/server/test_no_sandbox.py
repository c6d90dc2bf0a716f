"""A server with default settings, on a machine that cannot confine code."""

import sys
from contextlib import asynccontextmanager
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
from docker.errors import ImageNotFound
from mcp import Client

from tests.jobs.workers import ThreadWorkers
from tests.server.calls import MEAN, promote, refusal
from toolkiln import Kiln
from toolkiln.sandbox.host import modes
from toolkiln.server.build import build_server

INSTALL = "Install Docker Desktop"


@pytest.fixture
def on(monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent")
    monkeypatch.setattr(modes, "PipedWorkers", lambda setup: pytest.fail("an unconfined worker was started"))
    # On macOS, a system whose Seatbelt does not hold.
    monkeypatch.setattr(modes, "ForkedWorkers", MagicMock())
    monkeypatch.setattr(modes, "run_self_test", lambda *_: ["a worker could read another file"])

    @asynccontextmanager
    async def connected(platform):
        monkeypatch.setattr(modes, "sys", SimpleNamespace(platform=platform, maxsize=sys.maxsize))
        workers = ThreadWorkers(None)
        with Kiln() as kiln:
            promote(kiln)
            try:
                async with Client(build_server(kiln, workers.queue(kiln))._mcp_server) as client:
                    yield client
            finally:
                workers.stop()

    return connected


@pytest.mark.parametrize("platform", ["win32", "darwin"])
@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("describe_data", {}),
        ("run_code", {"code": "len(df)"}),
        ("mean_of", {}),
        ("generate_tool", {"query": "What is the typical age?", "code": MEAN}),
    ],
)
async def test_a_call_that_needs_the_sandbox_says_once_what_to_install(on, people, platform, tool, arguments):
    async with on(platform) as client:
        result = await client.call_tool(tool, {"data_path": str(people), **arguments})
    (block,) = result.content
    assert result.is_error
    assert block.text.count(INSTALL) == 1
    assert "-m toolkiln setup" in block.text


async def test_the_first_reply_says_so_even_if_it_needs_no_sandbox(on, people):
    async with on("win32") as client:
        first, second = [await client.call_tool("list_data_files", {}) for _ in range(2)]
        assert INSTALL in await refusal(client, "describe_data", data_path=str(people))
    assert not first.is_error
    assert "people.csv" in first.content[0].text
    assert INSTALL in first.content[1].text
    assert INSTALL in first.structured_content["setup_needed"]
    assert second.content == first.content[:1]


@pytest.mark.parametrize("has_image", [False, True])
async def test_with_docker_running_only_a_missing_image_is_mentioned(on, monkeypatch, has_image):
    engine = MagicMock()
    engine.api.inspect_image.side_effect = None if has_image else ImageNotFound("none")
    monkeypatch.setattr("docker.from_env", lambda **options: engine)
    async with on("win32") as client:
        listed = await client.call_tool("list_data_files", {})
    assert ["image is not built yet" in block.text for block in listed.content[1:]] == [True] * (
        not has_image
    )


async def test_macos_needs_nothing_installed(on):
    async with on("darwin") as client:
        assert len((await client.call_tool("list_data_files", {})).content) == 1
