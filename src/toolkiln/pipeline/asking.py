"""Builds the conversations with the models.

Intent, spec, code and a hinted repair all start with the same messages, so that a model server reads the long
part once and serves the rest from its cache.
"""

from collections.abc import Collection, Sequence
from typing import Any

from toolkiln.llm.parsing import extract_code, extract_json, is_looping
from toolkiln.llm.protocol import Message, Prompt
from toolkiln.pipeline.disclosure import needed_columns, redacted, without_other_cells
from toolkiln.pipeline.generation import Attempt, Purpose
from toolkiln.pipeline.step import Step
from toolkiln.prompts.examples import Example, find_examples, load_examples
from toolkiln.prompts.table_view import view_tables
from toolkiln.question.linking import LinkedQuestion

_EXAMPLES = 3
_CODE_TOKENS = 700
_LONG_CODE_TOKENS = 2000  # After a reply was cut off.
_LEAST_SECOND_TOKENS = 250
_JSON_TOKENS = 200
_REPAIRS_BEFORE_SAMPLING = 3
_SAMPLING_TEMPERATURE = 0.6


def ask_about_question(step: Step, template: str, schema: dict[str, Any]) -> dict[str, Any] | None:
    """Asks the reasoning model for JSON, after the messages that the first code prompt starts with."""
    examples = find_examples(step.question, _EXAMPLES)
    return _ask_json(step, _conversation(step, examples, [step.templates.render(template)]), schema)


def ask_without_context(
    step: Step, template: str, variables: dict[str, Any], schema: dict[str, Any]
) -> dict[str, Any] | None:
    """Asks the reasoning model for JSON, with the template as the only message."""
    content = step.templates.render(template, **variables)
    return _ask_json(step, [{"role": "user", "content": content}], schema)


def write_code(step: Step, purpose: Purpose, warnings: Sequence[str] = ()) -> Attempt:
    """Asks for a new solution, with other examples and without showing any earlier code."""
    attempts = step.generation.attempts
    if purpose == "independent":  # It may share examples with an attempt that failed, which has no vote.
        others = [attempt for attempt in attempts if attempt.clean or attempt.purpose == purpose]
    else:  # A topic has few examples, so a fresh start avoids only the latest ones.
        others = attempts[-1:]
    used = {name for attempt in others for name in attempt.examples}
    examples = find_examples(step.question, _EXAMPLES if purpose == "first" else _EXAMPLES - 1, used)
    notes = _disclosable(step, warnings, attempts[-1]) if warnings else []
    return _ask_code(step, purpose, _conversation(step, examples, notes), examples, notes)


def rewrite_code(step: Step, failed: Attempt) -> Attempt:
    """Continues the conversation of a failed attempt with its problems."""
    by_id = {example.id: example for example in load_examples()}
    examples = [by_id[name] for name in failed.examples if name in by_id]
    problems = _disclosable(step, failed.problems[:3], failed)
    messages = _conversation(step, examples, failed.notes)
    messages.append({"role": "assistant", "content": failed.reply[:4000]})
    messages.append({"role": "user", "content": step.templates.render("repair", problems=problems)})
    return _ask_code(step, "hinted", messages, examples, failed.notes)


def has_remote_model(step: Step) -> bool:
    from toolkiln.llm.client import is_remote  # It loads the HTTP client, which reuse does not need.

    return is_remote(step.services.settings)


def _picked_columns(step: Step) -> list[str]:
    return step.generation.intent.columns if step.generation.intent else []


def _disclosable(step: Step, problems: Sequence[str], failed: Attempt) -> list[str]:
    """The problems, without the cells that a remote model may not see."""
    if not has_remote_model(step):
        return list(problems)
    question = step.question
    needed = needed_columns(question, _picked_columns(step))
    return [redacted(problem, failed, question, needed) for problem in problems]


def _conversation(step: Step, examples: list[Example], notes: Sequence[str]) -> list[Message]:
    allowed = step.services.settings.sandbox.allowed_libraries
    libraries = [name for name in allowed if name not in ("pandas", "numpy")]
    messages: list[Message] = [
        {"role": "system", "content": step.templates.render("system", libraries=libraries)}
    ]
    for example in examples:
        messages.append(_question_message(step, example.question))
        messages.append({"role": "assistant", "content": example.code})
    question, picked = step.question, _picked_columns(step)
    if has_remote_model(step):
        question = without_other_cells(question, needed_columns(question, picked))
    return [*messages, _question_message(step, question, notes, picked)]


def _question_message(
    step: Step, question: LinkedQuestion, notes: Sequence[str] = (), picked: Collection[str] = ()
) -> Message:
    tables = view_tables(question, picked)
    # A user's own template may use `keys`, and an undefined variable is an error.
    content = step.templates.render("question", tables=tables, question=question.text, notes=notes, keys=[])
    return {"role": "user", "content": content}


def _ask_json(step: Step, messages: list[Message], schema: dict[str, Any]) -> dict[str, Any] | None:
    prompt = Prompt(role="reasoning", messages=messages, schema=schema, max_tokens=_JSON_TOKENS)
    return extract_json(step.complete(prompt).text)


def _ask_code(
    step: Step, purpose: Purpose, messages: list[Message], examples: list[Example], notes: list[str]
) -> Attempt:
    temperature = step.services.settings.llm.temperature
    stuck = purpose == "fresh" and step.generation.repairs >= _REPAIRS_BEFORE_SAMPLING
    prompt = Prompt(
        role="coding",
        messages=messages,
        max_tokens=_token_limit(step, purpose),
        temperature=max(_SAMPLING_TEMPERATURE, temperature) if stuck else None,
        seed=len(step.generation.attempts) if stuck or temperature else 0,
    )
    completion = step.complete(prompt)
    return Attempt(
        purpose=purpose,
        # Half a function can still parse, run, and give a wrong answer.
        code=None if completion.cut_off else extract_code(completion.text),
        reply=completion.text,
        model=completion.model,
        cut_off=completion.cut_off,
        examples=[example.id for example in examples],
        notes=notes,
    )


def _token_limit(step: Step, purpose: Purpose) -> int:
    if purpose == "independent" and (chosen := step.generation.main_attempt):
        # A token for each character is some three times what the first solution needed.
        return max(_LEAST_SECOND_TOKENS, len(chosen.reply))
    too_short = any(attempt.cut_off and not is_looping(attempt.reply) for attempt in step.generation.attempts)
    return _LONG_CODE_TOKENS if too_short else _CODE_TOKENS
