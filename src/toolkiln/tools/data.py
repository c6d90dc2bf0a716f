"""A table as the host process knows it: where it is, how to read it, and what it holds."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

Scalar = bool | int | float | str | None
ColumnType = Literal["integer", "number", "text", "boolean", "date", "duration", "other"]


class ReadOptions(BaseModel):
    """Choices that settle an ambiguous file. Whatever is left out is detected."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    sheet: str | int | None = Field(default=None, description="Sheet name, or its number counting from 1.")
    delimiter: str | None = Field(default=None, description="Field separator, such as ';' or a tab.")
    encoding: str | None = Field(default=None, description="Text encoding, such as 'utf-8' or 'cp1252'.")
    header_row: int | None = Field(
        default=None,
        ge=0,
        description="Line that holds the column names, counting from 1; 0 if there is none.",
    )
    decimal: Literal[".", ","] | None = Field(default=None, description="Decimal mark.")
    day_first: bool | None = Field(default=None, description="Whether 01/02/2024 is the 1st of February.")


class DataSource(BaseModel):
    """A file whose absolute path has been resolved and checked."""

    model_config = ConfigDict(frozen=True)

    path: Path
    options: ReadOptions = ReadOptions()
    # The SHA-256 of the one content that may be used. None: whatever the file holds at each call.
    version: str | None = Field(default=None, exclude_if=lambda version: version is None)


class Inputs(BaseModel):
    """The main table, and further ones by parameter name."""

    data: DataSource
    tables: dict[str, DataSource] = Field(default_factory=dict)


class Column(BaseModel):
    name: str
    type: ColumnType
    missing: int
    distinct: int | None = None
    values: list[Scalar] = Field(default_factory=list)  # Most frequent first; at most 100, of 80 characters.
    minimum: Scalar = None
    maximum: Scalar = None

    @property
    def numeric(self) -> bool:
        return self.type in ("integer", "number")

    @property
    def lists_every_value(self) -> bool:
        return self.distinct is not None and len(self.values) == self.distinct


class Profile(BaseModel):
    rows: int
    columns: list[Column]
    read_as: dict[str, Any] = Field(default_factory=dict)
    warnings: list[str] = Field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def column(self, name: str) -> Column | None:
        return next((column for column in self.columns if column.name == name), None)


def columns_by_name(profiles: Mapping[str, Profile]) -> dict[str, Column]:
    """The columns of every table. Where two tables share a name, the first table's column is given."""
    return {
        column.name: column for profile in reversed(list(profiles.values())) for column in profile.columns
    }
