"""The graph's state, as other LangGraph agents see it. It is plain JSON, so any checkpointer holds it."""

from typing import Any, TypedDict

Json = dict[str, Any]


class Question(TypedDict, total=False):
    user_query: str
    data_path: str


class ToolGeneratorInput(Question, total=False):
    code: str | None
    toolkiln_request: Json | None  # The whole request, from callers that give more than the three above.


class ToolGeneratorOutput(Question, total=False):
    extracted_intent: Json | None
    has_gap: bool
    tool_spec: Json | None
    generated_code: str | None
    validation_result: Json | None
    repair_attempts: int
    execution_output: Json | None
    promoted_tool: Json | None
    errors: list[str]
    messages: list[Json]
    projected_tool_transcript: list[Json] | None
    projected_artifact_log: list[str] | None
    projected_errors: list[str] | None
    projected_warnings: list[str] | None
    projected_capability_gap: Json | None
    projected_final_artifacts: Json | None


class ToolGeneratorState(ToolGeneratorInput, ToolGeneratorOutput, total=False):
    toolkiln_work: Json  # Private to the nodes.
