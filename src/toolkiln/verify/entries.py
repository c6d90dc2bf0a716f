"""A result as named entries, and which of them is surely its answer."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from toolkiln.question.words import words_of
from toolkiln.tools.data import Profile
from toolkiln.tools.result import Result, Table
from toolkiln.verify.values import ROW_COUNT, Atom, atoms_of, is_report

_SETTINGS = re.compile(r"rows_(dropped|read)|alpha|confidence|method|test|total_(rows|records)")
# What a report is about: the first of these sets that it has.
_HEADLINES = ({"r", "rho", "tau"}, {"statistic", "p_value", "pvalue", "slope"})


@dataclass(frozen=True)
class Entry:
    """A value, a list or a table's column."""

    path: tuple[str, ...]  # Its name, after those of what holds it.
    cells: list[Atom]
    labels: list[list[Atom]]  # For each cell of a table, the cells that name its row.
    whole: bool = True  # False if the reply shows only its first cells.
    is_label: bool = False

    @property
    def name(self) -> str:
        return self.path[-1]

    def only(self, rows: list[int]) -> "Entry":
        cells, labels = [self.cells[row] for row in rows], [self.labels[row] for row in rows]
        return replace(self, cells=cells, labels=labels, whole=True)


def entries_of(result: Result) -> list[Entry]:
    cut = {table.name for table in result.tables if table.total_rows and not table.rows}
    entries = []
    for name, value in result.values.items():
        cells = list(atoms_of(value))
        path = (*name.split("."), name)
        entries.append(Entry(path, cells, [[] for _ in cells], whole=name not in cut))
    return entries + [entry for table in result.tables if table.name not in cut for entry in _columns(table)]


def entries_by_row(result: Result) -> list[Entry]:
    """A Series that stands for a dict, such as one row of a table, as its named values. Else nothing."""
    match result.tables:
        case [Table(columns=["index", "value"], rows=rows, total_rows=total)] if len(rows) == total:
            if not result.values and all(isinstance(name, str) for name, _ in rows):
                return [Entry((str(name),), [cell], [[]]) for name, cell in rows]
    return []


def _columns(table: Table) -> list[Entry]:
    width = len(table.columns)
    naming = [
        place
        for place in range(width - 1)
        if not place or all(isinstance(row[place], str | bool) for row in table.rows)
    ]
    labels = [[row[place] for place in naming] for row in table.rows]
    whole = len(table.rows) == table.total_rows
    return [
        Entry((table.name, name), [row[place] for row in table.rows], labels, whole, place in naming)
        for place, name in enumerate(table.columns)
    ]


def is_bookkeeping(entry: Entry) -> bool:
    """Whether it is named as a count of rows or a setting, which come with an answer of any kind."""
    name = entry.name.rpartition(".")[2].lower()
    in_table = any(entry.labels) and name in ("count", "size")
    return in_table or bool(ROW_COUNT.fullmatch(name) or _SETTINGS.fullmatch(name))


def without_side_values(entries: list[Entry], rows: int | None) -> list[Entry]:
    """Without settings, and without row counts where they cannot be the answer."""
    said = [entry for entry in entries if not _SETTINGS.fullmatch(entry.name.lower())] or entries
    # The size of the whole table, after something else, only gives that its scale.
    said = [*said[:1], *(entry for entry in said[1:] if entry.cells != [rows] or any(entry.labels))]
    kept = [entry for entry in said if not is_bookkeeping(entry)]
    cells = [cell for entry in kept if not entry.is_label for cell in entry.cells]
    return kept if cells and not any(_may_be_a_count(cell, rows) for cell in cells) else said


def _may_be_a_count(cell: Atom, rows: int | None) -> bool:
    if isinstance(cell, bool) or not isinstance(cell, int | float):
        return False
    return cell % 1 == 0 and (rows is None or 0 <= cell <= rows)


def answers(entries: list[Entry], kind: str, many: bool, result: Result, question: str) -> list[Entry]:
    """Of the entries of this kind (only lists, if `many`), those that are surely the answer."""
    if len(entries) == 1:
        return entries
    if named := [entry for entry in entries if entry.name.lower() in ("answer", "result")]:
        return named
    entries = without_side_values(entries, result.rows_read)
    candidates = [entry for entry in entries if kind in map(kind_of, entry.cells) and len(entry.cells) > many]
    longest = max(len(entry.cells) for entry in entries)
    if kind != "number":
        return (
            candidates
            if len(candidates) == 1 and (len(candidates[0].cells) == longest or kind == "truth")
            else []
        )
    if is_report(result) and not many:
        return _headlines(candidates, question)
    candidates = [entry for entry in candidates if not entry.is_label or len(entry.cells) == 1]
    # Of a label and its figure, such as a region and its mean, the label may be what was asked for.
    labelled = any(len(entry.cells) == 1 and isinstance(entry.cells[0], str) for entry in entries)
    if len(candidates) == 1 and len(candidates[0].cells) == longest and not labelled:
        return candidates
    # One word, such as "smokers", may as well name the rows that were used.
    spelt = [entry for entry in entries if _is_spelt_out(entry, question)]
    first = entries[0]
    return spelt if spelt == [first] and len(words_of(first.name)) > 1 and not labelled else []


def _headlines(figures: list[Entry], question: str) -> list[Entry]:
    """The figure of a report that the question spells out, or else its main ones."""
    figures = [entry for entry in figures if len(entry.cells) == 1 and not is_bookkeeping(entry)]
    if spelt := [entry for entry in figures if len(entry.name) > 1 and _is_spelt_out(entry, question)]:
        return spelt if len(spelt) == 1 and "." not in spelt[0].name else []
    found = ([entry for entry in figures if entry.name in names] for names in _HEADLINES)
    return next(filter(None, found), [])


def _is_spelt_out(entry: Entry, question: str) -> bool:
    name = entry.name.replace("pvalue", "p_value")
    return f" {' '.join(words_of(name))} " in f" {' '.join(words_of(question))} "


def kind_of(atom: Atom) -> str:
    return "truth" if isinstance(atom, bool) else "text" if isinstance(atom, str) else "number"


def is_every_group(entry: Entry, tables: Mapping[str, Profile]) -> bool:
    """Whether it lists all the values of a column, as it would whatever was calculated for each."""
    cells = set(map(str, entry.cells))
    return len(cells) > 1 and any(
        cells == set(map(str, column.values)) or (column.name == entry.name and len(cells) == column.distinct)
        for profile in tables.values()
        for column in profile.columns
        if entry.is_label or column.type == "text"
    )
