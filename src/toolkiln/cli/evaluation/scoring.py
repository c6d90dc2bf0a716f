"""Decides whether a result is right, by the rule that goes with the form of the known answer."""

import ast
import math
from typing import Any

from toolkiln.cli.evaluation.questions import Question
from toolkiln.toolcode.syntax import is_number
from toolkiln.tools.result import Result
from toolkiln.verify.values import all_atoms, atoms_of, labels_of

_MOST_NUMBERS = 300  # A result that dumps the table holds any number one likes.


def is_right(question: Question, result: Result) -> bool:
    if question.answers:
        return _has_named_values(question.answers, result)
    if question.answer is not None:
        return _is_the_answer(question, result)
    return _holds_everything(question, result)


def _holds_everything(question: Question, result: Result) -> bool:
    numbers = [float(atom) for atom in all_atoms(result) if isinstance(atom, int | float) and is_number(atom)]
    text = " ".join([*labels_of(result), *map(str, all_atoms(result))]).casefold()
    return (
        all(any(math.isclose(want, held, rel_tol=1e-3) for held in numbers) for want in question.numbers)
        and all(want.casefold() in text for want in question.texts)
        and (bool(result.plots) or not question.plot)
        and len(numbers) < _MOST_NUMBERS
    )


def _has_named_values(answers: list[tuple[str, Any]], result: Result) -> bool:
    values = result.values
    if len(answers) == 1 and len(values) == 1:
        values = {answers[0][0]: next(iter(values.values()))}
    return all(name in values and _equals_label(values[name], str(label)) for name, label in answers)


def _equals_label(value: Any, label: str) -> bool:
    wanted, held = _number(label), _number(value)
    if wanted is None or held is None:
        return str(value).strip().casefold() == label.strip().casefold()
    if "e" in label.lower():
        return math.isclose(held, wanted, rel_tol=1e-3)
    return abs(held - wanted) <= 0.5000001 * 10.0 ** -len(label.strip().partition(".")[2])


def _is_the_answer(question: Question, result: Result) -> bool:
    listed = isinstance(question.answer, list) or (question.type or "").startswith("list")
    wanted = _items(question.answer) if listed else [question.answer]
    offers = [list(atoms_of(value)) for value in result.values.values()] if len(result.values) == 1 else []
    for table in result.tables:
        if len(table.columns) <= 2:
            offers += [[row[index] for row in table.rows] for index in range(len(table.columns))]
    return any(_same_items(wanted, offer) for offer in offers)


def _items(answer: Any) -> list[Any]:
    if isinstance(answer, list):
        return answer
    try:
        return list(ast.literal_eval(answer))
    except (ValueError, SyntaxError, TypeError):
        return [item.strip(" '\"") for item in str(answer).strip("[]").split(",")]


def _same_items(wanted: list[Any], offer: list[Any]) -> bool:
    free = list(offer)
    for item in wanted:
        partner = next((index for index, held in enumerate(free) if _same_item(item, held)), None)
        if partner is None:
            return False
        del free[partner]
    return not free


def _same_item(wanted: Any, held: Any) -> bool:
    left, right = _number(wanted), _number(held)
    if left is not None and right is not None:
        return abs(left - right) <= 0.01
    return str(wanted).strip().casefold() == str(held).strip().casefold()


def _number(value: Any) -> float | None:
    try:
        number = None if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if number is not None and math.isfinite(number) else None
