"""Integers of over 64 bits, through a real job and through a host's checkpointer."""

import json
import math

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph

from tests.server.calls import answer
from toolkiln.pipeline import ToolGeneratorState

QUESTION = "In how many ways can the rows be arranged?"
WAYS = {"few": math.comb(500, 12), "many": math.factorial(212), "below": -(2**63) - 12}
CODE = """import math

def run(df):
    n = len(df)
    return {"few": math.comb(500, n), "many": math.factorial(200 + n), "below": -(2**63) - n}
"""


async def test_they_come_through_a_job(connect, ollama, people):
    ollama.script(CODE)
    ask = {"query": QUESTION, "data_path": str(people), "wait_seconds": 300, "reuse": False}
    async with connect() as client:
        for evidence in ({}, {"code": CODE, "expected": WAYS}):
            result = await client.call_tool("generate_tool", ask | evidence)
            assert not result.is_error, result.content[0].text
            built = result.structured_content
            assert (built["result"]["values"], built["verification"]) == (WAYS, "confirmed")
            assert str(WAYS["many"]) in result.content[0].text
            record = await client.read_resource(f"toolkiln://records/{built['job_id']}")
            assert str(WAYS["many"]) in record.contents[0].text
        assert (await answer(client, "get_job", job_id=built["job_id"]))["result"]["values"] == WAYS
        assert (await answer(client, "run_tool", **built["run_again"]))["result"]["values"] == WAYS
        wrong = {"code": CODE, "expected": {"few": WAYS["few"] + 1}}
        refused = await client.call_tool("generate_tool", ask | wrong)
        assert "does not contain the expected answer" in refused.content[0].text


@pytest.mark.parametrize("checkpointer", ["none", "own", "parent's"])
def test_they_come_through_the_graphs_state(kiln, people, checkpointer):
    graph = kiln.graph(InMemorySaver() if checkpointer == "own" else None)
    if checkpointer == "parent's":
        parent = StateGraph(ToolGeneratorState).add_node("child", graph).add_edge(START, "child")
        graph = parent.compile(InMemorySaver())
    asked = {"user_query": QUESTION, "data_path": str(people), "code": CODE}
    state = json.loads(json.dumps(graph.invoke(asked, {"configurable": {"thread_id": "1"}})))
    form = int if checkpointer == "none" else str
    assert state["execution_output"]["values"] == {name: form(ways) for name, ways in WAYS.items()}
