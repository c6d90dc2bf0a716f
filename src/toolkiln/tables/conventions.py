"""Settles what 1.234 and 01/02/2024 mean: by the user's choice, the column, other columns, or a guess."""

from dataclasses import dataclass, field
from datetime import datetime

from toolkiln.tables.dates import DateColumn
from toolkiln.tables.loaded import Report
from toolkiln.tables.numbers import NumberColumn, matches
from toolkiln.tools.data import ReadOptions
from toolkiln.wording import listed


@dataclass
class Conventions:
    options: ReadOptions
    delimiter: str | None = None
    marks: set[str] = field(default_factory=set)  # The decimal marks that some column proves.
    orders: set[bool] = field(default_factory=set)  # The values of `day_first` that some column proves.
    _dotted: bool = False
    _doubts: dict[tuple[str, object], tuple[list[str], str]] = field(default_factory=dict)

    def decimal_for(self, name: str, numbers: NumberColumn, example: str) -> str:
        if self.options.decimal:
            return self.options.decimal
        if numbers.marks:
            if numbers.marks == {","} and self.delimiter == "," and "." in self.marks:
                # In such a file "1,2" may as well be a list.
                self._doubt(
                    name, ("list", None), "commas were read as decimal marks, unlike elsewhere in the file."
                )
            return "," if numbers.marks == {","} else "."
        if not numbers.is_ambiguous.any():
            return "."
        commas = bool(matches(numbers.simple, ".*,.*").any())
        if self.delimiter == ",":
            if "," not in self.marks:
                return "."
        elif len(self.marks) == 1:
            return next(iter(self.marks))
        elif not self.marks and numbers.units.keys() & {"$", "£"}:
            return "."
        guess = "," if self.marks == {","} or (commas and self.delimiter == ";") else "."
        meaning = "a fraction" if commas == (guess == ",") else "thousands"
        self._doubt(
            name,
            ("decimal", guess),
            f"the numbers are ambiguous. {example} could have a decimal mark or a thousands separator, "
            f"and was read as {meaning}. Set read_options.decimal to '.' or ',' to settle it.",
        )
        return guess

    def day_first_for(self, dates: DateColumn) -> tuple[bool, bool]:
        """Whether the day comes first, and whether that is more than a guess."""
        if self.options.day_first is not None:
            return self.options.day_first, True
        for proven in (dates.orders, self.orders):
            if len(proven) == 1:
                return next(iter(proven)), True
        if dates.separators == {"."}:  # No country writes month.day.year.
            self._dotted = True
            return True, True
        monthly = dates.monthly_order()
        return (self.delimiter == ";" or "," in self.marks) if monthly is None else monthly, False

    def doubt_order(self, name: str, example: str, read_as: datetime, day_first: bool) -> None:
        self._doubt(
            name,
            ("day_first", day_first),
            f"the dates are ambiguous, since no day is above 12. {example} was read as {read_as.day} "
            f"{read_as:%B %Y}. Set read_options.day_first to true or false to settle it.",
        )

    def explain(self, report: Report) -> None:
        """One warning for each guess, however many columns it touched."""
        for names, text in self._doubts.values():
            report.warn(f"In {'column' if len(names) == 1 else 'columns'} {listed(names, 5)} {text}")
        if self.options.decimal or len(self.marks) == 1:
            report.read_as["decimal"] = self.options.decimal or min(self.marks)
        if self.options.day_first is not None or len(self.orders) == 1:
            report.read_as["day_first"] = (
                True in self.orders if self.options.day_first is None else self.options.day_first
            )
        elif self._dotted and not self.orders and ("day_first", False) not in self._doubts:
            report.read_as["day_first"] = True

    def _doubt(self, name: str, kind: tuple[str, object], text: str) -> None:
        self._doubts.setdefault(kind, ([], text))[0].append(name)
