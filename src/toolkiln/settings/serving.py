"""The MCP server, the files it may read, its jobs and its log."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, SecretStr

from toolkiln.settings.section import Section


class DataSettings(Section):
    roots: list[Path] = Field(default_factory=list)


class ServerSettings(Section):
    token: SecretStr | None = None


class JobSettings(Section):
    pass


class LoggingSettings(Section):
    level: Annotated[
        Literal["DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"],
        BeforeValidator(lambda level: str(level).upper()),
    ] = "INFO"
    file: Path | None = None
