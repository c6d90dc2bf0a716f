"""Turns words into what the full-text index stores and is asked, so that no query is syntax."""

import re

MAX_TERMS = 24
# Scripts written without spaces are indexed by character and searched by pairs of them.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_CHARACTER = re.compile(f"([{_UNSPACED}])")
_TERM = re.compile(f"[{_UNSPACED}]+|[^\\W_{_UNSPACED}]+")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_FILLER = re.compile("an?|and|are|by|do|does|for|how|in|is|it|me|of|on|or|the|there|to|was|what|which|with")


def indexed(text: str) -> str:
    humps_apart = _CAMEL_HUMP.sub(" ", text)
    return _CHARACTER.sub(r" \1 ", text if humps_apart == text else f"{text} {humps_apart}")


def match_expression(query: str) -> str | None:
    """Matches any word of `query`, the last one also as a prefix. None when it has no word."""
    words = _TERM.findall(query[:2000].lower())
    terms: list[str] = []
    for word in [word for word in words if not _FILLER.fullmatch(word)] or words:
        if _CHARACTER.match(word):
            terms += [" ".join(word[start : start + 2]) for start in range(max(1, len(word) - 1))]
        else:
            terms.append(word)
    return (
        " OR ".join(f'"{term}"' for term in list(dict.fromkeys(terms))[:MAX_TERMS]) + "*" if terms else None
    )
