"""Takes one attempt from its source to a report: safe edits, a trial run, and then the checks."""

import ast
from collections.abc import Iterator
from functools import partial

from toolkiln.pipeline.edits import as_tool, with_imports, with_new_name
from toolkiln.pipeline.follow_ups import unchanged_answer
from toolkiln.pipeline.generation import Attempt
from toolkiln.pipeline.guidance import ignored_definitions, repeats_of_wrong
from toolkiln.pipeline.joins import joins_on_a_namesake, unread_tables, with_declared_joins
from toolkiln.pipeline.periods import periods_cut_short
from toolkiln.pipeline.step import Step
from toolkiln.question.terms import terms_for
from toolkiln.toolcode.language import is_bare_sql, language_of, parse_tool, select_as_tool
from toolkiln.toolcode.parsed import ParsedTool
from toolkiln.toolcode.policy import policy_problems
from toolkiln.toolcode.signature import read_parameters
from toolkiln.toolcode.splicing import spliced_parameters
from toolkiln.toolcode.syntax import SourceError, parse
from toolkiln.tools.result import Outcome
from toolkiln.verify.context import Context
from toolkiln.verify.finding import doubt, error
from toolkiln.verify.hints import column_hint, fault_hint
from toolkiln.verify.report import Report

_MOST_RENAMES = 6
_HOW_TO_START = {"pandas": "Start with def run(df): and return the answer.", "sql": "Write one SELECT."}


def review(step: Step, attempt: Attempt) -> None:
    """Fills in the attempt's checks, findings and result."""
    report = Report()
    _check_source(step, attempt, report)
    if not report.findings and (context := _trial(step, attempt, report)):
        attempt.result, attempt.columns_used = context.result, context.columns_used
        is_models_answer = attempt.role is not None and attempt.purpose != "independent"
        if wrong := list(joins_on_a_namesake(context)):
            report.add("declared keys", map(error, wrong))
        else:
            report.run(step.checks, context)
            if is_models_answer and step.request.inputs.tables:
                unread = unread_tables(context, step.question.named_columns)
                report.add("reads the further tables", map(doubt, unread))
        if attempt.role and (cut_short := list(periods_cut_short(context))):
            report.add("periods are whole", cut_short)
        if is_models_answer and terms_for(step.request.query, step.terms):
            report.add("follows the definitions", ignored_definitions(step, context.columns_used))
        if step.request.earlier and is_models_answer:
            report.add("answers the follow-up", unchanged_answer(step, context.result))
        if step.judged_wrong:
            report.add("not an answer that was judged wrong", repeats_of_wrong(step, context.result))
    attempt.checks, attempt.findings = report.checks, report.findings


def _check_source(step: Step, attempt: Attempt, report: Report) -> None:
    try:
        code = _prepared(step, attempt)
    except SourceError as problem:
        report.add("syntax", [error(str(problem))])
        return
    report.add("syntax", map(error, _second_returns(code) if attempt.role else ()))
    sandbox = step.services.settings.sandbox
    if sandbox.static_policy:
        report.add("import policy", map(error, policy_problems(code, sandbox)))
    report.add("signature", map(error, _signature_problems(step, attempt, code)))


def _second_returns(code: str) -> Iterator[str]:
    """A model that changes its mind writes the answer that it means below the one that runs."""
    for node in ast.walk(parse(code)):
        body = node.body if isinstance(node, ast.FunctionDef) else []
        if len(lines := [part.lineno for part in body if isinstance(part, ast.Return)]) > 1:
            yield f"The return on line {lines[1]} is never reached. Keep only the one that is meant."


def _prepared(step: Step, attempt: Attempt) -> str:
    code = attempt.code
    if code is None:
        problem = (
            "The reply was cut off. Write shorter code." if attempt.cut_off else "The reply held no code."
        )
        raise SourceError(f"{problem} {_HOW_TO_START[attempt.language]}")
    recorded = step.request.language if attempt.purpose == "supplied" else None
    attempt.language = recorded or language_of(code)
    if attempt.language == "sql" and is_bare_sql(code):
        return _edit(attempt, select_as_tool(code), ["Put the query, unchanged, in the function `run`."])
    parse(code)
    if attempt.purpose not in ("supplied", "check"):
        tables = step.request.inputs.tables if attempt.language == "pandas" else {}
        code = _edit(attempt, *as_tool(code, tables))
    return _edit(attempt, *with_imports(code))


def _edit(attempt: Attempt, code: str, edits: list[str]) -> str:
    """The one place where an attempt's code changes, so that no change goes unlisted."""
    attempt.code = code
    attempt.fixes += [edit for edit in edits if edit not in attempt.fixes]
    return code


def _signature_problems(step: Step, attempt: Attempt, code: str) -> Iterator[str]:
    tables = step.request.inputs.tables
    arguments = {} if attempt.purpose == "check" else step.request.arguments
    try:
        parameters = read_parameters(code, step.profiles, attempt.language)
    except SourceError as problem:
        yield str(problem)
        return
    if attempt.language == "sql":
        for name in spliced_parameters(ParsedTool(code, step.profiles), parameters):
            yield (
                f"The parameter `{name}` is written into the query, so an argument could become SQL. Write "
                f"${name} there and pass params=dict({name}={name}). A column's name cannot be bound: "
                "annotate such a parameter with Literal[...] and its choices."
            )
    taken = {parameter.name for parameter in parameters if parameter.type == "table"}
    for name in tables.keys() - taken:
        yield f"run must take the table `{name}: pd.DataFrame`."
    for parameter in parameters:
        if not parameter.required or parameter.name in (*arguments, *tables):
            continue
        if parameter.type == "table":
            yield f"run takes a table `{parameter.name}` that was not given in `tables`."
        else:
            yield f"The parameter `{parameter.name}` needs a default value, taken from the question."


def _trial(step: Step, attempt: Attempt, report: Report) -> Context | None:
    """Runs the code once and reports the outcome. Returns the checks' context, or None if it failed."""
    parsed, outcome = _run_with_renames(step, attempt)
    if result := outcome.result:
        report.add("trial run", [], f"Ran on {result.rows_read} rows in the sandbox.")
        request, run = step.request, partial(step.run, language=attempt.language)
        return Context(parsed, request.query, result, outcome.observations, request.expected, run)
    assert outcome.fault is not None
    attempt.out_of_memory = outcome.fault.kind == "memory"
    if hint := column_hint(outcome.fault, parsed):
        report.add("columns exist", [error(with_declared_joins(hint, step.profiles, attempt.language))])
    else:
        report.add("trial run", [error(fault_hint(outcome.fault, parsed))])
    return None


def _run_with_renames(step: Step, attempt: Attempt) -> tuple[ParsedTool, Outcome]:
    """Tries again after each call that fails only for having its pandas 2 name."""
    parsed = parse_tool(attempt.code or "", step.profiles, attempt.language)
    run = partial(step.run, language=attempt.language, sure=attempt.purpose not in ("independent", "check"))
    outcome = run(parsed.code)
    for _ in range(_MOST_RENAMES):
        code, edits = with_new_name(parsed, outcome.fault) if outcome.fault else (parsed.code, [])
        if not edits:
            break
        parsed = parse_tool(_edit(attempt, code, edits), step.profiles, attempt.language)
        outcome = run(code)
    return parsed, outcome
