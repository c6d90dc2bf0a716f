"""An analysis agent that hands Toolkiln the question it has no tool for.

    python examples/parent_agent.py "What is the mean age of smokers?" people.csv

It goes interpret -> reflect -> generate -> interpret -> reflect -> synthesise. Its own nodes are plain
functions, where yours would call a model.
"""

import argparse
import json
import operator
import sys
from typing import Annotated, Any, Literal

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, StateGraph
from pydantic import BaseModel, ConfigDict

from toolkiln import Kiln
from toolkiln.integration import tool_generator_node


class AnalysisState(BaseModel):
    model_config = ConfigDict(extra="forbid")

    instruction: str
    dataset_path: str
    coverage: dict[str, Any] = {}
    tool_gen_attempted: bool = False
    capability_gap: dict[str, Any] | None = None
    tool_transcript: Annotated[list[dict[str, Any]], operator.add] = []
    artifact_log: Annotated[list[str], operator.add] = []
    errors: Annotated[list[str], operator.add] = []
    warnings: Annotated[list[str], operator.add] = []
    final_artifacts: dict[str, Any] = {}
    answer: str = ""


def computed(state: AnalysisState) -> dict[str, Any] | None:
    """The generated tool's output, provided that it was accepted."""
    if not state.tool_gen_attempted or state.capability_gap:
        return None
    outputs = [entry["output"] for entry in state.tool_transcript if entry["tool"] == "executor"]
    return outputs[-1] if outputs else None


def interpret(state: AnalysisState) -> dict[str, Any]:
    coverage = {"missing_info": [] if computed(state) else [state.instruction]}
    return {"coverage": coverage, "tool_transcript": [{"tool": "interpret", "args": {}, "output": coverage}]}


def reflect(state: AnalysisState) -> dict[str, Any]:
    if state.coverage["missing_info"] and not state.tool_gen_attempted:
        return {"capability_gap": {"component": "reflect", "reason": "No tool answers this."}}
    return {}


def after_reflecting(state: AnalysisState) -> Literal["generate", "synthesise"]:
    # Without `tool_gen_attempted`, a question that cannot be answered would go round for ever.
    return "generate" if state.capability_gap and not state.tool_gen_attempted else "synthesise"


def synthesise(state: AnalysisState) -> dict[str, Any]:
    if state.capability_gap:
        return {"answer": f"No answer: {state.capability_gap['reason']}"}
    lines = [json.dumps(computed(state), ensure_ascii=False)]
    lines += [f"Warning: {warning}" for warning in state.warnings]
    lines += [f"File: {path}" for path in state.artifact_log]
    return {"answer": "\n".join(lines)}


def build_agent(checkpointer: Any = None, kiln: Kiln | None = None) -> Any:
    graph = StateGraph(AnalysisState)
    graph.add_node(interpret)
    graph.add_node(reflect)
    graph.add_node("generate", tool_generator_node(goto="interpret", kiln=kiln), destinations=("interpret",))
    graph.add_node(synthesise)
    graph.add_edge(START, "interpret")
    graph.add_edge("interpret", "reflect")
    graph.add_conditional_edges("reflect", after_reflecting)
    graph.add_edge("synthesise", END)
    return graph.compile(checkpointer)


def main(argv: list[str] | None = None, kiln: Kiln | None = None) -> int:
    parser = argparse.ArgumentParser(description="Answer a question about a table.")
    parser.add_argument("question")
    parser.add_argument("file")
    given = parser.parse_args(argv)
    agent = build_agent(InMemorySaver(), kiln)
    config = {"configurable": {"thread_id": "example"}}
    request = {"instruction": given.question, "dataset_path": given.file}
    for _, progress in agent.stream(request, config, stream_mode="custom", subgraphs=True):
        print(f"{progress['stage']}: {progress['message']}", file=sys.stderr)
    state = agent.get_state(config).values
    print(state["answer"])
    return 1 if state["capability_gap"] else 0


if __name__ == "__main__":
    sys.exit(main())
