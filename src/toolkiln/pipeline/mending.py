"""Runs an attempt, and mends on the way whatever has a single clear reading."""

import re
from collections.abc import Iterator

from toolkiln.pipeline import fixes, hints, joins, kit_slips, old_pandas, spellings
from toolkiln.pipeline.checks.undefined import undefined_statistics
from toolkiln.pipeline.facts import is_all_missing
from toolkiln.pipeline.step import Step
from toolkiln.pipeline.work import Attempt
from toolkiln.prompts.rendering import quoted
from toolkiln.question import Reading
from toolkiln.question.words import squash
from toolkiln.source.outline import Outline
from toolkiln.tools.result import Outcome

Mend = tuple[str, str]  # The code afterwards, and a note on what was done.
_MOST_RUNS = 8
_GAPS_REFUSED = re.compile(r"contains? NaN|infs or NaNs|inf or nans")


def run_and_mend(step: Step, attempt: Attempt) -> Outcome:
    """The outcome of the code as it stands in the attempt afterwards."""
    reading, by_model = step.reading, attempt.purpose != "supplied"

    def outline() -> Outline:
        return Outline(attempt.code or "", step.profiles)

    def applied(code: str, note: str) -> bool:
        if code == attempt.code or note in attempt.fixes:
            return False
        attempt.code = code
        attempt.fixes.append(note)
        return True

    for mend, note in old_pandas.MENDS.items():
        applied(mend(outline()), note)
    if by_model:
        applied(fixes.with_literal_search(outline(), reading.question), "Searched for text literally.")
        applied(fixes.with_whole_condition(outline()), "Put the whole condition in parentheses.")
        applied(fixes.with_list_items(outline(), reading.question), "Counted the items of each list.")
        applied(fixes.with_asked_divisor(outline(), reading.question), "Divided by n, as asked.")
        applied(fixes.unrounded(outline(), reading.question), "Left the answer unrounded.")
        applied(kit_slips.without_unasked_group(outline(), reading), "Left out groups that nobody asked for.")
        applied(*spellings.with_one_spelling(outline(), reading.question))
    for _ in range(_MOST_RUNS):
        outcome = step.run(attempt.code or "")
        mends = [*_respellings(outline(), reading, outcome)]
        mends += _model_slips(outline(), reading, outcome) if by_model else ()
        if not any(applied(*mend) for mend in mends):
            return outcome
    return step.run(attempt.code or "")


def _respellings(outline: Outline, reading: Reading, outcome: Outcome) -> Iterator[Mend]:
    slips = [(e.value, e.near_value) for e in outcome.observations.empty_filters if e.near_value]
    if outcome.fault and (name := hints.unknown_column(outcome.fault, outline, reading)):
        alike = [column for column in reading.columns if squash(column) == squash(name)]
        slips += [(name, alike[0])] if len(alike) == 1 else []
    for wrong, right in slips:
        if isinstance(wrong, str) and _bare(wrong) == _bare(right):
            yield (
                fixes.respelled(outline, wrong, right),
                f"Read {quoted(wrong)} in the code as {quoted(right)}.",
            )


def _bare(text: str) -> str:
    """Without case, spaces, underscores and abbreviations' stops. Other signs matter: "A-" is not "A+"."""
    return re.sub(r"[ _]|(?<=[a-z])\.", "", text.casefold())


def _model_slips(outline: Outline, reading: Reading, outcome: Outcome) -> Iterator[Mend]:
    fault, result, keys = outcome.fault, outcome.result, reading.keys
    if fault:
        yield joins.with_look_up(outline, fault), "Joined the tables on the one column that they share."
    if fault and fault.exception in ("TypeError", "ValueError"):
        yield kit_slips.with_rows_selected_first(outline), "Selected the rows before the kit call."
        yield fixes.with_column_first(outline), "Left text columns out of the arithmetic."
        yield (
            kit_slips.without_refused_keyword(outline, reading, fault),
            f"Left out a keyword: {fault.message}",
        )
    undefined = result and (is_all_missing(result) or undefined_statistics(outline, result))
    if undefined or (fault and _GAPS_REFUSED.search(fault.message)):
        yield fixes.without_gaps(outline), "Left out the rows with gaps, which made the figures undefined."
    if result and not keys:
        yield fixes.with_labels(outline, result), "Kept each figure's label."
    if result and keys:
        yield fixes.in_words(outline, reading.question, result), "Gave yes or no, as asked."
        if len(keys) == len(result.values) == 1 and keys[0] not in result.values and not result.tables:
            yield fixes.under_key(outline, keys[0]), "Named the answer as asked."
