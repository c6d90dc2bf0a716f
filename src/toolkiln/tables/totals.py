"""Finds rows that sum up the others, which would double every sum if they were read as data."""

import re

import numpy as np
import pyarrow.compute as pc

from toolkiln.tables.grid import Grid, Mask, as_mask, is_filled
from toolkiln.tables.loaded import Report
from toolkiln.tables.numbers import read_numbers
from toolkiln.tables.spellings import MISSING_MARKERS, is_value, read_number
from toolkiln.wording import counted

_TOTAL = (
    r"(?:grand |sub[- ]?|overall )?totals?|sum|summe|zwischensumme|gesamt(?:summe|ergebnis)?|insgesamt|totaal"
    r"|totale|total g[eé]n[eé]ral|suma|summa|razem|итого|всего|合计|总计|小计|合計|総計|小計|합계"
)
_STATISTIC = r"average|avg|mean|median|mittelwert|moyenne|平均"
_EXACT = re.compile(rf"\W*(?:{_TOTAL}|{_STATISTIC})\W*", re.IGNORECASE)
_TOTAL_WITHIN = rf"(?i)^\W*(?:{_TOTAL})(?:$|[\s:(,])|\s(?:sub-?)?totals?:?$"
_LOOSE = re.compile(rf"{_TOTAL_WITHIN}|^(?:all|overall)\b")
_PLAIN_TOTAL = re.compile(rf"\bsub[- ]?totals?\b|^\W*(?!sum\b)(?:{_TOTAL})\W*$", re.IGNORECASE)
_LONGEST_REPORT = 100_000  # Rows. Longer files are exports, not reports laid out for people.
_FOOT_ROWS = 4
_MOST_COLUMNS = 12
_LABEL_COLUMNS = 3
_MOST_SECTIONS = 200


def without_totals(body: Grid, typed: list[int], report: Report) -> Grid:
    end = len(body)
    while end > max(1, len(body) - _FOOT_ROWS) and total_label(body.row(end - 1)) is not None:
        end -= 1
    candidates = list(range(end, len(body)))
    if (
        len(body) > 2
        and not candidates
        and (total_label(body.row(0)) is not None or _lacks_label(body, typed))
    ):
        candidates = [0 if total_label(body.row(0)) is not None else len(body) - 1]
    if not candidates:
        return _without_inner_totals(body, typed, report)

    subtotals = np.zeros(len(body), dtype=bool)
    for column in {total_label(body.row(index)) or 0 for index in candidates}:
        subtotals |= as_mask(pc.match_substring_regex(body.columns[column], _TOTAL_WITHIN))
    others = np.ones(len(body), dtype=bool)
    others[candidates] = False
    subtotals &= others

    dropped: set[int] = set()
    doubtful: list[int] = []
    for index in candidates:
        row = body.row(index)
        label = total_label(row)
        exact = label is not None and bool(_EXACT.fullmatch(row[label]))
        alike = [index] if label is None else _rows_with(body, label, row[label])
        if len(alike) > 1:
            # One total a section. Or "Total" is a category of a long table, which questions may ask for.
            sections = _stands_apart(body, index, typed) or re.match("(?i)grand|sub", row[label or 0])
            if sections and _sums_up(body, alike, others & ~subtotals, exact):
                dropped.update(alike)
        elif _sums_up(body, alike, others, exact):
            dropped.add(index)
        elif subtotals.any() and _sums_up(body, alike, others & ~subtotals, exact):
            dropped.update([index, *np.flatnonzero(subtotals).tolist()])
        elif exact and index > 0 and _stands_apart(body, index, typed):
            dropped.add(index)
        kept = exact and index not in dropped and any(map(read_number, row))
        if kept and re.search(_TOTAL_WITHIN, row[label or 0]):
            doubtful.extend([index, *np.flatnonzero(subtotals).tolist()])
    return _reported(body, sorted(dropped), sorted(set(doubtful) - dropped), report)


def _without_inner_totals(body: Grid, typed: list[int], report: Report) -> Grid:
    """With no grand total, each is checked against the rows since the one before."""
    if not typed or len(body) > _LONGEST_REPORT:
        return body
    labelled = np.zeros(len(body), dtype=bool)
    for cells in body.columns[:_LABEL_COLUMNS]:
        labelled |= as_mask(pc.match_substring_regex(cells, _TOTAL_WITHIN))
    dropped, kept, start = [], [], 0
    for place, index in enumerate(np.flatnonzero(labelled).tolist()):
        row = body.row(index)
        if not any(map(read_number, row)):
            continue
        section = body.cut(start, index + 1)
        last = len(section) - 1
        checkable = place < _MOST_SECTIONS and last > 0 and _stands_apart(section, last, typed)
        if checkable and _sums_up(section, [last], np.arange(len(section)) < last, labelled=True):
            dropped.append(index)
        elif any(_PLAIN_TOTAL.search(cell) for cell in row[:_LABEL_COLUMNS]):
            kept.append(index)
        else:
            continue
        start = index + 1
    if kept and dropped:  # Half of them gone would be harder to allow for than none.
        kept, dropped = sorted(kept + dropped), []
    return _reported(body, dropped, kept, report)


def _reported(body: Grid, dropped: list[int], kept: list[int], report: Report) -> Grid:
    if kept:
        report.warn(
            f"Kept {counted(len(kept), 'row')} labelled as a total ({body.example(kept[-1])}), "
            "which may be data. Sums and means include such rows unless they are filtered out."
        )
    if dropped:
        report.warn(
            f"Skipped {counted(len(dropped), 'total row')} ({body.example(dropped[-1])}), "
            "so that nothing is counted twice."
        )
    return body.without(dropped)


def closes_table(body: Grid, index: int, typed: list[int]) -> bool:
    """Whether this row would be skipped as a total, if it were the last."""
    if total_label(body.row(index)) is None:
        return False
    return body.lines[index] not in without_totals(body.cut(0, index + 1), typed, Report()).lines


def total_label(row: list[str]) -> int | None:
    """The column of the row's first words, if they speak of a total."""
    for column, cell in enumerate(row[:50]):
        if cell not in MISSING_MARKERS and not is_value(cell):
            return column if _EXACT.fullmatch(cell) or _LOOSE.search(cell) else None
    return None


def _lacks_label(body: Grid, typed: list[int]) -> bool:
    """A last row of numbers alone, under a first column that is otherwise full."""
    row = body.row(len(body) - 1)
    numbers_alone = not row[0] and all(column in typed for column, cell in enumerate(row) if cell)
    return numbers_alone and bool(is_filled(body.columns[0])[:-1].all())


def _rows_with(body: Grid, column: int, cell: str) -> list[int]:
    return [int(row) for row in np.flatnonzero(as_mask(pc.equal(body.columns[column], cell)))]


def _sums_up(body: Grid, totals: list[int], parts: Mask, labelled: bool) -> bool:
    """One column that adds up is proof beside the word "Total"; with a vaguer label, half must."""
    row = body.row(totals[-1])
    verdicts = []
    for column in [column for column, cell in enumerate(row) if read_number(cell)][:_MOST_COLUMNS]:
        numbers = read_numbers(body.columns[column])
        agrees = False
        for decimal in numbers.marks or ".,":
            values = numbers.values(decimal).astype(float)
            stated, rest = values[totals].sum(), values[parts & np.isfinite(values)]
            if stated and np.count_nonzero(rest) >= (1 if labelled else 3):
                tolerance = abs(stated) * (2e-3 if labelled else 1e-6)
                computed = [rest.sum(), rest.mean(), np.median(rest)] if _is_statistic(row) else [rest.sum()]
                agrees |= any(abs(value - stated) <= tolerance for value in computed)
        verdicts.append(agrees)
    return any(verdicts) and (labelled or sum(verdicts) >= len(verdicts) / 2)


def _is_statistic(row: list[str]) -> bool:
    return any(re.fullmatch(rf"(?i)\W*(?:{_STATISTIC})\W*", cell) for cell in row)


def _stands_apart(body: Grid, index: int, typed: list[int]) -> bool:
    """Its label stands among numbers or dates, or it leaves out text that every other row has."""
    row = body.row(index)
    if total_label(row) in typed:
        return True
    blank = [column for column, cell in enumerate(row) if not cell and column not in typed]
    above = max(1, min(index, len(body) - _FOOT_ROWS))
    return any(is_filled(body.columns[column])[:above].all() for column in blank[:_MOST_COLUMNS])
