"""Decides whether two results give the same answer, and whether one holds a known answer."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any, TypeVar

from toolkiln.pipeline.facts import Atom, all_atoms, atoms_of, is_number, is_report, labels_of, same_atom
from toolkiln.tools.result import Result

T = TypeVar("T")
Record = list[Atom]
# True of any test on the same rows, so no sign that two solutions computed the same thing.
_BOOKKEEPING = {"n", "rows_dropped", "significant", "alpha", "confidence", "method", "test"}


def agree(left: Result, right: Result) -> bool:
    """One result may say more than the other only as a test's report does, or as a label beside its value."""
    if bool(left.plots) != bool(right.plots):
        return False
    if is_report(left) and is_report(right):
        return _reports_agree(left, right)
    if is_report(left) or is_report(right):
        report, bare = (left, right) if is_report(left) else (right, left)
        wanted = all_atoms(bare)
        return any(map(is_number, wanted)) and _each_matched(wanted, _findings(report), _close)
    shared = set(left.values) & set(right.values) - {"value"}
    if not all(_same_value(left.values[name], right.values[name]) for name in shared):
        return False
    if _length(left) != _length(right) and left.tables and right.tables:
        return False
    ours, theirs = _records(left, right), _records(right, left)
    if not ours and not theirs:
        return not left.plots  # Two pictures cannot be compared.
    if len(ours) == len(theirs):
        return _each_matched(ours, theirs, _same_record)
    flat_ours, flat_theirs = all_atoms(left), all_atoms(right)
    one_row = min(len(ours), len(theirs)) == 1
    return one_row and len(flat_ours) == len(flat_theirs) and _each_matched(flat_ours, flat_theirs, _close)


def in_percent(result: Result) -> Result:
    def scaled(value: Any) -> Any:
        if isinstance(value, list):
            return [scaled(item) for item in value]
        return value * 100 if isinstance(value, float) else value

    tables = [table.model_copy(update={"rows": scaled(table.rows)}) for table in result.tables]
    values = {name: scaled(value) for name, value in result.values.items()}
    return result.model_copy(update={"values": values, "tables": tables})


def contains(result: Result, expected: Any) -> bool:
    """Numbers match at the decimals that `expected` gives them, and text whatever its case."""
    if isinstance(expected, str):
        if any(_matches(expected, label) for label in labels_of(result)):
            return True
        with suppress(ValueError):
            expected = json.loads(expected)
    if isinstance(expected, dict):
        return bool(expected) and all(_holds_entry(result, key, value) for key, value in expected.items())
    wanted = list(atoms_of(expected))
    held = _findings(result) if is_report(result) else all_atoms(result)
    return _each_matched(wanted, held, _matches) if wanted else not held


def _holds_entry(result: Result, key: str, value: Any) -> bool:
    wanted = list(atoms_of(value))
    places = [
        list(atoms_of(held)) for name, held in result.values.items() if name.casefold() == key.casefold()
    ]
    for table in result.tables:
        places += [row[1:] for row in table.rows if row and _matches(key, row[0])]
        if key in table.columns:
            places.append([row[table.columns.index(key)] for row in table.rows])
    # A name that the result does not use cannot contradict it.
    return any(_each_matched(wanted, place, _matches) for place in places or [all_atoms(result)])


def _matches(wanted: Atom, held: Atom) -> bool:
    if isinstance(wanted, str):
        if wanted.strip().casefold() == str(held).strip().casefold():
            return True
        try:
            wanted = float(wanted)
        except ValueError:
            return False
    if isinstance(wanted, float) and isinstance(held, float) and not wanted.is_integer():
        exponent = Decimal(repr(wanted)).as_tuple().exponent
        if isinstance(exponent, int) and abs(held - wanted) <= 0.5000001 * 10.0**exponent:
            return True
    return same_atom(wanted, held)


def _reports_agree(left: Result, right: Result) -> bool:
    def named(result: Result) -> dict[str, Any]:
        return {name.replace("pvalue", "p_value"): value for name, value in result.values.items()}

    ours, theirs = named(left), named(right)
    shared = (set(ours) & set(theirs)) - _BOOKKEEPING
    for name in shared:
        # The sign of a test statistic depends only on which group was put first.
        flipped = name == "statistic" and is_number(ours[name]) and _close(-ours[name], theirs[name])
        if (
            not flipped
            and any(map(is_number, atoms_of(ours[name])))
            and not _same_value(ours[name], theirs[name])
        ):
            return False
    tables = {table.name: table for table in right.tables}
    pairs = [(table, tables[table.name]) for table in left.tables if table.name in tables]
    same_tables = all(
        a.total_rows == b.total_rows and _each_matched(_numbers(a.rows), _numbers(b.rows), _close)
        for a, b in pairs
    )
    return same_tables and bool(pairs or any(is_number(ours[name]) for name in shared))


def _numbers(rows: Any) -> list[Atom]:
    return [atom for atom in atoms_of(rows) if is_number(atom)]


def _findings(report: Result) -> list[Atom]:
    values = {name: value for name, value in report.values.items() if name not in ("n", "rows_dropped")}
    return all_atoms(report.model_copy(update={"values": values}))


def _length(result: Result) -> int:
    return sum(table.total_rows for table in result.tables)


def _records(result: Result, other: Result) -> list[Record]:
    """Rows, list items and named values. A name counts where the other result has it as a label."""
    labels = {str(row[0]) for table in other.tables for row in table.rows if row}
    records: list[Record] = []
    for name, value in result.values.items():
        for item in value if isinstance(value, list) else [value]:
            records.append([name, *atoms_of(item)] if name in labels else list(atoms_of(item)))
    return records + [list(atoms_of(row)) for table in result.tables for row in table.rows]


def _same_record(left: Record, right: Record) -> bool:
    short, long = sorted((left, right), key=len)
    if len(short) == len(long):
        return all(_close(a, b) or str(a) == str(b) for a, b in zip(short, long, strict=True))
    return len(long) == len(short) + 1 and _each_matched(short, long, _close)


def _same_value(left: Any, right: Any) -> bool:
    ours, theirs = list(atoms_of(left)), list(atoms_of(right))
    return len(ours) == len(theirs) and _each_matched(ours, theirs, _close)


def _close(left: Atom, right: Atom) -> bool:
    """Equal, or one is the other rounded to a few decimals without losing its leading digits."""
    if same_atom(left, right):
        return True
    if not (isinstance(left, float) and isinstance(right, float) and same_atom(left, right, 0.02)):
        return False
    return any(round(left, digits) == right or round(right, digits) == left for digits in (2, 3, 4))


def _each_matched(wanted: Sequence[T], held: Sequence[T], same: Callable[[T, T], bool]) -> bool:
    """Whether every wanted item has a partner of its own."""
    free = list(held)
    for item in wanted:
        partner = next((index for index, candidate in enumerate(free) if same(item, candidate)), None)
        if partner is None:
            return False
        del free[partner]
    return True
