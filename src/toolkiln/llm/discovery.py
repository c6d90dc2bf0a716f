"""Finds the server to use: the one in the settings, else the user's Ollama, else the private one."""

import logging
import os
from urllib.parse import urlsplit

from toolkiln.errors import ModelError, SettingsError
from toolkiln.llm.choice import is_cloud_model
from toolkiln.llm.endpoint import is_loopback
from toolkiln.llm.errors import NoModelError, TransientError, UnreachableError
from toolkiln.llm.ollama import OllamaProvider
from toolkiln.llm.openai import OpenAiProvider
from toolkiln.llm.private.installation import Installation
from toolkiln.llm.provider import ROLES, Provider
from toolkiln.settings import Settings
from toolkiln.tools.cancel import Cancel

log = logging.getLogger(__name__)

USUAL_PORT = 11434
USUAL_ADDRESS = f"http://127.0.0.1:{USUAL_PORT}"


def users_address(usual: str = USUAL_ADDRESS) -> str:
    """As in Ollama's own client, OLLAMA_HOST replaces the usual address."""
    named = os.environ.get("OLLAMA_HOST", "").strip().strip("\"'")
    return _from_ollama_host(named) if named else usual


def is_remote(settings: Settings) -> bool:
    """Whether prompts may leave this machine."""
    names = (settings.llm.models.reasoning, settings.llm.models.coding)
    in_cloud = any(name and is_cloud_model(name) for name in names)
    return in_cloud or not is_loopback(settings.llm.base_url or users_address())


def find_provider(settings: Settings, usual_address: str, cancel: Cancel) -> Provider:
    llm = settings.llm
    if llm.provider == "openai":
        if not llm.base_url:
            raise SettingsError(
                "llm.provider is openai, so llm.base_url must name the endpoint, such as http://127.0.0.1:8000/v1."
            )
        return OpenAiProvider(llm.base_url, llm)
    if llm.base_url:
        return OllamaProvider(llm.base_url, llm)
    advice = "Start it with `ollama serve`."
    provider = OllamaProvider(users_address(usual_address), llm, advice)
    try:
        provider.check(cancel)
    except ModelError as error:
        provider.close()
        if isinstance(error, TransientError):
            raise
        return _private_provider(settings, error, cancel)
    return provider


def _private_provider(settings: Settings, fault: ModelError, cancel: Cancel) -> Provider:
    """`fault` is why the user's own Ollama cannot be used."""
    expected = not isinstance(fault, UnreachableError) or bool(os.environ.get("OLLAMA_HOST"))
    ollama = Installation.inside(settings.cache_dir)
    if not ollama.imported():
        if expected:
            raise NoModelError(f"{fault} Or run `toolkiln setup` for a private Ollama with a model.")
        raise NoModelError(
            "No model is set up, and no Ollama is running. Run `toolkiln setup` to download both, "
            "start your own with `ollama serve`, or name a server in llm.base_url."
        )
    from toolkiln.llm.private.provider import PrivateProvider

    provider = PrivateProvider(ollama, settings.llm)
    try:
        for role in ROLES:
            provider.name(role, cancel)
    except NoModelError as error:
        raise fault if expected else error from None
    log.log(
        logging.WARNING if expected else logging.INFO, "Using the private Ollama instead of yours. %s", fault
    )
    return provider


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
