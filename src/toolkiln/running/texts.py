"""Keeps a text argument from being read as a pattern, or as part of a query, whenever the tool was made."""

import ast
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from toolkiln.toolcode.flow import outline_of
from toolkiln.toolcode.patterns import SPECIAL, dotted_texts, has_special, with_plain_text
from toolkiln.toolcode.syntax import called_name, items_of
from toolkiln.wording import quoted

_SEARCH = r"\.str\.(?:contains|count|match|fullmatch)\(\s*"


def source_for(source: str, values: Mapping[str, Any]) -> str:
    """The stored source, unless a text has characters that it would take for a pattern's."""
    return _with_plain_text(source) if any(map(has_special, values.values())) else source


@lru_cache(maxsize=256)
def _with_plain_text(source: str) -> str:
    outline = outline_of(source)
    return with_plain_text(outline) if outline else source


def text_problems(source: str, name: str, value: Any) -> Iterator[str]:
    """For a value other than the default, where no edit can make the code take it as text."""
    for text in items_of(value):
        if not isinstance(text, str) or not re.search(rf"{SPECIAL.pattern}|['\"`]", text):
            continue
        searched, spliced = _risks(source, name)
        said = f"{name!r} is {quoted(text)}"
        if spliced and (re.search(r"['\"`\\]", text) or (searched and has_special(text))):
            yield (
                f"{said}, which would change the meaning of the query that this tool writes it into. "
                "Ask the question with this text for a new tool."
            )
        elif searched and has_special(re.sub(r"\\\W", "", text)) and not text.startswith("(?:"):
            yield (
                f"{said}, which this tool would read as a regular expression. Write {re.escape(text)} "
                f"for the text itself, or (?:{text}) for the pattern."
            )


@lru_cache(maxsize=256)
def _risks(source: str, name: str) -> tuple[bool, bool]:
    """Whether the parameter may be read as a pattern, and whether it is written into a query's text."""
    outline = outline_of(source)
    if outline is None:
        return False, False
    calls = [node for node in outline.nodes if isinstance(node, ast.Call)]
    given = [part for call in calls if called_name(call) in ("query", "eval") for part in call.args[:1]]
    given += [value for part in given for value in outline.assigned.get(getattr(part, "id", ""), [])]
    queries = " ".join(map(ast.unparse, given))
    plain = not has_special(outline.defaults.get(name)) and "regex=" not in queries
    searched = plain and re.search(rf"{_SEARCH}(?:@{name}\b|\\?['\"]?\{{{name}\b)", queries)
    return bool(searched) or name in dotted_texts(outline), bool(re.search(rf"['\"`]\{{{name}\}}", queries))
