"""A table as the host process knows it: where it is, how to read it, and what it holds."""

import math
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, Literal
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, field_validator

from toolkiln.wording import quoted

Scalar = bool | int | float | str | None
ColumnType = Literal["integer", "number", "text", "boolean", "date", "duration", "other"]
Percent = Literal["points", "fraction"]
# For strptime, which takes each directive once.
_FORMAT = re.compile(r"(?!.*(%[A-Za-z]).*\1)[^%]*(?:%[aAbBdfGHIjmMpSuUVwWyYzZ][^%]*)+")


class ReadOptions(BaseModel):
    """Choices that settle an ambiguous file. Whatever is left out is detected."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    sheet: str | int | None = Field(
        default=None, description="Sheet name, its number counting from 1, or '*' to stack like sheets."
    )
    delimiter: str | None = Field(default=None, description="Field separator, such as ';' or a tab.")
    encoding: str | None = Field(default=None, description="Text encoding, such as 'utf-8' or 'cp1252'.")
    header_row: int | None = Field(
        default=None,
        ge=0,
        description="Line that holds the column names, counting from 1; 0 if there is none.",
    )
    decimal: Literal[".", ","] | None = Field(default=None, description="Decimal mark.")
    day_first: bool | None = Field(default=None, description="Whether 01/02/2024 is the 1st of February.")
    header_rows: int | None = Field(default=None, ge=1, le=20, description="How many lines the header has.")
    skip_rows: list[PositiveInt] | None = Field(
        default=None,
        description="Lines that are not data, counting from 1. Other doubtful lines are then data.",
    )
    fill_down: list[str] | None = Field(
        default=None, description="Columns in which an empty cell means the same as the one above."
    )
    types: dict[str, str] | None = Field(
        default=None,
        description="By column: 'text', 'number', 'date', 'duration', or a format such as '%y-%m-%d'.",
    )
    rename: dict[str, str] | None = Field(
        default=None, description="By a column's name in the file, its name for the code."
    )
    timezone: str | None = Field(
        default=None, description="Where times with an offset are shown, such as 'Europe/Paris'."
    )
    percent: Percent | None = Field(
        default=None, description="Whether 12% is 12 ('points', the default) or 0.12 ('fraction')."
    )

    @field_validator("types")
    @classmethod
    def _known_types(cls, types: dict[str, str] | None) -> dict[str, str] | None:
        for kind in (types or {}).values():
            if kind not in ("text", "number", "date", "duration") and not _FORMAT.fullmatch(kind):
                raise ValueError(f"{quoted(kind)} is no type and no date format")
        return types

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str | None) -> str | None:
        try:
            return name and ZoneInfo(name).key
        except (KeyError, ValueError, OSError):
            raise ValueError("there is no such time zone") from None

    def __hash__(self) -> int:
        return hash(self.model_dump_json())


class DataSource(BaseModel):
    """A file whose absolute path has been resolved and checked."""

    model_config = ConfigDict(frozen=True)

    path: Path
    options: ReadOptions = ReadOptions()
    # The SHA-256 of the one content that may be used. None: whatever the file holds at each call.
    version: str | None = Field(default=None, exclude_if=lambda version: version is None)
    # Doubts to read the other way, by their kind, and text columns to read as amounts, by `as_amounts`.
    variant: tuple[str, ...] = Field(default=(), exclude_if=lambda variant: not variant)


def as_amounts(column: str, kind: str | None) -> str:
    return f"{kind}:{column}"


class Inputs(BaseModel):
    """The main table, and further ones by parameter name."""

    data: DataSource
    tables: dict[str, DataSource] = Field(default_factory=dict)


class Column(BaseModel):
    name: str
    type: ColumnType
    missing: int
    distinct: int | None = None  # None: too many to count, in a table of millions of rows.
    values: list[Scalar] = Field(default_factory=list)  # Most frequent first; at most 100, of 80 characters.
    minimum: Scalar = None
    maximum: Scalar = None
    # For text such as "9 kg" or "9:30": what it is read as when code calculates with it.
    amounts: Literal["number", "duration"] | None = Field(default=None, exclude_if=lambda kind: not kind)
    # Words among numbers or dates, which became missing.
    lost_words: list[str] = Field(default_factory=list, exclude_if=lambda words: not words)

    @property
    def numeric(self) -> bool:
        return self.type in ("integer", "number")

    @property
    def variety(self) -> float:
        """`distinct`, for comparing."""
        return math.inf if self.distinct is None else self.distinct

    @property
    def lists_every_value(self) -> bool:
        return self.distinct is not None and len(self.values) == self.distinct


class Doubt(BaseModel):
    """A part of a file that has two readings. An answer is given only if it is the same under both."""

    kind: str
    text: str  # The cause, an example, and the `read_options` that settle it.
    column: str | None = None  # None: it may bear on any answer.
    labels: list[str] = Field(default_factory=list)  # Code that names all of these knows of the rows.


class Profile(BaseModel):
    rows: int
    columns: list[Column]
    read_as: dict[str, Any] = Field(default_factory=dict)
    warnings: list[str] = Field(default_factory=list)  # The doubts' texts too.
    doubts: list[Doubt] = Field(default_factory=list)

    def warnings_about(self, used: Collection[str] | None) -> list[str]:
        """What to say with an answer that takes nothing from other columns. None: it may use any."""
        unused = () if used is None or not self.warnings else set(self.names) - set(used)
        starts, doubts = tuple(map(about_column, unused)), {doubt.text for doubt in self.doubts}
        return [text for text in self.warnings if text not in doubts and not text.startswith(starts)]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def column(self, name: str) -> Column | None:
        return next((column for column in self.columns if column.name == name), None)


def about_column(name: str) -> str:
    """How a warning about one column starts."""
    return f"Column {quoted(name)} "


def columns_by_name(profiles: Mapping[str, Profile]) -> dict[str, Column]:
    """The columns of every table. Where two tables share a name, the first table's column is given."""
    return {
        column.name: column for profile in reversed(list(profiles.values())) for column in profile.columns
    }
