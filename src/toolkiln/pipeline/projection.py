"""Converts between the graph's state and the `Work` that nodes use, and derives the output fields."""

from typing import Any

from toolkiln.pipeline.state import Json, ToolGeneratorOutput, ToolGeneratorState, WorkingState
from toolkiln.pipeline.work import Work
from toolkiln.settings import Settings
from toolkiln.tools.long_integers import packed, unpacked

_WORKING_FIELDS = set(WorkingState.__annotations__) - {"record_id"}


def load_work(state: ToolGeneratorState) -> Work:
    fields = {name: unpacked(value) for name, value in state.items() if name in _WORKING_FIELDS}
    tool = state["promoted_tool"]
    return Work.model_validate(
        {
            **fields,
            "id": state["record_id"],
            "question": str(state.get("user_query") or ""),
            "intent": state["extracted_intent"],
            "spec": state["tool_spec"],
            "tool_path": tool and tool["path"],
        }
    )


def working_fields(work: Work) -> dict[str, Any]:
    """The parts of the work that no output field holds exactly."""
    return {"record_id": work.id, **packed(work.model_dump(mode="json", include=_WORKING_FIELDS))}


def output_fields(work: Work, settings: Settings | None) -> ToolGeneratorOutput:
    """Includes the empty fields, so that a thread keeps nothing of its last question."""
    attempt, reply = work.main_attempt, work.reply
    result = reply.result if reply else work.staged and work.staged.result
    errors = [reply.reason] if reply and reply.reason else []
    finished = work.next_stage == "__end__"
    state = ToolGeneratorOutput(
        extracted_intent={"question": work.question, **work.intent.model_dump()} if work.intent else None,
        has_gap=not (reply and reply.status == "reused"),
        tool_spec=work.spec.model_dump() if work.spec else None,
        generated_code=work.staged.source if work.staged else attempt.code if attempt else None,
        validation_result=_validation(work),
        repair_attempts=work.repairs,
        execution_output=result.model_dump(mode="json") if result else None,
        promoted_tool=_promoted(work, settings),
        errors=errors,
        messages=[{"role": "assistant", "content": _message(work)}] if finished else [],
    )
    tool = state["promoted_tool"]
    plots = [plot.path for plot in result.plots] if result else []
    paths = [work.tool_path, reply.record_path if reply else None, *plots]
    gap = {
        "component": "tool_generator",
        "extracted_intent": state["extracted_intent"],
        "reason": " ".join(errors),
    }
    artifact = tool and {key: tool[key] for key in ("name", "path", "registry_path", "output_path")}
    state["projected_tool_transcript"] = (finished and _transcript(work, state)) or None
    state["projected_artifact_log"] = [path for path in paths if path and finished] or None
    state["projected_errors"] = errors or None
    state["projected_warnings"] = (finished and _warnings(work)) or None
    state["projected_capability_gap"] = gap if finished and tool is None else None
    state["projected_final_artifacts"] = {"promoted_tool": artifact} if artifact else None
    return state


def _validation(work: Work) -> Json | None:
    attempt = work.main_attempt
    if attempt is None or not attempt.checks:
        return None
    checks = [check.model_dump() for check in attempt.checks]
    return {"success": attempt.runs, "checks": checks, "errors": attempt.problems}


def _promoted(work: Work, settings: Settings | None) -> Json | None:
    if work.reply is None or work.reply.tool is None or settings is None:
        return None
    return {
        "name": work.reply.tool.name,
        "version": work.reply.tool.version,
        "status": work.reply.status,
        "verification": work.reply.verification,
        "path": work.tool_path,
        "registry_path": str(settings.registry_listing),
        "output_path": work.reply.record_path,
    }


def _transcript(work: Work, state: ToolGeneratorOutput) -> list[Json]:
    """Holds no source code, which would only fill the parent's context."""
    reply = work.reply
    data_path = reply.data_path if reply else None
    output = state["execution_output"]
    steps = [
        ("intent_extractor", {"query": work.question, "data_path": data_path}, state["extracted_intent"]),
        ("spec_generator", {"intent": state["extracted_intent"]}, state["tool_spec"]),
        ("validator", {"repair_attempts": work.repairs}, state["validation_result"]),
        (
            "executor",
            {"data_path": data_path, "arguments": reply.arguments if reply else None},
            output and {**output, "verification": reply.verification if reply else None},
        ),
        ("promoter", {"name": reply.tool.name if reply and reply.tool else None}, state["promoted_tool"]),
    ]
    return [{"tool": tool, "args": args, "output": result} for tool, args, result in steps if result]


def _warnings(work: Work) -> list[str]:
    reply = work.reply
    if reply is None or reply.result is None:
        return []
    doubts = [check.detail for check in reply.checks if not check.passed]
    doubts += [f"Another solution gave: {other.summary}" for other in reply.alternatives]
    if reply.verification == "unconfirmed":
        doubts.insert(
            0, f"The answer is unconfirmed. {reply.evidence.detail if reply.evidence else ''}".strip()
        )
    return [*reply.result.warnings, *doubts]


def _message(work: Work) -> str:
    reply = work.reply
    assert reply is not None
    if reply.result is None or reply.tool is None:
        return f"No tool was made. {reply.reason}"
    return f"{reply.result.summary} ({reply.verification}; {reply.status} the tool {reply.tool.name})"
