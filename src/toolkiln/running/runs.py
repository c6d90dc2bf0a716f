"""Runs a tool or a snippet in the sandbox, and builds the tool's reply."""

from functools import lru_cache

from toolkiln.errors import InputError, ToolFailedError
from toolkiln.running.arguments import Arguments, check_arguments
from toolkiln.running.replies import tool_reply
from toolkiln.running.values import in_code_format
from toolkiln.sandbox.protocol import Call
from toolkiln.services import Services
from toolkiln.settings.sandbox import SandboxSettings
from toolkiln.toolcode.patterns import escaped_source, has_special
from toolkiln.toolcode.policy import policy_problems
from toolkiln.tools.cancel import Cancel
from toolkiln.tools.data import Inputs, Profile
from toolkiln.tools.reply import Reply
from toolkiln.tools.result import Fault, Outcome
from toolkiln.tools.tool import MAIN_TABLE, ToolVersion

MAX_SNIPPET_CHARACTERS = 200_000


def run_tool(
    services: Services, tool: ToolVersion, inputs: Inputs, arguments: Arguments, cancel: Cancel | None = None
) -> Reply:
    reply = run_uncounted(services, tool, inputs, arguments, cancel)
    services.registry.count_use(tool.name)
    return reply


def run_uncounted(
    services: Services, tool: ToolVersion, inputs: Inputs, arguments: Arguments, cancel: Cancel | None = None
) -> Reply:
    """`run_tool` without counting a use. Runs `tool.source`, which matched its hash, and never the file."""
    # The policy may have been tightened since the tool was promoted.
    if problems := _cached_policy_problems(tool.source, services.settings.sandbox.model_dump_json()):
        raise InputError(f"{tool.name} was not run: the sandbox policy forbids it. {' '.join(problems)}")
    checked = check_arguments(tool, arguments, profiles_of(services, inputs, cancel))
    passed = {name: in_code_format(tool.source, name, value) for name, value in checked.values.items()}
    code = escaped_source(tool.source) if any(map(has_special, passed.values())) else tool.source
    outcome = _run(
        services, Call(code=code, data=inputs.data, tables=inputs.tables, arguments=passed), cancel
    )
    if outcome.result is None:
        raise ToolFailedError(
            " ".join(
                [
                    f"{tool.name} (version {tool.version}) failed on {inputs.data.path.name}:",
                    f"{str(outcome.fault).rstrip('.')}.",
                    *checked.warnings,
                    "Check the arguments and the file (`describe_data`), or ask the question of this file.",
                ]
            )
        )
    outcome.result.warnings += checked.warnings
    return tool_reply("ok", tool, inputs, checked.values, outcome.result)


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
    outcome = _run(services, Call(code=code, kind="snippet", data=data, tables=tables), cancel)
    services.registry.housekeeper.nudge()
    return outcome


def _run(services: Services, call: Call, cancel: Cancel | None) -> Outcome:
    """Fails a run in which an assignment to a table had no effect, since its answer would be wrong."""
    outcome = services.sandbox.run(call, cancel)
    if outcome.result and (lost := outcome.observations.lost_assignments):
        return Outcome(fault=Fault(kind="exception", message=lost[0], stdout=outcome.result.stdout))
    return outcome


def profiles_of(services: Services, inputs: Inputs, cancel: Cancel | None = None) -> dict[str, Profile]:
    if MAIN_TABLE in inputs.tables:
        raise InputError(f"{MAIN_TABLE!r} is the main table: give it as `data_path`, not in `tables`.")
    sources = {MAIN_TABLE: inputs.data, **inputs.tables}
    return {name: services.sandbox.profile(source, cancel) for name, source in sources.items()}


@lru_cache(maxsize=256)
def _cached_policy_problems(source: str, policy: str) -> tuple[str, ...]:
    return tuple(policy_problems(source, SandboxSettings.model_validate_json(policy)))
