"""Refuses bad input before any model is called, pins each file's version, and reads the tables."""

from toolkiln.errors import InputError
from toolkiln.pipeline.follow_ups import standing_alone
from toolkiln.pipeline.step import Step
from toolkiln.registry.names import check_name
from toolkiln.running.runs import profiles_of
from toolkiln.sources.kinds import current, pinned
from toolkiln.tools.reply import Request

MAX_QUESTION_CHARACTERS = 8000
_SOURCE = "the source of `def run(df): ...` or one SELECT over `df`"


def check_request(request: Request) -> None:
    if not any(letter.isalnum() for letter in request.query):
        raise InputError(
            'The question is empty. Say what you want to know, such as "Average price by store".'
        )
    if len(request.query) > MAX_QUESTION_CHARACTERS:
        raise InputError(
            f"The question has {len(request.query):,} characters; the limit is {MAX_QUESTION_CHARACTERS:,}. "
            "Shorten it, and keep data in the file."
        )
    if request.name is not None:
        check_name(request.name)
    if request.code is not None and not request.code.strip():
        raise InputError(f"`code` is empty. Give {_SOURCE}, or leave `code` out.")
    if request.check is not None and not request.check.strip():
        raise InputError(f"`check` is empty. Give a second solution, as {_SOURCE}, or leave `check` out.")


def may_reuse(request: Request) -> bool:
    """A stored tool's answer would leave the caller's `code` unused, or their `check` unheard."""
    return request.reuse and request.code is None and request.check is None


def profile(step: Step) -> str:
    check_request(step.request)
    step.say(f"Reading {step.request.inputs.data.name}")
    inputs = current(step.request.inputs, step.services.settings, step.cancel)
    # Every later step, resumed or not, then reads the same content or fails.
    step.generation.request = step.request.model_copy(update={"inputs": inputs.changed(pinned)})
    profiles_of(step.services, step.request.inputs, step.cancel, step.say)  # Reads them, with progress.
    for name, table in step.profiles.items():
        if table.rows == 0:
            source = step.request.inputs.tables.get(name, step.request.inputs.data)
            raise InputError(
                f"{source.name} has column names but no rows. A tool needs data to be checked on."
            )
    step.generation.request = standing_alone(step.request, step.services, step.cancel)
    return "match" if may_reuse(step.request) else "intent"
