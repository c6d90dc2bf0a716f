"""What a check reports."""

from typing import Literal

from pydantic import BaseModel


class Finding(BaseModel):
    """A doubt leaves the answer unconfirmed, an error must be repaired, and a refusal cannot be.

    A model may read the message, so it states only what the run showed, and offers the rest as possible.
    """

    check: str = ""  # Filled in by the report.
    severity: Literal["doubt", "error", "refusal"]
    message: str


def doubt(message: str) -> Finding:
    return Finding(severity="doubt", message=message)


def error(message: str) -> Finding:
    return Finding(severity="error", message=message)
