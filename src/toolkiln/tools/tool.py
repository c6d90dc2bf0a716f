"""A tool: its parameters, the data it needs, and the evidence it has earned."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from toolkiln.tools.baseline import Baseline
from toolkiln.tools.data import Percent
from toolkiln.tools.review import Approval, Review
from toolkiln.tools.testimony import Language as Language
from toolkiln.tools.testimony import Testimony as Testimony
from toolkiln.tools.testimony import Verification as Verification

ValueType = Literal["string", "integer", "number", "boolean", "array", "object", "any", "table"]
NeededType = Literal["number", "text", "boolean", "date", "duration", "any"]
MAIN_TABLE = "df"
JUDGED_WRONG = "It was judged wrong."


class Parameter(BaseModel):
    name: str
    type: ValueType
    item_type: ValueType | None = None  # For arrays.
    required: bool = False
    nullable: bool = False
    default: Any = None
    description: str = ""
    choices: list[Any] | None = None  # From a Literal annotation.
    role: Literal["column", "category", "other"] = "other"
    table: str = MAIN_TABLE  # The table that a column or category belongs to.
    needs: NeededType = "any"  # For a column: the type it must have. Otherwise "date" for one that SQL binds.
    of_column: str | None = None  # For a category: its column, when that is fixed...
    of_parameter: str | None = None  # ...or the parameter that names its column.


class NeededColumn(BaseModel):
    """A column that the source names outright rather than through a parameter."""

    name: str
    type: NeededType
    table: str = MAIN_TABLE


class Check(BaseModel):
    name: str
    passed: bool
    detail: str = ""


class Evidence(BaseModel):
    """What the verification label was earned on."""

    data_path: str = ""
    arguments: dict[str, Any] = Field(default_factory=dict)
    detail: str = ""
    percent: Percent | None = Field(default=None, exclude_if=lambda scale: scale is None)


class Reading(BaseModel):
    """A solution that gave another answer, kept so that a person can choose it."""

    code: str
    language: Language


class Provenance(BaseModel):
    """What an export said of a tool. Nothing in it was earned here."""

    source_hash: str = ""  # Of the source as it came, before any check rewrote it.
    verification: Verification = "unconfirmed"
    witnesses: list[Testimony] = Field(default_factory=list)
    review: Review | None = None


def is_adopted(review: Review | None, came: Provenance | None) -> bool:
    """Whether a verdict is the exporter's, which a test here has borne out."""
    return bool(review and came and came.review and came.review.at == review.at)


class Candidate(BaseModel):
    """A validated tool on its way into the registry."""

    name: str
    named_by_user: bool = False  # Then a tool of that name gets a new version, whatever its question was.
    description: str
    source: str
    language: Language = "pandas"
    question: str
    question_keys: list[str] = Field(default_factory=list)  # Looked up exactly, to find a tool to reuse.
    parameters: list[Parameter] = Field(default_factory=list)
    contract: list[NeededColumn] = Field(default_factory=list)
    verification: Verification = "unconfirmed"
    evidence: Evidence = Field(default_factory=Evidence)
    witnesses: list[Testimony] = Field(default_factory=list)
    checks: list[Check] = Field(default_factory=list)
    model: str | None = None  # None when the caller wrote the code.
    baseline: Baseline | None = None  # None until it has run here, or if an earlier release made it.
    definitions: dict[str, str] = Field(default_factory=dict)  # Those that it was made with.
    readings: list[Reading] = Field(default_factory=list)
    provenance: Provenance | None = None

    @property
    def percent(self) -> Percent | None:
        """The scale of the percentages that it was made with, if that is known."""
        made_on = self.evidence.data_path
        return self.evidence.percent or (unrecorded_percent(made_on) if made_on else None)


def unrecorded_percent(file_name: str) -> Percent:
    """A tool with no scale on record was made when 12% was 0.12 in a workbook, and 12 in any other file."""
    return "fraction" if file_name.lower().endswith((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")) else "points"


class ToolVersion(Candidate):
    """One immutable, promoted version."""

    version: int
    source_hash: str
    path: Path
    created_at: str
    libraries: dict[str, str] = Field(default_factory=dict)
    review: Review | None = None
    # None of these is stored.
    accepts_changes: bool = False  # The caller's word, for one call or batch.
    where: tuple[str, ...] = ()  # The caller's filter, likewise, and then that of a report's part.
    members: "list[ToolVersion | str]" = Field(
        default_factory=list
    )  # Of a report: each part, or why it has none.
    replaces: int | None = None  # Just after a promotion, the other version that was in service.

    @property
    def approval(self) -> Approval | None:
        return self.review and self.review.approval

    @property
    def exporter(self) -> dict[str, Any] | None:
        """What was earned where it came from, until a person's word holds here."""
        came = self.provenance
        if came is None or self.review or not (came.review or came.witnesses):
            return None
        claims = came.model_dump(mode="json", include={"verification", "witnesses"})
        if came.review:
            said = came.review.model_dump(include={"at", "via", "note"})
            claims["approved" if came.review.approval else "judged_wrong"] = said
        return claims

    @property
    def last_word(self) -> Review | None:
        """The verdict given here, or else the exporter's."""
        return self.review or (self.provenance.review if self.provenance else None)

    @property
    def is_wrong(self) -> bool:
        return self.review is not None and self.review.verdict == "wrong"

    @property
    def label(self) -> Verification:
        """The label to show. `verification` keeps what was earned, in case the verdict is taken back."""
        return "unconfirmed" if self.is_wrong else self.verification
