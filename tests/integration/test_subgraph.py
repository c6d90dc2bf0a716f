"""The subgraph's state and projection, as a host sees them."""

import json
import operator
from pathlib import Path
from typing import Annotated, TypedDict

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph

from toolkiln.integration import apply_child_output, build_child_input
from toolkiln.pipeline import ToolGeneratorState, run_pipeline

MEAN_AGE = "def run(df):\n    return {'mean_age': df['age'].mean()}  # source marker"
STEPS = ["intent_extractor", "spec_generator", "validator", "executor", "promoter"]
EXPOSED = {
    "user_query", "data_path", "code", "extracted_intent", "has_gap", "tool_spec", "generated_code",
    "validation_result", "repair_attempts", "execution_output", "promoted_tool", "errors", "messages",
}  # fmt: skip
PROJECTED = ["tool_transcript", "artifact_log", "errors", "warnings", "capability_gap", "final_artifacts"]


@pytest.fixture
def graph(kiln):
    return kiln.graph()


@pytest.fixture
def asked(people):
    return {"user_query": "What is the mean age?", "data_path": str(people)}


def projection(state):
    projected = {name: state[f"projected_{name}"] for name in PROJECTED}
    assert all(value is None or value for value in projected.values()), "an empty field is None"
    text = json.dumps(projected)
    assert "def run" not in text and "source marker" not in text
    return projected


def assert_gap(projected, words):
    gap = projected["capability_gap"]
    assert set(gap) == {"component", "extracted_intent", "reason"}
    assert gap["component"] == "tool_generator" and words in gap["reason"]
    assert projected["errors"] and all(isinstance(error, str) for error in projected["errors"])
    assert projected["final_artifacts"] is None


def test_the_state_has_the_documented_fields():
    assert EXPOSED | {f"projected_{name}" for name in PROJECTED} <= set(ToolGeneratorState.__annotations__)


async def test_a_new_tool_is_projected_and_then_reused(invoke, graph, ollama, asked):
    ollama.script(MEAN_AGE)
    state = await invoke(graph, asked)
    assert EXPOSED - {"code"} <= set(state)
    assert (state["has_gap"], state["repair_attempts"], state["errors"]) == (True, 0, [])
    assert "def run" in state["generated_code"]
    assert all(
        state[name] for name in ("extracted_intent", "tool_spec", "validation_result", "promoted_tool")
    )

    projected = projection(state)
    transcript = projected["tool_transcript"]
    assert [entry["tool"] for entry in transcript] == STEPS
    assert all(set(entry) == {"tool", "args", "output"} for entry in transcript)
    assert repr(514 / 12) in json.dumps(transcript[3]["output"])
    assert (projected["capability_gap"], projected["errors"]) == (None, None)
    tool = projected["final_artifacts"]["promoted_tool"]
    assert set(tool) == {"name", "path", "registry_path", "output_path"}
    assert "def run" in Path(tool["path"]).read_text()
    assert tool["name"] in Path(tool["registry_path"]).read_text()
    assert repr(514 / 12) in Path(tool["output_path"]).read_text()
    assert projected["artifact_log"] == [tool["path"], tool["output_path"]]

    ollama.requests.clear()
    again = await invoke(graph, asked)
    reused = projection(again)
    assert (again["has_gap"], ollama.requests, reused["capability_gap"]) == (False, [], None)
    assert repr(514 / 12) in json.dumps(reused["tool_transcript"])
    assert reused["final_artifacts"]["promoted_tool"]["path"] == tool["path"]
    assert all(Path(path).is_file() for path in reused["artifact_log"])


@pytest.mark.slow
def test_the_callers_code_needs_no_model_and_its_charts_and_warnings_are_projected(graph, ollama, tmp_path):
    path = tmp_path / "gaps.csv"
    path.write_text("name,age\nAda,23\nBen,\nCy,52\nDi,36\n")
    code = "def run(df):\n    return df['age'].plot.hist()"
    projected = projection(graph.invoke({"user_query": "Plot age", "data_path": str(path), "code": code}))
    assert ollama.requests == []
    assert [Path(path).suffix for path in projected["artifact_log"]] == [".py", ".json", ".png"]
    assert any("missing" in warning for warning in projected["warnings"])


async def test_a_rejection_is_a_gap(invoke, graph, ollama, asked):
    ollama.script("def run(df):\n    return df['age'].meen()  # source marker")
    state = await invoke(graph, asked)
    projected = projection(state)
    assert_gap(projected, "meen")
    assert projected["capability_gap"]["extracted_intent"] == state["extracted_intent"]
    assert state["repair_attempts"] >= 1
    assert "promoter" not in [entry["tool"] for entry in projected["tool_transcript"]]


@pytest.mark.parametrize(
    "line",
    [
        "return df['age'].mean(  # source marker",
        "import socket  # source marker",
        "return 42  # source marker",
    ],
)
def test_rejected_source_stays_out_of_the_projection(graph, asked, line):
    assert_gap(projection(graph.invoke(asked | {"code": f"def run(df):\n    {line}"})), "")


async def test_the_graph_can_be_a_parents_node_without_repeating_its_errors(invoke, graph):
    class Parent(TypedDict):
        user_query: str
        data_path: str
        errors: Annotated[list[str], operator.add]
        projected_capability_gap: dict | None

    parent = StateGraph(Parent).add_node("child", graph).add_edge(START, "child").compile()
    state = await invoke(parent, {"user_query": "Mean?", "data_path": "absent.csv", "errors": ["mine"]})
    assert state["errors"] == ["mine", state["projected_capability_gap"]["reason"]]


async def test_faults_in_the_input_or_the_set_up_are_projected(invoke, graph, ollama, asked):
    assert_gap(projection(await invoke(graph, asked | {"data_path": "absent.csv"})), "absent.csv")
    assert_gap(projection(await invoke(graph, asked | {"user_query": " "})), "question")
    ollama.models.clear()
    state = await invoke(graph, asked)
    assert_gap(projection(state), "model")
    assert state["repair_attempts"] == 0


def test_settings_that_cannot_be_read_are_projected(monkeypatch, people):
    monkeypatch.setenv("TOOLKILN_SANDBOX__MODE", "nonsense")
    assert_gap(projection(run_pipeline("What is the mean age?", str(people))), "sandbox.mode")


@pytest.mark.slow
def test_a_second_question_on_one_thread_starts_afresh(kiln, ollama, asked):
    graph = kiln.graph(InMemorySaver())
    config = {"configurable": {"thread_id": "1"}}
    assert graph.invoke(asked | {"data_path": "absent.csv"}, config)["projected_errors"]
    first = projection(graph.invoke(asked | {"code": MEAN_AGE}, config))
    assert (first["errors"], first["capability_gap"]) == (None, None)
    ollama.script("def run(df):\n    return df['bmi'].max()")
    second = projection(graph.invoke(asked | {"user_query": "What is the highest bmi?"}, config))
    assert [entry["tool"] for entry in second["tool_transcript"]] == STEPS
    assert "33.0" in json.dumps(second["tool_transcript"][3]["output"])


async def test_progress_is_streamed(graph, asked):
    request = asked | {"code": MEAN_AGE}
    for events in (
        list(graph.stream(request, stream_mode="custom")),
        [event async for event in graph.astream(request, stream_mode="custom")],
    ):
        assert len({event["stage"] for event in events}) >= 3
        assert all(event["message"] for event in events)


@pytest.mark.slow
def test_a_plain_caller_needs_only_the_adapters(ollama, people):
    ollama.script(MEAN_AGE)
    parent = {"instruction": "What is the mean age?", "dataset_path": people, "capability_gap": {"a": 1}}
    apply_child_output(run_pipeline(**build_child_input(parent), thread_id="1"), parent)
    assert [entry["tool"] for entry in parent["tool_transcript"]] == STEPS
    assert parent["capability_gap"] is None
