"""What each built-in tool takes and returns, as JSON Schema in the subset that every client accepts.

The argument models both give the input schemas and validate the calls. Every schema is in the client's
context on every turn, so most descriptions appear only in the error for a bad argument.
"""

import json
from collections.abc import Container
from contextlib import suppress
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, WithJsonSchema

from toolkiln.errors import InputError, did_you_mean
from toolkiln.sources.kept import MAX_PASTED_BYTES
from toolkiln.tools.data import ReadOptions

MAX_WAIT_SECONDS = 3600
MAX_PAGE = 100
Schema = dict[str, Any]


def portable(schema: Schema) -> Schema:
    """Drops titles, and the null branch of optional fields: a field that is not wanted is left out."""
    plain = {key: value for key, value in schema.items() if key != "title" and value is not None}
    if plain.get("additionalProperties") is True:
        del plain["additionalProperties"]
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
DATA = {"anyOf": [_OBJECTS, _TEXT]}
READ_OPTIONS = portable(ReadOptions.model_json_schema())

# Clients check every reply against its schema, so these stop short of rows and cells.
REPLY = _object(
    ["status"],
    status={"type": "string", "enum": ["ok", "promoted", "reused", "running", "rejected", "cancelled"]},
    job_id=_TEXT,
    tool=_described("object", "name, version, description and input_schema."),
    verification={"type": "string", "enum": ["confirmed", "unconfirmed"]},
    witnesses=_described("array", "Each has kind (solution or expected), language?, by and agreed."),
    approved=_described("object", "at, via and note, if a person said that it is right."),
    checks=_described("array", "Each has name, passed and detail."),
    result=_described(
        "object",
        "summary; values by name, unrounded; tables (name, columns, rows, total_rows, path, uri); "
        "plots (path, mime_type); files (path, uri, mime_type); parts, of a report; "
        "stdout; steps (text, rows); cautions (kind, text); warnings.",
    ),
)
# Of a promoted tool, of which many are listed.
RUN = _object(["status"], status=_TEXT, verification=_TEXT, result=_OBJECT)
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
TERMS = {"type": "object", "additionalProperties": {"anyOf": [_TEXT, {"type": "null"}]}}
DEFINED = _object(["terms", "rules", "outdated"], terms=_OBJECT, rules=_TEXTS, outdated=_TEXTS)
REVIEWED = _object(["tool", "verdict"], tool=_OBJECT, verdict=_TEXT, approved=_OBJECT)
CHANGE = _object(["status", "tool"], status={"type": "string", "enum": ["retired", "active"]}, tool=_OBJECT)


def _parse_json(value: Any) -> Any:
    """Some clients send every object and list as a JSON string."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _as_list(value: Any) -> Any:
    value = _parse_json(value)
    return [value] if isinstance(value, str) else value


ToolName = Annotated[str, Field(description="Name of a promoted tool.")]
JobId = Annotated[str, Field(description="The job_id that an earlier call returned.")]
WaitSeconds = Annotated[
    float, Field(ge=0, description="How long to wait before returning `running`. Keep it under your timeout.")
]
ToolArguments = Annotated[
    dict[str, Any] | None,
    BeforeValidator(_parse_json),
    Field(description="The tool's own parameters by name. Those left out take their defaults."),
]
Version = Annotated[int | None, Field(ge=1, description="An earlier version. Default: the one in service.")]
Where = Annotated[
    str | None, Field(description="A SQL condition that filters the rows first: region = 'west'.")
]
AcceptChanges = Annotated[
    bool, Field(description="Run on data that was refused as changed. Only if the user agrees.")
]


_AS_DESCRIBED = {"read_options": "As in describe_data."}


class Arguments(BaseModel):
    model_config = ConfigDict(
        extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False, defer_build=True
    )
    hints: ClassVar[dict[str, str]] = {}  # What the schema says of an argument, beyond its name and type.

    @classmethod
    def input_schema(cls) -> dict[str, Any]:
        schema = portable(cls.model_json_schema())
        required = schema.get("required", [])
        rank = {
            name: (name not in (*required, "data_path"), name in WithTables.model_fields)
            for name in schema["properties"]
        }
        schema["properties"] = {
            name: schema["properties"][name] for name in sorted(rank, key=rank.__getitem__)
        }
        for part in (schema, *schema["properties"].values()):
            part.pop("description", None)
        for name, hint in cls.hints.items():
            schema["properties"][name]["description"] = hint
        return schema

    @classmethod
    def parse(cls, tool: str, given: dict[str, Any]) -> Self:
        fields = cls.model_fields
        for name in given:
            if name not in fields:
                hint = did_you_mean(name, fields) or _nesting_hint(fields)
                raise InputError(
                    f"{tool} has no argument {name[:80]!r}.{hint} It takes: {', '.join(fields)}."
                )
        # Forms send null or an empty string for an optional field that was left alone.
        chosen = {
            name: value
            for name, value in given.items()
            if fields[name].is_required() or value not in (None, "")
        }
        try:
            return cls.model_validate(chosen)
        except ValidationError as error:
            problem = error.errors()[0]
            name = str(problem["loc"][0])
            fault = "is missing" if problem["type"] == "missing" else f"is not valid: {problem['msg']}"
            raise InputError(f"The argument {name!r} of {tool} {fault}. {fields[name].description}") from None


def _nesting_hint(fields: Container[str]) -> str:
    return " A tool's own parameters go inside `arguments`." if "arguments" in fields else ""


class WithTables(Arguments):
    """`open_inputs` validates both fields, as it does for the command line and Python."""

    read_options: Annotated[Any, WithJsonSchema(_OBJECT)] = None
    tables: Annotated[Any, WithJsonSchema(_OBJECT)] = None


class WithData(WithTables):
    data_path: str | None = Field(
        None,
        description="A file; a folder or pattern, as one table; db://NAME/TABLE; or a result table's uri.",
    )
    data: Annotated[Any, BeforeValidator(_parse_json), WithJsonSchema(DATA)] = None


class Generate(WithData):
    hints = _AS_DESCRIBED | {
        "query": "One question, with exact column names.",
        "follow_up": "The tool that query builds on, as in 'and by month'.",
        "name": "For the new tool.",
        "check": "A second solution, worked out afresh in the other language. A copy earns nothing.",
        "expected": "The answer, if known from elsewhere. Never guess.",
        "tables": "Further tables: {name: path}.",
    }

    query: str = Field(description="One question about the table, in plain words, with exact column names.")
    follow_up: str | None = Field(None, description="The tool that `query` builds on, as in 'and by month'.")
    name: str | None = Field(
        None, description="Name for the tool: letters, digits, _ and -. Default: generated."
    )
    description: str | None = Field(None, description="What the tool does. Default: docstring or query.")
    code: str | None = Field(
        None,
        description="Your solution: one DuckDB SELECT over df, or Python that defines run(df, ...). "
        "It is checked; no model is called.",
    )
    check: str | None = Field(
        None,
        description="A second solution by another route, best in the other language. "
        "If it agrees, the answer is confirmed. A copy of `code` earns nothing.",
    )
    expected: Annotated[Any, BeforeValidator(_parse_json), WithJsonSchema(ANY_VALUE)] = Field(
        None,
        description="The answer, if known from elsewhere; {name: value} for one of several. Never guess.",
    )
    reuse: bool = Field(True, description="False builds a new tool even when an existing one fits.")
    wait_seconds: WaitSeconds = 20


class Run(WithData):
    hints = _AS_DESCRIBED | {
        "arguments": "The tool's own parameters.",
        "where": "SQL condition that filters the rows first.",
        "save_as": "csv, parquet, xlsx or html.",
        "accept_changes": "Run on data refused as changed. Only if the user agrees.",
    }

    name: ToolName
    arguments: ToolArguments = None
    where: Where = None
    save_as: Annotated[Any, BeforeValidator(_parse_json), WithJsonSchema(_TEXT)] = Field(
        None, description="Also write the answer to a file: csv, parquet, xlsx or html. For two: xlsx,html."
    )
    version: Version = None
    accept_changes: AcceptChanges = False


class RunBatch(WithTables):
    hints = _AS_DESCRIBED | {"data_paths": "Files, folders or patterns."}

    name: ToolName
    data_paths: Annotated[list[str], BeforeValidator(_as_list)] = Field(
        min_length=1, description="Files, folders, or patterns such as sales/**/*.csv or db://shop/day_*."
    )
    arguments: ToolArguments = None
    where: Where = None
    version: Version = None
    accept_changes: AcceptChanges = False
    wait_seconds: WaitSeconds = 20


class ListTools(Arguments):
    hints = {"limit": f"At most {MAX_PAGE}."}

    query: str | None = Field(None, description="Words to search for. Default: all tools, newest first.")
    limit: int = Field(25, ge=0, description=f"Tools on a page, at most {MAX_PAGE}.")
    offset: int = Field(0, ge=0, description="Tools to skip, for the next page.")


class ListFiles(Arguments):
    hints = {"query": "Words of the path, or a pattern."}

    query: str | None = Field(
        None, description="Words that the path must contain, or a pattern such as *.xlsx."
    )


class Describe(WithData):
    """The one schema that spells out the arguments that name a table."""

    hints = {
        "data_path": "A file; a folder or pattern, as one table; db://NAME/TABLE; or a result's uri.",
        "data": f"In place of data_path: records or CSV text, up to {MAX_PASTED_BYTES // 1000} kB.",
        "tables": "Further tables: {name: path or {path, read_options}}.",
    }

    read_options: Annotated[Any, WithJsonSchema(READ_OPTIONS)] = None


class RunCode(WithData):
    hints = _AS_DESCRIBED

    code: str = Field(description="One DuckDB SELECT, or Python whose last expression is the result.")


class GetJob(Arguments):
    job_id: JobId
    wait_seconds: WaitSeconds = 20


class CancelJob(Arguments):
    job_id: JobId


class NamedTool(Arguments):
    name: ToolName


class DefineTerms(WithData):
    hints = {"terms": "{term or column: meaning}. null removes one. Name a standing rule `always`."}

    terms: Annotated[dict[str, str | None], BeforeValidator(_parse_json), WithJsonSchema(TERMS)] = Field(
        description="{term or column: meaning}. null removes one. Name a rule for every question `always`."
    )


class Combine(Arguments):
    hints = {
        "parts": "Each {tool, title?, arguments?, where?, tables?}. Omit to update the tools' versions.",
        "prepare": "A cleaning tool, whose table feeds every part.",
    }

    name: str = Field(description="Name for the report.")
    parts: Annotated[list[Any] | None, BeforeValidator(_parse_json), WithJsonSchema(_OBJECTS)] = Field(
        None,
        description="Each is {tool, title?, arguments?, where?, tables?}. Left out, the report moves to its "
        "tools' current versions and shows what changes.",
    )
    prepare: Annotated[Any, BeforeValidator(_parse_json), WithJsonSchema(_TEXT)] = Field(
        None, description="A cleaning tool, whose table feeds every part."
    )


class ReviewTool(Arguments):
    hints = {"note": "Their reason.", "reading": "The one they chose, if solutions disagreed."}

    name: ToolName
    verdict: Literal["right", "wrong"] = Field(description="What the user said of the answer.")
    note: str = Field("", description="Their reason, in their words.")
    reading: int = Field(1, ge=1, description="Where solutions disagreed, the one that they chose.")


class ReviewInView(ReviewTool):
    hints = {}  # No model reads its schema.

    version: int = Field(description="The version whose answer the person saw.")


class Rollback(Arguments):
    name: ToolName
    version: int | None = Field(
        None, ge=1, description="The version to serve. Default: the one before, or a retired tool's last."
    )
