"""Gets the first solution, from the caller or the coding model."""

from toolkiln.pipeline.asking import write_code
from toolkiln.pipeline.generation import Attempt
from toolkiln.pipeline.step import Step


def code(step: Step) -> str:
    if supplied := step.request.code:
        step.generation.attempts.append(Attempt(purpose="supplied", code=supplied, reply=supplied))
    else:
        step.say("Writing the code")
        step.generation.attempts.append(write_code(step, "first", step.first_language))
    return "validate"
