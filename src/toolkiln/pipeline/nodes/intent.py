"""Finds the columns that the question needs, with the reasoning model where its words do not say."""

from pydantic import ValidationError

from toolkiln.pipeline.asking import ask_about_question, has_remote_model
from toolkiln.pipeline.step import Step
from toolkiln.pipeline.work import Intent
from toolkiln.prompts.table_view import MOST_COLUMNS

_MOST_PICKED = 6
_MOST_OFFERED = 400


def intent(step: Step) -> str:
    reading = step.reading
    columns = [name for mention in reading.mentions for name in mention.columns]
    if step.request.code is None:
        step.say("Working out what the question needs")
        # The pick decides which columns of a wide table are shown, and which labels a remote model sees.
        if not columns or len(reading.columns) > MOST_COLUMNS or has_remote_model(step):
            columns = _picked_by_model(step) or columns
    step.work.intent = Intent(columns=list(dict.fromkeys(columns)), calculations=reading.concepts)
    if step.request.code is None and (choices := reading.group_choices):
        step.work.group = choices[0]
    return "spec"


def _picked_by_model(step: Step) -> list[str]:
    reading = step.reading
    offered = sorted(reading.columns, key=lambda name: -reading.related.get(name, 0))[:_MOST_OFFERED]
    # A small model fills the list to its limit, and every name costs time.
    most = min(_MOST_PICKED, max(2, sum(share >= 0.5 for share in reading.related.values())))
    schema = {
        "title": "Intent",
        "type": "object",
        "properties": {"columns": {"type": "array", "items": {"enum": offered}, "maxItems": most}},
        "required": ["columns"],
    }
    try:
        picked = Intent.model_validate(ask_about_question(step, "intent", schema)).columns
    except ValidationError:
        return []  # The intent only advises, so a garbled one is no reason to stop.
    return [name for name in picked if name in reading.columns]
