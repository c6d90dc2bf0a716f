"""The built-in tools, described for the model that will call them."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from fastmcp.tools import ToolResult
from mcp_types import ToolAnnotations

from toolkiln.server import arguments, asking, batches, catalogue, exploring, following, schemas
from toolkiln.server.backend import Backend
from toolkiln.server.guide import GENERATE_TOOL

READS = ToolAnnotations(
    read_only_hint=True, destructive_hint=False, idempotent_hint=True, open_world_hint=False
)
ADDS = ToolAnnotations(
    read_only_hint=False, destructive_hint=False, idempotent_hint=False, open_world_hint=False
)
REMOVES = ToolAnnotations(
    read_only_hint=False, destructive_hint=True, idempotent_hint=True, open_world_hint=False
)
REPLACES = REMOVES.model_copy(update={"idempotent_hint": False})


@dataclass(frozen=True)
class BuiltIn:
    handler: Callable[[Backend, Any], Awaitable[ToolResult]]
    arguments: type[arguments.Arguments]
    output_schema: schemas.Schema
    annotations: ToolAnnotations
    title: str
    description: str

    @property
    def name(self) -> str:
        return self.handler.__name__


BUILT_IN_TOOLS = (
    BuiltIn(
        asking.generate_tool, arguments.Generate, schemas.REPLY, ADDS, "Answer a question", GENERATE_TOOL
    ),
    BuiltIn(
        catalogue.run_tool,
        arguments.Run,
        schemas.REPLY,
        READS,
        "Run a tool",
        "Run a promoted tool on a table, with its default arguments or others. It calls no model. "
        "Use it for any tool that generate_tool or list_tools named, even one missing from your own list.",
    ),
    BuiltIn(
        batches.run_batch,
        arguments.RunBatch,
        schemas.REPLY,
        READS,
        "Run a tool on many files",
        "Run a promoted tool on many files, and get one table with the source file as a column. "
        "A bad file is reported and the rest go on. While the status is `running`, call get_job.",
    ),
    BuiltIn(
        catalogue.list_tools,
        arguments.ListTools,
        schemas.TOOL_PAGE,
        READS,
        "Find tools",
        "Search all promoted tools, best match first, with the arguments of each. Run one with run_tool.",
    ),
    BuiltIn(
        exploring.list_data_files,
        arguments.ListFiles,
        schemas.FILES,
        READS,
        "Find data files",
        "List the tables under the server's data roots. Use it to find the full path of a file.",
    ),
    BuiltIn(
        exploring.describe_data,
        arguments.Describe,
        schemas.PROFILE,
        READS,
        "Describe a table",
        "Show how a file was read, and its columns with their types, missing counts and commonest values. "
        "Call it before asking about a new file. If the file was misread, pass read_options from then on.",
    ),
    BuiltIn(
        exploring.run_code,
        arguments.RunCode,
        schemas.REPLY,
        READS,
        "Run a snippet",
        "Run Python once in the sandbox, with the table as the pandas DataFrame `df`. Returns its output, "
        "the value of its last expression and its charts. No variable is kept; "
        "there is no network or file access. For an answer to rely on or repeat, use generate_tool.",
    ),
    BuiltIn(
        following.get_job,
        arguments.GetJob,
        schemas.REPLY,
        READS,
        "Follow a job",
        "Wait for a job that came back as `running`, and return its answer. Call it again for as long as the "
        "status is `running`: a local model can take minutes. Jobs survive a restart of the server.",
    ),
    BuiltIn(
        following.cancel_job,
        arguments.CancelJob,
        schemas.REPLY,
        REMOVES,
        "Cancel a job",
        "Stop a job that is queued or running. One that has finished stays as it is.",
    ),
    BuiltIn(
        catalogue.inspect_tool,
        arguments.Named,
        schemas.INSPECTION,
        READS,
        "Inspect a tool",
        "Show a tool's source, its checks, what its verification label rests on, and its versions.",
    ),
    BuiltIn(
        catalogue.retire_tool,
        arguments.Named,
        schemas.CHANGE,
        REMOVES,
        "Retire a tool",
        "Take a wrong tool out of service, so that it is neither run nor reused. Its history is kept.",
    ),
    BuiltIn(
        catalogue.rollback_tool,
        arguments.Rollback,
        schemas.CHANGE,
        REPLACES,
        "Roll a tool back",
        "Serve an earlier version of a tool, or bring a retired tool back.",
    ),
)
