"""Registers the tool, with its verification and the evidence for it."""

from toolkiln.pipeline.reuse.keys import question_keys
from toolkiln.pipeline.step import Step
from toolkiln.running.runs import tool_reply
from toolkiln.toolcode.contract import needed_columns
from toolkiln.toolcode.signature import read_parameters
from toolkiln.tools.reply import Alternative
from toolkiln.tools.tool import Candidate, Evidence


def promote(step: Step) -> str:
    work, request = step.work, step.request
    assert work.staged is not None
    step.say("Registering the tool")
    candidate = _candidate(step)
    tool = step.services.registry.promote(candidate, work.id)
    disagreeing = [work.attempts[index] for index in work.rivals]
    reply = tool_reply("promoted", tool, request.inputs, request.arguments, work.staged.result)
    reply.code = tool.source
    reply.alternatives = [
        Alternative(summary=a.result.summary, code=a.code or "") for a in disagreeing if a.result
    ]
    if disagreeing or not all(check.passed for check in candidate.checks):
        # The registry may hold the same code as confirmed. This run's doubts come first.
        reply.verification, reply.evidence, reply.checks = "unconfirmed", candidate.evidence, candidate.checks
    work.reply, work.tool_path = reply, str(tool.path)
    return "project"


def _candidate(step: Step) -> Candidate:
    work, request = step.work, step.request
    assert work.staged is not None and work.spec is not None
    attempt, source = work.attempts[work.staged.attempt], work.staged.source
    parameters = read_parameters(source, step.profiles)
    defaults = {parameter.name: parameter.default for parameter in parameters if parameter.type != "table"}
    writers = [call.model for call in work.model_calls if call.stage == "code"]
    return Candidate(
        name=work.spec.name,
        named_by_user=request.name is not None,
        description=work.spec.description,
        source=source,
        question=request.query,
        # Without keys, a disputed answer is never reused.
        question_keys=[] if work.rivals else question_keys(request.query, parameters, step.profiles),
        parameters=parameters,
        contract=needed_columns(source, parameters, step.profiles, attempt.columns_used),
        verification="confirmed" if work.confirmed_by else "unconfirmed",
        evidence=Evidence(
            data_path=str(request.inputs.data.path),
            arguments=defaults | request.arguments,
            detail=work.confirmed_by or work.unconfirmed_because,
        ),
        checks=attempt.checks,
        model=writers[0] if writers else None,
    )
