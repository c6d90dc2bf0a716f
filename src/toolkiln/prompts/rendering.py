"""Renders templates, preferring the user's own copy of each."""

import json
from pathlib import Path
from typing import Any

import jinja2
from jinja2.bccache import Bucket
from jinja2.sandbox import SandboxedEnvironment

from toolkiln.errors import SettingsError

BUILT_IN = Path(__file__).parent / "templates"


def as_data(value: Any, limit: int = 80) -> str:
    """Text from a table as one capped, quoted line, so that it reads as data and not as instructions."""
    if not isinstance(value, str):
        return repr(value)
    text = value if len(value) <= limit else value[:limit] + "…"
    return plain(json.dumps(text, ensure_ascii=False)).replace("\u2028", " ").replace("\u2029", " ")


def plain(text: str) -> str:
    """Breaks up chat control tokens such as <|im_end|>, which a model server would otherwise obey."""
    return text.replace("<|", "< |").replace("<｜", "< ｜")


class _Compiled(jinja2.BytecodeCache):
    """Spares each step the compiling. Jinja uses an entry only while its template's text is the same."""

    def __init__(self) -> None:
        self._entries: dict[str, bytes] = {}

    def load_bytecode(self, bucket: Bucket) -> None:
        if entry := self._entries.get(bucket.key):
            bucket.bytecode_from_string(entry)

    def dump_bytecode(self, bucket: Bucket) -> None:
        self._entries[bucket.key] = bucket.bytecode_to_string()


_COMPILED = _Compiled()


class Templates:
    def __init__(self, overrides: Path) -> None:
        self._overrides = overrides
        self._environment = SandboxedEnvironment(
            loader=jinja2.FileSystemLoader([overrides, BUILT_IN]),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            bytecode_cache=_COMPILED,
        )
        self._environment.filters.update(quoted=as_data, plain=plain)

    def render(self, template: str, /, **variables: Any) -> str:
        try:
            return self._environment.get_template(f"{template}.jinja").render(variables).strip()
        except (jinja2.TemplateError, UnicodeDecodeError) as error:
            raise SettingsError(
                f"The prompt template {template}.jinja cannot be used: {error}. "
                f"Correct or delete your copy in {self._overrides}."
            ) from None
