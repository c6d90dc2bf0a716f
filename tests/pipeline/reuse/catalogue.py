"""Promotes code for a question as the pipeline would, into a real registry, without a sandbox."""

from toolkiln.pipeline.reuse.keys import question_keys
from toolkiln.toolcode.contract import needed_columns
from toolkiln.toolcode.parameterise import parameterise
from toolkiln.toolcode.signature import read_parameters
from toolkiln.tools.tool import Candidate, Check


def promote(registry, question, code, profiles, rewrite=True, passed=True):
    source = parameterise(code, question, profiles) if rewrite else code
    parameters = read_parameters(source, profiles)
    candidate = Candidate(
        name="answer",
        description="Answers.",
        source=source,
        question=question,
        question_keys=question_keys(question, parameters, profiles),
        parameters=parameters,
        contract=needed_columns(source, parameters, profiles),
        checks=[Check(name="runs", passed=passed)],
    )
    return registry.promote(candidate)


def always_yes(template, variables, schema):
    return {"same_question": True}
