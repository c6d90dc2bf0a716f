"""The input fields that go with a question."""

from typing import Any, TypedDict

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph

from tests.support.in_process import sandbox as sandbox
from toolkiln.errors import InputError

MEAN_AGE = "def run(df):\n    return df['age'].mean()"
OPTIONS = ("code", "check", "expected", "name", "read_options", "tables")


class Parent(TypedDict):
    user_query: str
    data_path: str
    code: str
    name: Any
    tables: Any
    check: Any
    expected: Any
    promoted_tool: dict | None


def inside_a_parent(graph):
    return StateGraph(Parent).add_node("child", graph).add_edge(START, "child").compile()


@pytest.fixture
def asked(people):
    return {"user_query": "What is the mean age?", "data_path": str(people), "code": MEAN_AGE}


def test_options_hold_for_one_question_of_a_thread(kiln, asked, tmp_path):
    (tmp_path / "sales.csv").write_text("item;units\na;1,500\nb;2,250\n")
    (tmp_path / "prices.csv").write_text("item,price\na,2\nb,4\n")
    graph, config = kiln.graph(InMemorySaver()), {"configurable": {"thread_id": "1"}}
    first = {
        "user_query": "What is the total of units times price?",
        "data_path": "sales.csv",
        "code": "import pandas as pd\n\ndef run(df, prices: pd.DataFrame):\n"
        "    both = df.merge(prices, on='item')\n    return (both['units'] * both['price']).sum()",
        "read_options": {"decimal": ","},
        "tables": {"prices": "prices.csv"},
        "name": "revenue",
        "expected": 12,
    }
    state = graph.invoke(first, config)
    assert state["errors"] == []
    assert (state["promoted_tool"]["name"], state["promoted_tool"]["verification"]) == (
        "revenue",
        "confirmed",
    )

    tool = graph.invoke(asked, config)["promoted_tool"]
    assert tool["name"] != "revenue" and tool["verification"] == "unconfirmed"
    inputs = graph.get_state(config).values["request"]["inputs"]
    assert (inputs["tables"], inputs["data"]["options"]["decimal"]) == ({}, None)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"check": " "}, "`check` is empty"),
        ({"check": True}, "`check` must be text"),
        ({"name": 7}, "`name` must be text"),
        ({"tables": ["prices"]}, "tables"),
        ({"read_options": {"shete": 1}}, "shete"),
    ],
)
def test_a_bad_option_is_projected_and_then_forgotten(kiln, asked, given, words):
    graph, config = kiln.graph(InMemorySaver()), {"configurable": {"thread_id": "1"}}
    assert words in graph.invoke(asked | given, config)["errors"][0]
    assert [graph.get_state(config).values[name] for name in OPTIONS] == [None] * len(OPTIONS)


async def test_a_parents_own_fields_are_neither_read_nor_changed(invoke, kiln, asked, caplog):
    own = {"name": "Alice", "tables": ["users"], "check": True, "expected": "a short reply"}
    state = await invoke(inside_a_parent(kiln.graph()), asked | own)
    assert state["promoted_tool"]["name"].lower() != "alice"
    assert {name: state[name] for name in own} == own
    assert "`shared=[...]`" in caplog.text


def test_a_parent_names_the_fields_that_it_shares(kiln, asked, caplog):
    parent = inside_a_parent(kiln.graph(shared=["expected"]))
    tool = parent.invoke(asked | {"name": "Alice", "expected": 514 / 12})["promoted_tool"]
    assert tool["name"].lower() != "alice" and tool["verification"] == "confirmed"
    assert "shared" not in caplog.text
    with pytest.raises(InputError, match="'tables'"):
        kiln.graph(shared=["table"])
