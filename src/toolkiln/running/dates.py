"""Reads a date among a call's arguments as the file writes its own."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from typing import Any

from toolkiln.toolcode import dates
from toolkiln.toolcode.flow import outline_of
from toolkiln.toolcode.outline import Outline
from toolkiln.tools.data import Profile
from toolkiln.tools.tool import Parameter
from toolkiln.wording import quoted


class DateArgument:
    def __init__(self, parameter: Parameter, source: str, profiles: Mapping[str, Profile]) -> None:
        self._parameter = parameter
        self._source = source
        self._profiles = profiles

    def in_iso(self, value: Any) -> Any:
        """Raises ValueError, with the problem, for a date that is impossible or that nothing settles."""
        if isinstance(value, list):
            return [self.in_iso(item) for item in value]
        if isinstance(value, dict):
            return {key: self.in_iso(item) for key, item in value.items()}
        if isinstance(value, str) and re.fullmatch(r"\d\d?/\d\d?", value.strip()) and self._needs_a_year:
            raise ValueError(f"{self._parameter.name!r} is {quoted(value)}, with no year. Write YYYY-MM-DD.")
        if not (written := self._written(value)):
            return value
        order = dates.file_order(self._profiles)
        if order is None and (value == self._parameter.default or self._format):
            order = self._code_order
        if day := dates.meaning(written, order):
            return day.isoformat() + value.strip()[written.end() :]
        said = f"{self._parameter.name!r} is {quoted(value)}"
        if not dates.readings(written):
            raise ValueError(f"{said}, which is no date. Write it as YYYY-MM-DD.")
        raise ValueError(
            f"{said}, and the file does not show whether the day comes first. {_choice(written)}"
        )

    def check_default(self, value: Any) -> None:
        """Raises ValueError if the code reads its default as another day than this file would."""
        for item in value if isinstance(value, list) else [value]:
            order, written = dates.file_order(self._profiles), self._written(item)
            if not written or order is None:
                continue
            if dates.meaning(written, order) != dates.meaning(written, self._code_order):
                raise ValueError(
                    f"{self._parameter.name!r} defaults to {quoted(item)}, which the code reads the other "
                    f"way round than this file does. Give it as an argument. {_choice(written)}"
                )

    def _written(self, value: Any) -> re.Match[str] | None:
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
        """pandas would take it for a day of the year 1."""
        default = str(self._parameter.default)
        return bool(re.match(r"\d{4}-\d\d", default) or dates.NUMERIC_DATE.match(default)) and self._is_date

    @cached_property
    def _is_date(self) -> bool:
        outline = Outline(self._source, self._profiles)
        return dates.is_date(outline, dates.places_of(outline, self._parameter.name))

    @property
    def _format(self) -> str | None:
        return _format_of(self._source, self._parameter.name)

    @property
    def _code_order(self) -> bool:
        return (self._format or "").startswith("%d")


def as_the_code_reads(source: str, name: str, value: Any) -> Any:
    """An ISO date in the format that the code states. With `dayfirst=True`, pandas misreads 2024-06-01."""
    if isinstance(value, list):
        return [as_the_code_reads(source, name, item) for item in value]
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
    outline = outline_of(source)
    if outline is None:
        return None
    return next(
        filter(None, (dates.format_at(outline, node) for node in dates.places_of(outline, name))), None
    )


def _choice(written: re.Match[str]) -> str:
    options = [f"'{day}' for {day.day} {day:%B %Y}" for day in dates.readings(written).values()]
    return f"Write {' or '.join(options)}."
