"""What the first release stored, opened by today's code. `write_home.py` made `format_1`; never edit it."""

import json
import os
import secrets
import shutil
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from tests.release.write_home import MEAN_PRICE, PORT, ROOT
from tests.server.calls import answer, the_value
from tests.server.conftest import connect, workers  # noqa: F401
from toolkiln import Kiln

FORMAT_1 = Path(__file__).parent / "format_1"
JOBS = json.loads((FORMAT_1 / "jobs.json").read_text())

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the stored paths are Linux's")


@pytest.fixture
def root(ollama, monkeypatch, workers):  # noqa: F811
    root = ROOT.with_name(f"toolkiln-{secrets.token_hex(4)}")
    swaps = {str(ROOT): str(root), f"http://127.0.0.1:{PORT}": ollama.url}
    assert all(len(old) == len(new) for old, new in swaps.items())
    shutil.copytree(FORMAT_1, root)
    for path in filter(Path.is_file, root.rglob("*")):
        for old, new in swaps.items():
            path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))
    monkeypatch.setenv("TOOLKILN_HOME", str(root / "home"))
    yield root
    workers.stop()
    shutil.rmtree(root)


async def test_stored_tools_run(root, connect):  # noqa: F811
    async with connect() as client:
        assert the_value(await answer(client, "units_in", data_path="sales.csv")) == 11
        east = await answer(
            client, "run_tool", name="units_in", data_path="sales.csv", arguments={"region": "east"}
        )
        chart = await answer(client, "units_chart", data_path="sales.csv")
    assert the_value(east) == 8
    assert len(chart["result"]["plots"]) == 1


@pytest.mark.parametrize(("region", "units"), [("north", 11), ("south", 12)])
async def test_a_repeated_question_is_reused(root, connect, ollama, region, units):  # noqa: F811
    query = f"What is the total of units in the {region} region?"
    async with connect() as client:
        reply = await answer(client, "generate_tool", query=query, data_path="sales.csv")
    assert (reply["status"], reply["tool"]["name"], the_value(reply)) == ("reused", "units_in", units)
    assert reply["verification"] == "confirmed"
    assert not ollama.requests


async def test_finished_jobs_keep_their_answers_records_and_charts(root, connect):  # noqa: F811
    async with connect() as client:
        assert the_value(await answer(client, "get_job", job_id=JOBS["finished"])) == 11
        record = await client.read_resource(f"toolkiln://records/{JOBS['finished']}")
        chart = await client.call_tool("get_job", {"job_id": JOBS["chart"]})
    assert json.loads(record.contents[0].text)["tool"]["name"] == "units_in"
    assert [block.type for block in chart.content] == ["text", "image"]


async def test_unfinished_jobs_end_with_their_answers(root, connect, ollama):  # noqa: F811
    def solution(body):
        highest = "highest price" in body["messages"][-1]["content"]
        return MEAN_PRICE.replace("mean", "max") if highest else MEAN_PRICE

    ollama.script(solution)
    async with connect() as client:
        running = await answer(client, "get_job", job_id=JOBS["running"], wait_seconds=180)
        queued = await answer(client, "get_job", job_id=JOBS["queued"], wait_seconds=180)
    assert (running["status"], the_value(running)) == ("promoted", 4.25)
    assert (queued["status"], the_value(queued)) == ("promoted", 9)


def test_an_export_is_imported(root, sandbox, tmp_path):
    sales = root / "data" / "sales.csv"
    with Kiln(tmp_path, sandbox=sandbox) as kiln:
        assert [each.status for each in kiln.import_tools(root / "export.json", sales)] == ["imported"] * 2
        assert list(kiln.run("units_in", sales).result.values.values()) == [11]


async def test_an_exported_server_answers(root):
    script = str(root / "exported_server.py")
    async with Client(
        StdioServerParameters(command=sys.executable, args=[script], env=dict(os.environ))
    ) as client:
        assert the_value(await answer(client, "units_in", data_path="sales.csv")) == 11
