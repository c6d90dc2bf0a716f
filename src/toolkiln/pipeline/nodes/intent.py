"""Finds the columns that the question needs, with the reasoning model where a prompt cannot show them all."""

from pydantic import ValidationError

from toolkiln.pipeline.asking import ask_about_question
from toolkiln.pipeline.conversation import detail_of, has_remote_model
from toolkiln.pipeline.generation import Intent
from toolkiln.pipeline.step import Step
from toolkiln.question.linking import LinkedQuestion

_MOST_PICKED = 6
_MOST_OFFERED = 400


def intent(step: Step) -> str:
    question = step.question
    columns = question.mentioned_columns
    if step.request.code is None:
        step.say("Working out what the question needs")
        # The pick decides which columns of a wide table are shown, and which labels a remote model sees.
        widest = max(len(profile.columns) for profile in step.profiles.values())
        if widest > detail_of(step, "coding").columns or has_remote_model(step):
            columns = _picked_by_model(step, question) or columns
    step.generation.intent = Intent(columns=list(dict.fromkeys(columns)))
    return "spec"


def _picked_by_model(step: Step, question: LinkedQuestion) -> list[str]:
    relevance = question.relevance()
    offered = sorted(question.columns, key=lambda name: -relevance.get(name, 0))[:_MOST_OFFERED]
    schema = {
        "title": "Intent",
        "type": "object",
        "properties": {"columns": {"type": "array", "items": {"enum": offered}, "maxItems": _MOST_PICKED}},
        "required": ["columns"],
    }
    try:
        picked = Intent.model_validate(ask_about_question(step, "intent", schema)).columns
    except ValidationError:
        return []  # The intent only advises, so a garbled one is no reason to stop.
    return [name for name in picked if name in question.columns]
