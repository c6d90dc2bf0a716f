"""Checks the latest attempt, and decides between going on, repairing and giving up."""

import ast

from toolkiln.pipeline.generation import Attempt
from toolkiln.pipeline.review import review
from toolkiln.pipeline.step import Step

# A doubt may be the check's own mistake, so it gets fewer repairs than an error.
_REPAIRS_FOR_A_DOUBT = 2
_REPEATS_THAT_MAKE_A_CIRCLE = 2


def validate(step: Step) -> str:
    generation = step.generation
    attempt = generation.attempts[-1]
    step.say("Checking the code in the sandbox")
    review(step, attempt)
    if attempt.code:
        step.services.registry.write_draft(generation.id, attempt.code)
    if attempt.clean:
        generation.chosen = len(generation.attempts) - 1
        return "execute"
    if refusals := [finding.message for finding in attempt.findings if finding.severity == "refusal"]:
        generation.rejection = " ".join(refusals)
        return "project"
    usable = [index for index, earlier in enumerate(generation.attempts) if earlier.runs]
    why_not = _why_not_repair(step, usable)
    if why_not is None:
        return "repair"
    if usable:
        generation.chosen = min(usable, key=lambda index: len(generation.attempts[index].findings))
        return "execute"
    got = (
        f" It gave: {attempt.result.summary}" if attempt.result and step.request.expected is not None else ""
    )
    generation.rejection = f"{why_not} {' '.join(attempt.problems)}{got} {_way_out(attempt)}"
    return "project"


def _why_not_repair(step: Step, usable: list[int]) -> str | None:
    generation = step.generation
    if generation.attempts[0].purpose == "supplied":
        return "The code did not pass the checks."
    out_of_patience = bool(usable) and len(generation.attempts) - 1 - usable[0] >= _REPAIRS_FOR_A_DOUBT
    if out_of_patience or generation.repairs >= step.services.settings.validation.max_repair_attempts:
        return f"The code still failed after {generation.repairs} repairs."
    fingerprints = [_fingerprint(attempt) for attempt in generation.attempts]
    repeats = [fingerprint in fingerprints[:index] for index, fingerprint in enumerate(fingerprints)]
    if all(repeats[-_REPEATS_THAT_MAKE_A_CIRCLE:]):
        return f"The repairs went round in circles, so they were stopped after {generation.repairs}."
    return None


def _fingerprint(attempt: Attempt) -> str:
    """The same for code that differs only in layout and comments."""
    try:
        return ast.dump(ast.parse(attempt.code)) if attempt.code else attempt.reply
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return attempt.reply


def _way_out(attempt: Attempt) -> str:
    if attempt.purpose == "supplied":
        return "Correct the code and send it again."
    return "Ask again with the columns named, supply `code` yourself, or use a stronger model."
