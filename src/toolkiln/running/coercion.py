"""Gives a value the type a parameter asks for, where that loses nothing."""

import json
import math
import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

from toolkiln.tools.tool import ValueType

EXPECTED: dict[ValueType, str] = {
    "string": "text",
    "integer": "a whole number, such as 10",
    "number": "a finite number, such as 2.5",
    "boolean": "true or false",
    "array": "a list",
    "object": "an object",
}
_NUMBER = re.compile(r"[+-]?([0-9]{1,300}\.?[0-9]{0,300}|\.[0-9]{1,300})([eE][+-]?[0-9]{1,3})?")
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def coerce(value: Any, wanted: ValueType | None) -> Any:
    """Raises ValueError when `value` is not, and does not spell, a value of that type."""
    return _COERCIONS[wanted](value) if wanted in _COERCIONS else value


def _number(value: Any) -> int | float:
    if isinstance(value, str) and _NUMBER.fullmatch(value.strip()):
        exact = Decimal(value.strip())
        if exact and not float(exact):
            raise ValueError(value)
        value = int(exact) if exact.as_tuple().exponent == 0 else float(exact)
    if type(value) is int or (isinstance(value, float) and math.isfinite(value)):
        return value
    raise ValueError(value)


def _integer(value: Any) -> int:
    number = _number(value)
    exact = Decimal(value.strip() if isinstance(value, str) else number)
    if exact != int(exact):
        raise ValueError(value)
    return int(exact)


def _string(value: Any) -> str:
    # Not a float: 1.10 has already become 1.1.
    if isinstance(value, str) or type(value) is int:
        return str(value)
    raise ValueError(value)


def _boolean(value: Any) -> bool:
    if isinstance(value, int | str) and (word := str(value).strip().lower()) in _TRUTH:
        return _TRUTH[word]
    raise ValueError(value)


def _array(value: Any) -> list[Any]:
    if isinstance(value, str):
        if value.lstrip().startswith("["):
            return list(_parsed(value))
        return [part.strip() for part in value.split(",")]
    if isinstance(value, Mapping):
        raise ValueError(value)
    return value if isinstance(value, list) else [value]


def _object(value: Any) -> dict[str, Any]:
    parsed = _parsed(value) if isinstance(value, str) else value
    if not isinstance(parsed, dict):
        raise ValueError(value)
    return parsed


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except RecursionError:
        raise ValueError("nested too deeply") from None


_COERCIONS: dict[ValueType, Callable[[Any], Any]] = {
    "string": _string,
    "integer": _integer,
    "number": _number,
    "boolean": _boolean,
    "array": _array,
    "object": _object,
}
