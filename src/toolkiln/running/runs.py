"""Runs a tool or a snippet in the sandbox, and builds the tool's reply."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

from toolkiln.errors import DoubtError, InputError, TableError, ToolFailedError
from toolkiln.running.arguments import Arguments, check_arguments, with_defaults
from toolkiln.running.baselines import read_as_checked
from toolkiln.running.drift import changes_from, refuse_wrong
from toolkiln.running.readings import at_scale_of, run_settled
from toolkiln.running.schema import summarise
from toolkiln.running.values import in_code_format
from toolkiln.sandbox.protocol import Call, OnProgress
from toolkiln.services import Services
from toolkiln.settings.sections import SandboxSettings
from toolkiln.toolcode.language import is_bare_sql
from toolkiln.toolcode.patterns import escaped_source, has_special
from toolkiln.toolcode.policy import policy_problems
from toolkiln.toolcode.sql_hints import sql_advice
from toolkiln.tools.cancel import Cancel
from toolkiln.tools.data import DataSource, Inputs, Profile
from toolkiln.tools.reply import Reply, Status
from toolkiln.tools.result import Caution, Fault, Observations, Outcome, Result, Step
from toolkiln.tools.tool import JUDGED_WRONG, MAIN_TABLE, Language, ToolVersion

MAX_SNIPPET_CHARACTERS = 200_000
MAX_WHERE_CHARACTERS = 100_000
_QUIET_SECONDS = 1
_LABEL_LOST = "It was confirmed there, but this data differs, so the label does not carry over."


def for_call(tool: ToolVersion, where: str | None, accept_changes: bool) -> ToolVersion:
    """The tool, with what the caller asks of this one call or batch."""
    if not isinstance(where, str | None) or len(where or "") > MAX_WHERE_CHARACTERS:
        raise InputError(
            f"`where` must be text of at most {MAX_WHERE_CHARACTERS:,} characters, such as region = 'west'."
        )
    conditions = (where.strip(),) if where and where.strip() else ()
    return tool.model_copy(update={"where": conditions, "accepts_changes": accept_changes})


def run_tool(
    services: Services, tool: ToolVersion, inputs: Inputs, arguments: Arguments, cancel: Cancel | None = None
) -> Reply:
    reply = run_uncounted(services, tool, inputs, arguments, cancel)
    services.registry.count_use(tool.name)
    return reply


def run_uncounted(
    services: Services, tool: ToolVersion, inputs: Inputs, arguments: Arguments, cancel: Cancel | None = None
) -> Reply:
    """`run_tool` without counting a use."""
    run = run_unjudged(services, tool, inputs, arguments, cancel)
    changes = changes_from(tool.baseline, run.profiles, run.observations) if tool.baseline else []
    if (
        changes and tool.where and tool.baseline
    ):  # A value that the filter left out has not gone from the file.
        with suppress(ToolFailedError, DoubtError):
            unfiltered = tool.model_copy(update={"where": ()})
            seen = run_unjudged(
                services, unfiltered, inputs, arguments, cancel, keep_files=False
            ).observations
            seen.scales = run.observations.scales
            changes = changes_from(tool.baseline, run.profiles, seen)
    if not tool.accepts_changes:
        refuse_wrong(changes, tool.name, inputs.data.name)
    run.result.cautions[:0] = [Caution(kind="changed", text=change.text) for change in changes]
    return tool_reply("ok", tool, run.inputs, run.arguments, run.result)


@dataclass(frozen=True)
class Run:
    inputs: Inputs  # With the options that they were read with.
    profiles: dict[str, Profile]
    arguments: dict[str, Any]
    result: Result
    observations: Observations


def run_unjudged(
    services: Services,
    tool: ToolVersion,
    inputs: Inputs,
    arguments: Arguments,
    cancel: Cancel | None,
    keep_files: bool = True,
) -> Run:
    """Runs `tool.source`, which matched its hash, and never the file. Looks for no changes in the data."""
    # The policy may have been tightened since the tool was promoted.
    if problems := _cached_policy_problems(tool.source, services.settings.sandbox.model_dump_json()):
        raise InputError(f"{tool.name} was not run: the sandbox policy forbids it. {' '.join(problems)}")
    profile_of = partial(services.sandbox.profile, cancel=cancel)
    inputs, readings = read_as_checked(tool, at_scale_of(tool, inputs), profile_of)
    profiles = profiles_of(services, inputs, cancel)
    checked = check_arguments(tool, arguments, profiles)
    passed = {name: in_code_format(tool.source, name, value) for name, value in checked.values.items()}
    code = escaped_source(tool.source) if any(map(has_special, passed.values())) else tool.source
    call = Call(code=code, language=tool.language, data=inputs.data, tables=inputs.tables, arguments=passed)
    outcome = _run(services, replace(call, where=tool.where, keep_files=keep_files), profiles, cancel)
    if tool.where and outcome.fault and outcome.fault.exception == "WhereError":
        raise InputError(outcome.fault.message)
    if outcome.result is None:
        raise ToolFailedError(
            " ".join(
                [
                    f"{tool.name} (version {tool.version}) failed on {inputs.data.name}:",
                    f"{str(outcome.fault).rstrip('.')}.",
                    *checked.warnings,
                    "Check the arguments and the file (`describe_data`), or ask the question of this file.",
                ]
            )
        )
    outcome.result.warnings += checked.warnings
    outcome.result.steps[1:1] = [Step(text=text) for text in readings]
    return Run(inputs, profiles, checked.values, outcome.result, outcome.observations)


def tool_reply(
    status: Status, tool: ToolVersion, inputs: Inputs, arguments: Mapping[str, Any] | None, result: Result
) -> Reply:
    """The reply for a result, with the tool's label and the call that repeats it."""
    used = with_defaults(tool, arguments or {})
    again: dict[str, Any] = {
        "name": tool.name,
        "data_path": inputs.data.data_path,
        "arguments": used,
        "version": tool.version,
    }
    again |= input_arguments(inputs) | ({"where": tool.where[0]} if tool.where else {})
    verification, evidence = tool.verification, tool.evidence
    if result.parts:
        is_confirmed = all(part.verification == "confirmed" for part in result.parts)
        verification = "confirmed" if is_confirmed else "unconfirmed"
    if result.changes and tool.accepts_changes:
        again["accept_changes"] = True
    if result.changes and verification == "confirmed":
        verification, evidence = "unconfirmed", evidence.model_copy(update={"detail": _LABEL_LOST})
    if tool.review and tool.is_wrong:
        verification, evidence = "unconfirmed", evidence.model_copy(update={"detail": JUDGED_WRONG})
        result.warnings.insert(
            0, f"This version was judged wrong on {tool.review.at[:10]}. Ask its question again."
        )
    return Reply(
        status=status,
        approved=None if result.changes else tool.approval,
        exporter=tool.exporter,
        definitions=tool.definitions,
        tool=summarise(tool),
        verification=verification,
        evidence=evidence,
        witnesses=tool.witnesses,
        checks=tool.checks,
        result=result,
        data_path=inputs.data.data_path,
        arguments=used,
        run_again=again,
    )


def input_arguments(inputs: Inputs) -> dict[str, Any]:
    """The arguments that name these inputs in a call."""
    named: dict[str, Any] = {"data_path": inputs.data.data_path}
    if options := inputs.data.options.model_dump(exclude_none=True):
        named["read_options"] = options
    if inputs.tables:
        named["tables"] = {name: table_entry(source) for name, source in inputs.tables.items()}
    return named


def table_entry(source: DataSource) -> str | dict[str, Any]:
    options = source.options.model_dump(exclude_none=True)
    return {"path": source.data_path, "read_options": options} if options else source.data_path


def run_snippet(
    services: Services, code: str, inputs: Inputs | None, cancel: Cancel | None = None
) -> Outcome:
    if not code.strip():
        raise InputError("There is no code to run. Give a snippet such as `df.describe()`.")
    if len(code) > MAX_SNIPPET_CHARACTERS:
        raise InputError(
            f"The code exceeds {MAX_SNIPPET_CHARACTERS:,} characters. Put data in a file instead."
        )
    if problems := policy_problems(code, services.settings.sandbox):
        raise InputError(f"The code was not run. {' '.join(problems)}")
    data, tables = (inputs.data, inputs.tables) if inputs else (None, {})
    language: Language = "sql" if is_bare_sql(code) else "pandas"
    profiles = profiles_of(services, inputs, cancel) if inputs else {}
    call = Call(code=code, kind="snippet", language=language, data=data, tables=tables)
    outcome = _run(services, call, profiles, cancel)
    if language == "sql" and (fault := outcome.fault):
        advice = sql_advice(fault, code, profiles)
        fault.message = f"{fault.message} {advice}".strip()
    services.registry.cleaner.start_if_due()
    return outcome


def _run(services: Services, call: Call, profiles: Mapping[str, Profile], cancel: Cancel | None) -> Outcome:
    """Fails a run in which an assignment to a table had no effect, since its answer would be wrong."""
    outcome = run_settled(services.sandbox, call, profiles, cancel)
    if outcome.result and (lost := outcome.observations.lost_assignments):
        return Outcome(fault=Fault(kind="exception", message=lost[0], stdout=outcome.result.stdout))
    return outcome


def profiles_of(
    services: Services, inputs: Inputs, cancel: Cancel | None = None, say: Callable[[str], None] | None = None
) -> dict[str, Profile]:
    if MAIN_TABLE in inputs.tables:
        raise InputError(f"{MAIN_TABLE!r} is the main table: give it as `data_path`, not in `tables`.")
    return table_profiles(services, {MAIN_TABLE: inputs.data, **inputs.tables}, cancel, say)


def table_profiles(
    services: Services,
    sources: Mapping[str, DataSource],
    cancel: Cancel | None,
    say: Callable[[str], None] | None = None,
) -> dict[str, Profile]:
    profiles = {}
    for name, source in sources.items():
        try:
            profiles[name] = services.sandbox.profile(source, cancel, say and reading_progress(source, say))
        except TableError as error:
            if name == MAIN_TABLE or "read_options" not in str(error):
                raise
            # The call's own `read_options` would go to the main table.
            raise type(error)(
                f'{error} A further table has options of its own: in `tables`, "{name}": {{"path": ..., '
                f'"read_options": {{...}}}}, or `--read {name}.KEY=VALUE`.'
            ) from None
    return profiles


def reading_progress(source: DataSource, say: Callable[[str], None]) -> OnProgress:
    """Tells of each tenth of a file that takes long to read."""
    started, told = time.monotonic(), 0

    def tell(percent: int) -> None:
        nonlocal told
        if percent // 10 != told and time.monotonic() - started > _QUIET_SECONDS:
            told = percent // 10
            say(f"Reading {source.name}: {percent}%")

    return tell


@lru_cache(maxsize=256)
def _cached_policy_problems(source: str, policy: str) -> tuple[str, ...]:
    return tuple(policy_problems(source, SandboxSettings.model_validate_json(policy)))
