"""Keeps configured secrets out of text that is about to be logged, stored or shown."""

import logging
import os
import re
from collections.abc import Callable, Iterator

from pydantic import BaseModel, SecretStr

from toolkiln.settings import Settings
from toolkiln.wording import printable

_PASSWORD = re.compile(r"(?:^|://)[^/@\s:]*:([^/\s]+)@")
_PLACEHOLDERS = ("ollama", "none", "empty")


class Scrubber:
    """Called with text, returns it with each secret replaced by `***`."""

    def __init__(self, settings: Settings) -> None:
        found = set(_secret_values(settings))
        for address in (settings.llm.base_url, os.environ.get("OLLAMA_HOST")):
            found.update(_PASSWORD.findall(address or ""))
        # A placeholder key such as "x" is no secret, and masking it would garble ordinary words.
        real = (secret for secret in found if len(secret) > 3 and secret.lower() not in _PLACEHOLDERS)
        self._secrets = sorted(real, key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return text


class ScrubbingFormatter(logging.Formatter):
    """Formats a log record, traceback included, without secrets or terminal escapes."""

    def __init__(self, layout: str, scrub: Callable[[str], str]) -> None:
        super().__init__(layout)
        self._scrub = scrub

    def format(self, record: logging.LogRecord) -> str:
        # Indented, so that a line of a user's text cannot pass for an entry.
        return printable(self._scrub(super().format(record))).replace("\n", "\n    ")


def _secret_values(section: BaseModel) -> Iterator[str]:
    for _, value in section:
        if isinstance(value, SecretStr):
            yield value.get_secret_value().strip()
        elif isinstance(value, BaseModel):
            yield from _secret_values(value)
