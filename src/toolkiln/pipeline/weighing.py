"""The rule for `confirmed`: which agreements count, and which solution stands when none does.

It calls no model, so stored replies can be weighed again. docs/evaluation.md has the figures behind it.
"""

from dataclasses import dataclass

from toolkiln.llm.protocol import model_info
from toolkiln.pipeline.generation import Attempt, Comparison, Generation
from toolkiln.pipeline.step import Step
from toolkiln.verify.checks.expected import unexpected_answer
from toolkiln.verify.values import all_atoms, is_bare_chart
from toolkiln.wording import listed

_A_COPY = "The second solution is a copy of the first. Take another route, best in the other language."


@dataclass(frozen=True)
class Ruling:
    winner: int  # Index of the attempt that is to become the tool.
    reason: str
    confirmed: bool = False


def weigh(step: Step) -> Ruling:
    generation = step.generation
    assert generation.chosen is not None
    if step.request.expected is not None and unexpected_answer in step.checks:
        return Ruling(generation.chosen, "The result holds the answer that the caller expected.", True)
    for agreement in generation.comparisons:
        winner = _better_tool(generation, agreement) if agreement.outcome == "agree" else None
        if winner is not None and not _objection(step, agreement, winner):
            reason = "Two separately written solutions agree, on this file and on altered copies of it."
            return Ruling(winner, reason, confirmed=True)
    winner = _best_supported(generation)
    compared = generation.comparisons_of(winner)
    reasons = [_objection(step, one, winner) for one in compared if one.outcome == "agree"]
    reasons += [one.reason for one in compared if one.outcome == "inconclusive"]
    reasons += ["No other solution gives the same answer." if compared else _why_no_witness(step)]
    return Ruling(winner, next(filter(None, reasons)))


def _objection(step: Step, agreement: Comparison, winner: int) -> str | None:
    """Why this agreement does not confirm the winner's answer."""
    generation = step.generation
    pair = generation.attempts[agreement.first], generation.attempts[agreement.second]
    dissent = [other for other, one in generation.compared_with(winner) if one.outcome == "differ"]
    if any(other.role is None for other in dissent):
        return "Two solutions agree, but the caller's gives another answer."
    if not all(attempt.role for attempt in pair):
        return _A_COPY if agreement.copied else None
    sure = sum(attempt.sure for attempt in pair)
    small = all(attempt.role and step.is_small(attempt.role) for attempt in pair)
    if _of_two_families(step, *pair):
        if small and not sure:
            return "Two small models agree, but both were unsure of their code."
        if len({other.role for other in dissent}) > 1 or any(
            other.sure and other.role == "coding" for other in dissent
        ):
            return "Two models agree, but a solution that has as good a claim gives another answer."
    elif pair[0].role == pair[1].role == "checking" or any(
        other.sure and (small or other.role != pair[0].role) for other in dissent
    ):
        return "Only one family of models gives this answer, and another solution differs."
    elif small and pair[0].language == pair[1].language and step.first_language == "sql":
        return "One small model agrees with itself, but in one language only."
    elif sure < len(pair) and (small or agreement.copied):
        return "One model agrees with itself, but was not sure of its code. A checking model would help."
    guessed = step.question.guessed(generation.attempts[winner].columns_used)
    if guessed and not _plainly_meant(step, pair, guessed):
        return (
            f"Two solutions agree, but the question does not name {listed(guessed)}, so both may have put "
            "one thing in place of another. To have it confirmed, name the columns in the question."
        )
    return None


def _plainly_meant(step: Step, pair: tuple[Attempt, Attempt], columns: list[str]) -> bool:
    """Whether two families chose these columns without hesitating, and no model seemed to miss another."""
    attempts = step.generation.attempts
    missed = not attempts[0].sure or any(
        attempt.remark or any(finding.check == "columns exist" for finding in attempt.findings)
        for attempt in attempts
    )
    certain = all(set(columns) <= set(attempt.certain_columns) for attempt in pair)
    return certain and not missed and _of_two_families(step, *pair)


def _of_two_families(step: Step, *pair: Attempt) -> bool:
    ours, theirs = (model_info(step.services.model, attempt.role or "coding") for attempt in pair)
    return bool(ours and theirs and ours.is_independent_of(theirs))


def _better_tool(generation: Generation, agreement: Comparison) -> int | None:
    """Of two that agree, the earlier, unless the later is pandas and says as much: its columns can vary."""
    places = [place for place in (agreement.first, agreement.second) if _may_win(generation, place)]
    if len(places) == 2:
        earlier, later = (generation.attempts[place] for place in places)
        assert earlier.result and later.result
        as_full = len(all_atoms(later.result)) >= len(all_atoms(earlier.result))
        if (earlier.language, later.language) == ("sql", "pandas") and as_full:
            return places[1]
    return next(iter(places), None)


def _best_supported(generation: Generation) -> int:
    """The solution whose answer most others share. Among equals, a query that its author doubted is last."""

    def support(place: int) -> tuple[int, bool, bool]:
        attempt = generation.attempts[place]
        allies = [other for other, one in generation.compared_with(place) if one.outcome != "differ"]
        # The checking model is usually the weaker, so it cannot outvote the coding model on its own.
        votes = sum(other.clean and not (other.role == attempt.role == "checking") for other in allies)
        return votes, attempt.role != "checking", not attempt.is_doubted_query

    return max((place for place in generation.voters if _may_win(generation, place)), key=support)


def _may_win(generation: Generation, place: int) -> bool:
    """The caller's `code` always stands, their `check` never does, and a chart gives way only to a chart."""
    first, other = generation.main_attempt, generation.attempts[place]
    assert first is not None and first.result is not None
    if other is first:
        return True
    return bool(first.role and other.role and other.result and (other.result.plots or not first.result.plots))


def _why_no_witness(step: Step) -> str:
    request, chosen = step.request, step.generation.main_attempt
    if request.expected is not None:
        return "The checks in use do not compare the result with `expected`."
    if request.code:
        return "The code was supplied without a `check` or an `expected` answer."
    if not step.services.settings.validation.confirm:
        return "No second solution was sought (`validation.confirm` is off)."
    if chosen and chosen.result and is_bare_chart(chosen.result):
        return "The result is only a chart, with no figures to compare."
    return "No second solution passed the checks."
