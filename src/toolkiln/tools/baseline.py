"""What a tool keeps of the data that it was checked on. It holds cell values, so it is never exported."""

from pydantic import BaseModel, Field

from toolkiln.tools.data import ReadOptions, Scalar

FEW_ROWS = 5  # A value in no more may be absent from the next file by chance.
MOST_UNMAPPED = 20  # Values that are listed for one mapping.


class Sought(BaseModel):
    """A value that the code or an argument spells out, and looks for among a column's cells."""

    column: str | None  # None: it is in no column, and the code does not say which it means.
    value: Scalar
    rows: int  # That have it.
    optional: bool = False  # As a value to leave out: the answer is right without it, unless it was renamed.


class Scale(BaseModel):
    """The size of a column's numbers: the mean and deviation of log10 |x|, on a sample without zeros."""

    mean: float
    deviation: float
    count: int
    high: float | None = None  # The least of the top tenth.
    top: float | None = None


class KnownColumn(BaseModel):
    table: str
    name: str
    values: list[Scalar] | None = None  # All of them, if the code filters on it and they are not many.
    rows: int  # Those with a value.
    maximum: Scalar = None
    scale: Scale | None = None
    file_means: list[float] = Field(default_factory=list)  # As in `scale`, of a stack's two extreme files.


class Baseline(BaseModel):
    hashes: dict[str, str] = Field(default_factory=dict)  # By table. Empty if taken from another file.
    paths: dict[str, str] = Field(default_factory=dict)  # Likewise.
    options: dict[str, ReadOptions] = Field(default_factory=dict)  # By table, those that were given.
    conventions: dict[str, ReadOptions] = Field(default_factory=dict)  # Those that the file itself showed.
    columns: list[KnownColumn] = Field(default_factory=list)
    sought: list[Sought] = Field(default_factory=list)  # Those that were found.
    unmapped: dict[str, list[Scalar]] = Field(default_factory=dict)
    unjoined: list[str] = Field(default_factory=list)
    from_data: list[Scalar] = Field(default_factory=list)  # Literals that the question does not account for.
