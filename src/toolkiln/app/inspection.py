"""All that is known of one tool: source, checks, versions and use."""

from typing import Any, Literal

from pydantic import BaseModel

from toolkiln.registry import Registry
from toolkiln.running.markdown import as_json, block, inline, message, row, span
from toolkiln.running.schema import summarise
from toolkiln.running.text import checks_text, label_text, standing, witnesses_text
from toolkiln.tools.reply import ToolSummary
from toolkiln.tools.review import Approval
from toolkiln.tools.tool import (
    JUDGED_WRONG,
    Check,
    Evidence,
    Language,
    NeededColumn,
    Parameter,
    Testimony,
    ToolVersion,
    Verification,
)

FileState = Literal["intact", "edited", "missing"]
_FILE_NOTES: dict[FileState, str] = {
    "intact": "",
    "edited": " It was edited by hand; the source below is the one that was checked.",
    "missing": " It is gone; a rollback to this version writes it again.",
}


class VersionSummary(BaseModel):
    version: int
    current: bool
    created_at: str
    question: str
    verification: Verification
    source_hash: str
    model: str | None


class Inspection(BaseModel):
    tool: ToolSummary
    retired: bool
    question: str
    source: str
    language: Language
    source_hash: str
    path: str
    file: FileState
    parameters: list[Parameter]
    contract: list[NeededColumn]
    verification: Verification
    evidence: Evidence
    witnesses: list[Testimony]
    approved: Approval | None
    judged_wrong: str | None  # The note, if it was.
    exporter: dict[str, Any] | None
    definitions: dict[str, str]
    checks: list[Check]
    model: str | None
    libraries: dict[str, str]
    created_at: str
    uses: int
    last_used: str | None
    versions: list[VersionSummary]

    def structured(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


def inspect_tool(registry: Registry, name: str, version: int | None = None) -> Inspection:
    history = registry.history(name)
    wanted = history.numbered(history.current if version is None else version)
    versions = registry.versions(name)
    tool = next(known for known in versions if known.version == wanted.version)
    uses, last_used = registry.usage(history.name)
    return Inspection.model_validate(
        dict(tool)
        | {
            "tool": summarise(tool),
            "retired": history.retired_at is not None,
            "path": str(tool.path),
            "file": _file_state(tool),
            "verification": tool.label,
            "evidence": tool.evidence.model_copy(update={"detail": JUDGED_WRONG} if tool.is_wrong else {}),
            "approved": tool.approval,
            "judged_wrong": tool.review.note if tool.review and tool.is_wrong else None,
            "exporter": tool.exporter,
            "uses": uses,
            "last_used": last_used,
            "versions": [
                dict(known) | {"current": known.version == history.current, "verification": known.label}
                for known in versions
            ],
        }
    )


def _file_state(tool: ToolVersion) -> FileState:
    try:
        return "intact" if tool.path.read_bytes() == tool.source.encode() else "edited"
    except OSError:
        return "missing"


def inspection_text(found: Inspection) -> str:
    tool = found.tool
    retired = ", **retired**" if found.retired else ""
    language = "SQL" if found.language == "sql" else "pandas"
    parameters = [
        f"- {span(p.name)} ({p.type}, {'required' if p.required else 'default ' + span(as_json(p.default))}) "
        + message(p.description)
        for p in found.parameters
    ]
    columns = ", ".join(f"{span(column.name)} ({column.type})" for column in found.contract)
    libraries = ", ".join(f"{name} {number}" for name, number in found.libraries.items())
    versions = [
        row([f"{v.version}{' (current)' * v.current}", v.created_at[:19], v.verification, inline(v.question)])
        for v in found.versions
    ]
    paragraphs = [
        f"{span(tool.name)}, version {tool.version}{retired}: {inline(tool.description)}",
        f"Question: {inline(found.question)}",
        parameters and "\n".join(["Parameters:", *parameters]),
        columns and f"Columns it reads by name: {columns}.",
        label_text(found.verification, found.evidence),
        found.witnesses and f"Witnesses: {inline(witnesses_text(found.witnesses))}.",
        *map(inline, standing(found.approved, found.exporter, found.definitions)),
        found.judged_wrong and f"What was wrong: {inline(found.judged_wrong)}",
        checks_text(found.checks),
        f"File: {span(found.path)}.{_FILE_NOTES[found.file]}",
        block(found.source, "python"),
        f"Written in {language} by {inline(found.model or 'the caller')}, with {inline(libraries)}. "
        f"Runs: {found.uses}.",
        "\n".join([row(["Version", "Created (UTC)", "Label", "Question"]), row(["---"] * 4), *versions]),
    ]
    return "\n\n".join(paragraph for paragraph in paragraphs if paragraph)
