"""Seeks independent evidence: the caller's known answer, or a majority among separately written solutions."""

import ast
import re

from toolkiln.errors import ModelError
from toolkiln.pipeline.asking import write_code
from toolkiln.pipeline.generation import Attempt
from toolkiln.pipeline.review import review
from toolkiln.pipeline.step import Step
from toolkiln.question.linking import LinkedQuestion
from toolkiln.toolcode.syntax import called_name
from toolkiln.tools.result import Result
from toolkiln.verify.agreement import agree
from toolkiln.verify.checks.expected import unexpected_answer
from toolkiln.verify.values import all_atoms, identical
from toolkiln.wording import listed

MOST_TRIES = 3
_ENOUGH_VOTERS = 3
_FILTERS = ("query", "isin", "between", "contains", "eq", "ne", "lt", "le", "gt", "ge")
_PERTURBATIONS = ("shuffled", "resampled")


def confirm(step: Step) -> str:
    """Makes at most one model call and comes back for more, so that a checkpoint holds each call."""
    generation = step.generation
    assert generation.chosen is not None
    chosen = generation.attempts[generation.chosen]
    if not chosen.clean:
        return _unconfirmed(step, "A check failed.")
    if step.request.expected is not None:
        if unexpected_answer not in step.checks:
            return _unconfirmed(step, "The checks in use do not compare the result with `expected`.")
        generation.confirmed_by = "The result holds the answer that the caller expected."
        return "promote"
    if chosen.purpose == "supplied":
        return _unconfirmed(step, "The code was supplied without an `expected` answer.")
    if not step.services.settings.validation.confirm:
        return _unconfirmed(step, "No second solution was sought (`validation.confirm` is off).")

    if chosen.result and chosen.result.plots and not all_atoms(chosen.result):
        return _unconfirmed(step, "The result is only a chart, with no figures to compare.")

    if _counts_every_row(step, chosen):
        return _unconfirmed(
            step, "The answer is the number of all rows, which a broken filter would give too."
        )

    step.say("Writing an independent solution to confirm the answer")
    try:
        other = write_code(step, "independent")
    except ModelError as error:
        return _unconfirmed(step, f"The model failed before a second solution was written. {error}")
    review(step, other)
    generation.attempts.append(other)
    if other.clean and (winner := _agreeing_attempt(step, other)) is not None:
        return _agreed(step, winner)
    if other.clean:
        generation.disagreeing.append(len(generation.attempts) - 1)
    tries = sum(attempt.purpose == "independent" for attempt in generation.attempts)
    if tries < MOST_TRIES and len(generation.disagreeing) + 1 < _ENOUGH_VOTERS:
        return "confirm"
    if generation.disagreeing:
        return _unconfirmed(step, "Independent solutions did not agree with it, and there was no majority.")
    return _unconfirmed(step, "No second solution passed the checks.")


def _counts_every_row(step: Step, attempt: Attempt) -> bool:
    """Whether a filtering solution gives the number of all rows, as any filter that did nothing would."""
    result = attempt.result
    if not (attempt.columns_used and result and all_atoms(result) == [result.rows_read]):
        return False
    nodes = ast.walk(ast.parse(attempt.code or ""))
    filters = any(isinstance(node, ast.Compare) or called_name(node) in _FILTERS for node in nodes)
    return filters or bool(re.search(r"\d", step.request.query))


def _agreeing_attempt(step: Step, newest: Attempt) -> int | None:
    """The index of an earlier attempt that agrees with the newest, if there is one."""
    generation = step.generation
    assert generation.chosen is not None
    voters = [generation.chosen, *generation.disagreeing]
    return next((index for index in voters if _same_answer(step, generation.attempts[index], newest)), None)


def _same_answer(step: Step, left: Attempt, right: Attempt) -> bool:
    assert left.code and right.code and left.result and right.result
    if not agree(left.result, right.result):
        return False
    # Two unrelated conditions are both true, or both match nothing, far too often.
    coarse = all(atom in (0, 1) for atom in all_atoms(left.result))
    if _counts_every_row(step, left) or (coarse and set(left.columns_used) != set(right.columns_used)):
        return False
    compared = 0
    for perturbation in _PERTURBATIONS:
        ours, theirs = (step.run(code, perturbation).result for code in (left.code, right.code))
        if (ours is None or theirs is None) and _is_blank(ours) and _is_blank(theirs):
            continue  # The copy lacks something that the question takes for granted.
        if ours is None or theirs is None or not (identical(ours, theirs) or agree(ours, theirs)):
            return False
        compared += 1
    return compared > 0


def _is_blank(result: Result | None) -> bool:
    return result is None or all(atom is None for atom in all_atoms(result))


def _agreed(step: Step, winner: int) -> str:
    """Takes the majority's solution. Agreement says nothing for a column that the model had to guess."""
    generation = step.generation
    question = step.question
    assert generation.chosen is not None
    first, majority = generation.attempts[generation.chosen], generation.attempts[winner]
    if objection := _why_not_outvote(question, first, majority):
        return _unconfirmed(step, f"Two other solutions agree on another answer, but {objection}.")
    who = "Two of three" if generation.disagreeing else "Two"
    if guessed := question.guessed(majority.columns_used):
        generation.unconfirmed_because = (
            f"{who} solutions agree, but the question does not name {listed(guessed)}, so the model may have "
            "put one thing in place of another. To have it confirmed, name the columns in the question."
        )
    else:
        generation.confirmed_by = (
            f"{who} independently written solutions agree, on this file and on perturbed copies of it."
        )
    generation.disagreeing = []
    if winner == generation.chosen:
        return "promote"
    generation.chosen = winner
    return "execute"


def _why_not_outvote(question: LinkedQuestion, first: Attempt, majority: Attempt) -> str | None:
    """Two solutions easily share these mistakes, so the first answer stays and theirs is shown beside it."""
    ours, theirs = first.columns_used, majority.columns_used
    if (guessed := question.guessed(theirs)) and not question.guessed(ours):
        return f"they use {listed(guessed)}, which the question does not name"
    ignored = [name for name in ours if name not in theirs and name in question.mentioned_columns]
    if ignored and set(theirs) < set(ours):
        return f"they leave out {listed(ignored)}, which the question mentions"
    return None


def _unconfirmed(step: Step, reason: str) -> str:
    step.generation.unconfirmed_because = reason
    return "promote"
