"""LangGraph's checkpointers hold integers of up to 64 bits. Longer ones cross them in another form."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any


def packed(state: Any) -> Any:
    """JSON values with each long integer as a Decimal, which a checkpointer holds exactly."""
    return _mapped(state, lambda value: Decimal(value) if _is_long(value) else value)


def unpacked(state: Any) -> Any:
    return _mapped(state, lambda value: _integer(value) if isinstance(value, Decimal) else value)


def as_digits(state: Any) -> Any:
    """With each long integer as text, for fields that must stay JSON."""
    return _mapped(state, lambda value: str(value) if _is_long(value) else value)


def _integer(value: Decimal) -> int | str:
    """Python neither prints nor parses an integer of over 4,300 digits."""
    return int(value) if value.adjusted() < 4000 else str(value)


def _is_long(value: Any) -> bool:
    return isinstance(value, int) and not -(2**63) <= value < 2**64


def _mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, dict):
        return {key: _mapped(item, change) for key, item in value.items()}
    return [_mapped(item, change) for item in value] if isinstance(value, list) else change(value)
