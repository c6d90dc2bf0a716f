"""The built-in tools that answer within the call. Each checks its paths, calls `Kiln` and formats."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

from fastmcp.tools import ToolResult

from toolkiln.app.inspection import inspection_text
from toolkiln.errors import InputError, StorageError
from toolkiln.running.markdown import as_json, inline, line, row, span
from toolkiln.server.databases import brief, database_lines, databases, sentences
from toolkiln.server.guide import KIT_NOTE
from toolkiln.server.job_handlers import read_ahead
from toolkiln.server.results import plain_result, reply_result
from toolkiln.server.schemas import (
    MAX_PAGE,
    Combine,
    DefineTerms,
    Describe,
    ListFiles,
    ListTools,
    NamedTool,
    ReviewInView,
    ReviewTool,
    Rollback,
    Run,
    RunCode,
    WithData,
)
from toolkiln.server.state import ServerState
from toolkiln.tools.cancel import Cancel, in_thread
from toolkiln.tools.data import Column, DataSource, Inputs, Profile
from toolkiln.tools.reply import CALL_OPTIONS, Reviewed, ToolSummary
from toolkiln.tools.review import Via

MAX_COLUMNS = 2000
# The reader keeps up to 100 values of each column. A wide table gets fewer, and a very wide one none.
VALUES_SHOWN, VALUES_IN_ALL = 12, 600
_SHARED_ARGUMENTS = ("data_path", "read_options", "tables")


async def _on_tables(
    state: ServerState, given: WithData, work: Callable[[Inputs, Cancel], ToolResult]
) -> ToolResult:
    def attempt(cancel: Cancel, has_waited: bool = False) -> ToolResult | list[DataSource]:
        inputs = state.inputs(given)
        return (not has_waited and state.kiln.slow_to_read(inputs)) or work(inputs, cancel)

    found = await in_thread(attempt)
    if isinstance(found, list):
        await read_ahead(state, found)
        found = await in_thread(partial(attempt, has_waited=True))
    assert isinstance(found, ToolResult)
    return found


async def run_tool(state: ServerState, given: Run) -> ToolResult:
    def run(inputs: Inputs, cancel: Cancel) -> ToolResult:
        options = given.model_dump(include={"version", *CALL_OPTIONS})
        options["guard"] = state.access.guard
        reply = state.kiln.run(given.name, inputs, given.arguments, cancel=cancel, **options)
        return reply_result(state, reply)

    return await _on_tables(state, given, run)


async def run_promoted_tool(state: ServerState, name: str, arguments: dict[str, Any]) -> ToolResult:
    """`run_tool` for a tool that is called by its own name, with its parameters beside `data_path`."""
    options = CALL_OPTIONS & arguments.keys()
    if options:  # A parameter of the tool's own keeps its name.
        options -= (await asyncio.to_thread(state.kiln.inspect, name)).tool.input_schema["properties"].keys()
    shared = {key: value for key, value in arguments.items() if key in (*_SHARED_ARGUMENTS, *options)}
    own = {key: value for key, value in arguments.items() if key not in shared}
    return await run_tool(state, Run.parse(name, shared | {"name": name, "arguments": own}))


async def combine_tools(state: ServerState, given: Combine) -> ToolResult:
    def combine(cancel: Cancel) -> ToolResult:
        options = {"prepare": given.prepare, "paths": state.access, "cancel": cancel}
        return reply_result(state, state.kiln.combine(given.name, given.parts, **options))

    result = await in_thread(combine)
    await state.notifier.check()
    return result


async def list_tools(state: ServerState, given: ListTools) -> ToolResult:
    page = await state.kiln.alist_tools(given.query, limit=min(given.limit, MAX_PAGE), offset=given.offset)
    structured = page.model_dump(mode="json")
    end = given.offset + len(page.tools)
    if page.tools:
        lines = [f"Tools {given.offset + 1} to {end} of {page.total}. Call one with `run_tool`.", ""]
        lines += map(_tool_line, page.tools)
    elif page.total:
        lines = [f"There are {page.total} tools, and none on this page."]
    else:
        lines = [
            f"{'No tool matches' if given.query else 'There is no tool yet'}. `generate_tool` builds one."
        ]
    if page.tools and end < page.total:
        structured["next_offset"] = end
        lines += ["", f"For more, call `list_tools` again with `offset` {end}."]
    return plain_result("\n".join(lines), structured)


def _tool_line(tool: ToolSummary) -> str:
    properties, required = tool.input_schema["properties"], tool.input_schema["required"]
    arguments = [
        span(f"{name} (required)" if name in required else f"{name}={as_json(schema.get('default'))}")
        for name, schema in properties.items()
        if name not in _SHARED_ARGUMENTS
    ]
    tables = ", ".join(map(span, properties["tables"].get("properties", ())))
    return (
        f"- {span(tool.name)} (version {tool.version}, {tool.label}): {inline(tool.description)}"
        + (f" Arguments: {', '.join(arguments)}." if arguments else "")
        + (f" Further tables: {tables}." if tables else "")
    )


async def inspect_tool(state: ServerState, given: NamedTool) -> ToolResult:
    found = state.access.without_outside_evidence(await asyncio.to_thread(state.kiln.inspect, given.name))
    return plain_result(inspection_text(found), found.structured())


async def retire_tool(state: ServerState, given: NamedTool) -> ToolResult:
    tool = await asyncio.to_thread(state.kiln.retire, given.name)
    await state.notifier.check()
    text = f"{span(tool.name)} is retired. Its history is kept, and `rollback_tool` brings it back."
    return plain_result(text, {"status": "retired", "tool": tool.model_dump(mode="json")})


async def rollback_tool(state: ServerState, given: Rollback) -> ToolResult:
    tool = await asyncio.to_thread(state.kiln.rollback, given.name, given.version)
    await state.notifier.check()
    text = f"{span(tool.name)} now serves version {tool.version}."
    return plain_result(text, {"status": "active", "tool": tool.model_dump(mode="json")})


async def define_terms(state: ServerState, given: DefineTerms) -> ToolResult:
    def define(inputs: Inputs, cancel: Cancel) -> ToolResult:
        found = state.kiln.define(Inputs(data=inputs.data), given.terms, cancel=cancel)
        lines = [_terms_text(found.terms, found.rules) or "This kind of table has no terms."]
        if found.outdated:
            lines.append(f"May be outdated, and no longer reused: {', '.join(map(span, found.outdated))}.")
        return plain_result("\n\n".join(lines), found.model_dump(mode="json"))

    return await _on_tables(state, given, define)


def _terms_text(terms: dict[str, str], rules: list[str]) -> str:
    entries = [
        f"- {line(term)}{' (every question)' * (term in rules)}: {inline(meaning)}"
        for term, meaning in terms.items()
    ]
    return "\n".join(["The user's terms for this kind of table:", *entries]) if terms else ""


async def review_in_view(state: ServerState, given: ReviewInView) -> ToolResult:
    """A view stays in its conversation, so its buttons may be pressed long after the tool has changed."""
    serving = (await asyncio.to_thread(state.kiln.get_tool, given.name)).version
    if serving != given.version:
        raise InputError(
            f"Nothing was recorded: this answer is from version {given.version} of {given.name}, and version "
            f"{serving} is now in service. Ask the question again, and judge that answer."
        )
    return await review_tool(state, given, "app")


async def review_tool(state: ServerState, given: ReviewTool, via: Via = "client") -> ToolResult:
    def review(cancel: Cancel) -> Reviewed:
        tool = state.kiln.get_tool(given.name)
        case = tool.review.case if tool.review else None
        paths = [
            tool.evidence.data_path,
            *(path for known in (tool.baseline, case) if known for path in known.paths.values()),
        ]
        if not all(map(state.access.may_know, filter(None, paths))):
            raise InputError(
                f"{tool.name} was checked on data outside this server's data roots, so it cannot be "
                "judged from "
                f"here. The user can run `toolkiln review {tool.name} {given.verdict}`."
            )
        return state.kiln.review(
            given.name, given.verdict, given.note, reading=given.reading, via=via, cancel=cancel
        )

    done = await in_thread(review)
    await state.notifier.check()
    return plain_result(inline(done.sentence), done.structured())


async def list_data_files(state: ServerState, given: ListFiles) -> ToolResult:
    roots = [str(root) for root in state.access.folders]
    found = await asyncio.to_thread(state.access.find_tables, given.query)
    if not roots:
        lines = [f"No data root is set, so no file may be read. {state.access.how_to_allow()}"]
    else:
        kind = "Matching tables" if given.query else "Tables"
        lines = [f"{kind} under {', '.join(map(span, roots))}: {found.total}.", ""]
        lines += [f"- {span(file['path'])} ({file['bytes']:,} bytes)" for file in found.files]
    if found.total > len(found.files):
        lines += ["", f"The first {len(found.files)} are shown. Narrow the list with `query`."]
    if not found.complete:
        lines += ["", "The search ran out of time, so deeper folders were not looked at."]
    structured = {"files": found.files, "total": found.total, "roots": roots, "complete": found.complete}
    paths = [file["path"] for file in found.files]
    if listed := await in_thread(partial(databases, state, paths, given.query)):
        structured["databases"] = listed
        lines += [text for database in listed for text in database_lines(database)]
    return plain_result("\n".join(lines).rstrip(), structured)


async def describe_data(state: ServerState, given: Describe) -> ToolResult:
    def describe(inputs: Inputs, cancel: Cancel) -> ToolResult:
        inputs = state.kiln.current(inputs, cancel)
        sources = {"df": inputs.data, **inputs.tables}
        profiles = {
            name: _shortened_profile(state.kiln.describe(Inputs(data=source), cancel=cancel), len(sources))
            for name, source in sources.items()
        }
        text = "\n\n".join(_profile_text(sources[name].data_path, profiles[name]) for name in sources)
        structured = profiles["df"].model_dump(mode="json")
        structured["data_path"] = inputs.data.data_path
        if inputs.tables:
            structured["tables"] = {name: profiles[name].model_dump(mode="json") for name in inputs.tables}
        try:
            defined = [
                state.kiln.define(Inputs(data=source), {}, cancel=cancel) for source in sources.values()
            ]
        except StorageError as error:
            structured["warnings"].append(str(error))
            return plain_result(f"{text}\n\n{line(str(error))}\n\n{KIT_NOTE}", structured)
        structured["terms"] = {
            term: meaning for one in reversed(defined) for term, meaning in one.terms.items()
        }
        terms = _terms_text(structured["terms"], [rule for one in defined for rule in one.rules])
        return plain_result("\n\n".join(filter(None, [text, terms, KIT_NOTE])), structured)

    return await _on_tables(state, given, describe)


async def run_code(state: ServerState, given: RunCode) -> ToolResult:
    def run(inputs: Inputs | None, cancel: Cancel) -> ToolResult:
        tables = None if inputs else given.tables  # `Kiln` refuses further tables without a first one.
        return reply_result(state, state.kiln.run_code(given.code, inputs, tables=tables, cancel=cancel))

    has_table = given.data_path is not None or given.data is not None
    return await (_on_tables(state, given, run) if has_table else in_thread(partial(run, None)))


def _shortened_profile(profile: Profile, tables: int) -> Profile:
    kept = profile.columns[: MAX_COLUMNS // tables]
    count = min(VALUES_SHOWN, VALUES_IN_ALL // max(1, len(kept) * tables))
    warnings = list(profile.warnings)
    if len(kept) < len(profile.columns):
        warnings.append(f"Only the first {len(kept):,} of {len(profile.columns):,} columns are described.")
    columns = [column.model_copy(update={"values": column.values[:count]}) for column in kept]
    definition = profile.definition and brief(profile.definition, len(kept), most_comments=300 // tables)
    return profile.model_copy(update={"columns": columns, "warnings": warnings, "definition": definition})


def _profile_text(path: str, profile: Profile) -> str:
    read_as = ", ".join(f"{inline(name)} {span(as_json(value))}" for name, value in profile.read_as.items())
    lines = [
        f"{span(path)}: {profile.rows} rows, {len(profile.columns)} columns. Read as: {read_as}.",
        "",
        row(["Column", "Type", "Missing", "Distinct", "Values"]),
        row(["---"] * 5),
    ]
    for column in profile.columns:
        distinct = "" if column.distinct is None else str(column.distinct)
        lines.append(
            row([inline(column.name), column.type, str(column.missing), distinct, inline(_values(column))])
        )
    if profile.definition and (declared := sentences(profile.definition)):
        lines += ["", *(f"- {sentence}" for sentence in declared)]
    if profile.warnings:
        lines += ["", "**Warnings**", *(f"- {line(warning)}" for warning in profile.warnings)]
    return "\n".join(lines)


def _values(column: Column) -> str:
    if column.minimum is not None and column.type != "text" and not column.lists_every_value:
        return f"{column.minimum} to {column.maximum}"
    return ", ".join([*map(as_json, column.values), *([] if column.lists_every_value else ["…"])])
