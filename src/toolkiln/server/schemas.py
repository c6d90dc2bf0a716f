"""JSON schemas in the small dialect that every client accepts."""

from typing import Any

from toolkiln.tools.data import ReadOptions

Schema = dict[str, Any]


def portable(schema: Schema) -> Schema:
    """Drops titles, and the null branch of optional fields: a field that is not wanted is left out."""
    plain = {key: value for key, value in schema.items() if key != "title" and value is not None}
    branches = [branch for branch in plain.pop("anyOf", []) if branch != {"type": "null"}]
    if branches:
        plain |= branches[0] if len(branches) == 1 else {"anyOf": branches}
    if "properties" in plain:
        plain["properties"] = {name: portable(part) for name, part in plain["properties"].items()}
    return plain


def _object(required: list[str], **properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "required": required}


def _described(kind: str, description: str) -> Schema:
    return {"type": kind, "description": description}


_TEXT, _COUNT, _OBJECT = {"type": "string"}, {"type": "integer"}, {"type": "object"}
_TEXTS = {"type": "array", "items": _TEXT}
_OBJECTS = {"type": "array", "items": _OBJECT}

ANY_VALUE = {"anyOf": [{"type": kind} for kind in ("number", "string", "boolean", "array", "object")]}
READ_OPTIONS = portable(ReadOptions.model_json_schema())
TABLES = _described(
    "object",
    'Further tables, as {"parameter name": "path"}. For another sheet of a workbook, give '
    '{"path": ..., "read_options": {"sheet": ...}} in place of the path.',
)

# Clients check every reply against its schema, so these stop short of rows and cells.
REPLY = _object(
    ["status"],
    status={"type": "string", "enum": ["ok", "promoted", "reused", "running", "rejected", "cancelled"]},
    job_id=_TEXT,
    tool=_described("object", "name, version, description and input_schema."),
    verification={"type": "string", "enum": ["confirmed", "unconfirmed"]},
    checks=_described("array", "Each has name, passed and detail."),
    result=_described(
        "object",
        "summary; values by name, unrounded; tables (name, columns, rows, total_rows, path); "
        "plots (path, mime_type); stdout; warnings.",
    ),
)
TOOL_PAGE = _object(["tools", "total"], tools=_OBJECTS, total=_COUNT)
FILES = _object(["files", "total", "roots"], files=_OBJECTS, total=_COUNT, roots=_TEXTS)
PROFILE = _object(
    ["rows", "columns", "read_as", "warnings"],
    rows=_COUNT,
    columns=_OBJECTS,
    read_as=_OBJECT,
    warnings=_TEXTS,
)
INSPECTION = _object(
    ["tool", "source", "checks", "versions"], tool=_OBJECT, source=_TEXT, checks=_OBJECTS, versions=_OBJECTS
)
CHANGE = _object(["status", "tool"], status={"type": "string", "enum": ["retired", "active"]}, tool=_OBJECT)
