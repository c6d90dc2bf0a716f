"""A table as the host process knows it: where it is, how to read it, and what it holds."""

import math
import re
from collections.abc import Callable, Collection, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, Literal
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, field_validator

from toolkiln.wording import quoted

Scalar = bool | int | float | str | None
ColumnType = Literal["integer", "number", "text", "boolean", "date", "duration", "other"]
Percent = Literal["points", "fraction"]
SourceKind = Literal["file", "parquet", "database", "stack", "server", "kept"]
SOURCE_FILE = "source_file"
UNEVEN = "uneven"  # The doubt about a column that stacked tables do not share. Its second reading lacks it.
STACKED = "stacked"  # The variant of one file among many, which need not have every column that options name.
CATALOG = "catalog"  # The variant of a database file that describes its tables, and reads none.
# For strptime, which takes each directive once.
_FORMAT = re.compile(r"(?!.*(%[A-Za-z]).*\1)[^%]*(?:%[aAbBdfGHIjmMpSuUVwWyYzZ][^%]*)+")


class ReadOptions(BaseModel):
    """Choices that settle an ambiguous file. Whatever is left out is detected."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    sheet: str | int | None = Field(
        default=None, description="Sheet name, its number counting from 1, or '*' to stack like sheets."
    )
    table: str | None = Field(default=None, description="Table or view of a database.")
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
    allow_missing: list[str] | None = Field(
        default=None, description="Columns that some stacked files or sheets may lack."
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
    """What a `data_path` names, once its paths have been resolved and checked. `sources` can read it."""

    model_config = ConfigDict(frozen=True)

    path: Path  # With a `uri`, the file that holds the table, as soon as there is one.
    kind: SourceKind = Field(default="file", exclude_if=lambda kind: kind == "file")
    uri: str | None = Field(default=None, exclude_if=lambda uri: uri is None)  # If no path names it.
    # Of a stack: each file, under its name in the column `source_file`.
    parts: tuple[tuple[str, Path], ...] = Field(default=(), exclude_if=lambda parts: not parts)
    # Of a database: the time as of which its rows are wanted.
    fetched_at: datetime | None = Field(default=None, exclude_if=lambda time: time is None)
    options: ReadOptions = ReadOptions()
    # The SHA-256 of the one content that may be used. None: whatever the file holds at each call.
    version: str | None = Field(default=None, exclude_if=lambda version: version is None)
    # Doubts to read the other way, by their kind, and text columns to read as amounts, by `as_amounts`.
    variant: tuple[str, ...] = Field(default=(), exclude_if=lambda variant: not variant)

    @property
    def data_path(self) -> str:
        """The text that names it again."""
        return self.uri or str(self.path)

    @property
    def name(self) -> str:
        """For messages."""
        return self.uri if self.uri and not self.parts else self.path.name

    @property
    def user_paths(self) -> list[Path]:
        """The files that are read on a caller's word, and so must be under the data roots."""
        return [path for _, path in self.parts] or ([] if self.uri else [self.path])


def as_amounts(column: str, kind: str | None) -> str:
    return f"{kind}:{column}"


class Inputs(BaseModel):
    """The main table, and further ones by parameter name."""

    data: DataSource
    tables: dict[str, DataSource] = Field(default_factory=dict)

    @property
    def sources(self) -> list[DataSource]:
        return [self.data, *self.tables.values()]

    def changed(self, change: Callable[[DataSource], DataSource]) -> "Inputs":
        return Inputs(data=change(self.data), tables={name: change(one) for name, one in self.tables.items()})


class SourceUsed(BaseModel):
    """One input of an answer."""

    name: str  # As the code knows the table.
    data_path: str
    rows: int
    sha256: str
    table: str | None = Field(default=None, exclude_if=lambda name: name is None)  # In its database.
    files: int | None = Field(default=None, exclude_if=lambda count: count is None)  # Of a stack.
    # Where the rows can change with no file changing.
    fetched_at: str | None = Field(default=None, exclude_if=lambda time: time is None)


class ForeignKey(BaseModel):
    columns: list[str]
    table: str
    references: list[str]


class TableDefinition(BaseModel):
    """What a database declares of one table."""

    name: str
    kind: Literal["table", "view"] = "table"
    comment: str | None = None
    columns: list[str] = Field(default_factory=list)
    comments: dict[str, str] = Field(default_factory=dict)  # By column.
    primary_key: list[str] = Field(default_factory=list)
    foreign_keys: list[ForeignKey] = Field(default_factory=list)


class FileScale(BaseModel):
    """The size of a column's numbers in one stacked file: the mean and deviation of log10 |x|."""

    file: str
    mean: float
    deviation: float
    count: int


class Column(BaseModel):
    name: str
    type: ColumnType
    missing: int
    distinct: int | None = None  # None: too many to count, in a stack or a table of millions of cells.
    values: list[Scalar] = Field(default_factory=list)  # Most frequent first; at most 100, of 80 characters.
    minimum: Scalar = None
    maximum: Scalar = None
    # For text such as "9 kg" or "9:30": what it is read as when code calculates with it.
    amounts: Literal["number", "duration"] | None = Field(default=None, exclude_if=lambda kind: not kind)
    # Words among numbers or dates, which became missing.
    lost_words: list[str] = Field(default_factory=list, exclude_if=lambda words: not words)
    # The currencies, percent signs or measures that were taken off its numbers.
    units: list[str] = Field(default_factory=list, exclude_if=lambda units: not units)
    # Of a stack: the file with the smallest numbers, and that with the largest.
    extreme_files: list[FileScale] = Field(default_factory=list, exclude_if=lambda files: not files)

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
    definition: TableDefinition | None = Field(default=None, exclude_if=lambda found: found is None)
    catalog: list[TableDefinition] = Field(default_factory=list, exclude_if=lambda tables: not tables)

    def warnings_about(self, used: Collection[str] | None) -> list[str]:
        """What to say with an answer that takes nothing from other columns. None: it may use any."""
        unused = () if used is None or not self.warnings else set(self.names) - set(used)
        starts, doubts = tuple(map(about_column, unused)), {doubt.text for doubt in self.doubts}
        return [text for text in self.warnings if text not in doubts and not text.startswith(starts)]

    @property
    def has_view(self) -> bool:
        return self.definition is not None and self.definition.kind == "view"

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def column(self, name: str) -> Column | None:
        return next((column for column in self.columns if column.name == name), None)


def source_used(name: str, source: DataSource, profile: Profile, sha256: str) -> SourceUsed:
    definition = profile.definition
    is_live = source.kind == "server" or profile.has_view
    return SourceUsed(
        name=name,
        data_path=source.data_path,
        rows=profile.rows,
        sha256=sha256,
        table=definition.name if definition else None,
        files=len(source.parts) or None,
        fetched_at=source.fetched_at.isoformat(timespec="seconds") if is_live and source.fetched_at else None,
    )


def about_column(name: str) -> str:
    """How a warning about one column starts."""
    return f"Column {quoted(name)} "


def columns_by_name(profiles: Mapping[str, Profile]) -> dict[str, Column]:
    """The columns of every table. Where two tables share a name, the first table's column is given."""
    return {
        column.name: column for profile in reversed(list(profiles.values())) for column in profile.columns
    }
