"""Where state lives and how long it is kept."""

from pathlib import Path

from pydantic import Field

from toolkiln.settings.section import Section


class PathSettings(Section):
    """Overrides only: `Settings` has a property with each effective path."""

    draft_dir: Path | None = None
    staged_dir: Path | None = None
    active_dir: Path | None = None
    registry: Path | None = None
    sandbox_workspace: Path | None = None
    prompts_dir: Path | None = None


class RetentionSettings(Section):
    """Tools themselves are never removed."""

    automatic: bool = True
    record_days: float = Field(default=90, ge=0)
    draft_days: float = Field(default=30, ge=0)
    output_days: float = Field(default=30, ge=0)
    cache_days: float = Field(default=7, ge=0)
    output_mb: float = Field(default=1024, ge=0)
