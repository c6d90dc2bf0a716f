"""Escapes users' text for Markdown, with as few backslashes as keep it from becoming markup."""

import json
import re
from collections.abc import Callable
from typing import Any

# Only what would be markup where it stands: `mean_age` and `p < 0.05` need no backslash.
_MARKUP = re.compile(r"[\\`*\[\]|~]|<(?=[A-Za-z/!?]|[^\s<>]*>)|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")
_BLOCK_START = re.compile(r"^(\d+(?=[.)](?:\s|$))|(?=[#>]|[-+=]+(?:\s|$)))")
_NAME_AS_CODE = re.compile(r"(?<!`)(`\w[\w .,:=()-]*`)(?!`)")
_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def _visible(text: str) -> str:
    return _INVISIBLE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def inline(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", _visible(re.sub(r"[\r\n]+", " ", text)))


def message(text: str) -> str:
    """Escapes one of Toolkiln's own sentences, in which a `name` in backticks is meant as code."""
    parts = _NAME_AS_CODE.split(text)
    return "".join(part if position % 2 else inline(part) for position, part in enumerate(parts))


def line(text: str, escape: Callable[[str], str] = inline) -> str:
    """Escapes text that starts a line, where '#' or '1.' would be markup too."""
    return _BLOCK_START.sub(r"\1\\", escape(text).strip())


def span(text: str) -> str:
    text = _visible(text).replace("\n", "\\n")
    ticks = "`" * (_longest_ticks(text) + 1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def block(text: str, language: str = "text") -> str:
    fence = "`" * max(3, _longest_ticks(text) + 1)
    body = _visible(text.replace("\r\n", "\n")).rstrip("\n")
    return f"{fence}{language}\n{body}\n{fence}"


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def as_call(arguments: dict[str, Any]) -> str:
    return json.dumps(arguments, ensure_ascii=False, separators=(",", ":"))


def cut(text: str, limit: int) -> str:
    """Never within a number, since half of one would be taken for a whole one."""
    if len(text) <= limit + len(" … (99 more characters)"):
        return text
    kept = text[:limit].rpartition(" ")[0] or text[:limit].rstrip("0123456789.,+-eE")
    return f"{kept} … ({len(text) - len(kept):,} more characters)".lstrip()


def plain(value: Any) -> str:
    """A value as text. Floats get twelve significant digits, but large numbers keep every digit."""
    if isinstance(value, float):
        return f"{value:.12g}" if abs(value) < 1e8 else repr(value)
    if isinstance(value, list):
        return (
            "[" + ", ".join(as_json(item) if isinstance(item, str) else plain(item) for item in value) + "]"
        )
    return value if isinstance(value, str) else as_json(value)


def row(cells: list[str]) -> str:
    return "| " + " | ".join(cells) + " |"


def _longest_ticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
