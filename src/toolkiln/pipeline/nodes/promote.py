"""Registers the tool with its label and what that was earned on."""

from toolkiln.pipeline.reuse import question_keys
from toolkiln.pipeline.step import Step
from toolkiln.running import tool_reply
from toolkiln.toolcode.contract import needed_columns
from toolkiln.toolcode.signature import read_parameters
from toolkiln.tools.reply import Alternative
from toolkiln.tools.tool import Candidate, Evidence


def promote(step: Step) -> str:
    work, request = step.work, step.request
    assert work.answer is not None
    step.say("Registering the tool")
    candidate = _candidate(step)
    tool = step.services.registry.promote(candidate, work.id)
    rivals = [work.attempts[index] for index in work.rivals]
    reply = tool_reply("promoted", tool, request.inputs, request.arguments, work.answer.result)
    reply.code = tool.source
    reply.alternatives = [
        Alternative(summary=a.result.summary, code=a.code or "") for a in rivals if a.result
    ]
    if rivals or not all(check.passed for check in candidate.checks):
        # Today's doubts stand, whatever the same code earned before.
        reply.verification, reply.evidence, reply.checks = "unconfirmed", candidate.evidence, candidate.checks
    work.reply, work.tool_path = reply, str(tool.path)
    return "project"


def _candidate(step: Step) -> Candidate:
    work, request = step.work, step.request
    assert work.answer is not None and work.spec is not None
    attempt, source = work.attempts[work.answer.attempt], work.answer.source
    parameters = read_parameters(source, step.profiles)
    defaults = {parameter.name: parameter.default for parameter in parameters if parameter.type != "table"}
    writers = [call.model for call in work.model_calls if call.stage == "code"]
    return Candidate(
        name=work.spec.name,
        named_by_user=request.name is not None,
        description=work.spec.description,
        source=source,
        question=request.query,
        # An answer in dispute is worth asking again, not repeating.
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
