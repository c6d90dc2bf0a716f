"""Names the tool and states what its code has to take and give."""

import re
from collections.abc import Sequence

from pydantic import ValidationError

from toolkiln.pipeline.asking import ask_about_question
from toolkiln.pipeline.step import Step
from toolkiln.pipeline.work import ToolSpec
from toolkiln.question import Reading
from toolkiln.question.words import FUNCTION_WORDS, words_of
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
    request, reading = step.request, step.reading
    named = [name for mention in reading.mentions for name in mention.columns]
    step.work.spec = ToolSpec(
        name=request.name or _name(step),
        description=request.description or _description(request.query),
        columns=list(dict.fromkeys([*named, *(step.work.intent.columns if step.work.intent else ())])),
        tables=list(request.inputs.tables),
        keys=reading.keys,
        chart=reading.wants_chart,
    )
    return "code"


def _name(step: Step) -> str:
    words = [word for word in words_of(step.request.query) if word not in FUNCTION_WORDS or word == "by"]
    from_question = _joined(words[:_NAME_WORDS])
    if step.request.code is not None:
        return from_question
    step.say("Specifying the tool")
    try:
        proposed = ToolSpec.model_validate(ask_about_question(step, "spec", _SCHEMA)).name
    except ValidationError:
        return from_question
    name = _joined(words_of(proposed)[: _NAME_WORDS + 1])
    return name if _describes(name, step.reading) else from_question


def _describes(name: str, reading: Reading) -> bool:
    """Clients choose a tool by its name, so it may not be one word, a placeholder or another column."""
    words = set(words_of(name)) - FUNCTION_WORDS
    asked = {*words_of(reading.question), *(word for column in reading.related for word in words_of(column))}
    foreign = {"x", "y", *(word for column in reading.columns for word in words_of(column))} - asked
    return len(words) > 1 and not (words & foreign and reading.question.isascii())


def _joined(words: Sequence[str]) -> str:
    return safe_name(re.sub(r"_(by|of|and|for|in|per|with)$", "", "_".join(words)))


def _description(question: str) -> str:
    """The user's own words. Every client's model reads this, so nothing a cell could steer goes in."""
    line = re.sub(r"\s+", " ", re.split(r"(?<!\w)@\w+\[", question)[0] or question).strip()
    return (
        line
        if len(line) <= _LONGEST_DESCRIPTION
        else line[: _LONGEST_DESCRIPTION - 1].rsplit(" ", 1)[0] + "…"
    )
