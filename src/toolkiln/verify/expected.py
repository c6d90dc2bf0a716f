"""Decides whether a result's answer is the one that the caller expects."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any

from toolkiln.question.words import words_of
from toolkiln.toolcode.syntax import is_number
from toolkiln.tools.data import Profile
from toolkiln.tools.long_integers import packed, unpacked
from toolkiln.tools.result import Result
from toolkiln.verify.entries import (
    Entry,
    answers,
    entries_by_row,
    entries_of,
    is_bookkeeping,
    is_every_group,
    kind_of,
    without_side_values,
)
from toolkiln.verify.finding import Finding, doubt, error
from toolkiln.verify.values import Atom, all_atoms, atoms_of, each_matched, labels_of, same_atom

_WRITTEN_NUMBER = re.compile(r"[$€£]?([-+]?(?:\d{1,3}(?:,\d{3})+|\d*)\.?\d*(?:e[-+]?\d{1,3})?) ?(%?)")


def is_expected(result: Result, expected: Any, question: str, tables: Mapping[str, Profile]) -> bool:
    """Numbers match at the decimals that `expected` gives them, and text whatever its case."""
    comparison = _Comparison(result, question, tables)
    views = [entries_of(result), *filter(None, [entries_by_row(result)])]
    return any(comparison.is_answer(form, entries) for form in _forms(expected) for entries in views)


def expected_findings(
    result: Result, expected: Any, question: str, tables: Mapping[str, Profile]
) -> list[Finding]:
    """Findings for an unexpected answer. A model may read them, so they never give the expected value."""
    if is_expected(result, expected, question, tables):
        return []
    held: list[Atom] = [*all_atoms(result), *labels_of(result)]
    entries = entries_of(result)
    wanted = _forms(expected)[-1]
    somewhere = all(any(_matches(atom, cell) for cell in held) for atom in atoms_of(wanted))
    # Values under the wrong names, or a list in the wrong order, contradict the result.
    in_part = not isinstance(wanted, dict) or _may_be(wanted, entries)
    if not (wanted not in ([], {}) and somewhere and in_part and len(held) > 2):
        return [error("The result does not contain the expected answer. Read the question again.")]
    kept = [entry for entry in entries if not is_bookkeeping(entry)] or entries
    names = [str(row[0]) for entry in kept for row in entry.labels[:1] if row] or [e.name for e in kept]
    unclear = (
        "The result holds several values, and the expected one is not clearly its answer. Return the answer "
        f"alone, or give `expected` whole or with its name, as in {{{json.dumps(names[0][:80])}: ...}}."
    )
    return [doubt(unclear)]


def _forms(expected: Any) -> list[Any]:
    if isinstance(expected, str):
        with suppress(ValueError, RecursionError):
            # As text, 32.20 keeps both its decimals.
            return [expected, json.loads(expected, parse_float=str)]
    return [list(expected) if isinstance(expected, tuple | set) else unpacked(packed(expected))]


class _Comparison:
    def __init__(self, result: Result, question: str, tables: Mapping[str, Profile]) -> None:
        self._result = result
        self._question = question
        self._tables = tables

    def is_answer(self, wanted: Any, entries: list[Entry]) -> bool:
        if isinstance(wanted, dict):
            return self._is_mapping(wanted, entries)
        if isinstance(wanted, list | tuple):
            return self._is_list(list(wanted), entries)
        if len(entries) == 1 and isinstance(wanted, str) and entries[0].name.casefold() == wanted.casefold():
            return entries[0].name in self._result.values  # As in {"north": 5}.
        return self._is_entry([wanted], entries)

    def _is_entry(self, wanted: list[Atom], entries: list[Entry]) -> bool:
        cells = [cell for entry in entries for cell in entry.cells]
        kinds = {kind_of(cell) for cell in cells if _matches(wanted[0], cell)}
        return any(
            self._same_items(wanted, entry)
            for kind in kinds
            for entry in answers(entries, kind, len(wanted) > 1, self._result, self._question)
        )

    def _same_items(self, wanted: list[Atom], entry: Entry) -> bool:
        if not entry.whole or len(wanted) != len(entry.cells):
            return False
        if not is_every_group(entry, self._tables):
            return each_matched(wanted, entry.cells, _matches)
        # Only their order says anything, and a grouped table has its labels sorted anyway.
        by_label = entry.is_label and entry.cells == sorted(entry.cells, key=str)
        return not by_label and all(map(_matches, wanted, entry.cells))

    def _is_list(self, wanted: list[Any], entries: list[Entry]) -> bool:
        if not all(entry.whole for entry in entries):
            return False
        if not wanted:
            # An empty list may come with its length.
            rest = [entry for entry in entries if entry.cells]
            beside = all(entry.cells == [0] or is_bookkeeping(entry) for entry in rest)
            return not rest or (len(rest) < len(entries) and beside)
        if any(isinstance(item, list | tuple | dict) for item in wanted):
            return self._are_rows(wanted, entries)
        if self._is_entry(wanted, entries):
            return True
        # Several values, such as a mean and a median: all that the result has to say.
        for said in (entries, without_side_values(entries, self._result.rows_read)):
            singles = [entry.cells[0] for entry in said if len(entry.cells) == 1]
            if len(singles) == len(said) == len(wanted) and each_matched(wanted, singles, _matches):
                return True
        return False

    def _are_rows(self, wanted: list[Any], entries: list[Entry]) -> bool:
        lists = [value for value in self._result.values.values() if isinstance(value, list)]
        grids: list[list[Any]] = [*lists, *(table.rows for table in self._result.tables)]

        def same_row(ours: Any, theirs: Any) -> bool:
            given = list(atoms_of(ours))
            return len(given) > 1 and each_matched(given, list(atoms_of(theirs)), _matches)

        fit = all(_may_be(row, entries) for row in wanted if isinstance(row, dict))
        return fit and any(
            len(rows) == len(wanted) and each_matched(wanted, rows, same_row) for rows in grids
        )

    def _is_mapping(self, wanted: dict[Any, Any], entries: list[Entry]) -> bool:
        found = {str(key): _named(str(key), entries) for key in wanted}
        # Under a name that the result does not use, a value is as good as one without a name.
        if not all(self.is_answer(value, found[str(key)] or entries) for key, value in wanted.items()):
            return False
        named = [entry for some in found.values() for entry in some or entries]
        said = without_side_values(entries, self._result.rows_read)
        whole = {entry.path for entry in named} >= {entry.path for entry in said if not entry.is_label}
        return bool(named) and (whole or not all(map(self._comes_with_any_answer, named)))

    def _comes_with_any_answer(self, entry: Entry) -> bool:
        """Whether the entry is incidental, such as a row count or a threshold that the question gives."""
        given = [self._result.rows_read, *map(float, re.findall(r"\d+(?:\.\d+)?", self._question))]
        return is_bookkeeping(entry) or (not any(entry.labels) and entry.cells in [[one] for one in given])


def _may_be(wanted: dict[Any, Any], entries: list[Entry]) -> bool:
    """Whether each value is somewhere under its name, or has a name that the result does not use."""
    return all(
        any(_matches(atom, cell) for entry in _named(str(key), entries) or entries for cell in entry.cells)
        for key, value in wanted.items()
        for atom in atoms_of(value)
    )


def _named(key: str, entries: list[Entry]) -> list[Entry]:
    """The values, columns or rows that a key of `expected` names."""
    if named := [entry for entry in entries if key.casefold() in map(str.casefold, entry.path)]:
        return named
    for entry in entries:
        rows = [row for row, labels in enumerate(entry.labels) if any(_names(key, cell) for cell in labels)]
        rows = rows or [
            row for row, labels in enumerate(entry.labels) if words_of(key) == _words(labels) != ()
        ]
        if rows and not entry.is_label:
            named.append(entry.only(rows))
    words = set(words_of(key))
    return named or [entry for entry in entries if words and words <= set(words_of(entry.name))]


def _names(key: str, label: Atom) -> bool:
    return str(label).casefold() in (key.casefold(), f"{key}.0")


def _words(labels: list[Atom]) -> tuple[str, ...]:
    return words_of(" ".join(map(str, labels))) if len(labels) > 1 else ()


def _matches(wanted: Atom, held: Atom) -> bool:
    if isinstance(wanted, str):
        text = wanted.strip().casefold()
        if text == str(held).strip().casefold() or (isinstance(held, bool) and text == ("no", "yes")[held]):
            return True
        number = _WRITTEN_NUMBER.fullmatch(text) if len(text) < 2000 else None
        if not number or not re.match(r"[-+]?\.?\d", number[1]):
            return False
        written = Decimal(number[1].replace(",", ""))
        if number[2] and _is_figure(written.scaleb(-2), held):
            return True
        return _is_figure(written, held)
    if type(wanted) is int and isinstance(held, str):  # The longest integers are given as text.
        return wanted.bit_length() > 64 and held == f"{Decimal(wanted):f}"
    if isinstance(wanted, bool) and isinstance(held, str):
        return held.casefold() in (str(wanted).lower(), ("no", "yes")[wanted])
    if isinstance(wanted, float) and wanted and _is_figure(Decimal(repr(wanted)), held):
        return True
    return same_atom(wanted, held, 1e-12)


def _is_figure(wanted: Decimal, held: Atom) -> bool:
    """Whether `held` is this number, or rounds to it at its decimals."""
    exponent = wanted.as_tuple().exponent
    if not isinstance(exponent, int) or not is_number(held):
        return False
    # 32 and 1e+23 are exact, but 4.462e+23 is a rounded figure.
    if not exponent or (exponent > 0 and len(wanted.as_tuple().digits) < 3):
        return same_atom(int(wanted), held, 1e-12)
    return abs(Decimal(repr(held)) - wanted) <= Decimal("0.5000001").scaleb(exponent)
