"""A table that has been read, and the account of how."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from toolkiln.wording import counted

MAX_WARNINGS = 20


@dataclass(frozen=True)
class LoadedTable:
    frame: pd.DataFrame
    read_as: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


@dataclass
class Report:
    """What each step of reading decided. Warnings go into every result; `read_as` is only for looking up."""

    read_as: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def warn(self, text: str) -> None:
        self.warnings.append(text)

    def note(self, column: str, text: str) -> None:
        notes = self.read_as.setdefault("columns", {})
        notes[column] = f"{notes[column]}; {text}" if column in notes else text

    def finish(self, frame: pd.DataFrame) -> LoadedTable:
        shown, rest = self.warnings[:MAX_WARNINGS], self.warnings[MAX_WARNINGS:]
        if rest:
            self.read_as["more_warnings"] = rest
            shown.append(f"Reading the file gave {counted(len(rest), 'more warning')}: see describe_data.")
        return LoadedTable(frame, self.read_as, shown)
