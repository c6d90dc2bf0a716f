from contextlib import ExitStack, asynccontextmanager

import pytest
from mcp import Client

from tests.jobs.conftest import workers  # noqa: F401
from toolkiln import Kiln
from toolkiln.server.build import build_server
from toolkiln.settings import load_settings


@pytest.fixture
def connect(sandbox, ollama, workers):  # noqa: F811
    """`async with connect({"data.roots": [...]}) as client` starts one more server on the test's home."""

    @asynccontextmanager
    async def connected(settings=None, **options):
        kiln = stack.enter_context(Kiln(settings=load_settings(overrides=settings), sandbox=sandbox))
        server = build_server(kiln, workers.queue(kiln))
        async with Client(server._mcp_server, **options) as client:
            yield client

    with ExitStack() as stack:
        yield connected


@pytest.fixture(autouse=True)
def started_beside_the_tables(tmp_path, monkeypatch):
    """With no data root, only the working folder may be read."""
    monkeypatch.chdir(tmp_path)
