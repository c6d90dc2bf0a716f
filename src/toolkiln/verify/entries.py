"""A result as named entries, and which of them answers the question."""

import math
import re
from dataclasses import dataclass, replace

from toolkiln.question import Reading
from toolkiln.question.concepts import concepts_in
from toolkiln.question.words import FUNCTION_WORDS, singular, words_of
from toolkiln.toolcode.syntax import is_number
from toolkiln.tools.result import Result, Table
from toolkiln.verify.facts import Atom, atoms_of, is_report

_ROUTINE = re.compile(r"rows_(dropped|read)|alpha|confidence|method|test|total_(rows|records)")
_ROW_COUNT = re.compile(r"n|count|size|(n|num)_(rows|obs|used)|nobs|rows?(_used|_count)?|sample_size")
_HEADLINES = ("statistic", "p_value", "pvalue", "slope")
_STANDS_FOR = {**dict.fromkeys(("r", "rho", "tau"), "correlation"), "pct": "percent", "pvalue": "p value"}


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


def without_side_values(entries: list[Entry], result: Result, reading: Reading) -> list[Entry]:
    """Without the row counts and settings that come with an answer, unless there is nothing else."""
    counting = "count" in reading.concepts
    # With no column, value or number to go by, the count that is asked for may be that of all rows.
    counting_all = counting and not reading.related and not reading.numbers
    words = words_of(reading.question)
    asked = [number.value for number in reading.numbers]

    def is_side_value(entry: Entry) -> bool:
        name = entry.name.rpartition(".")[2].lower()
        one = entry.cells[0] if len(entry.cells) == 1 and is_number(entry.cells[0]) else math.nan
        if _ROW_COUNT.fullmatch(name):
            return (one == result.rows_read and not counting_all) or not (counting or name in words)
        repeats_the_input = one in (result.rows_read, *asked) and not _closeness(entry, reading)[0]
        return repeats_the_input or bool(_ROUTINE.fullmatch(name))

    kept = [entry for entry in entries if not is_side_value(entry)]
    # A table of labels and counts has nothing else to say.
    return kept if any(not entry.is_label for entry in kept) else entries


def answers(entries: list[Entry], kind: str, many: bool, result: Result, reading: Reading) -> list[Entry]:
    """Of the entries of this kind (only lists, if `many`), those that are the answer. None if in doubt."""
    if len(entries) == 1:
        return entries
    entries = without_side_values(entries, result, reading)
    if named := [entry for entry in entries if entry.name.lower() in ("answer", "result")]:
        return named
    if kind == "number" and _is_winner(entries[0], reading):
        return entries[:1]
    rivals = [entry for entry in entries if kind in map(kind_of, entry.cells) and len(entry.cells) > many]
    if kind == "number":
        rivals = [entry for entry in rivals if not entry.is_label or len(entry.cells) == 1]
    longest = max(len(entry.cells) for entry in entries)
    if len(rivals) == 1 and (len(rivals[0].cells) == longest or kind == "truth"):
        return rivals
    ranked = sorted(rivals, key=lambda entry: _closeness(entry, reading), reverse=True)
    scores = [_closeness(entry, reading) for entry in ranked]
    if scores and scores[0][0] and scores.count(scores[0]) == 1:
        # A rival that is named for another part of the question may as well be the answer.
        first, *others = (_asked_parts(entry, reading) for entry in ranked)
        return ranked[:1] if all(parts <= first for parts in others) else []
    return [entry for entry in rivals if entry.name in _HEADLINES] if is_report(result) else []


def kind_of(atom: Atom) -> str:
    return "truth" if isinstance(atom, bool) else "text" if isinstance(atom, str) else "number"


def _is_winner(entry: Entry, reading: Reading) -> bool:
    """Such as the year with the highest total, which comes first and has that total beside it."""
    if {"highest", "lowest", "most common value"}.isdisjoint(reading.concepts):
        return False
    # A column that is named by an everyday word, such as "id", is no mention.
    spelt = entry.name in reading.columns and entry.name.lower() in words_of(reading.question)
    asked_for = spelt or any(entry.name in mention.columns for mention in reading.named)
    given = any(entry.name in mention.columns for mention in reading.values) or any(
        number.value in entry.cells for number in reading.numbers
    )
    return asked_for and not given and not is_every_group(entry, reading)


def is_every_group(entry: Entry, reading: Reading) -> bool:
    """Whether it lists all the values of a column, as it would whatever was calculated for each."""
    if len(entry.cells) < 2 or not (entry.is_label or reading.concepts):
        return False
    if "distinct values" in reading.concepts and not entry.is_label:
        return False
    cells = set(map(str, entry.cells))
    return any(
        cells == set(map(str, column.values)) or (column.name == entry.name and len(cells) == column.distinct)
        for column in reading.columns.values()
        if entry.is_label or column.type == "text"
    )


def _closeness(entry: Entry, reading: Reading) -> tuple[bool, int, int, int]:
    """Whether the name says what the question asks for, how much of the question it has, and what else."""
    asked, words = set(map(singular, words_of(reading.question))), _words(entry)
    # A regression has many figures, so that concept does not point to one of them.
    operations = [
        word for word in words if _operations(word, reading) - (set() if word in asked else {"regression"})
    ]
    shared = [word for word in words if word in asked or word in operations]
    # A name of one word, such as "smokers", may as well be a count of the rows that were used.
    in_full = len(shared) == len(words) and (
        len(words) > 1 or set(reading.concepts) <= {"count", "regression"}
    )
    return bool(operations or (shared and in_full)), len(operations), len(shared), len(shared) - len(words)


def _asked_parts(entry: Entry, reading: Reading) -> set[str]:
    """The operations of the question that the name has, or else its words if the question has them all."""
    if not _closeness(entry, reading)[0]:
        return set()
    words = _words(entry)
    operations = {name for word in words for name in _operations(word, reading)}
    return operations or {word for word in words if not _ROW_COUNT.fullmatch(word)}


def _words(entry: Entry) -> list[str]:
    name = _STANDS_FOR.get(entry.name.lower(), entry.name)
    return [singular(word) for word in words_of(name) if word not in FUNCTION_WORDS]


def _operations(word: str, reading: Reading) -> set[str]:
    return set(concepts_in(word)) & set(reading.concepts)
