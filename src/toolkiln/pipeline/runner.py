"""Runs the graph for one request. LangGraph takes seconds to import, so it is loaded only when needed."""

from collections.abc import Callable
from os import PathLike
from typing import Any
from uuid import uuid4

from toolkiln import errors
from toolkiln.pipeline.nodes.match import reuse_tool
from toolkiln.pipeline.nodes.profile import check_request
from toolkiln.pipeline.step import Step
from toolkiln.pipeline.work import Work
from toolkiln.services import Services
from toolkiln.tools.cancel import Cancel
from toolkiln.tools.long_integers import packed, unpacked
from toolkiln.tools.reply import Progress, Reply, Request


def try_reuse(request: Request, services: Services, cancel: Cancel | None = None) -> Reply | None:
    """The answer of a tool that fits, found without a model. Also refuses a bad request at once."""
    check_request(request)
    if not request.reuse or request.code is not None:
        return None
    work = Work(request=request)
    reuse_tool(Step("match", work, services, cancel or Cancel(), lambda _: None), ask=None)
    return work.reply


def generate(
    request: Request,
    services: Services,
    *,
    on_progress: Callable[[Progress], None] | None = None,
    cancel: Cancel | None = None,
    checkpointer: Any = None,
    thread_id: str | None = None,
) -> Reply:
    """A rejection is a reply; a fault in the input or set-up is raised. A checkpointed thread resumes."""
    config: Any = {"configurable": {"thread_id": thread_id or uuid4().hex}}
    resuming = checkpointer is not None and checkpointer.get_tuple(config) is not None
    if not resuming and (reused := try_reuse(request, services, cancel)):
        return reused

    from toolkiln.pipeline.graph import Wiring, compile_graph
    from toolkiln.pipeline.tracing import tracing

    graph = compile_graph(Wiring(services, cancel, on_progress), checkpointer)
    given: Any = {
        "user_query": request.query,
        "data_path": str(request.inputs.data.path),
        "toolkiln_request": packed(request.model_dump(mode="json")),
    }
    # Not streamed: LangGraph would then run nodes in a thread that Ctrl-C cannot interrupt.
    with tracing(services.settings.logging.langsmith):
        state = graph.invoke(
            None if resuming else given,
            config,
            output_keys=["toolkiln_work"],
            durability="sync" if checkpointer else None,
        )
    work = Work.model_validate(unpacked(state["toolkiln_work"]))
    assert work.reply is not None
    if work.failure and work.reply.status != "cancelled":
        raise getattr(errors, work.failure.error)(work.failure.message)
    return work.reply


def run_pipeline(
    user_query: str, data_path: str | PathLike[str], thread_id: str | None = None
) -> dict[str, Any]:
    """The final state for one question. Failures are in its `errors`, not raised."""
    from toolkiln.pipeline.graph import build_graph

    config: Any = {"configurable": {"thread_id": thread_id or uuid4().hex}}
    return dict(build_graph().invoke({"user_query": user_query, "data_path": str(data_path)}, config))
