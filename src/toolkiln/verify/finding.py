"""What a check reports."""

from typing import Literal

from pydantic import BaseModel

Severity = Literal["doubt", "error", "refusal"]


class Finding(BaseModel):
    """A doubt leaves the answer unconfirmed, an error must be repaired, and a refusal cannot be."""

    check: str
    severity: Severity
    message: str
