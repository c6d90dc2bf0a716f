"""The ready node under parent graphs, and the two examples."""

import asyncio
import operator
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, TypedDict

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from pydantic import BaseModel

from examples import parent_agent, tool_node_loop
from toolkiln.integration import tool_generator_node

MEAN_AGE = "def run(df):\n    return df['age'].mean()"
THREAD = {"configurable": {"thread_id": "1"}}
EARLIER = {
    "tool_transcript": [{"tool": "earlier", "args": {}, "output": None}],
    "artifact_log": ["earlier.png"],
    "errors": ["earlier error"],
    "warnings": ["earlier warning"],
    "final_artifacts": {"report": "earlier.md"},
}


@pytest.fixture
def asked(people):
    return {"instruction": "What is the mean age?", "dataset_path": str(people)}


def steps(state):
    return [entry["tool"] for entry in state["tool_transcript"]]


async def test_each_entry_arrives_once_and_the_gap_clears(invoke, kiln, ollama, asked):
    ollama.script(MEAN_AGE)
    agent = parent_agent.build_agent(InMemorySaver(), kiln)
    state = await invoke(agent, asked | EARLIER, THREAD)
    generating = ["intent_extractor", "spec_generator", "validator", "executor", "promoter"]
    assert steps(state) == ["earlier", "interpret", *generating, "interpret"]
    tool = state["final_artifacts"]["promoted_tool"]
    assert state["artifact_log"] == ["earlier.png", tool["path"], tool["output_path"]]
    assert state["final_artifacts"]["report"] == "earlier.md"
    assert (state["errors"], state["warnings"][0]) == (["earlier error"], "earlier warning")
    assert max(Counter(state["warnings"]).values()) == 1
    assert any(step.values.get("capability_gap") for step in agent.get_state_history(THREAD))
    assert (state["capability_gap"], state["tool_gen_attempted"]) == (None, True)
    assert repr(514 / 12) in state["answer"]
    assert "def run" not in repr(state)

    again = await invoke(agent, asked | {"tool_gen_attempted": False}, THREAD)
    assert Counter(steps(again))["executor"] == 2
    assert Counter(steps(again))["promoter"] <= 2
    assert max(Counter(again["artifact_log"]).values()) == 1


async def test_a_failure_does_not_loop(invoke, kiln, ollama, asked):
    ollama.script("def run(df):\n    return df['age'].meen()")
    state = await invoke(parent_agent.build_agent(InMemorySaver(), kiln), asked | EARLIER, THREAD)
    assert Counter(steps(state))["intent_extractor"] == 1
    assert state["capability_gap"]["component"] == "tool_generator"
    assert state["answer"].startswith("No answer")
    assert len(state["errors"]) == len(set(state["errors"])) > 1
    assert state["final_artifacts"] == EARLIER["final_artifacts"]


async def test_cancelling_the_parent_stops_the_generation(kiln, ollama, asked):
    ollama.delay = 60
    task = asyncio.create_task(parent_agent.build_agent(kiln=kiln).ainvoke(asked))
    async with asyncio.timeout(30):
        while not ollama.requests:
            await asyncio.sleep(0.02)
        task.cancel()
        while not ollama.hang_ups:
            await asyncio.sleep(0.02)
    assert kiln.list_tools().total == 0


def test_the_node_asks_for_what_is_missing_and_returns_only_new_entries(kiln, ollama, asked):
    ollama.script(MEAN_AGE)
    parent = asked | EARLIER | {"instruction": "Write a report", "coverage": {"missing_info": ["Mean age"]}}
    command = tool_generator_node(goto="next", kiln=kiln)(parent)
    prompts = repr(ollama.requests)
    assert "Mean age" in prompts and "Write a report" not in prompts
    assert command.goto == "next"
    assert "earlier" not in repr([command.update.get(name) for name in list(EARLIER)[:4]])
    assert len(parent["tool_transcript"]) == 1


def test_an_unusable_state_or_set_up_is_a_gap_rather_than_a_crash(asked, monkeypatch):
    node = tool_generator_node(goto="next")
    update = node.invoke(asked | {"dataset_path": ""}).update
    assert "dataset_path" in update["capability_gap"]["reason"] and update["tool_gen_attempted"]
    monkeypatch.setenv("TOOLKILN_SANDBOX__MODE", "nonsense")
    assert "sandbox.mode" in node.invoke(asked).update["errors"][0]


class PlainModel(BaseModel):
    instruction: str
    dataset_path: str
    errors: list[str] = []


@dataclass
class PlainRecord:
    instruction: str
    dataset_path: str
    errors: list[str] = field(default_factory=list)


class ReducingDict(TypedDict):
    instruction: str
    dataset_path: str
    errors: Annotated[list[str], operator.add]


@pytest.mark.parametrize("schema", [PlainModel, PlainRecord, ReducingDict])
def test_other_kinds_of_parent_state_lose_and_repeat_nothing(kiln, schema):
    graph = StateGraph(schema).add_node(tool_generator_node(kiln=kiln)).add_edge(START, "tool_generator")
    state = graph.compile().invoke({"instruction": "Mean?", "dataset_path": "absent.csv", "errors": ["mine"]})
    assert len(state["errors"]) == 2
    assert state["errors"][0] == "mine" and "absent.csv" in state["errors"][1]


def test_the_parent_example_prints_progress_and_the_answer(kiln, ollama, people, capsys):
    ollama.script(MEAN_AGE)
    assert parent_agent.main(["What is the mean age?", str(people)], kiln) == 0
    printed = capsys.readouterr()
    assert repr(514 / 12) in printed.out and printed.err.count("\n") >= 3


def test_the_loop_example_shows_the_model_its_error(kiln, ollama, people):
    ollama.script("```python\ndf['agee'].max()\n```", "```python\ndf['age'].max()\n```")
    assert "value: 64" in tool_node_loop.answer("What is the highest age?", str(people), kiln)
    assert "Did you mean 'age'?" in ollama.requests[-1]["messages"][-1]["content"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("example", "reply"),
    [(parent_agent, MEAN_AGE), (tool_node_loop, "df.age.mean()")],
    ids=["parent", "loop"],
)
def test_the_examples_run_as_programs(ollama, people, example, reply):
    ollama.script(f"```python\n{reply}\n```")
    command = [sys.executable, Path(example.__file__), "What is the mean age?", people]
    assert "42.83333" in subprocess.run(command, capture_output=True, text=True, check=True).stdout
