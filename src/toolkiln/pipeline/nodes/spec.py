"""Names and describes the tool, and lists the columns and tables that it needs."""

import re
from collections.abc import Sequence

from pydantic import ValidationError

from toolkiln.pipeline.asking import ask_about_question
from toolkiln.pipeline.generation import ToolSpec
from toolkiln.pipeline.step import Step
from toolkiln.question.linking import LinkedQuestion
from toolkiln.question.words import STOP_WORDS, words_of
from toolkiln.registry.names import safe_name

_LONGEST_DESCRIPTION = 200
_NAME_WORDS = 5
_SCHEMA = {
    "title": "ToolSpec",
    "type": "object",
    "properties": {"name": {"type": "string", "minLength": 3, "maxLength": 40}},
    "required": ["name"],
}


def spec(step: Step) -> str:
    request, intent = step.request, step.generation.intent
    question = step.question
    step.generation.spec = ToolSpec(
        name=request.name or _name(step, question),
        description=request.description or _description(request.query),
        columns=list(dict.fromkeys([*question.mentioned_columns, *(intent.columns if intent else ())])),
        tables=list(request.inputs.tables),
    )
    return "code"


def _name(step: Step, question: LinkedQuestion) -> str:
    words = [word for word in words_of(question.text) if word not in STOP_WORDS or word == "by"]
    from_question = _joined(words[:_NAME_WORDS])
    if step.request.code is not None:
        return from_question
    step.say("Specifying the tool")
    try:
        proposed = ToolSpec.model_validate(ask_about_question(step, "spec", _SCHEMA)).name
    except ValidationError:
        return from_question
    name = _joined(words_of(proposed)[: _NAME_WORDS + 1])
    return name if _is_descriptive(name, question) else from_question


def _is_descriptive(name: str, question: LinkedQuestion) -> bool:
    """Whether a name has several words, and none is a placeholder or a column that was not asked about."""
    words = set(words_of(name)) - STOP_WORDS
    asked = set(words_of(" ".join([question.text, *question.relevance()])))
    foreign = {"x", "y", *words_of(" ".join(question.columns))} - asked
    return len(words) > 1 and not (words & foreign and question.text.isascii())


def _joined(words: Sequence[str]) -> str:
    return safe_name(re.sub(r"_(by|of|and|for|in|per|with)$", "", "_".join(words)))


def _description(question: str) -> str:
    """The question, shortened. Clients' models read this, so it holds nothing that a cell could steer."""
    line = " ".join(question.split())
    if len(line) <= _LONGEST_DESCRIPTION:
        return line
    return line[: _LONGEST_DESCRIPTION - 1].rsplit(" ", 1)[0] + "…"
