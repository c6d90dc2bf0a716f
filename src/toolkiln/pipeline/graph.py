"""Wires the nodes into the LangGraph graph that the server, the command line and other agents all run."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from langchain_core.runnables import RunnableLambda
from langgraph.config import get_config, get_stream_writer
from langgraph.constants import CONFIG_KEY_CHECKPOINTER
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph

from toolkiln import errors
from toolkiln.pipeline.nodes.code import code
from toolkiln.pipeline.nodes.confirm import confirm
from toolkiln.pipeline.nodes.execute import execute
from toolkiln.pipeline.nodes.ground import ground
from toolkiln.pipeline.nodes.intent import intent
from toolkiln.pipeline.nodes.match import match
from toolkiln.pipeline.nodes.profile import profile
from toolkiln.pipeline.nodes.project import project
from toolkiln.pipeline.nodes.promote import promote
from toolkiln.pipeline.nodes.repair import repair
from toolkiln.pipeline.nodes.spec import spec
from toolkiln.pipeline.nodes.validate import validate
from toolkiln.pipeline.projection import public_fields
from toolkiln.pipeline.records import save_record
from toolkiln.pipeline.state import ToolGeneratorInput, ToolGeneratorOutput, ToolGeneratorState
from toolkiln.pipeline.step import Step
from toolkiln.pipeline.work import Failure, Work
from toolkiln.services import Services, shared_services
from toolkiln.sources.locate import open_inputs
from toolkiln.tools.cancel import Cancel, in_thread
from toolkiln.tools.long_integers import as_digits, packed, unpacked
from toolkiln.tools.reply import Progress, Reply, Request

Graph = CompiledStateGraph[ToolGeneratorState, None, ToolGeneratorInput, ToolGeneratorOutput]

# Each node and where it can lead. Any of them also leads to `project` when something fails.
_NODES: dict[str, tuple[Callable[[Step], str], list[str]]] = {
    "profile": (profile, ["match", "intent"]),
    "match": (match, ["intent"]),
    "intent": (intent, ["spec"]),
    "spec": (spec, ["code"]),
    "code": (code, ["validate"]),
    "validate": (validate, ["execute", "ground", "repair"]),
    "ground": (ground, ["execute", "repair"]),
    "repair": (repair, ["validate"]),
    "execute": (execute, ["confirm", "promote"]),
    "confirm": (confirm, ["confirm", "execute", "promote"]),
    "promote": (promote, []),
    "project": (project, []),
}


@dataclass(frozen=True)
class Wiring:
    """What a front inside Toolkiln hands to the graph."""

    services: Services | None = None
    cancel: Cancel | None = None
    on_progress: Callable[[Progress], None] | None = None


def build_graph(checkpointer: Any = None) -> Graph:
    """Each run uses the home and settings in force when it starts, and streams progress as custom events."""
    return compile_graph(Wiring(), checkpointer)


def compile_graph(wiring: Wiring, checkpointer: Any = None) -> Graph:
    builder = StateGraph(
        ToolGeneratorState, input_schema=ToolGeneratorInput, output_schema=ToolGeneratorOutput
    )
    for stage, (_, onward) in _NODES.items():
        builder.add_node(stage, _runnable(stage, wiring), input_schema=ToolGeneratorState)
        if stage != "project":
            builder.add_conditional_edges(stage, _next_stage, [*onward, "project"])
    builder.add_edge(START, "profile")
    builder.add_edge("project", END)
    return builder.compile(checkpointer=checkpointer, name="toolkiln")


def _next_stage(state: ToolGeneratorState) -> str:
    return str(state["toolkiln_work"]["next"])


def _runnable(stage: str, wiring: Wiring) -> RunnableLambda[Any, Any]:
    def run(state: ToolGeneratorState) -> ToolGeneratorState:
        return _advance(stage, state, wiring, wiring.cancel or Cancel())

    async def run_async(state: ToolGeneratorState) -> ToolGeneratorState:
        return await in_thread(lambda own: _advance(stage, state, wiring, wiring.cancel or own))

    return RunnableLambda(run, run_async, name=stage)


def _advance(stage: str, state: ToolGeneratorState, wiring: Wiring, cancel: Cancel) -> ToolGeneratorState:
    first = stage == "profile"
    work = (
        Work(question=str(state.get("user_query") or ""))
        if first
        else Work.model_validate(unpacked(state["toolkiln_work"]))
    )
    services, started = wiring.services, time.perf_counter()
    try:
        services = services or shared_services()
        if first:
            work.request = _request(state)
        if stage != "project":
            cancel.raise_if_requested()
        step = Step(stage, work, services, cancel, wiring.on_progress or _stream)
        work.next = _NODES[stage][0](step)
    except errors.ToolkilnError as error:
        public = next(kind for kind in type(error).__mro__ if kind.__module__ == errors.__name__)
        work.failure = work.failure or Failure(error=public.__name__, message=str(error))
        work.next = "project"
        if stage == "project":  # The settings themselves cannot be read.
            work.reply, work.next = Reply(status="rejected", reason=work.failure.message), END
    work.seconds[stage] = work.seconds.get(stage, 0) + time.perf_counter() - started
    if services:
        save_record(work, services.settings)
    update = public_fields(work, services.settings if services else None)
    if get_config()["configurable"].get(CONFIG_KEY_CHECKPOINTER):
        update = as_digits(update)
    # Inputs that are not cleared would steer the next question on this thread.
    return {**update, "toolkiln_work": packed(work.as_state()), "code": None, "toolkiln_request": None}


def _stream(progress: Progress) -> None:
    get_stream_writer()(progress.model_dump(mode="json"))


def _request(state: ToolGeneratorState) -> Request:
    if whole := state.get("toolkiln_request"):
        return Request.model_validate(unpacked(whole))
    inputs = open_inputs(state.get("data_path") or "")
    return Request(query=str(state.get("user_query") or ""), inputs=inputs, code=state.get("code"))
