"""What each built-in tool takes. The same models give the schemas and check the calls."""

import json
from collections.abc import Container
from contextlib import suppress
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, WithJsonSchema

from toolkiln.errors import InputError, did_you_mean
from toolkiln.server.schemas import ANY_VALUE, READ_OPTIONS, TABLES, portable

MAX_WAIT_SECONDS = 3600
MAX_PAGE = 100


def _decoded(value: Any) -> Any:
    """Some clients send every object and list as a JSON string."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _listed(value: Any) -> Any:
    value = _decoded(value)
    return [value] if isinstance(value, str) else value


DataPath = Annotated[str, Field(description="Path of the table: CSV, TSV, Excel, Parquet or JSON.")]
ToolName = Annotated[str, Field(description="Name of a promoted tool.")]
JobId = Annotated[str, Field(description="The job_id that an earlier call returned.")]
WaitSeconds = Annotated[
    float, Field(ge=0, description="How long to wait before returning `running`. Keep it under your timeout.")
]
ToolArguments = Annotated[
    dict[str, Any] | None,
    BeforeValidator(_decoded),
    Field(description="The tool's own parameters by name. Those left out take their defaults."),
]
Version = Annotated[int | None, Field(ge=1, description="An earlier version. Default: the one in service.")]


class Arguments(BaseModel):
    model_config = ConfigDict(
        extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False, defer_build=True
    )

    @classmethod
    def input_schema(cls) -> dict[str, Any]:
        schema = portable(cls.model_json_schema())
        required = schema.get("required", [])
        rank = {name: (name not in required, name in Reading.model_fields) for name in schema["properties"]}
        schema["properties"] = {
            name: schema["properties"][name] for name in sorted(rank, key=rank.__getitem__)
        }
        return schema

    @classmethod
    def checked(cls, tool: str, given: dict[str, Any]) -> Self:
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


class Reading(Arguments):
    """Both are checked where the files are located, for every front alike."""

    read_options: Annotated[Any, WithJsonSchema(READ_OPTIONS)] = None
    tables: Annotated[Any, WithJsonSchema(TABLES)] = None


class Generate(Reading):
    query: str = Field(description="One question about the table, in plain words, with exact column names.")
    data_path: DataPath
    name: str | None = Field(
        None, description="Name for the tool: letters, digits, _ and -. Default: generated."
    )
    code: str | None = Field(
        None,
        description="Your own Python source that defines run(df, ...). It is checked; no model is called.",
    )
    expected: Annotated[Any, BeforeValidator(_decoded), WithJsonSchema(ANY_VALUE)] = Field(
        None,
        description="The answer, if known from elsewhere; {name: value} for one of several. Never guess.",
    )
    reuse: bool = Field(True, description="False builds a new tool even when an existing one fits.")
    wait_seconds: WaitSeconds = 20


class Run(Reading):
    name: ToolName
    data_path: DataPath
    arguments: ToolArguments = None
    version: Version = None


class RunBatch(Reading):
    name: ToolName
    data_paths: Annotated[list[str], BeforeValidator(_listed)] = Field(
        min_length=1, description="Files, folders, or patterns such as sales/**/*.csv."
    )
    arguments: ToolArguments = None
    version: Version = None
    wait_seconds: WaitSeconds = 20


class ListTools(Arguments):
    query: str | None = Field(None, description="Words to search for. Default: all tools, newest first.")
    limit: int = Field(25, ge=0, description=f"Tools on a page, at most {MAX_PAGE}.")
    offset: int = Field(0, ge=0, description="Tools to skip, for the next page.")


class ListFiles(Arguments):
    query: str | None = Field(
        None, description="Words that the path must contain, or a pattern such as *.xlsx."
    )


class Describe(Reading):
    data_path: DataPath


class RunCode(Reading):
    code: str = Field(description="Python source. `df` is the table; the last expression is the result.")
    data_path: str | None = Field(None, description="Path of the table to bind to `df`.")


class GetJob(Arguments):
    job_id: JobId
    wait_seconds: WaitSeconds = 20


class CancelJob(Arguments):
    job_id: JobId


class Named(Arguments):
    name: ToolName


class Rollback(Arguments):
    name: ToolName
    version: int | None = Field(
        None, ge=1, description="The version to serve. Default: the one before, or a retired tool's last."
    )
