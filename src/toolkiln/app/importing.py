"""Adds another home's tools. Only their source counts: nothing an exporter says of them is believed."""

import ast
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from toolkiln.app.bundle import SharedTool, read_shared
from toolkiln.app.rechecking import UNTRIED, Trial
from toolkiln.errors import InputError, ToolFailedError
from toolkiln.registry import Registry
from toolkiln.registry.names import name_problem, numbered, safe_name
from toolkiln.running.runs import profiles_of
from toolkiln.services import Services
from toolkiln.toolcode.policy import policy_problems
from toolkiln.toolcode.signature import read_parameters
from toolkiln.tools.cancel import Cancel
from toolkiln.tools.data import Inputs
from toolkiln.tools.tool import Candidate, Evidence

MAX_QUESTION = 4000


class Imported(BaseModel):
    name: str
    status: Literal["imported", "present", "refused"]
    version: int | None = None
    detail: str = ""


def import_tools(
    services: Services, path: Path, inputs: Inputs | None, replace: bool, cancel: Cancel | None
) -> list[Imported]:
    """One tool's refusal does not keep the others out."""
    tools = read_shared(path)
    if inputs:
        profiles_of(services, inputs, cancel)  # An unreadable table is no fault of any tool.
    reports = []
    for shared in tools:
        if cancel:
            cancel.raise_if_requested()
        try:
            reports.append(_import(services, shared, inputs, replace, cancel))
        except (InputError, ToolFailedError) as refusal:
            reports.append(Imported(name=shared.name[:80], status="refused", detail=str(refusal)))
    return reports


def _import(
    services: Services, shared: SharedTool, inputs: Inputs | None, replace: bool, cancel: Cancel | None
) -> Imported:
    parameters = read_parameters(shared.source, {})
    if problems := policy_problems(shared.source, services.settings.sandbox):
        raise InputError(" ".join(problems))
    name, present = _place(services.registry, shared, replace)
    if present:
        return present
    candidate = Candidate(
        name=name,
        named_by_user=True,
        description=shared.description or ast.get_docstring(ast.parse(shared.source)) or shared.question,
        source=shared.source,
        question=shared.question[:MAX_QUESTION],
        parameters=parameters,
        evidence=Evidence(detail="Imported; not yet run on any table here."),
        checks=[UNTRIED],
    )
    if inputs:
        ready = Trial(services, inputs, None, cancel).promote(candidate, candidate.description)
        tool, detail = ready.tool, " ".join([f"Checked on {inputs.data.path.name}.", *ready.edits])
    else:
        tool = services.registry.promote(candidate)
        detail = UNTRIED.detail
    if name != shared.name:
        detail = f"Renamed, since {shared.name[:80]!r} is taken or cannot be used. {detail}"
    return Imported(name=tool.name, status="imported", version=tool.version, detail=detail)


def _place(registry: Registry, shared: SharedTool, replace: bool) -> tuple[str, Imported | None]:
    """The name to use, and the report if this code is here already. No local tool is replaced unasked."""
    names = numbered(safe_name(shared.name) if name_problem(shared.name) else shared.name)
    while registry.has(name := next(names)):
        history = registry.history(name)
        if replace and (history.retired_at or history.serving.source != shared.source):
            break
        for version in history.versions:
            if version.source == shared.source:
                detail = "This code is here already" + (", and retired." if history.retired_at else ".")
                return name, Imported(
                    name=history.name, status="present", version=version.version, detail=detail
                )
    return name, None
