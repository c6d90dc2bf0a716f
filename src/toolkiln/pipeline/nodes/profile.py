"""Refuses bad input before any model is called, pins each file's version, and reads the tables."""

from toolkiln.errors import InputError
from toolkiln.pipeline.step import Step
from toolkiln.registry.names import check_name
from toolkiln.sources.file_version import all_pinned
from toolkiln.tools.reply import Request

MAX_QUESTION_CHARACTERS = 8000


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
        raise InputError("`code` is empty. Give the source of `def run(df): ...`, or leave `code` out.")


def profile(step: Step) -> str:
    check_request(step.request)
    step.say(f"Reading {step.request.inputs.data.path.name}")
    # Every later step, resumed or not, then reads the same content or fails.
    step.generation.request = step.request.model_copy(update={"inputs": all_pinned(step.request.inputs)})
    for name, table in step.profiles.items():
        if table.rows == 0:
            source = step.request.inputs.tables.get(name, step.request.inputs.data)
            raise InputError(
                f"{source.path.name} has column names but no rows. A tool needs data to be checked on."
            )
    return "match" if step.request.reuse and step.request.code is None else "intent"
