"""Converts an argument to its parameter's type where that loses nothing, and a date to ISO form."""

import json
import math
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from typing import Any

from toolkiln.toolcode import dates
from toolkiln.toolcode.parsed import ParsedTool, parse_stored
from toolkiln.toolcode.syntax import items_of
from toolkiln.tools.data import Profile
from toolkiln.tools.tool import Parameter, ValueType
from toolkiln.wording import quoted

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


class DateArgument:
    """Reads a date such as 01/06/2024 in the day and month order of the file."""

    def __init__(self, parameter: Parameter, source: str, profiles: Mapping[str, Profile]) -> None:
        self._parameter = parameter
        self._source = source
        self._profiles = profiles

    def in_iso(self, value: Any) -> Any:
        """`value` with its dates in ISO form. Raises ValueError for an invalid or ambiguous date."""
        if isinstance(value, list):
            return [self.in_iso(item) for item in value]
        if isinstance(value, dict):
            return {key: self.in_iso(item) for key, item in value.items()}
        if isinstance(value, str) and re.fullmatch(r"\d\d?/\d\d?", value.strip()) and self._needs_a_year:
            raise ValueError(f"{self._parameter.name!r} is {quoted(value)}, with no year. Write YYYY-MM-DD.")
        if not (written := self._match(value)):
            return value
        order = dates.file_order(self._profiles)
        if order is None and (value == self._parameter.default or self._format):
            order = self._code_is_day_first
        if day := dates.meaning(written, order):
            return day.isoformat() + value.strip()[written.end() :]
        said = f"{self._parameter.name!r} is {quoted(value)}"
        if not dates.readings(written):
            raise ValueError(f"{said}, which is no date. Write it as YYYY-MM-DD.")
        raise ValueError(
            f"{said}, and the file does not show whether the day comes first. {_iso_advice(written)}"
        )

    def check_default(self, value: Any) -> None:
        """Raises ValueError if the code reads its default as another day than this file would."""
        for item in items_of(value):
            order, written = dates.file_order(self._profiles), self._match(item)
            if not written or order is None:
                continue
            if dates.meaning(written, order) != dates.meaning(written, self._code_is_day_first):
                raise ValueError(
                    f"{self._parameter.name!r} defaults to {quoted(item)}, which the code reads the other "
                    f"way round than this file does. Give it as an argument. {_iso_advice(written)}"
                )

    def _match(self, value: Any) -> re.Match[str] | None:
        written = dates.NUMERIC_DATE.match(value.strip()) if isinstance(value, str) else None
        if not written or self._parameter.role == "column" or self._parameter.choices:
            return None
        if not re.fullmatch(
            r"([T, ]+\d\d?(:\d\d| ?[ap]m).*)?", written.string[written.end() :], re.IGNORECASE
        ):
            return None
        return written if self._is_date else None

    @property
    def _needs_a_year(self) -> bool:
        """Whether this is a date parameter, for which pandas would read 01/06 as a day of the year 1."""
        default = str(self._parameter.default)
        return bool(re.match(r"\d{4}-\d\d", default) or dates.NUMERIC_DATE.match(default)) and self._is_date

    @cached_property
    def _is_date(self) -> bool:
        if self._parameter.needs == "date":
            return True
        parsed = ParsedTool(self._source, self._profiles)
        return dates.is_date(parsed, dates.places_of(parsed, self._parameter.name))

    @property
    def _format(self) -> str | None:
        return _format_of(self._source, self._parameter.name)

    @property
    def _code_is_day_first(self) -> bool:
        return (self._format or "").startswith("%d")


def in_code_format(source: str, name: str, value: Any) -> Any:
    """An ISO date in the format that the code states. With `dayfirst=True`, pandas misreads 2024-06-01."""
    if isinstance(value, list):
        return [in_code_format(source, name, item) for item in value]
    if isinstance(value, str) and re.match(r"\d{4}-\d\d-\d\d", value) and (form := _format_of(source, name)):
        if "%H" in form or "%I" in form:
            return datetime.fromisoformat(value).strftime(form) if _is_iso(value) else value
        if _is_iso(value[:10]):
            return datetime.fromisoformat(value[:10]).strftime(form) + value[10:].replace("T", " ", 1)
    return value


def _is_iso(text: str) -> bool:
    with suppress(ValueError):
        return bool(datetime.fromisoformat(text))
    return False


def _format_of(source: str, name: str) -> str | None:
    parsed = parse_stored(source)
    if parsed is None:
        return None
    return next(filter(None, (dates.format_at(parsed, node) for node in dates.places_of(parsed, name))), None)


def _iso_advice(written: re.Match[str]) -> str:
    options = [f"'{day}' for {day.day} {day:%B %Y}" for day in dates.readings(written).values()]
    return f"Write {' or '.join(options)}."
