"""Scores a peer's answer by Toolkiln's rules, and then more kindly, since peers often answer in prose."""

import re
from typing import Any

from toolkiln.cli.evaluation.questions import Question
from toolkiln.cli.evaluation.scoring import is_right
from toolkiln.tools.result import Plot, Result, Table
from toolkiln.verify.values import all_atoms

_NUMBER = re.compile(r"-?\d+(?:,\d{3})*(?:\.\d+)?(?:e-?\d+)?")
_TRUTHS = {"yes": True, "true": True, "no": False, "false": False}


def peer_is_right(question: Question, answer: Any, chart: bool) -> bool:
    result = _as_result(answer)
    result.plots = [Plot(path="")] if chart else []
    if is_right(question, result):
        return True
    parts = [part for atom in all_atoms(result) for part in _parts(atom)]
    if question.answers:  # Any name will do.
        return all(
            any(_holds(question, {"answers": [pair]}, part) for part in parts) for pair in question.answers
        )
    if question.answer is not None:
        listed = [[part for part in parts if isinstance(part, kind)] for kind in (str, float)]
        offers = listed if (question.type or "").startswith("list") else parts
        return any(_holds(question, {}, offer) for offer in offers)
    return is_right(question, result.model_copy(update={"values": {**result.values, "parts": parts}}))


def _holds(question: Question, known: dict[str, Any], value: Any) -> bool:
    return is_right(question.model_copy(update=known), Result(values={"value": value}))


def _as_result(answer: Any) -> Result:
    if isinstance(answer, dict) and set(answer) == {"table"}:
        table = answer["table"]
        return Result(tables=[Table(name="result", total_rows=len(table["rows"]), **table)])
    return Result(values=answer if isinstance(answer, dict) else {"value": answer})


def _parts(atom: Any) -> list[Any]:
    """What a sentence may be giving as its answer: each number, listed item, or yes or no."""
    if not isinstance(atom, str):
        return [atom]
    numbers = [float(number.replace(",", "")) for number in _NUMBER.findall(atom)]
    items = re.split(r"[,\[\]]|\band\b", re.split(r":|\b(?:is|are)\b", atom)[-1])
    truths = [_TRUTHS[word] for word in re.findall(r"[a-z]+", atom.casefold())[:1] if word in _TRUTHS]
    return [*numbers, *filter(None, (item.strip(" .'\"") for item in items)), *truths]
