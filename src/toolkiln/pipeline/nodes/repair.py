"""Gets a new attempt: by turns, a correction of the failed code and a fresh start from other examples."""

from itertools import pairwise

from toolkiln.pipeline.asking import rewrite_code, write_code
from toolkiln.pipeline.generation import Generation
from toolkiln.pipeline.step import Step


def repair(step: Step) -> str:
    generation = step.generation
    failed = generation.attempts[-1]
    limit = step.services.settings.validation.max_repair_attempts
    step.say(f"Repair {generation.repairs + 1} of at most {limit}: {failed.problems[0]}")
    if failed.purpose == "hinted" or failed.cut_off or _ignores_hints(generation):
        generation.attempts.append(
            write_code(step, "fresh", [f"Note on an earlier try: {failed.problems[0]}"])
        )
    else:
        generation.attempts.append(rewrite_code(step, failed))
    return "validate"


def _ignores_hints(generation: Generation) -> bool:
    """Whether a hint has brought back the same code, in which case more hints will not help."""
    return any(
        later.purpose == "hinted" and later.reply.strip() == earlier.reply.strip()
        for earlier, later in pairwise(generation.attempts)
    )
