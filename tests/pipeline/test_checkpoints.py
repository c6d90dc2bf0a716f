"""What a checkpointer holds of a run, and what becomes of a checkpoint that the first release wrote."""

import json
import shutil
from pathlib import Path

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph

from toolkiln.pipeline import ToolGeneratorState
from toolkiln.sources.locate import open_inputs
from toolkiln.tools.reply import Request

# The release was asked "What is the mean price?", and was killed just before `confirm`.
(RELEASED,) = (Path(__file__).parents[1] / "release/format_1/home/jobs/checkpoints").glob("*.sqlite")
THREAD = {"configurable": {"thread_id": RELEASED.stem}}
MEAN_AGE = "def run(df):\n    return df['age'].mean()"


@pytest.fixture
def asked(people):
    return {"user_query": "What is the mean age?", "data_path": str(people), "code": MEAN_AGE}


@pytest.fixture
def released(tmp_path):
    with SqliteSaver.from_conn_string(shutil.copy(RELEASED, tmp_path)) as saver:
        assert saver.get(THREAD)["channel_values"]["toolkiln_work"]["next"] == "confirm"
        yield saver


def test_a_checkpoint_holds_named_fields_of_plain_json(kiln, asked):
    graph = kiln.graph(InMemorySaver())
    graph.invoke(asked | {"code": "def run(df):\n    return 2**70 + len(df)"}, THREAD)
    state = json.loads(json.dumps(graph.get_state(THREAD).values))
    assert set(state) == set(ToolGeneratorState.__annotations__)
    assert state["request"]["query"] == asked["user_query"]
    assert [attempt["purpose"] for attempt in state["attempts"]] == ["supplied"]
    assert list(state["reply"]["result"]["values"].values()) == [{"$long_integer": str(2**70 + 12)}]


def test_a_nodes_update_holds_only_what_it_changed(kiln, asked):
    events = kiln.graph().stream(asked, stream_mode="updates")
    updates = {stage: set(update) for event in events for stage, update in event.items()}
    assert updates["spec"] == {"tool_spec", "next_stage", "timings"}
    assert updates["code"] == {"attempts", "generated_code", "next_stage", "timings"}


def test_a_parents_keys_neither_reach_the_working_fields_nor_are_changed(kiln, asked):
    own = {"request": "mine", "attempts": 3, "reply": "mine", "failure": "mine", "record_id": "mine"}
    parent = StateGraph(ToolGeneratorState).add_node("child", kiln.graph()).add_edge(START, "child").compile()
    state = parent.invoke(asked | own)
    assert state["promoted_tool"]["status"] == "promoted"
    assert {name: state[name] for name in own} == own
    assert "staged" not in state


def test_a_job_that_the_release_checkpointed_starts_again_from_its_request(kiln, people, released):
    request = Request(query="What is the mean age?", inputs=open_inputs(people), code=MEAN_AGE)
    events = []
    reply = kiln.answer(request, on_progress=events.append, checkpointer=released, thread_id=RELEASED.stem)
    assert events[0].stage == "profile"
    assert list(reply.result.values.values()) == [514 / 12]


def test_a_thread_that_the_release_left_unfinished_ends_in_an_error(kiln, released):
    state = kiln.graph(released).invoke(None, THREAD)
    assert "earlier version of Toolkiln" in state["projected_capability_gap"]["reason"]
    assert state["errors"] and state["execution_output"] is None


def test_a_thread_of_the_release_takes_a_new_question(kiln, asked, released):
    state = kiln.graph(released).invoke(asked, THREAD)
    assert list(state["execution_output"]["values"].values()) == [514 / 12]
