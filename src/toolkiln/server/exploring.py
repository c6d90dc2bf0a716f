"""The tools that find, describe and try things on a file, promoting nothing."""

import asyncio

from fastmcp.tools import ToolResult

from toolkiln.running.markdown import as_json, inline, line, row, span
from toolkiln.server.arguments import Describe, ListFiles, RunCode
from toolkiln.server.backend import Backend
from toolkiln.server.results import plain_result, reply_result
from toolkiln.tools.cancel import Cancel, in_thread
from toolkiln.tools.data import Column, Profile

MAX_COLUMNS = 2000
# The reader keeps up to 100 values of each column. A wide table gets fewer, and a very wide one none.
VALUES_SHOWN, VALUES_IN_ALL = 12, 600


async def list_data_files(backend: Backend, given: ListFiles) -> ToolResult:
    roots = [str(root) for root in backend.access.folders]
    found = await asyncio.to_thread(backend.access.find_tables, given.query)
    if not roots:
        lines = [f"No data root is set, so no file may be read. {backend.access.how_to_allow()}"]
    else:
        kind = "Matching tables" if given.query else "Tables"
        lines = [f"{kind} under {', '.join(map(span, roots))}: {found.total}.", ""]
        lines += [f"- {span(file['path'])} ({file['bytes']:,} bytes)" for file in found.files]
    if found.total > len(found.files):
        lines += ["", f"The first {len(found.files)} are shown. Narrow the list with `query`."]
    if not found.complete:
        lines += ["", "The search ran out of time, so deeper folders were not looked at."]
    structured = {"files": found.files, "total": found.total, "roots": roots, "complete": found.complete}
    return plain_result("\n".join(lines).rstrip(), structured)


async def describe_data(backend: Backend, given: Describe) -> ToolResult:
    def describe(cancel: Cancel) -> ToolResult:
        inputs = backend.access.inputs(given.data_path, given.read_options, given.tables)
        sources = {"df": inputs.data, **inputs.tables}
        profiles = {
            name: _brief(backend.services.sandbox.profile(source, cancel), len(sources))
            for name, source in sources.items()
        }
        text = "\n\n".join(_profile_text(str(sources[name].path), profiles[name]) for name in sources)
        structured = profiles["df"].model_dump(mode="json") | {"data_path": str(inputs.data.path)}
        if inputs.tables:
            structured["tables"] = {name: profiles[name].model_dump(mode="json") for name in inputs.tables}
        return plain_result(text, structured)

    return await in_thread(describe)


async def run_code(backend: Backend, given: RunCode) -> ToolResult:
    def run(cancel: Cancel) -> ToolResult:
        if given.data_path is None:
            return reply_result(
                backend, backend.kiln.run_code(given.code, tables=given.tables, cancel=cancel)
            )
        inputs = backend.access.inputs(given.data_path, given.read_options, given.tables)
        return reply_result(backend, backend.kiln.run_code(given.code, inputs, cancel=cancel))

    return await in_thread(run)


def _brief(profile: Profile, tables: int) -> Profile:
    kept = profile.columns[: MAX_COLUMNS // tables]
    count = min(VALUES_SHOWN, VALUES_IN_ALL // max(1, len(kept) * tables))
    warnings = list(profile.warnings)
    if len(kept) < len(profile.columns):
        warnings.append(f"Only the first {len(kept):,} of {len(profile.columns):,} columns are described.")
    columns = [column.model_copy(update={"values": column.values[:count]}) for column in kept]
    return profile.model_copy(update={"columns": columns, "warnings": warnings})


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
    if profile.warnings:
        lines += ["", "**Warnings**", *(f"- {line(warning)}" for warning in profile.warnings)]
    return "\n".join(lines)


def _values(column: Column) -> str:
    if column.minimum is not None and column.type != "text" and not column.lists_every_value:
        return f"{column.minimum} to {column.maximum}"
    return ", ".join([*map(as_json, column.values), *([] if column.lists_every_value else ["…"])])
