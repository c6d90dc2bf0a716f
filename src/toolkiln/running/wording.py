"""Quotes users' values in an error, at a length that can be read."""

from collections.abc import Sequence

MAX_LISTED = 20
MAX_CHARACTERS = 100


def quoted(value: object) -> str:
    text = repr(value)
    return text if len(text) <= MAX_CHARACTERS else text[:MAX_CHARACTERS] + "…"


def listed(values: Sequence[object]) -> str:
    more = f" and {len(values) - MAX_LISTED} more" if len(values) > MAX_LISTED else ""
    return (", ".join(map(quoted, values[:MAX_LISTED])) or "none") + more
