"""Decides whether two results give the same answer, whatever shape each has."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from toolkiln.question.tokens import split_words
from toolkiln.question.words import singular
from toolkiln.toolcode.syntax import is_number
from toolkiln.tools.result import Result, Table
from toolkiln.verify.values import (
    ROW_COUNT,
    all_atoms,
    atoms_of,
    each_matched,
    is_report,
    same_atom,
    truth_of,
)

# True of any test on the same rows, so no sign that two solutions computed the same thing.
_BOOKKEEPING = {"n", "rows_dropped", "alpha", "confidence", "method", "test"}
_HEADLINES = {"r", "rho", "tau", "statistic", "p_value", "slope", "r_squared"}
_END_OF_PERIOD = re.compile(r"-(01|28|29|30|31|01-01|12-31)")
_MIDNIGHT = re.compile(r"T00:00:00([+-]\d\d:\d\d)?$")
_COUNT = re.compile(rf"{ROW_COUNT.pattern}|count|size|count\(\*\)")
_SYNONYMS = {
    "avg": "mean", "average": "mean", "total": "sum", "n": "count", "num": "count", "size": "count",
    "minimum": "min", "lowest": "min", "smallest": "min",
    "maximum": "max", "highest": "max", "largest": "max",
}  # fmt: skip
_UNNAMED = {"value", "index", "key", "result"}


@dataclass(frozen=True)
class _Grid:
    """One way to read a part of a result as a table."""

    headings: list[str]
    rows: list[list[Any]]
    turned: bool = False  # Its headings were labels in a column, so each must be found in the other result.

    def column(self, place: int) -> list[Any]:
        return [row[place] for row in self.rows]

    def is_text(self, place: int) -> bool:
        return any(isinstance(cell, str | bool) for cell in self.column(place))


def agree(left: Result, right: Result, columns: Collection[str] = (), *, in_order: bool = False) -> bool:
    """Whether both give the same answer. A heading in `columns`, the data's own, can head labels."""
    if is_cut(left) or is_cut(right):
        return False
    if is_report(left) and is_report(right):
        return _reports_agree(left, right)
    if is_report(left) or is_report(right):
        return _is_reported(*((left, right) if is_report(left) else (right, left)))
    ours, theirs = _parts(left, right), _parts(right, left)
    if not ours and not theirs:
        return not left.plots and not right.plots  # Two pictures cannot be compared.
    if ours.keys() == theirs.keys():
        theirs = {name: theirs[name] for name in ours}
    return len(ours) == len(theirs) and all(
        any(_same_grid(a, b, columns, in_order) for a in mine for b in yours)
        for mine, yours in zip(ours.values(), theirs.values(), strict=True)
    )


def is_cut(result: Result) -> bool:
    return any(len(table.rows) < table.total_rows for table in result.tables)


def rows_of(result: Result) -> list[list[Any]]:
    """The rows of a result that is one table, list or dict. Named values are each a row."""
    parts = list(_parts(result, result).values())
    return max((grid.rows for grid in parts[0]), key=len) if len(parts) == 1 else []


def _parts(result: Result, other: Result) -> dict[str, list[_Grid]]:
    """The readings of each part: the single values together, then each list and each table."""
    single = {name: value for name, value in result.values.items() if not isinstance(value, list)}
    parts: dict[str, list[_Grid]] = {}
    for name, value in result.values.items():
        if isinstance(value, list):
            parts[name] = list(_list_readings(name, value))
    parts |= {table.name: list(_table_readings(table)) for table in result.tables if table.name not in parts}
    is_aside = parts and all(map(ROW_COUNT.fullmatch, single)) and not single.keys() & other.values.keys()
    if not single or (is_aside and any(isinstance(atom, float) for atom in all_atoms(result))):
        return parts
    prefixes = {name.rpartition(".")[0] for name in single}
    nested = len(prefixes) == 1 and not any(re.fullmatch(r"-?\d+\.\d+", name) for name in single)
    labelled = [[name.rpartition(".")[2] if nested else name, value] for name, value in single.items()]
    return {"": [_Grid(list(single), [list(single.values())]), _Grid(["", ""], labelled)], **parts}


def _list_readings(name: str, items: list[Any]) -> Iterator[_Grid]:
    if items and all(isinstance(item, list) and len(item) == len(items[0]) for item in items):
        yield _Grid([""] * len(items[0]), items)
    else:
        yield _Grid([name], [[item] for item in items])
        yield _Grid([""] * len(items), [items] if items else [])  # A tuple.


def _table_readings(table: Table) -> Iterator[_Grid]:
    yield _Grid(table.columns, table.rows)
    if len(table.columns) == 2 and table.rows:
        labels, cells = zip(*table.rows, strict=True)
        yield _Grid(list(map(str, labels)), [list(cells)], turned=True)


def _same_grid(left: _Grid, right: _Grid, columns: Collection[str], in_order: bool) -> bool:
    if not left.rows or not right.rows or (left.turned and right.turned):
        return not left.rows and not right.rows
    narrow, wide = sorted((left, right), key=lambda grid: len(grid.headings))
    places = _paired_columns(narrow, wide) if len(left.rows) == len(right.rows) else None
    if places is not None and _may_leave_out(narrow, wide, places, columns):
        rows = [[row[place] for place in places] for row in wide.rows]
        if all(map(_same_row, narrow.rows, rows)) if in_order else each_matched(narrow.rows, rows, _same_row):
            return True
    return _same_cross_table(left, right) or _same_cross_table(right, left)


def _paired_columns(narrow: _Grid, wide: _Grid) -> list[int] | None:
    """For each column of `narrow`, its place in `wide`: by its heading, or else by its kind and order."""
    ours, theirs = ([_words(heading) for heading in grid.headings] for grid in (narrow, wide))
    turned = narrow.turned or wide.turned
    places: dict[int, int] = {}
    likeness = {
        (a, b): (narrow.headings[a] == wide.headings[b], len(mine & yours) / len(mine | yours))
        for a, mine in enumerate(ours)
        for b, yours in enumerate(theirs)
        if mine & yours and (mine <= yours or yours <= mine or not turned)
        if narrow.is_text(a) == wide.is_text(b)
    }
    while likeness:
        a, b = max(likeness, key=likeness.__getitem__)
        best = likeness.pop((a, b))
        if not any(score == best and (x == a or y == b) for (x, y), score in likeness.items()):
            places[a] = b
            likeness = {(x, y): score for (x, y), score in likeness.items() if x != a and y != b}
        else:  # The headings do not decide.
            likeness = {
                pair: s for pair, s in likeness.items() if s != best or (pair[0] != a and pair[1] != b)
            }
    if turned and len(places) < len(theirs):
        return None
    for a in range(len(ours)):
        if a not in places:
            free = [b for b in range(len(theirs)) if b not in places.values()]
            places[a] = next((b for b in free if wide.is_text(b) == narrow.is_text(a)), free[0])
    return [places[a] for a in range(len(ours))]


def pairs_by_place_alone(left: Result, right: Result) -> bool:
    """Whether several figures are named on both sides, in words that do not say which is which."""

    def names(result: Result) -> list[set[str]]:
        headings = [name for table in result.tables if len(table.rows) == 1 for name in table.columns]
        return list(filter(None, map(_words, [*result.values, *headings])))

    ours, theirs = names(left), names(right)
    return all(
        sum(not any(mine & yours for yours in other) for mine in side) > 1
        for side, other in ((ours, theirs), (theirs, ours))
    )


def _words(heading: str) -> set[str]:
    if heading in _UNNAMED:
        return set()
    words = [heading.removesuffix(".0")] if re.fullmatch(r"[-\d.]+", heading) else split_words(heading)
    return {_SYNONYMS.get(word, singular(word)) for word in words}


def _may_leave_out(narrow: _Grid, wide: _Grid, places: list[int], columns: Collection[str]) -> bool:
    """Names may come with their figures, and figures with the number of rows behind them."""
    extra = [place for place in range(len(wide.headings)) if place not in places]
    if not extra:
        return True
    if any(map(wide.is_text, extra)):
        return False
    is_key = wide.headings[0] in columns and all(type(cell) is int for cell in wide.column(0))
    figures = [place for place in places if not wide.is_text(place) and not (place == 0 and is_key)]
    if not figures:
        return not any(isinstance(cell, bool) for row in narrow.rows for cell in row)  # A verdict is no name.
    return all(_COUNT.fullmatch(wide.headings[place].lower()) for place in extra) and not any(
        type(cell) is int for place in figures for cell in wide.column(place)
    )


def _same_cross_table(wide: _Grid, other: _Grid) -> bool:
    """Whether `other` has the same cells: turned on its side, or with a row for each pair of labels."""
    if len(wide.headings) < 3 or len(other.headings) < 3 or not all(wide.headings[1:]):
        return False

    def unfolded(grid: _Grid) -> list[list[Any]]:
        return [[row[0], *cell] for row in grid.rows for cell in zip(grid.headings[1:], row[1:], strict=True)]

    def swapped(cells: list[list[Any]]) -> list[list[Any]]:
        return [[b, a, cell] for a, b, cell in cells]

    candidates = [swapped(unfolded(other))] if wide.headings[0] != other.headings[0] else []
    if len(other.headings) == 3:
        candidates += [other.rows] if wide.headings[0] != other.headings[1] else []
        candidates += [swapped(other.rows)] if wide.headings[0] != other.headings[0] else []
    # Where there are no rows, a cross table has a zero or a gap, and the other no row.
    ours, *others = (
        [row for row in cells if row[2] not in (None, 0)] for cells in [unfolded(wide), *candidates]
    )
    return bool(ours) and any(
        len(ours) == len(cells) and each_matched(ours, cells, _same_row) for cells in others
    )


def _named(result: Result) -> dict[str, Any]:
    named = {name.replace("pvalue", "p_value"): value for name, value in result.values.items()}
    return {name: value for name, value in named.items() if name not in _BOOKKEEPING}


def _reports_agree(left: Result, right: Result) -> bool:
    ours, theirs = _named(left), _named(right)
    shared = [name for name in ours.keys() & theirs.keys() if not isinstance(ours[name], str)]
    for name in shared:
        # The sign of a test statistic depends only on which group was put first.
        flipped = name == "statistic" and is_number(ours[name]) and same_cell(-ours[name], theirs[name])
        if not flipped and not same_cell(ours[name], theirs[name]):
            return False
    tables = {table.name: table for table in right.tables}
    pairs = [(table, tables[table.name]) for table in left.tables if table.name in tables]
    same_tables = all(agree(Result(tables=[a]), Result(tables=[b])) for a, b in pairs)
    return same_tables and bool(pairs or any(is_number(ours[name]) for name in shared))


def _is_reported(report: Result, bare: Result) -> bool:
    """Whether `bare` is what a statistical report is about, and not merely a step on the way to it."""
    figures = _named(report)
    headlines = [value for name, value in figures.items() if name in _HEADLINES]
    if not headlines and any(agree(Result(tables=[table]), bare) for table in report.tables):
        return True
    wanted = all_atoms(bare)
    if any(len(table.rows) > 1 for table in bare.tables) or not any(map(is_number, wanted)):
        return False
    named = _named(bare)
    if not all(same_cell(named[name], figures[name]) for name in named.keys() & figures.keys()):
        return False
    if headlines and not any(same_cell(atom, headline) for atom in wanted for headline in headlines):
        return False
    return each_matched(wanted, list(atoms_of(figures)), same_cell)


def _same_row(left: list[Any], right: list[Any]) -> bool:
    return all(map(same_cell, left, right))


def same_cell(left: Any, right: Any) -> bool:
    """Whether two cells say the same, as do True and "yes", or a month and its first or last day."""
    if isinstance(left, list | dict) or isinstance(right, list | dict):
        ours, theirs = list(atoms_of(left)), list(atoms_of(right))
        return len(ours) == len(theirs) and each_matched(ours, theirs, same_cell)
    if is_number(left) and is_number(right):
        return _close(left, right)
    if truth_of(left) is not None:
        return truth_of(left) == truth_of(right)
    if left is None or right is None:
        return left is right
    texts = [str(left), str(right)]
    if not all(map(_MIDNIGHT.search, texts)):  # Two midnights may be in different zones.
        texts = [_MIDNIGHT.sub("", text) for text in texts]
    short, long = sorted(texts, key=len)
    if len(long) == 10 and re.fullmatch(r"\d{4}(-\d\d)?", short) and long.startswith(short):
        return bool(_END_OF_PERIOD.fullmatch(long[len(short) :]))
    return long in (short, f"{short}.0") or long.replace(" ", "T", 1) == short.replace(" ", "T", 1)


def _close(left: float, right: float) -> bool:
    """Equal, or one is the other rounded to a few decimals without losing its leading digits."""
    if left % 1 == right % 1 == 0 and max(abs(left), abs(right)) < 1e12:
        return left == right
    # Single precision may cost digits, but a large total must not hide a term that one side leaves out.
    if same_atom(left, right, 1e-9) or (same_atom(left, right) and abs(left - right) < 0.005):
        return True
    if not (isinstance(left, float) and isinstance(right, float) and same_atom(left, right, 0.02)):
        return False
    # SQL rounds a half away from zero, and Python to the even digit.
    return any(
        round(rounded, digits) == rounded and abs(rounded - exact) <= 0.5000001 * 10**-digits
        for rounded, exact in ((left, right), (right, left))
        for digits in (2, 3, 4)
    )
