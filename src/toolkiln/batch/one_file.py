"""Runs the tool on one file of a batch, here or on a cluster's worker."""

from dataclasses import replace
from typing import Any

from pydantic import BaseModel, field_serializer

from toolkiln.errors import BusyError
from toolkiln.running.arguments import check_arguments
from toolkiln.running.readings import at_scale_of
from toolkiln.running.reports import run_any
from toolkiln.running.runs import run_uncounted, table_profiles
from toolkiln.sandbox.protocol import Call, OnProgress, Sandbox
from toolkiln.services import Services
from toolkiln.tools.cancel import Cancel
from toolkiln.tools.data import DataSource, Inputs, Profile
from toolkiln.tools.result import File, Outcome, Plot, Result, Table
from toolkiln.tools.tool import ToolVersion

_BUSY_SECONDS = 0.2


class FileOutput(BaseModel):
    """The part of a reply that differs from file to file."""

    arguments: dict[str, Any]
    result: Result

    @field_serializer("result")
    def _with_cell_types(self, result: Result) -> dict[str, Any]:
        """Adds each table's cell types, which replies omit but the journal and a cluster's client need."""
        content = result.model_dump(mode="json")
        for entry, table in zip(content["tables"], result.tables, strict=True):
            entry["cell_types"] = table.cell_types
        return content

    def saved_files(self) -> list[Plot | File | Table]:
        return [
            *self.result.plots,
            *self.result.files,
            *(table for table in self.result.tables if table.path),
        ]


def run_on_file(
    services: Services, tool: ToolVersion, inputs: Inputs, arguments: dict[str, Any], cancel: Cancel
) -> FileOutput:
    """Runs the tool as `run_tool` does, but reads and runs the file in one worker, and does not cache it."""
    while True:
        try:
            if tool.members:  # Its parts share one reading of the file, through the cache.
                output = FileOutput.model_validate(
                    run_any(services, tool, inputs, arguments, cancel), from_attributes=True
                )
                for table in output.result.tables:
                    table.uri = None  # It may be in another machine's home.
                return output
            inputs = at_scale_of(tool, inputs)
            likely = check_arguments(tool, arguments, table_profiles(services, inputs.tables, cancel)).values
            call = Call(
                code=tool.source,
                language=tool.language,
                data=inputs.data,
                tables=inputs.tables,
                arguments=likely,
                where=tool.where,
            )
            once = Services(services.settings, sandbox=_SingleRunSandbox(services.sandbox, call))
            reply = run_uncounted(once, tool, inputs, arguments, cancel)
            return FileOutput.model_validate(reply, from_attributes=True)
        except BusyError:  # A server's other callers go first.
            cancel.sleep(_BUSY_SECONDS)


class _SingleRunSandbox:
    """Gets a file's profile by running the expected call, so that the file needs only one worker.

    The outcome is returned if that call follows. A file that fails the tool's contract never gets that far.
    """

    def __init__(self, sandbox: Sandbox, expected: Call) -> None:
        self._sandbox = sandbox
        self._expected = expected
        self._outcome: Outcome | None = None
        self.write = sandbox.write

    def profile(
        self, source: DataSource, cancel: Cancel | None = None, on_progress: OnProgress | None = None
    ) -> Profile:
        if source == self._expected.data and source.kind == "file":
            self._outcome = self._outcome or self._run_once(self._expected, cancel)
            if self._outcome.profile:
                return self._outcome.profile
        return self._sandbox.profile(source, cancel, on_progress)

    def has_read(self, source: DataSource) -> bool:
        return self._sandbox.has_read(source)

    def run(self, call: Call, cancel: Cancel | None = None) -> Outcome:
        # That run did not know which columns the code keeps to, so it warned of them all.
        if self._outcome and call == self._expected and not (call.columns and self._has_warnings):
            return self._outcome
        return self._run_once(call, cancel)

    def _run_once(self, call: Call, cancel: Cancel | None) -> Outcome:
        return self._sandbox.run(replace(call, cache=False, keep_tables=False), cancel)

    @property
    def _has_warnings(self) -> bool:
        return bool(self._outcome and self._outcome.result and self._outcome.result.warnings)

    def describe(self) -> str:
        return self._sandbox.describe()

    def close(self) -> None:
        """The sandbox stays its owner's to close."""
