"""Agents that use what they have just made, and chat models that write tools."""

import operator
from pathlib import Path
from typing import Annotated, TypedDict

import pytest
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition

from tests.support.in_process import sandbox as sandbox
from toolkiln import Kiln
from toolkiln.errors import ModelError
from toolkiln.integration import tool_generator_node, tool_node

JOIN = "SELECT sum(charges * rate) FROM df JOIN rates USING (region)"
TAXED = 19900.75 * 1 + 24451.25 * 2 + 24600 * 3


@pytest.fixture
def tables(people):
    Path("rates.csv").write_text("region,rate\nnorth,1\nsouth,2\neast,3\n")
    return {"data_path": people.name, "tables": {"rates": "rates.csv"}}


async def test_an_agent_joins_two_tables_and_calls_the_tool_in_its_next_step(invoke, kiln, ollama, tables):
    calls = [
        ("generate_tool", tables | {"query": "Sum of charges times rate", "name": "taxed"}),
        ("taxed", tables),
        ("run_tool", tables | {"name": "taxed", "where": "region = 'east'"}),
        ("list_tools", {}),
        ("run_tool", tables | {"name": "taxed", "data_path": "../elsewhere.csv"}),
        ("unheard_of", {}),
    ]

    def model(state):
        step = len(state["messages"]) // 2
        made = [{"name": name, "args": given, "id": str(step)} for name, given in calls[step : step + 1]]
        return {"messages": [AIMessage("", tool_calls=made)]}

    ollama.script(JOIN)
    graph = StateGraph(MessagesState).add_node("model", model).add_node("tools", tool_node(kiln=kiln))
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    *answers, listing, outside, unknown = (await invoke(graph.compile(), {"messages": []}))["messages"][1::2]
    assert [list(one.artifact["result"]["values"].values()) for one in answers] == [[TAXED], [TAXED], [73800]]
    assert "`taxed`" in listing.content and "rates" in listing.content
    assert (outside.status, "outside the data roots" in outside.content) == ("error", True)
    assert "not a valid tool" in unknown.content


class Parent(TypedDict, total=False):
    instruction: str
    dataset_path: str
    code: str
    tables: dict
    final_artifacts: Annotated[dict, operator.or_]
    tool_transcript: Annotated[list, operator.add]


def test_the_node_takes_code_and_tables_for_one_turn(kiln, ollama, tables):
    agent = (
        StateGraph(Parent).add_node("make", tool_generator_node(kiln=kiln)).add_edge(START, "make").compile()
    )
    state = agent.invoke(
        {"instruction": "Taxed", "dataset_path": "people.csv", "code": JOIN, "tables": tables["tables"]}
    )
    assert list(state["tool_transcript"][-2]["output"]["values"].values()) == [TAXED]
    assert (state["code"], ollama.code_requests, state["final_artifacts"]["promoted_tool"]["name"]) == (
        "",
        [],
        "taxed",
    )
    assert agent.invoke(state | {"dataset_path": "absent.csv"})["final_artifacts"] == {"promoted_tool": None}


def test_a_chat_model_writes_the_tool_and_sees_no_more_than_a_remote_one(sandbox, people):
    seen = []

    class Chat(FakeListChatModel):
        def _stream(self, messages, *rest, **options):
            seen.extend(message.text for message in messages)
            return super()._stream(messages, *rest, **options)

    with Kiln(
        sandbox=sandbox, model=Chat(responses=["<think>Hm.</think>```sql\nSELECT max(age) FROM df\n```"])
    ) as kiln:
        assert list(kiln.generate("What is the highest age?", people).result.values.values()) == [64]
    assert "highest age" in " ".join(seen) and "Ada" not in " ".join(seen)
    broken = Chat(responses=["SELECT 1"], error_on_chunk_number=1)
    with (
        Kiln(sandbox=sandbox, model=broken) as kiln,
        pytest.raises(ModelError, match="chat model Chat failed"),
    ):
        kiln.generate("What is the lowest bmi?", people)
