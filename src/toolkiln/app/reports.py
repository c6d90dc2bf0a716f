"""Makes reports, and finds the tools and lookup tables that a stored one names."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from toolkiln.app.rechecking import is_untried
from toolkiln.errors import InputError, ToolFailedError
from toolkiln.pipeline.replacing import unlike
from toolkiln.registry import Registry, ToolEditedError
from toolkiln.registry.names import check_name
from toolkiln.running.arguments import as_object, check_arguments
from toolkiln.running.reports import run_any, table_keys
from toolkiln.running.runs import for_call, table_entry, table_profiles
from toolkiln.running.schema import summarise
from toolkiln.services import Services
from toolkiln.sources.access import PathGuard
from toolkiln.sources.kinds import current
from toolkiln.sources.locate import Guard, open_inputs
from toolkiln.tools.cancel import Cancel
from toolkiln.tools.data import DataSource, Inputs
from toolkiln.tools.reply import Replaced, Reply
from toolkiln.tools.report import MAX_PARTS, Part, Plan, plan_of
from toolkiln.tools.result import Result
from toolkiln.tools.tool import Candidate, Evidence, Parameter, ToolVersion
from toolkiln.verify.values import identical
from toolkiln.wording import quoted

PartGiven = str | Mapping[str, Any]


def member_of(registry: Registry, part: Part) -> ToolVersion:
    """The pinned version as it was checked, whatever has since been done to its file."""
    try:
        tool = registry.get(part.tool, part.version)
    except ToolEditedError as edit:
        tool = edit.tool
    if plan_of(tool.source):
        raise InputError(f"{tool.name} is itself a report. Name its parts instead.")
    if is_untried(tool) and tool.provenance:  # Its first checks may have made a new version of the same code.
        came = tool.provenance.source_hash
        checked = (one for one in registry.versions(tool.name) if one.provenance and not is_untried(one))
        return next((one for one in checked if one.provenance and one.provenance.source_hash == came), tool)
    return tool


def with_members(registry: Registry, tool: ToolVersion) -> ToolVersion:
    """A report with its parts' tools, or for each the reason why it cannot run. Any other tool as it is."""
    members: list[ToolVersion | str] = []
    for part in plan.all_parts if (plan := plan_of(tool.source)) else ():
        try:
            members.append(member_of(registry, part))
        except InputError as error:
            members.append(str(error))
    return tool.model_copy(update={"members": members}) if members else tool


def newer_parts(registry: Registry, report: ToolVersion) -> Iterator[str]:
    for member in report.members:
        if (
            isinstance(member, ToolVersion)
            and (now := registry.history(member.name).current) != member.version
        ):
            yield (
                f"It keeps to version {member.version} of {member.name}, and version {now} is in service. To "
                "move to that and see what changes, call `combine_tools` with only the report's name "
                f"(`toolkiln combine {report.name}`)."
            )


@dataclass(frozen=True)
class Reports:
    services: Services
    guard: Guard | None = None  # For a caller who may not read every file.
    cancel: Cancel | None = None
    paths: PathGuard | None = None  # For the tables that a client names, which obey all of its rules.

    def with_lookups(
        self, report: ToolVersion, inputs: Inputs, find: Callable[[Any], DataSource] | None = None
    ) -> tuple[ToolVersion, Inputs]:
        """Adds the remembered tables that the call does not replace. A lost one fails only its parts."""
        if (plan := plan_of(report.source)) is None:
            return report, inputs
        tables, lost = dict(inputs.tables), {}
        for key, entry in plan.lookups().items():
            try:
                tables[key] = tables.get(key) or self._readable(key, (find or self._located)(entry))
            except InputError as error:
                lost[key] = f"Its table {quoted(key)} cannot be read. {error} Give it in `tables`."
        members = [
            member
            if isinstance(member, str)
            else next((lost[key] for key in table_keys(plan, part, member).values() if key in lost), member)
            for part, member in zip(plan.all_parts, report.members, strict=True)
        ]
        return report.model_copy(update={"members": members}), Inputs(data=inputs.data, tables=tables)

    def _located(self, entry: Any) -> DataSource:
        path, options = (
            (entry.get("path"), entry.get("read_options")) if isinstance(entry, Mapping) else (entry, None)
        )
        if not isinstance(path, str | Path) or str(path).startswith("toolkiln://"):
            raise InputError("A report remembers only a file or a database table, as other tables expire.")
        if self.paths:
            return self.paths.inputs(str(path), options).data
        return open_inputs(path, options, search=self.services.settings.data.roots, guard=self.guard).data

    def _readable(self, name: str, source: DataSource) -> DataSource:
        source = current(Inputs(data=source), self.services.settings, self.cancel).data
        table_profiles(self.services, {name: source}, self.cancel)
        return source

    def combine(
        self,
        name: str,
        parts: Sequence[PartGiven] | None,
        prepare: PartGiven | None,
        description: str | None,
        sample: Callable[[ToolVersion], Inputs | None],
    ) -> Reply:
        """`sample` finds data on which to compare the report with the version that it replaces."""
        registry = self.services.registry
        old = registry.versions(name) if registry.has(check_name(name)) else []
        before = next((tool for tool in old if tool.version == registry.history(name).current), None)
        known = plan_of(before.source) if before else None
        if before and not known:
            raise InputError(f"{before.name} is a tool, and a report would replace it. Choose another name.")
        if parts is None and before and known:
            plan = known.changed(lambda part: part.model_copy(update={"version": None}))
            plan.prepare = _plan([prepare], None).parts[0] if prepare else plan.prepare
            description = description or before.description
        else:
            plan = _plan(parts, prepare)
        taken: set[str] = set()
        plan = plan.changed(lambda part: self._checked(part, taken))
        report = self.promote(name, plan, description)
        replaced = None
        if before and known and report.replaces:
            replaced = self._compared(before, report, sample(with_members(registry, before)))
            replaced.signature[:0] = _moves(known, plan)
        return Reply(
            status="promoted",
            tool=summarise(report),
            verification=report.verification,
            evidence=report.evidence,
            code=report.source,
            replaced=replaced,
        )

    def _checked(self, part: Part, titles: set[str]) -> Part:
        """The part with its version pinned, a title of its own, and its tables by their full paths."""
        member = member_of(self.services.registry, part)
        sources = {name: self._readable(name, self._located(entry)) for name, entry in part.tables.items()}
        profiles = table_profiles(self.services, sources, self.cancel)
        # A table that is not remembered comes with each call.
        optional = [
            p.model_copy(update={"required": p.required and p.type != "table"}) for p in member.parameters
        ]
        check_arguments(member.model_copy(update={"parameters": optional}), part.arguments, profiles)
        wished = title = " ".join(part.title.split()) or member.name.replace("_", " ").capitalize()
        number = 1
        while title.casefold() in titles:
            title = f"{wished[:190]} ({(number := number + 1)})"
        titles.add(title.casefold())
        where = for_call(member, part.where, False).where
        return Part(
            title=title,
            tool=member.name,
            version=member.version,
            arguments=as_object(part.arguments),
            where=where[0] if where else None,
            tables={name: table_entry(source) for name, source in sources.items()},
        )

    def promote(self, name: str, plan: Plan, description: str | None) -> ToolVersion:
        registry, remembered = self.services.registry, plan.lookups()
        members = [member_of(registry, part) for part in plan.all_parts]
        keys = {
            key
            for pair in zip(plan.all_parts, members, strict=True)
            for key in table_keys(plan, *pair).values()
        }
        description = description or f"A report: {'; '.join(part.title for part in plan.parts)}."
        is_confirmed = all(member.label == "confirmed" for member in members)
        candidate = Candidate(
            name=name,
            named_by_user=True,
            description=description,
            question=f"The report {name}",
            source=plan.source(),
            parameters=[
                Parameter(name=key, type="table", required=key not in remembered) for key in sorted(keys)
            ],
            verification="confirmed" if is_confirmed else "unconfirmed",
            evidence=Evidence(detail="A report is confirmed only while every one of its parts is."),
        )
        return registry.promote(candidate, overrule=True)

    def _compared(self, old: ToolVersion, new: ToolVersion, inputs: Inputs | None) -> Replaced:
        before, after = (self._result(report, inputs) if inputs else None for report in (old, new))
        if not (inputs and before and after):
            unknown = "not known, for want of data that both versions run on"
            return Replaced(version=old.version, answer=unknown, new_answer=unknown, same_answer=False)
        then, now = ({part.title: whole.of_part(part) for part in whole.parts} for whole in (before, after))
        changed = [
            title
            for title in then | now
            if title not in then or title not in now or not identical(then[title], now[title])
        ]
        answer, new_answer = (
            "; ".join(f"{title}: {unlike(one[title], other.get(title))}" for title in changed if title in one)
            or "no such part"
            for one, other in ((then, now), (now, then))
        )
        return Replaced(
            version=old.version,
            answer=answer,
            new_answer=new_answer,
            same_answer=not changed,
            signature=[f"The data compared on is {inputs.data.name}. Charts were not compared."],
        )

    def _result(self, report: ToolVersion, inputs: Inputs) -> Result | None:
        taken = {p.name for p in report.parameters if p.required}
        inputs = Inputs(
            data=inputs.data, tables={key: one for key, one in inputs.tables.items() if key in taken}
        )
        with suppress(InputError, ToolFailedError):
            report, inputs = self.with_lookups(with_members(self.services.registry, report), inputs)
            return run_any(self.services, checked_members(report), inputs, None, self.cancel).result
        return None


def checked_members(report: ToolVersion) -> ToolVersion:
    """For a run that cannot check an imported part, which then fails rather than run unchecked."""
    members = [
        f"{one.name} was imported and has not passed its checks here. Run the report on one file first."
        if isinstance(one, ToolVersion) and is_untried(one)
        else one
        for one in report.members
    ]
    return report.model_copy(update={"members": members})


def _plan(parts: Sequence[PartGiven] | None, prepare: PartGiven | None) -> Plan:
    def part(given: PartGiven) -> Any:
        named = {"tool": given} if isinstance(given, str) else given
        return (
            {key: value for key, value in named.items() if value is not None}
            if isinstance(named, Mapping)
            else named
        )

    try:
        listed_parts = [parts] if isinstance(parts, str) else parts or []
        return Plan.model_validate(
            {"prepare": prepare and part(prepare), "parts": list(map(part, listed_parts))}
        )
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(
            f"{'.'.join(map(str, first['loc']))}: {first['msg']}. A report has 1 to {MAX_PARTS} `parts`, "
            "each with `tool` and any of `title`, `arguments`, `where`, `tables` and `version`."
        ) from None


def _moves(old: Plan, new: Plan) -> Iterator[str]:
    before = {part.tool: part.version for part in old.all_parts}
    for tool, version in {part.tool: part.version for part in new.all_parts}.items():
        if before.get(tool, version) != version:
            yield f"{tool} moves from version {before[tool]} to {version}."
