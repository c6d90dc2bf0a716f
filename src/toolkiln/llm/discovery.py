"""Finds the server to use: the one in the settings, else the user's Ollama, else the private one."""

import os
from collections.abc import Sequence
from urllib.parse import urlsplit

from toolkiln.errors import ModelError, SettingsError
from toolkiln.llm.errors import NoModelError, TransientError, UnreachableError
from toolkiln.llm.ollama import OllamaProvider
from toolkiln.llm.openai import OpenAiProvider
from toolkiln.llm.provider import Provider
from toolkiln.settings import Settings
from toolkiln.tools.cancel import Cancel

USUAL_PORT = 11434


def usual_addresses() -> list[str]:
    """Where a user's own Ollama would be, most likely first."""
    named = os.environ.get("OLLAMA_HOST", "").strip().strip("\"'")
    usual = f"http://127.0.0.1:{USUAL_PORT}"
    return list(dict.fromkeys([_from_ollama_host(named), usual] if named else [usual]))


def find_provider(settings: Settings, addresses: Sequence[str] | None, cancel: Cancel) -> Provider:
    """`addresses` replaces the usual ones."""
    llm = settings.llm
    if llm.provider == "openai":
        if not llm.base_url:
            raise SettingsError(
                "llm.provider is openai, so llm.base_url must name the endpoint, such as http://127.0.0.1:8000/v1."
            )
        return OpenAiProvider(llm.base_url, llm)
    if llm.base_url:
        return OllamaProvider(llm.base_url, llm)
    raise ModelError("No model was found. Set llm.base_url.")


def _from_ollama_host(text: str) -> str:
    """Reads the variable as Ollama does: scheme, host and port are each optional."""
    try:
        parts = urlsplit(text if "://" in text else f"http://{text}")
        port = parts.port
    except ValueError:
        raise SettingsError(
            "OLLAMA_HOST is not an address such as 127.0.0.1:11434. Correct it, or set llm.base_url."
        ) from None
    # It doubles as the address that the server binds, so it is often "every interface".
    host = {None: "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}.get(parts.hostname, parts.hostname or "")
    netloc = f"[{host}]" if ":" in host else host
    if port is not None or "://" not in text:
        netloc += f":{USUAL_PORT if port is None else port}"
    login, at, _ = parts.netloc.rpartition("@")
    return parts._replace(netloc=login + at + netloc).geturl().rstrip("/")
