"""Decides whether two results give the same answer, whatever shape each has."""

import re
from typing import Any

from toolkiln.toolcode.syntax import is_number
from toolkiln.tools.result import Result, Table
from toolkiln.verify.values import (
    ROW_COUNT,
    Atom,
    all_atoms,
    atoms_of,
    each_matched,
    is_report,
    reported_figures,
    same_atom,
)

Record = list[Atom]
# True of any test on the same rows, so no sign that two solutions computed the same thing.
_BOOKKEEPING = {"n", "rows_dropped", "significant", "alpha", "confidence", "method", "test"}
_END_OF_PERIOD = re.compile(r"-(01|28|29|30|31|01-01|12-31)")


def agree(left: Result, right: Result) -> bool:
    """Whether both give the same answer. Only a statistical report or a shared label allows extra values."""
    if is_report(left) and is_report(right):
        return _reports_agree(left, right)
    if is_report(left) or is_report(right):
        report, bare = (left, right) if is_report(left) else (right, left)
        wanted = all_atoms(bare)
        return any(map(is_number, wanted)) and each_matched(wanted, reported_figures(report), _close)
    left, right = _without_row_counts(left, right), _without_row_counts(right, left)
    shared = set(left.values) & set(right.values) - {"value"}
    if not all(_same_value(left.values[name], right.values[name]) for name in shared):
        return False
    if len(left.tables) == len(right.tables) == 1:
        (first,), (second,) = left.tables, right.tables
        if (
            not left.values
            and not right.values
            and (_unfolds_to(first, second) or _unfolds_to(second, first))
        ):
            return True
        right = right.model_copy(update={"tables": [_in_order_of(first, second)]})
    if _length(left) != _length(right) and left.tables and right.tables:
        return False
    ours, theirs = _records(left, right), _records(right, left)
    if not ours and not theirs:
        return not left.plots and not right.plots  # Two pictures cannot be compared.
    if len(ours) == len(theirs):
        return each_matched(ours, theirs, _same_record)
    if min(len(ours), len(theirs)) != 1:
        return False
    few, many = sorted((all_atoms(left), all_atoms(right)), key=len)
    return (len(few) == len(many) or _is_labelled_value(left) or _is_labelled_value(right)) and each_matched(
        few, many, _close
    )


def _without_row_counts(result: Result, other: Result) -> Result:
    """`result` without the row counts that `other` lacks, unless a count may be the answer."""
    spare = (
        set()
        if any(map(ROW_COUNT.fullmatch, other.values))
        else set(filter(ROW_COUNT.fullmatch, result.values))
    )
    rest = result.model_copy(update={"values": {k: v for k, v in result.values.items() if k not in spare}})
    figures = all_atoms(rest)
    return rest if figures and not any(type(figure) is int for figure in figures) else result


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
        a.total_rows == b.total_rows and each_matched(_numbers(a.rows), _numbers(b.rows), _close)
        for a, b in pairs
    )
    return same_tables and bool(pairs or any(is_number(ours[name]) for name in shared))


def _numbers(rows: Any) -> list[Atom]:
    return [atom for atom in atoms_of(rows) if is_number(atom)]


def _is_labelled_value(result: Result) -> bool:
    """Such as {"region": "north", "mean": 5.2}, which is one record in two parts."""
    parts = list(result.values.values())
    labelled = any(isinstance(part, str) for part in parts) and any(map(is_number, parts))
    return len(parts) == 2 and labelled and not result.tables


def _in_order_of(model: Table, table: Table) -> Table:
    if len(set(table.columns)) < len(table.columns) or sorted(model.columns) != sorted(table.columns):
        return table
    places = [table.columns.index(name) for name in model.columns]
    return table.model_copy(update={"rows": [[row[place] for place in places] for row in table.rows]})


def _unfolds_to(wide: Table, long: Table) -> bool:
    """Whether a cross table holds the same cells as a table with a row for each pair of labels."""
    if len(long.columns) != 3 or any(len(table.rows) < table.total_rows for table in (wide, long)):
        return False

    def filled(cells: list[tuple[Any, ...]]) -> list[Record]:
        return [[*sorted((str(a), str(b))), cell] for a, b, cell in cells if cell not in (None, 0)]

    ours = filled(
        [(row[0], *cell) for row in wide.rows for cell in zip(wide.columns[1:], row[1:], strict=True)]
    )
    theirs = filled(list(map(tuple, long.rows)))
    return bool(ours) and len(ours) == len(theirs) and each_matched(ours, theirs, _same_record)


def _length(result: Result) -> int:
    return sum(table.total_rows for table in result.tables)


def _records(result: Result, other: Result) -> list[Record]:
    """Rows, list items and named values. A name counts where the other result has it as a label."""
    labels = {str(row[0]) for table in other.tables for row in table.rows if row}
    records: list[Record] = []
    for name, value in result.values.items():
        for item in value if isinstance(value, list) else [value]:
            label = name if name in labels else name.rpartition(".")[2]
            records.append([label, *atoms_of(item)] if label in labels else list(atoms_of(item)))
    return records + [list(atoms_of(row)) for table in result.tables for row in table.rows]


def _same_record(left: Record, right: Record) -> bool:
    short, long = sorted((left, right), key=len)
    if len(short) == len(long):
        return all(map(_same_cell, short, long)) or all(
            map(_same_cell, _labels_first(short), _labels_first(long))
        )
    # A name picks out its row, however many of the row's other cells come with it.
    named = any(isinstance(atom, str) for atom in short)
    return (named or len(long) == len(short) + 1) and each_matched(short, long, _close)


def _labels_first(record: Record) -> Record:
    return sorted(record, key=lambda atom: not isinstance(atom, str))


def _same_cell(left: Atom, right: Atom) -> bool:
    """Whether two cells are equal. A month or a year equals its first and its last day."""
    period, day = sorted((str(left), str(right)), key=len)
    if len(day) == 10 and re.fullmatch(r"\d{4}(-\d\d)?", period) and day.startswith(period):
        return bool(_END_OF_PERIOD.fullmatch(day[len(period) :]))
    return period == day or _close(left, right)


def _same_value(left: Any, right: Any) -> bool:
    ours, theirs = list(atoms_of(left)), list(atoms_of(right))
    return len(ours) == len(theirs) and each_matched(ours, theirs, _close)


def _close(left: Atom, right: Atom) -> bool:
    """Equal, or one is the other rounded to a few decimals without losing its leading digits."""
    if same_atom(left, right):
        return True
    if not (isinstance(left, float) and isinstance(right, float) and same_atom(left, right, 0.02)):
        return False
    return any(round(left, digits) == right or round(right, digits) == left for digits in (2, 3, 4))
