"""Which models to use, and how to reach them."""

from typing import Literal

from pydantic import Field, SecretStr

from toolkiln.settings.section import Section


class ModelNames(Section):
    reasoning: str | None = None
    coding: str | None = None


class LlmSettings(Section):
    provider: Literal["ollama", "openai"] = "ollama"
    base_url: str | None = None
    api_key: SecretStr | None = None
    models: ModelNames = ModelNames()
    temperature: float = Field(default=0.0, ge=0, le=2)
    context_tokens: int = Field(default=4096, ge=1024)
    threads: int | None = Field(default=None, ge=1)
    timeout_seconds: float = Field(default=900, gt=0)
