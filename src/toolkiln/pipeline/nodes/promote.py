"""Registers the tool, with its verification and the evidence for it."""

import re
from collections.abc import Iterator

from toolkiln.pipeline.generation import Attempt, Generation
from toolkiln.pipeline.replacing import replaced_by
from toolkiln.pipeline.reuse.keys import question_keys
from toolkiln.pipeline.step import Step
from toolkiln.question.terms import terms_for
from toolkiln.registry.history import hash_of
from toolkiln.running.baselines import take_baseline
from toolkiln.running.defined import columns_of
from toolkiln.running.drift import changes_from
from toolkiln.running.runs import tool_reply
from toolkiln.toolcode.contract import needed_columns
from toolkiln.toolcode.signature import read_parameters
from toolkiln.tools.reply import Alternative
from toolkiln.tools.result import Result
from toolkiln.tools.tool import Candidate, Evidence, Reading, Testimony
from toolkiln.verify.checks.expected import unexpected_answer
from toolkiln.verify.values import same_figures


def promote(step: Step) -> str:
    generation, request = step.generation, step.request
    assert generation.staged is not None
    step.say("Registering the tool")
    candidate = _candidate(step)
    seen, registry = generation.staged.observations, step.services.registry
    made_with = terms_for(request.query, step.terms, columns_of(candidate))
    candidate.definitions = made_with if request.definitions is None else request.definitions
    retired = registry.unwanted(hash_of(candidate.source))
    candidate.baseline = take_baseline(candidate, request.inputs, step.profiles, seen)
    tool = registry.promote(candidate, generation.id)
    replaced = replaced_by(step, tool, generation.staged.result)
    kept = tool.baseline
    if kept and kept != candidate.baseline and (kept.from_data or changes_from(kept, step.profiles, seen)):
        # The same code earned a better label on data that this data is not like.
        tool = registry.promote(candidate, overrule=True)
    disagreeing = _disputing(generation)
    reply = tool_reply("promoted", tool, request.inputs, request.arguments, generation.staged.result)
    reply.code, reply.replaced, reply.question = tool.source, replaced, request.full_question
    reply.alternatives = list(_alternatives(tool.name, generation.staged.result, disagreeing))
    generation.staged.result.warnings += [
        f"This is the code of {old.name} (version {old.version}), which was "
        f"{'judged wrong' if old.is_wrong else 'retired'}."
        for old in retired
        if not (tool.is_wrong and old.name == tool.name)
    ]
    if disagreeing or not all(check.passed for check in candidate.checks):
        # The registry may hold the same code as confirmed. This run's doubts come first.
        reply.verification, reply.evidence, reply.checks = "unconfirmed", candidate.evidence, candidate.checks
        reply.witnesses = candidate.witnesses
    generation.reply, generation.tool_path = reply, str(tool.path)
    return "project"


def _candidate(step: Step) -> Candidate:
    generation, request = step.generation, step.request
    assert generation.staged is not None and generation.spec is not None
    attempt, source = generation.attempts[generation.staged.attempt], generation.staged.source
    parameters = read_parameters(source, step.profiles, attempt.language)
    defaults = {parameter.name: parameter.default for parameter in parameters if parameter.type != "table"}
    return Candidate(
        name=generation.spec.name,
        named_by_user=request.name is not None,
        description=generation.spec.description,
        source=source,
        language=attempt.language,
        question=request.query,
        # Without keys, a disputed answer is never reused.
        question_keys=[]
        if _disputing(generation)
        else question_keys(request.query, parameters, step.profiles),
        parameters=parameters,
        contract=needed_columns(source, parameters, step.profiles, attempt.columns_used, attempt.language),
        verification="confirmed" if generation.confirmed_by else "unconfirmed",
        evidence=Evidence(
            data_path=request.inputs.data.data_path,
            arguments=defaults | request.arguments,
            detail=generation.confirmed_by or generation.unconfirmed_because,
            percent=request.inputs.data.options.percent or "points",
        ),
        witnesses=list(_testimony(step)),
        checks=attempt.checks,
        model=attempt.model,
        readings=[
            Reading(code=other.code or "", language=other.language) for other in _disputing(generation)
        ],
    )


def _alternatives(name: str, ours: Result, others: list[Attempt]) -> Iterator[Alternative]:
    for number, other in enumerate(others, start=2):
        assert other.result
        yield Alternative(
            summary=other.result.summary,
            code=other.code or "",
            steps=_steps_only_in(other.result, ours),
            own_steps=_steps_only_in(ours, other.result),
            choose={"name": name, "verdict": "right", "reading": number},
        )


def _steps_only_in(result: Result, other: Result) -> list[str]:
    def words(text: str) -> str:
        """The two languages differ in the names and figures that they add."""
        return re.sub(r"(?<=\S)(: \S+|, as \S+)$", "", text)

    shared = {words(step.text) for step in other.steps}
    return [str(step) for step in result.steps if words(step.text) not in shared]


def _disputing(generation: Generation) -> list[Attempt]:
    """The solutions with another answer, one for each answer, unless they were outvoted."""
    others = [
        other
        for other, comparison in generation.compared_with(generation.chosen)
        if comparison.outcome == "differ"
    ]
    distinct: list[Attempt] = []
    for other in [] if generation.confirmed_by else others:
        if other.result and not any(
            one.result and same_figures(one.result, other.result) for one in distinct
        ):
            distinct.append(other)
    return distinct


def _testimony(step: Step) -> Iterator[Testimony]:
    generation = step.generation
    assert generation.main_attempt is not None
    for check in generation.main_attempt.checks:
        if check.name == unexpected_answer.name:
            yield Testimony(kind="expected", by="caller", agreed=check.passed)
    for other, comparison in generation.compared_with(generation.chosen):
        if comparison.copied and other.role is None:
            continue  # The caller's copy of the code is no witness.
        agreed = comparison.outcome == "agree"
        yield Testimony(kind="solution", language=other.language, by=other.model or "caller", agreed=agreed)
