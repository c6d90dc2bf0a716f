"""The reply for a tool's result, with its label and the call that repeats it."""

from collections.abc import Mapping
from typing import Any

from toolkiln.running.arguments import with_defaults
from toolkiln.running.schema import summarise
from toolkiln.tools.data import DataSource, Inputs
from toolkiln.tools.reply import Reply, Status
from toolkiln.tools.result import Result
from toolkiln.tools.tool import ToolVersion


def tool_reply(
    status: Status, tool: ToolVersion, inputs: Inputs, arguments: Mapping[str, Any] | None, result: Result
) -> Reply:
    used = with_defaults(tool, arguments or {})
    again: dict[str, Any] = {
        "name": tool.name,
        "data_path": str(inputs.data.path),
        "arguments": used,
        "version": tool.version,
    }
    if options := inputs.data.options.model_dump(exclude_none=True):
        again["read_options"] = options
    if inputs.tables:
        again["tables"] = {name: _table_entry(source) for name, source in inputs.tables.items()}
    return Reply(
        status=status,
        tool=summarise(tool),
        verification=tool.verification,
        evidence=tool.evidence,
        checks=tool.checks,
        result=result,
        data_path=str(inputs.data.path),
        arguments=used,
        run_again=again,
    )


def _table_entry(source: DataSource) -> str | dict[str, Any]:
    options = source.options.model_dump(exclude_none=True)
    return {"path": str(source.path), "read_options": options} if options else str(source.path)
