"""The sections of the settings: each key with its type, limits and default."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, SecretStr, field_validator

DATA_LIBRARIES = ("pandas", "numpy", "scipy", "statsmodels", "sklearn", "matplotlib", "seaborn")
CONNECTION_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
FILE_DATABASES = ("sqlite", "duckdb")


class Section(BaseModel):
    """The base of every section: frozen, with no unknown key, and no value quoted in an error."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,
        allow_inf_nan=False,
    )


class ModelNames(Section):
    reasoning: str | None = None
    coding: str | None = None
    checking: str | None = None


class LlmSettings(Section):
    """Which models to use, and how to reach them."""

    provider: Literal["ollama", "openai"] = "ollama"
    base_url: str | None = Field(default=None, repr=False)  # It may hold a password.
    api_key: SecretStr | None = None
    models: ModelNames = ModelNames()
    temperature: float = Field(default=0.0, ge=0, le=2)
    context_tokens: int | None = Field(default=None, ge=1024)  # None: by the model's size.
    max_context_tokens: int = Field(default=32768, ge=1024)
    thinking_tokens: int | None = Field(default=None, ge=0)  # None: by the server.
    threads: int | None = Field(default=None, ge=1)
    timeout_seconds: float = Field(default=900, gt=0)
    max_retries: int = Field(default=3, ge=0, le=10)
    keep_alive_seconds: int = Field(default=600, ge=1)

    @field_validator("base_url")
    @classmethod
    def _is_web_address(cls, text: str | None) -> str | None:
        if text is None or not text.strip():
            return None
        url = text.strip() if "://" in text else f"http://{text.strip()}"
        try:
            parts = urlsplit(url)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != -1
        except ValueError:
            valid = False
        if not valid or " " in url or not url.isprintable():
            raise ValueError("give an address such as http://127.0.0.1:11434")
        return url.rstrip("/")

    @field_validator("api_key")
    @classmethod
    def _fits_a_header(cls, key: SecretStr | None) -> SecretStr | None:
        text = key.get_secret_value().strip() if key else ""
        if not (text.isascii() and text.isprintable()):
            raise ValueError("a key is one line of ASCII characters")
        return SecretStr(text) if text else None


class ValidationSettings(Section):
    """How many repairs a generation tries, and what evidence it seeks."""

    max_repair_attempts: int = Field(default=5, ge=0, le=20)
    confirm: bool = True
    sandbox_timeout_seconds: float | None = Field(default=None, gt=0)


class SandboxSettings(Section):
    """Confinement, its limits, and the import policy."""

    mode: Literal["auto", "subprocess", "docker", "unconfined"] = "auto"
    timeout_seconds: float = Field(default=300, gt=0)
    memory_limit_mb: int = Field(default=2048, gt=0)
    output_limit_mb: int = Field(default=256, gt=0)
    output_limit_files: int = Field(default=100, gt=0)
    # At least four, so that a few slow calls do not hold up the rest on a small machine.
    max_workers: int = Field(default_factory=lambda: min(8, max(4, os.cpu_count() or 1)), gt=0)
    max_queue: int = Field(default=64, ge=0)
    cache_limit_mb: int = Field(default=4096, gt=0)
    docker_base_image: str | None = None
    docker_wheels: Path | None = None
    allowed_libraries: list[str] = Field(default_factory=lambda: list(DATA_LIBRARIES))
    blocked_imports: list[str] = Field(default_factory=list)
    static_policy: bool = True


class PathSettings(Section):
    """Overrides only: `Settings` has a property with each effective path."""

    draft_dir: Path | None = None
    staged_dir: Path | None = None
    active_dir: Path | None = None
    registry: Path | None = None
    sandbox_workspace: Path | None = None
    prompts_dir: Path | None = None
    export_dir: Path | None = None


class RetentionSettings(Section):
    """Tools themselves are never removed."""

    automatic: bool = True
    record_days: float = Field(default=90, ge=0)
    draft_days: float = Field(default=30, ge=0)
    output_days: float = Field(default=30, ge=0)
    cache_days: float = Field(default=7, ge=0)
    output_mb: float = Field(default=1024, ge=0)


class DataSettings(Section):
    """Where tables may come from, and the limits on one fetch from a database server."""

    roots: list[Path] = Field(default_factory=list)
    connections: dict[str, SecretStr] = Field(default_factory=dict)  # SQLAlchemy URLs, by name.
    fetch_timeout_seconds: float = Field(default=120, gt=0, le=86_400)
    fetch_limit_rows: int = Field(default=10_000_000, gt=0, lt=2**62)

    @field_validator("connections")
    @classmethod
    def _are_named_urls(cls, connections: dict[str, SecretStr]) -> dict[str, SecretStr]:
        for name, url in connections.items():
            if not CONNECTION_NAME.fullmatch(name):
                raise ValueError("a connection's name has only letters, digits, _ and -")
            text = url.get_secret_value().strip()
            if not re.match(r"[\w+]+://", text) or not text.isprintable():
                raise ValueError(f"give {name} as a URL such as postgresql://user:password@host/database")
            # The driver would take the rest of such a password for the host, and print it.
            if not text.startswith(FILE_DATABASES) and re.match(r"\S+?://[^@]*:[^@]*@[^=]*@", text):
                raise ValueError(f"in the password of {name}, write @ as %40")
        # A variable's name has no case.
        return {name.lower(): SecretStr(url.get_secret_value().strip()) for name, url in connections.items()}


class JwtSettings(Section):
    jwks_uri: str | None = None
    key: SecretStr | None = None  # A PEM public key, or the shared secret of an HS algorithm.
    algorithm: str = "RS256"
    issuer: str | None = None
    audience: str | None = None


class ServerSettings(Section):
    images: bool = True
    max_listed_tools: int = Field(default=30, ge=0)
    reply_rows: int = Field(default=50, ge=1)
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
