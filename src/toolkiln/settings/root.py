"""All sections together, and the paths that follow from them."""

from pathlib import Path

import platformdirs
from pydantic import Field

from toolkiln.settings.llm import LlmSettings
from toolkiln.settings.sandbox import SandboxSettings
from toolkiln.settings.section import Section
from toolkiln.settings.serving import DataSettings, JobSettings, LoggingSettings, ServerSettings
from toolkiln.settings.storage import PathSettings, RetentionSettings
from toolkiln.settings.validation import ValidationSettings


class Settings(Section):
    home: Path
    cache_dir: Path = Field(default_factory=lambda: platformdirs.user_cache_path("toolkiln", appauthor=False))
    llm: LlmSettings = Field(default_factory=LlmSettings)
    validation: ValidationSettings = Field(default_factory=ValidationSettings)
    sandbox: SandboxSettings = Field(default_factory=SandboxSettings)
    data: DataSettings = Field(default_factory=DataSettings)
    paths: PathSettings = Field(default_factory=PathSettings)
    retention: RetentionSettings = Field(default_factory=RetentionSettings)
    server: ServerSettings = Field(default_factory=ServerSettings)
    jobs: JobSettings = Field(default_factory=JobSettings)
    logging: LoggingSettings = Field(default_factory=LoggingSettings)

    @property
    def draft_dir(self) -> Path:
        return self.paths.draft_dir or self.home / "tools" / "draft"

    @property
    def staged_dir(self) -> Path:
        return self.paths.staged_dir or self.home / "tools" / "staged"

    @property
    def active_dir(self) -> Path:
        return self.paths.active_dir or self.home / "tools" / "active"

    @property
    def registry_listing(self) -> Path:
        return self.paths.registry or self.home / "registry.json"

    @property
    def sandbox_workspace(self) -> Path:
        return self.paths.sandbox_workspace or self.home / "sandbox"

    @property
    def prompts_dir(self) -> Path:
        return self.paths.prompts_dir or self.home / "prompts"

    @property
    def output_dir(self) -> Path:
        """Holds `active` and `draft` (records), `plots` and `tables`."""
        return self.home / "output"

    @property
    def log_file(self) -> Path:
        return self.logging.file or self.home / "logs" / "toolkiln.log"
