"""Notices when code reaches for something that the table may not hold, so that nothing stands in unsaid."""

from toolkiln.pipeline.hints import likely_column
from toolkiln.pipeline.step import Step
from toolkiln.pipeline.work import Attempt
from toolkiln.prompts.rendering import as_data
from toolkiln.question import Reading
from toolkiln.question.mentions import related_columns
from toolkiln.question.things import unplaced_things
from toolkiln.question.words import akin, squash, words_of


def open_question(step: Step, attempt: Attempt) -> str | None:
    """Words of the question whose column, if there is one, only a model can tell."""
    reading = step.reading
    if attempt.purpose == "supplied":
        return None
    if attempt.unknown_column and _wanted_by_question(attempt.unknown_column, reading):
        things = [" ".join(words_of(attempt.unknown_column))]
    else:
        things = unplaced_things(reading)
        guesses = stand_ins(step, attempt) if attempt.runs else []
        if not guesses or (len(guesses) > len(things) and not attempt.clean):
            return None  # Nothing stands in, or a repair has to come first.
    return next((thing for thing in things if thing not in step.work.placed), None)


def stand_ins(step: Step, attempt: Attempt) -> list[str]:
    """Columns in use that no word of the question points to, but for words that name another column."""
    reading = step.reading
    accounted = {
        *(name for mention in reading.mentions for name in mention.columns),
        *related_columns(reading.wording, reading.profiles),
        *step.work.placed.values(),
        step.work.group,
    }
    shared = [set(profile.names) for profile in step.profiles.values()]
    keys = set.intersection(*shared) if len(shared) > 1 else set()
    return [name for name in attempt.columns_used if name not in accounted and name not in keys]


def assumptions(step: Step, attempt: Attempt) -> list[str]:
    """What was decided on the user's behalf, for the reply to say."""
    work, used = step.work, attempt.columns_used
    said = [
        f"Took {as_data(thing)} to mean the column {as_data(name)}."
        for thing, name in work.placed.items()
        if name in used
    ]
    if work.group in used:
        said.append(f"The question names no groups, so the column {as_data(work.group)} was used.")
    if attempt.purpose != "supplied" and (others := stand_ins(step, attempt)):
        said.append(
            f"The question does not name {', '.join(map(as_data, others))}; "
            "check that this is what you meant."
        )
    return said


def _wanted_by_question(name: str, reading: Reading) -> bool:
    """True for a name that the question uses and no column or value explains, even in part."""
    words = words_of(name)
    if not words or not all(any(akin(asked, word) for asked in words_of(reading.wording)) for word in words):
        return False
    is_value = any(
        squash(str(cell)) == squash(name) for column in reading.columns.values() for cell in column.values
    )
    # "Profit is revenue minus cost" defines its own column, from others that it names.
    defined = len({mention.columns for mention in reading.named}) >= 2
    return not (is_value or defined or likely_column(name, reading))
