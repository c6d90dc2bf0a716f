"""How hard a generation tries, and what evidence it seeks."""

from pydantic import Field

from toolkiln.settings.section import Section


class ValidationSettings(Section):
    max_repair_attempts: int = Field(default=5, ge=0, le=20)
    confirm: bool = True
    sandbox_timeout_seconds: float | None = Field(default=None, gt=0)
