"""Names and describes the tool from the question, and lists the columns and tables that it needs."""

import re

from toolkiln.pipeline.generation import ToolSpec
from toolkiln.pipeline.step import Step
from toolkiln.question.words import STOP_WORDS, words_of
from toolkiln.registry.names import safe_name

_LONGEST_DESCRIPTION = 200
_NAME_WORDS = 5


def spec(step: Step) -> str:
    request, intent = step.request, step.generation.intent
    columns = list(dict.fromkeys([*step.question.mentioned_columns, *(intent.columns if intent else ())]))
    step.generation.spec = ToolSpec(
        name=request.name or _name(request.query),
        description=request.description or _description(request.query),
        columns=columns,
        tables=list(request.inputs.tables),
    )
    return "code"


def _name(question: str) -> str:
    words = [word for word in words_of(question) if word not in STOP_WORDS or word == "by"]
    return safe_name(re.sub(r"_by$", "", "_".join(words[:_NAME_WORDS])))


def _description(question: str) -> str:
    """The question, shortened. Clients' models read this, so it holds nothing that a cell could steer."""
    line = " ".join(question.split())
    if len(line) <= _LONGEST_DESCRIPTION:
        return line
    return line[: _LONGEST_DESCRIPTION - 1].rsplit(" ", 1)[0] + "…"
