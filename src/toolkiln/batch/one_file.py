"""Runs the tool on one file of a batch, here or on a cluster's worker."""

from typing import Any

from pydantic import BaseModel

from toolkiln.errors import BusyError
from toolkiln.running.runs import run_uncounted
from toolkiln.services import Services
from toolkiln.tools.cancel import Cancel
from toolkiln.tools.data import Inputs
from toolkiln.tools.result import Plot, Result, Table
from toolkiln.tools.tool import ToolVersion

_BUSY_SECONDS = 0.2


class Answer(BaseModel):
    """The part of a reply that differs from file to file."""

    arguments: dict[str, Any]
    result: Result

    def saved(self) -> list[Plot | Table]:
        return [*self.result.plots, *(table for table in self.result.tables if table.path)]


def answer_file(
    services: Services, tool: ToolVersion, inputs: Inputs, arguments: dict[str, Any], cancel: Cancel
) -> Answer:
    while True:
        try:
            reply = run_uncounted(services, tool, inputs, arguments, cancel)
            return Answer.model_validate(reply, from_attributes=True)
        except BusyError:  # A server's other callers go first.
            cancel.sleep(_BUSY_SECONDS)
