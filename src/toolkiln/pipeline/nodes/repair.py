"""Gets a new attempt: by turns, a correction of the failed code and a fresh start."""

from itertools import pairwise

from toolkiln.pipeline.asking import rewrite_code, write_code
from toolkiln.pipeline.generation import Generation
from toolkiln.pipeline.step import Step


def repair(step: Step) -> str:
    generation = step.generation
    failed = generation.attempts[-1]
    limit = step.services.settings.validation.max_repair_attempts
    step.say(f"Repair {generation.repairs + 1} of at most {limit}: {failed.problems[0]}")
    if failed.out_of_memory and failed.language == "pandas":  # SQL streams the table.
        generation.attempts.append(write_code(step, "fresh", "sql"))
    # A query that its author doubted is seldom one hint away from right.
    elif (
        failed.purpose == "hinted" or failed.cut_off or failed.is_doubted_query or _ignores_hints(generation)
    ):
        # The other language shares few mistakes with the one that failed.
        language = "pandas" if failed.asked_in == "sql" else step.first_language
        first_time = all(attempt.asked_in != language for attempt in generation.attempts)
        warnings = [] if first_time else [f"Note on an earlier try: {failed.problems[0]}"]
        generation.attempts.append(write_code(step, "fresh", language, warnings=warnings))
    else:
        generation.attempts.append(rewrite_code(step, failed))
    return "validate"


def _ignores_hints(generation: Generation) -> bool:
    """Whether a hint has brought back the same code, in which case more hints will not help."""
    return any(
        later.purpose == "hinted" and later.reply.strip() == earlier.reply.strip()
        for earlier, later in pairwise(generation.attempts)
    )
