"""Alternates a targeted hint with a fresh start from other examples."""

from toolkiln.pipeline.asking import is_distracted, rewrite_code, write_code
from toolkiln.pipeline.step import Step


def repair(step: Step) -> str:
    work = step.work
    failed = work.attempts[-1]
    limit = step.services.settings.validation.max_repair_attempts
    step.say(f"Repair {work.repairs + 1} of at most {limit}: {failed.problems[0]}")
    if failed.strayed and is_distracted(step):
        work.attempts.append(write_code(step, "fresh"))  # A note would name the column again.
    elif failed.purpose == "hinted" or failed.cut_off:
        work.attempts.append(write_code(step, "fresh", [f"Note on an earlier try: {failed.problems[0]}"]))
    else:
        work.attempts.append(rewrite_code(step, failed))
    return "validate"
