"""A tool's summary for clients, with a JSON Schema that the strictest of them accept."""

import math
from typing import Any

from toolkiln.toolcode.ranges import Range, ranges_of
from toolkiln.tools.reply import ToolSummary
from toolkiln.tools.tool import Parameter, ToolVersion, ValueType

_SCALARS = ("string", "number", "boolean")


def summarise(tool: ToolVersion) -> ToolSummary:
    return ToolSummary(
        name=tool.name,
        version=tool.version,
        description=tool.description,
        input_schema=_input_schema(tool.parameters, ranges_of(tool.source)),
        verification=tool.label,
        approved=bool(tool.approval),
    )


def _input_schema(parameters: list[Parameter], ranges: dict[str, Range]) -> dict[str, Any]:
    values = [p for p in parameters if p.type != "table"]
    tables = [p for p in parameters if p.type == "table"]
    properties: dict[str, Any] = {
        "data_path": {"type": "string", "description": "A table's path or uri."},
        **{p.name: _property(p, ranges.get(p.name, Range())) for p in values},
        "read_options": {"type": "object"},
        "tables": {"type": "object"},
    }
    required = ["data_path", *(p.name for p in values if p.required)]
    if tables:
        properties["tables"]["properties"] = {
            p.name: {"type": "string", "description": f"Path of a table file. {p.description}".strip()}
            for p in tables
        }
    if needed := [p.name for p in tables if p.required]:
        properties["tables"]["required"] = needed
        required.append("tables")
    return {"type": "object", "properties": properties, "required": required}


def _property(parameter: Parameter, limits: Range) -> dict[str, Any]:
    many = parameter.type == "array"
    item = _of_type(parameter.item_type if many else parameter.type)
    if item.get("type") in ("integer", "number"):
        bounds = {"minimum": limits.low, "maximum": limits.high}
        item |= {name: bound for name, bound in bounds.items() if math.isfinite(bound)}
    if parameter.choices:
        item["enum"] = [choice for choice in parameter.choices if choice is not None]
    schema: dict[str, Any] = {"type": "array", "items": item} if many else item
    if parameter.type == "any":
        schema["anyOf"].append({"type": "array", "items": _of_type("any")})
    if parameter.nullable and (parameter.required or parameter.default is not None):
        schema = {"anyOf": [schema, {"type": "null"}]}
    if parameter.description:
        schema["description"] = parameter.description
    if parameter.default is not None:
        schema["default"] = parameter.default
    return schema


def _of_type(value_type: ValueType | None) -> dict[str, Any]:
    if value_type in (None, "any"):
        return {"anyOf": [{"type": scalar} for scalar in _SCALARS]}
    return {"type": "array", "items": _of_type("any")} if value_type == "array" else {"type": value_type}
