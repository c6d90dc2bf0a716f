"""The bundle is built, validated, unpacked elsewhere and started by its manifest, with nothing installed."""

import asyncio
import re
import shlex
import shutil
import sys
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.bundle import host
from tests.clients.desk import MEAN_AGE, QUESTION
from tests.jobs.workers import end_worker_processes
from tests.server.calls import APPS, the_value
from toolkiln.server.view import URI as VIEW

pytestmark = pytest.mark.clients

PEOPLE = "name,age\nAda,23\nBen,45\nCy,61\nDi,36\n"
SOLUTIONS = {"code": "SELECT avg(age) FROM df", "check": "def run(df):\n    return df['age'].mean()"}


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    target = tmp_path_factory.mktemp("built") / "toolkiln.mcpb"
    with ThreadPoolExecutor() as pool:
        tools = pool.submit(host.install_tools)
        host.run(sys.executable, Path(__file__).parents[2] / "bundle" / "build.py", target)
        tools.result()
    return target


@pytest.fixture
def extension(bundle, tmp_path):
    folder = tmp_path / "Claude Extensions" / "local.mcpb.toolkiln"
    host.mcpb("unpack", bundle, folder)
    yield folder
    host.end_compiling(folder)
    end_worker_processes(tmp_path / ".local" / "share" / "toolkiln")
    # A gigabyte, which pytest would keep. Later tests need not wait for the disk.
    threading.Thread(target=shutil.rmtree, args=(folder, True)).start()


async def call(client, tool, **arguments):
    """Asks again when told to, as a model would."""
    async with asyncio.timeout(600):
        while True:
            reply = await client.call_tool(tool, arguments)
            if (reply.structured_content or {}).get("status") == "running":
                tool, arguments = "get_job", {"job_id": reply.structured_content["job_id"]}
            elif "still installing" not in reply.content[0].text:
                return reply


async def answer(client, tool, **arguments):
    reply = await call(client, tool, **arguments)
    assert not reply.is_error, reply.content[0].text
    return reply.structured_content


async def refusal(client, tool, **arguments):
    reply = await call(client, tool, **arguments)
    assert reply.is_error
    return reply.content[0].text


def test_it_is_valid_and_takes_no_toolkiln_from_a_registry(bundle, extension):
    assert "passes" in host.mcpb("validate", extension / "manifest.json")
    assert host.launch_config(extension, []) is None
    with zipfile.ZipFile(bundle) as archive:
        assert not [name for name in archive.namelist() if name.endswith(".lock")]
        project = archive.read("pyproject.toml").decode()
    assert "://" not in project and re.findall(r'"toolkiln[^"]*"', project) == ['"toolkiln-bundle"']


async def test_two_servers_install_and_serve_and_their_tools_outlive_an_update(extension, tmp_path):
    folders = [tmp_path / "Sales, 2026", tmp_path / "my data", tmp_path / "not chosen"]
    for folder in folders:
        folder.mkdir()
        (folder / "people.csv").write_text(PEOPLE)
    first, second, outside = (str(folder / "people.csv") for folder in folders)
    config = host.launch_config(extension, folders[:2])

    async def works():
        async with host.client_of(config, tmp_path, mode="legacy") as client:
            recorded = await client.list_tools()
            assert (await answer(client, "describe_data", data_path=first))["rows"] == 4
            assert the_value(await answer(client, "run_code", code="len(df)", data_path=second)) == 4
            return recorded.tools

    async def builds():
        async with host.client_of(config, tmp_path, extensions=APPS) as client:
            assert "review_in_view" in [tool.name for tool in (await client.list_tools()).tools]
            assert "Settings > Extensions" in await refusal(client, "describe_data", data_path=outside)
            made = await answer(client, "generate_tool", query=QUESTION, data_path=first, **SOLUTIONS)
            assert (made["verification"], the_value(made)) == ("confirmed", MEAN_AGE)
            advice = await refusal(client, "generate_tool", query="Who is the oldest?", data_path=first)
            assert "<script>" in (await client.read_resource(VIEW)).contents[0].text
            assert "`code`" in advice and "`check`" in advice
            return made["tool"]["name"], shlex.split(re.search(r"the user types `(.*?)`", advice)[1])

    recorded, (name, command) = await asyncio.gather(works(), builds())
    assert host.run(*command, "--version").startswith("toolkiln ")
    assert list((tmp_path / ".local" / "share" / "toolkiln").rglob(f"{name}*.py"))

    # Another build, unpacked over this one. Its wheel must replace the installed one of the same version.
    (installed,) = extension.glob(".venv/lib/*/site-packages/toolkiln/py.typed")
    installed.unlink()
    (old,) = (extension / "wheels").iterdir()
    shutil.copytree(old, old.with_name("next"), ignore=shutil.ignore_patterns("comp*"))
    build = extension / "build.json"
    build.write_text(build.read_text().replace(old.name, "next"))
    async with host.client_of(config, tmp_path, mode="legacy") as client:
        assert name in [tool["name"] for tool in (await answer(client, "list_tools"))["tools"]]
        assert [tool for tool in (await client.list_tools()).tools if tool.name != name] == recorded
    assert installed.exists() and not (old / "complete").exists()
