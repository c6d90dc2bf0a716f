"""Which models to use, and how to reach them."""

from typing import Literal
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, field_validator

from toolkiln.settings.section import Section


class ModelNames(Section):
    reasoning: str | None = None
    coding: str | None = None


class LlmSettings(Section):
    provider: Literal["ollama", "openai"] = "ollama"
    base_url: str | None = Field(default=None, repr=False)  # It may hold a password.
    api_key: SecretStr | None = None
    models: ModelNames = ModelNames()
    temperature: float = Field(default=0.0, ge=0, le=2)
    context_tokens: int = Field(default=4096, ge=1024)
    max_context_tokens: int = Field(default=32768, ge=1024)
    thinking_tokens: int = Field(default=4096, ge=0)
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
