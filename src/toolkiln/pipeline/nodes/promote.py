"""Registers the tool, with its verification and the evidence for it."""

from toolkiln.pipeline.reuse.keys import question_keys
from toolkiln.pipeline.step import Step
from toolkiln.running.runs import tool_reply
from toolkiln.toolcode.contract import needed_columns
from toolkiln.toolcode.signature import read_parameters
from toolkiln.tools.reply import Alternative
from toolkiln.tools.tool import Candidate, Evidence


def promote(step: Step) -> str:
    generation, request = step.generation, step.request
    assert generation.staged is not None
    step.say("Registering the tool")
    candidate = _candidate(step)
    tool = step.services.registry.promote(candidate, generation.id)
    disagreeing = [generation.attempts[index] for index in generation.disagreeing]
    reply = tool_reply("promoted", tool, request.inputs, request.arguments, generation.staged.result)
    reply.code = tool.source
    reply.alternatives = [
        Alternative(summary=a.result.summary, code=a.code or "") for a in disagreeing if a.result
    ]
    if disagreeing or not all(check.passed for check in candidate.checks):
        # The registry may hold the same code as confirmed. This run's doubts come first.
        reply.verification, reply.evidence, reply.checks = "unconfirmed", candidate.evidence, candidate.checks
    generation.reply, generation.tool_path = reply, str(tool.path)
    return "project"


def _candidate(step: Step) -> Candidate:
    generation, request = step.generation, step.request
    assert generation.staged is not None and generation.spec is not None
    attempt, source = generation.attempts[generation.staged.attempt], generation.staged.source
    parameters = read_parameters(source, step.profiles)
    defaults = {parameter.name: parameter.default for parameter in parameters if parameter.type != "table"}
    writers = [call.model for call in generation.model_calls if call.stage == "code"]
    return Candidate(
        name=generation.spec.name,
        named_by_user=request.name is not None,
        description=generation.spec.description,
        source=source,
        language=attempt.language,
        question=request.query,
        # Without keys, a disputed answer is never reused.
        question_keys=[]
        if generation.disagreeing
        else question_keys(request.query, parameters, step.profiles),
        parameters=parameters,
        contract=needed_columns(source, parameters, step.profiles, attempt.columns_used),
        verification="confirmed" if generation.confirmed_by else "unconfirmed",
        evidence=Evidence(
            data_path=str(request.inputs.data.path),
            arguments=defaults | request.arguments,
            detail=generation.confirmed_by or generation.unconfirmed_because,
        ),
        checks=attempt.checks,
        model=writers[0] if writers else None,
    )
