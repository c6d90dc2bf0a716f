"""Puts code that has not been through the checks (a hand edit, an import) through them before it runs."""

from dataclasses import dataclass

from toolkiln.errors import ToolFailedError
from toolkiln.registry import ToolEditedError
from toolkiln.services import Services
from toolkiln.tools.cancel import Cancel
from toolkiln.tools.data import Inputs
from toolkiln.tools.reply import Request
from toolkiln.tools.tool import Candidate, Check, ToolVersion

# Recorded as failed, which also keeps the tool from being reused until it has been tried.
UNTRIED = Check(
    name="trial run of imported code",
    passed=False,
    detail="It has passed the static checks only. The others follow at its first run.",
)


@dataclass(frozen=True)
class Ready:
    tool: ToolVersion
    warnings: tuple[str, ...] = ()


def is_untried(tool: Candidate) -> bool:
    return any(check.name == UNTRIED.name for check in tool.checks)


def ready_tool(
    services: Services, name: str, version: int | None, inputs: Inputs, cancel: Cancel | None = None
) -> Ready:
    """The version to run. Asked for by number, that is always the source that was promoted under it."""
    try:
        tool = services.registry.get(name, version)
    except ToolEditedError as edit:
        if version is None:
            return _accept_edit(services, edit, inputs, cancel)
        tool = edit.tool
        warning = f"{tool.path.name} was edited by hand. Version {version} ran as promoted, without the edit."
        return Ready(_tried(services, tool, inputs, cancel), (warning,))
    return Ready(_tried(services, tool, inputs, cancel))


def check_and_promote(
    services: Services, tool: Candidate, source: str, inputs: Inputs, cancel: Cancel | None
) -> ToolVersion:
    """Raises ToolFailedError with the reason for a rejection."""
    from toolkiln.pipeline import generate

    request = Request(query=tool.question, inputs=inputs, name=tool.name, code=source, reuse=False)
    reply = generate(request, services, cancel=cancel)
    if cancel:
        cancel.raise_if_requested()
    if reply.tool is None:
        raise ToolFailedError(reply.reason or "It did not pass the checks.")
    return services.registry.get(reply.tool.name, reply.tool.version)


def _accept_edit(services: Services, edit: ToolEditedError, inputs: Inputs, cancel: Cancel | None) -> Ready:
    old = edit.tool
    try:
        if not edit.source.strip():
            raise ToolFailedError("The file is empty.")
        new = check_and_promote(services, old, edit.source, inputs, cancel)
    except ToolFailedError as rejection:
        raise ToolFailedError(
            f"{old.path} was edited by hand, and the edit did not pass the checks on {inputs.data.path.name}, "
            f"so nothing was run. {rejection}\nMend the file, ask for version {old.version} to run the "
            f"original, or undo the edit with `toolkiln rollback {old.name} {old.version}`."
        ) from None
    services.registry.undo_edit(edit)
    warning = (
        f"{old.path.name} was edited by hand. The edit was checked and ran as version {new.version} "
        f"({new.path.name}); version {old.version} has its original source again."
    )
    return Ready(new, (warning,))


def _tried(services: Services, tool: ToolVersion, inputs: Inputs, cancel: Cancel | None) -> ToolVersion:
    if not is_untried(tool):
        return tool
    current = services.registry.history(tool.name).current
    if tool.version != current:
        raise ToolFailedError(
            f"Version {tool.version} of {tool.name} was imported and never checked on a table. Run version "
            f"{current}, or `toolkiln rollback {tool.name} {tool.version}` to have it checked at its next run."
        )
    try:
        return check_and_promote(services, tool, tool.source, inputs, cancel)
    except ToolFailedError as rejection:
        raise ToolFailedError(
            f"{tool.name} was imported, and did not pass its first checks on {inputs.data.path.name}, so it "
            f"gave no answer. {rejection}\nRun it first on a file that suits its default arguments."
        ) from None
