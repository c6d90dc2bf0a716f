"""The MCP server, the files it may read, its jobs and its log."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, SecretStr

from toolkiln.settings.section import Section


class DataSettings(Section):
    roots: list[Path] = Field(default_factory=list)


class JwtSettings(Section):
    jwks_uri: str | None = None
    key: SecretStr | None = None  # A PEM public key, or the shared secret of an HS algorithm.
    algorithm: str = "RS256"
    issuer: str | None = None
    audience: str | None = None


class ServerSettings(Section):
    images: bool = True
    max_listed_tools: int = Field(default=30, ge=0)
    token: SecretStr | None = None
    jwt: JwtSettings = JwtSettings()
    allowed_hosts: list[str] = Field(default_factory=list)
    allowed_origins: list[str] = Field(default_factory=list)
    max_request_bytes: int = Field(default=1_000_000, ge=1024)
    requests_per_minute: int = Field(default=6000, ge=1)
    stop_seconds: float = Field(default=10, ge=0)


class JobSettings(Section):
    max_queued: int = Field(default=16, ge=1)
    model_concurrency: int = Field(default=1, ge=1)
    idle_seconds: float = Field(default=60, ge=0)
    keep_days: float = Field(default=7, gt=0)


class LoggingSettings(Section):
    level: Annotated[
        Literal["DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"],
        BeforeValidator(lambda level: str(level).upper()),
    ] = "INFO"
    file: Path | None = None
    langsmith: bool = False
