"""Builds the conversations with the models.

Intent, spec, code and a hinted repair all start with the same messages, so that a model server reads the long
part once and serves the rest from its cache.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from toolkiln.llm.parsing import extract_code, extract_json
from toolkiln.llm.protocol import Message, Prompt
from toolkiln.llm.provider import is_looping
from toolkiln.pipeline.disclosure import needed_columns, redacted, without_other_cells
from toolkiln.pipeline.joins import join_notes
from toolkiln.pipeline.step import Step
from toolkiln.pipeline.work import Attempt, Purpose
from toolkiln.prompts.examples import Example, find_examples, load_examples, methods_shown
from toolkiln.prompts.rendering import as_data
from toolkiln.prompts.table_view import MOST_COLUMNS, view_tables
from toolkiln.question import Reading
from toolkiln.verify.checks.senses import all_accounted_for

EXAMPLES = 3
CODE_TOKENS = (700, 2000)  # The second after a reply was cut off.
_LEAST_SECOND_TOKENS = 250
_JSON_TOKENS = 200
_FRESH_TEMPERATURE = 0.6


def ask_about_question(step: Step, template: str, schema: dict[str, Any]) -> dict[str, Any] | None:
    request = step.templates.render(template)
    messages = _conversation(step, find_examples(step.reading, EXAMPLES), [request], informed=False)
    return _ask_json(step, messages, schema)


def ask_aside(
    step: Step, template: str, variables: dict[str, Any], schema: dict[str, Any]
) -> dict[str, Any] | None:
    return _ask_json(
        step, [{"role": "user", "content": step.templates.render(template, **variables)}], schema
    )


def write_code(step: Step, purpose: Purpose, warnings: Sequence[str] = ()) -> Attempt:
    """A solution from other examples, and without sight of any earlier code."""
    # A vote must be independent of the other votes; the examples behind a failed attempt are free again.
    earlier = [a for a in step.work.attempts if purpose != "independent" or a.clean or a.purpose == purpose]
    used = {name for attempt in earlier for name in attempt.examples}
    examples = find_examples(step.reading, EXAMPLES if purpose == "first" else EXAMPLES - 1, used)
    if purpose == "fresh":
        examples = _on_topic(step.reading, examples)
    notes = [*_notes(step), *(_problems(step, warnings, step.work.attempts[-1]) if warnings else ())]
    stuck = purpose == "fresh" and step.work.repairs >= 3
    return _attempt(step, purpose, _conversation(step, examples, notes), examples, notes, vary=stuck)


def _on_topic(reading: Reading, examples: list[Example]) -> list[Example]:
    """Once a method's examples are used up, an old one serves a fresh start better than none."""
    best = find_examples(reading, EXAMPLES)[-1]
    lost = methods_shown(reading, [best.id]) - methods_shown(reading, [example.id for example in examples])
    return [examples[-1], best] if lost else examples


def rewrite_code(step: Step, failed: Attempt) -> Attempt:
    by_id = {example.id: example for example in load_examples()}
    examples = [by_id[name] for name in failed.examples if name in by_id]
    messages = _conversation(step, examples, failed.notes)
    messages.append({"role": "assistant", "content": failed.reply[:4000]})
    problems = _problems(step, failed.problems[:3], failed)
    messages.append({"role": "user", "content": step.templates.render("repair", problems=problems)})
    return _attempt(step, "hinted", messages, examples, failed.notes)


def _problems(step: Step, problems: Sequence[str], failed: Attempt) -> list[str]:
    needed = _needed_if_remote(step)
    return [text if needed is None else redacted(text, failed, step.reading, needed) for text in problems]


def has_remote_model(step: Step) -> bool:
    from toolkiln.llm.discovery import is_remote  # It loads the HTTP client, which reuse does not need.

    return is_remote(step.services.settings)


def _needed_if_remote(step: Step) -> set[str] | None:
    """The columns whose cells the model may see, or None for all of them."""
    if not has_remote_model(step):
        return None
    return needed_columns(step.reading, step.work.intent.columns if step.work.intent else ())


def _attempt(
    step: Step,
    purpose: Purpose,
    messages: list[Message],
    examples: list[Example],
    notes: list[str],
    vary: bool = False,
) -> Attempt:
    earlier = step.work.attempts
    prompt = Prompt(
        role="coding",
        messages=messages,
        max_tokens=_room(step, purpose),
        temperature=max(_FRESH_TEMPERATURE, step.services.settings.llm.temperature) if vary else None,
        seed=len(earlier) if vary or step.services.settings.llm.temperature else 0,
    )
    completion = step.complete(prompt)
    return Attempt(
        purpose=purpose,
        # Half a function can still parse, run, and give a wrong answer.
        code=None if completion.cut_off else extract_code(completion.text),
        reply=completion.text,
        cut_off=completion.cut_off,
        examples=[example.id for example in examples],
        notes=notes,
    )


def _room(step: Step, purpose: Purpose) -> int:
    attempts = step.work.attempts
    if purpose == "independent" and (chosen := step.work.main_attempt):
        # A token for each character is some three times what the first solution needed.
        return max(_LEAST_SECOND_TOKENS, len(chosen.reply))
    return CODE_TOKENS[any(attempt.cut_off and not is_looping(attempt.reply) for attempt in attempts)]


def _ask_json(step: Step, messages: list[Message], schema: dict[str, Any]) -> dict[str, Any] | None:
    prompt = Prompt(role="reasoning", messages=messages, schema=schema, max_tokens=_JSON_TOKENS)
    return extract_json(step.complete(prompt).text)


def _conversation(
    step: Step, examples: list[Example], notes: Sequence[str], informed: bool = True
) -> list[Message]:
    libraries = [
        name for name in step.services.settings.sandbox.allowed_libraries if name not in ("pandas", "numpy")
    ]
    messages: list[Message] = [
        {"role": "system", "content": step.templates.render("system", libraries=libraries)}
    ]
    for example in examples:
        messages.append({"role": "user", "content": _question(step, example.reading, ())})
        messages.append({"role": "assistant", "content": example.code})
    # Of a wide table only some columns are shown, and the intent can point to ones that the words do not.
    wide = len(step.reading.columns) > MOST_COLUMNS
    picked = step.work.intent.columns if informed and wide and step.work.intent else ()
    reading = _narrowed(step.reading) if is_distracted(step) else step.reading
    if (needed := _needed_if_remote(step)) is not None:
        reading = without_other_cells(reading, needed)
    messages.append({"role": "user", "content": _question(step, reading, notes, picked)})
    return messages


def is_distracted(step: Step) -> bool:
    """Whether code grouped or filtered by a column, when no word of the question is left to ask for it."""
    reading = step.reading
    strayed = any(attempt.strayed for attempt in step.work.attempts)
    return strayed and len(reading.profiles) == 1 and all_accounted_for(reading)


def _narrowed(reading: Reading) -> Reading:
    """A small model goes on using a column for as long as it can see it."""
    profiles = {
        name: profile.model_copy(
            update={"columns": [column for column in profile.columns if column.name in reading.related]}
        )
        for name, profile in reading.profiles.items()
    }
    return replace(reading, profiles=profiles)


def _question(step: Step, reading: Reading, notes: Sequence[str], also: Collection[str] = ()) -> str:
    tables = view_tables(reading, also)
    return step.templates.render(
        "question", tables=tables, question=reading.question, keys=reading.keys, notes=notes
    )


def _notes(step: Step) -> list[str]:
    notes = [
        f"{as_data(thing)} is the column {as_data(column)}." for thing, column in step.work.placed.items()
    ]
    if step.work.group:
        notes.append(f"The groups are in the column {as_data(step.work.group)}.")
    return [*notes, *join_notes(step.reading)]
