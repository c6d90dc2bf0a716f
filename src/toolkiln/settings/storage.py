"""Where state lives and how long it is kept."""

from pathlib import Path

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
    pass
