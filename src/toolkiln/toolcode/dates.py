"""Dates such as 01/06/2024, which pandas reads month first whatever the file does."""

import ast
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date

from toolkiln.toolcode.parsed import ParsedTool
from toolkiln.toolcode.syntax import called_name, literal
from toolkiln.toolcode.uses import use_of
from toolkiln.tools.data import Profile

NUMERIC_DATE = re.compile(
    r"(?<![\d/.-])(?P<first>\d\d?)(?P<gap>[-/. ]) ?(?P<second>\d\d?)(?P=gap) ?(?P<year>\d{4}|\d\d)(?![\d/])"
)
_FIRST_SHORT_YEAR = 1950  # As in a file's cells.
_PARSERS = ("Timestamp", "to_datetime", "datetime64", "Period", "date_range", "strptime", "parse")


def file_order(profiles: Mapping[str, Profile]) -> bool | None:
    """Whether the tables put the day first. None if they do not show it, or differ."""
    orders = {profile.read_as.get("day_first") for profile in profiles.values()} - {None}
    return orders.pop() if len(orders) == 1 else None


def readings(written: re.Match[str]) -> dict[bool, date]:
    """The valid dates that the text can mean, keyed by whether the day comes first."""
    first, second, year = (int(written[part]) for part in ("first", "second", "year"))
    if len(written["year"]) == 2:
        year = _FIRST_SHORT_YEAR + (year - _FIRST_SHORT_YEAR) % 100
    found = {}
    for day_first, (month, day) in {True: (second, first), False: (first, second)}.items():
        with suppress(ValueError):
            found[day_first] = date(year, month, day)
    return found


def meaning(written: re.Match[str], day_first: bool | None) -> date | None:
    """The date that the text means. None if it is invalid, or ambiguous and the order is unknown."""
    days = readings(written)
    if len(set(days.values())) < 2:
        return next(iter(days.values()), None)
    if day_first is None:
        return days[True] if written["gap"] == "." else None  # No country writes month.day.year.
    return days[day_first]


def asked_dates(question: str, profiles: Mapping[str, Profile]) -> Iterator[tuple[str, date, date]]:
    """Each ambiguous date of a question: its text, its meaning in these tables, and the other reading."""
    order = file_order(profiles)
    for written in NUMERIC_DATE.finditer(question) if order is not None else ():
        if len(set((days := readings(written)).values())) == 2 and written["gap"] != " ":
            yield written[0], days[bool(order)], days[not order]


def spells(source: str, day: date) -> bool:
    """Whether code names the day, as "2024-06-01" or as `date(2024, 6, 1)`."""
    gap = r"(?:[-/]|, ?(?:month=|day=)?)0?"
    return bool(re.search(rf"{day.year}{gap}{day.month}{gap}{day.day}(?!\d)", source))


def is_date(parsed: ParsedTool, nodes: list[ast.expr]) -> bool:
    """Whether the text at these nodes is used as a date, and not as a cell's text, a name or a label."""
    uses = [(node, use_of(parsed, node)) for node in nodes]
    if any(_parser(parsed, node) or format_at(parsed, node) for node in nodes):
        return True
    for node, use in uses:
        found = parsed.find_column(parsed.value_of(use.against), use.against) if use.against else None
        if use.word in ("contains", "startswith", "endswith") or isinstance(
            parsed.parents[node], ast.Attribute
        ):
            return False
        if found and found[1].type == "text":
            return use.kind == "threshold" and "to_datetime" in parsed.code
    has_dates = any(column.type == "date" for table in parsed.profiles.values() for column in table.columns)
    text_only = nodes and all(use.kind in ("label", "column", "group", "created") for _, use in uses)
    sliced = any(isinstance(parsed.parents[node], ast.Slice) for node in nodes)
    return (has_dates or "to_datetime" in parsed.code) and (sliced or not text_only)


def places_of(parsed: ParsedTool, name: str) -> list[ast.expr]:
    """The nodes at which the code uses a parameter that may be a date."""
    return list(parsed.trace(name, through=("str", "strip")))


def format_at(parsed: ParsedTool, node: ast.expr) -> str | None:
    """The `strftime` format in which the code itself expects this date, if it says."""
    call, parent = _parser(parsed, node), parsed.parents[node]
    if call is None:
        sides = [parent.left, *parent.comparators] if isinstance(parent, ast.Compare) else []
        written = [side for side in sides if isinstance(side, ast.Call) and called_name(side) == "strftime"]
        return next(
            (text for side in written if side.args and "%d" in (text := str(literal(side.args[0])))), None
        )
    options = {keyword.arg: literal(keyword.value) for keyword in call.keywords}
    stated = literal(call.args[-1]) if called_name(call) == "strptime" else options.get("format")
    if isinstance(stated, str) and "%" in stated:
        return stated
    return "%d/%m/%Y" if options.get("dayfirst") is True else None


def _parser(parsed: ParsedTool, node: ast.expr) -> ast.Call | None:
    parent = parsed.parents[node]
    parent = parsed.parents[parent] if isinstance(parent, ast.List | ast.Tuple) else parent
    return parent if isinstance(parent, ast.Call) and called_name(parent) in _PARSERS else None
