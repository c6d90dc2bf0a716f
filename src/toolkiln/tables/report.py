"""The account of how a file was read."""

import json
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

from toolkiln.tools.data import Doubt, ReadOptions, about_column

MOST_LISTED = 50  # Lines in the `skip_rows` that a doubt proposes.


@dataclass
class Report:
    """What each step of reading was asked for, and what it decided."""

    options: ReadOptions = field(default_factory=ReadOptions)
    variant: tuple[str, ...] = ()
    read_as: dict[str, Any] = field(default_factory=dict)
    warnings: dict[str, None] = field(default_factory=dict)  # Each once, however often the file is read.
    doubts: dict[str, Doubt] = field(default_factory=dict)

    def draft(self) -> "Report":
        """A copy, for decisions that may yet be taken back."""
        return replace(
            self, read_as=deepcopy(self.read_as), warnings=dict(self.warnings), doubts=dict(self.doubts)
        )

    def renamed(self, column: str) -> str:
        return (self.options.rename or {}).get(column, column)

    def warn(self, text: str, column: str | None = None) -> None:
        self.warnings[self._about(column) + text] = None

    def note(self, column: str, text: str) -> None:
        notes, column = self.read_as.setdefault("columns", {}), self.renamed(column)
        notes[column] = f"{notes[column]}; {text}" if column in notes else text

    def doubt(self, kind: str, text: str, column: str | None = None, labels: Sequence[str] = ()) -> bool:
        """Records that there are two readings. True if this read is to take the second."""
        text = self._about(column) + text
        self.doubts[text] = Doubt(
            kind=kind, text=text, column=column and self.renamed(column), labels=[*labels]
        )
        return kind in self.variant

    def _about(self, column: str | None) -> str:
        return "" if column is None else about_column(self.renamed(column))


def setting(**options: Any) -> str:
    """Options as a client would send them."""
    return f"read_options {json.dumps(options, ensure_ascii=False)}"


class Tally:
    """How often each thing was seen, and its first example. The tallies of batches add up to the file's."""

    def __init__(self) -> None:
        self._counts: dict[str, int] = {}
        self._examples: dict[str, str] = {}

    def add(self, key: str, count: int, example: Callable[[], str] | str = "") -> None:
        if count:
            if key not in self._counts:
                self._examples[key] = example if isinstance(example, str) else example()
            self._counts[key] = self[key] + int(count)

    def merge(self, later: "Tally") -> None:
        self._examples = later._examples | self._examples
        for key, count in later._counts.items():
            self._counts[key] = self[key] + count

    def __getitem__(self, key: str) -> int:
        return self._counts.get(key, 0)

    def example(self, *keys: str) -> str:
        return next((self._examples[key] for key in keys if key in self._examples), "")

    def under(self, prefix: str) -> list[str]:
        """The rest of each key that starts so."""
        return [key.removeprefix(prefix) for key in self._counts if key.startswith(prefix)]
