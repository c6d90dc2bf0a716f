"""Hears the witnesses in turn, until the answer is confirmed or none is left."""

from dataclasses import asdict
from functools import partial

from toolkiln.errors import ModelError
from toolkiln.pipeline.generation import Attempt, Comparison
from toolkiln.pipeline.review import review
from toolkiln.pipeline.step import Step
from toolkiln.pipeline.weighing import Ruling, weigh
from toolkiln.verify.comparison import Solution, compare
from toolkiln.verify.copies import is_copy


def confirm(step: Step) -> str:
    """Hears one witness and comes back for more, so that a checkpoint holds each model call."""
    generation = step.generation
    assert generation.chosen is not None
    if not generation.attempts[generation.chosen].clean:
        return _apply(step, Ruling(generation.chosen, "A check failed."))
    try:
        other = _next_solution(step)
    except ModelError as error:
        ruling = weigh(step)
        reason = f"{ruling.reason} The model failed before it had written a further solution. {error}"
        return _apply(step, Ruling(ruling.winner, reason))
    if other is not None:
        review(step, other)
        generation.attempts.append(other)
        generation.comparisons += _comparisons(step)
    ruling = weigh(step)
    return _apply(step, ruling) if other is None or ruling.confirmed else "confirm"


def _next_solution(step: Step) -> Attempt | None:
    generation = step.generation
    for witness in step.witnesses[generation.witnesses_asked :]:
        solution = witness.solve(step)
        generation.witnesses_asked += 1
        if solution is not None:
            return solution
    return None


def _comparisons(step: Step) -> list[Comparison]:
    """Compares the newest solution with each earlier one that has a vote."""
    generation = step.generation
    assert generation.chosen is not None
    newest, place = generation.attempts[-1], len(generation.attempts) - 1
    if not newest.clean:
        # A model's broken try says nothing, but the caller should hear what became of theirs.
        reason = f"The second solution did not pass the checks. {' '.join(newest.problems)}"
        failed = Comparison(first=generation.chosen, second=place, outcome="inconclusive", reason=reason)
        return [] if newest.role else [failed]
    found, theirs = [], _solution(step, newest)
    for earlier in generation.voters:
        ours = _solution(step, generation.attempts[earlier])
        verdict = compare(ours, theirs)
        copied = verdict.outcome != "differ" and is_copy(ours, theirs)
        found.append(Comparison(first=earlier, second=place, copied=copied, **asdict(verdict)))
    return found


def _solution(step: Step, attempt: Attempt) -> Solution:
    assert attempt.code and attempt.result
    run = partial(step.run, language=attempt.language)
    return Solution(attempt.code, attempt.language, attempt.result, attempt.columns_used, run)


def _apply(step: Step, ruling: Ruling) -> str:
    generation = step.generation
    if ruling.confirmed:
        generation.confirmed_by = ruling.reason
    else:
        generation.unconfirmed_because = ruling.reason
    if ruling.winner == generation.chosen:
        return "promote"
    generation.chosen = ruling.winner
    return "execute"
