"""Decides whether two results that hold the same rows contradict each other by their order."""

from collections.abc import Collection
from itertools import pairwise
from typing import Any

from toolkiln.tools.result import Result
from toolkiln.verify.agreement import agree, rows_of, same_cell
from toolkiln.verify.values import is_report


def orders_conflict(ours: Result, theirs: Result, sorts: list[bool], data_columns: Collection[str]) -> bool:
    """An order matters in a bare list, where it is the ranking, and where both solutions `sorts`."""
    rows = [rows_of(ours), rows_of(theirs)]
    if min(map(len, rows)) < 2 or not any(sorts) or is_report(ours) or is_report(theirs):
        return False
    if agree(ours, theirs, data_columns, in_order=True):
        return False
    columns = [list(map(list, zip(*part, strict=True))) for part in rows]
    by_label = [_direction(part[0]) == 1 for part in columns]
    if min(map(len, columns)) == 1:
        return all(sorts) or not by_label[sorts.index(True)]
    if not all(sorts) or all(by_label) or _same_within_groups(ours, theirs, columns[0][0]):
        return False
    if any(by_label):  # That is only for tidiness, unless the other turns the labels round.
        labels, *figures = columns[by_label.index(False)]
        return _direction(labels) == -1 and not any(map(_direction, figures))
    # Rows that tie may come in any order.
    return not any(_direction(a) and all(map(same_cell, a, b)) for a in columns[0] for b in columns[1])


def _same_within_groups(ours: Result, theirs: Result, labels: list[Any]) -> bool:
    """Whether only whole groups of rows change places, as when pandas sorts categories in their own order."""
    if not all(isinstance(label, str) for label in labels) or len(set(labels)) * 2 > len(labels):
        return False

    def regrouped(result: Result) -> Result:
        tables = [
            table.model_copy(update={"rows": sorted(table.rows, key=lambda row: str(row[0]))})
            for table in result.tables
        ]
        return result.model_copy(update={"tables": tables})

    return agree(regrouped(ours), regrouped(theirs), in_order=True)


def _direction(cells: list[Any]) -> int:
    """1 if the cells rise, -1 if they fall, and otherwise 0."""
    known = [cell for cell in cells if cell is not None]
    try:
        steps = {1 if a < b else -1 for a, b in pairwise(known) if not same_cell(a, b)}
    except TypeError:
        return 0
    return steps.pop() if len(steps) == 1 else 0
