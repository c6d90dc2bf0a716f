"""The main job with a real model, a real server process and a real MCP client."""

import os
import sys

import pytest
from fastmcp import Client
from fastmcp.client.transports import StdioTransport

pytestmark = pytest.mark.live


def server():
    return Client(
        StdioTransport(sys.executable, ["-m", "toolkiln", "serve"], env=dict(os.environ), keep_alive=False)
    )


async def test_a_question_becomes_a_tool_that_outlives_its_server(people, monkeypatch):
    monkeypatch.chdir(people.parent)
    question = {"query": "What is the average bmi in each region?", "data_path": str(people)}
    async with server() as client:
        reply = (await client.call_tool("generate_tool", question)).structured_content
        while reply["status"] == "running":
            reply = (await client.call_tool("get_job", {"job_id": reply["job_id"]})).structured_content
    assert reply["status"] == "promoted"
    assert dict(reply["result"]["tables"][0]["rows"]) == pytest.approx(
        {"east": 26.55, "north": 27.4, "south": 25.775}
    )

    later = people.with_name("later.csv")
    later.write_text("region,bmi\nwest,20\nwest,30\nnorth,22\n")
    async with server() as client:
        again = await client.call_tool(reply["tool"]["name"], {"data_path": str(later)})
        assert dict(again.structured_content["result"]["tables"][0]["rows"]) == {"north": 22, "west": 25}
        assert (await client.call_tool("generate_tool", question)).structured_content["status"] == "reused"
