"""LangGraph's checkpointers hold integers of up to 64 bits. Longer ones are stored as their digits."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any

_KEY = "$long_integer"
_MAX_DIGITS = 4000  # `int` neither prints nor parses over 4,300 digits; `Decimal` does.


def packed(state: Any) -> Any:
    """JSON values with each long integer as `{"$long_integer": digits}`, which `unpacked` reverses."""
    return _replace_long(state, lambda digits: {_KEY: digits})


def unpacked(state: Any) -> Any:
    if not isinstance(state, dict):
        return [unpacked(item) for item in state] if isinstance(state, list) else state
    digits = state.get(_KEY)
    if len(state) == 1 and isinstance(digits, str) and digits.removeprefix("-").isdecimal():
        return int(digits) if len(digits.removeprefix("-")) <= _MAX_DIGITS else digits
    return {key: unpacked(item) for key, item in state.items()}


def as_digits(state: Any) -> Any:
    """With each long integer as plain text, for the fields that other programs read."""
    return _replace_long(state, str)


def _replace_long(value: Any, replace: Callable[[str], Any]) -> Any:
    if isinstance(value, dict):
        return {key: _replace_long(item, replace) for key, item in value.items()}
    if isinstance(value, list):
        return [_replace_long(item, replace) for item in value]
    is_long = isinstance(value, int) and not -(2**63) <= value < 2**64
    return replace(str(Decimal(value))) if is_long else value
