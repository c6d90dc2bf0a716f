"""Finds code that takes the first day of a year or month for the whole of it."""

import re
from collections.abc import Iterator

from toolkiln.tables.spellings import MONTHS
from toolkiln.toolcode.uses import comparisons
from toolkiln.tools.data import Column
from toolkiln.verify.context import Context
from toolkiln.verify.finding import Finding, doubt
from toolkiln.verify.values import atoms_of

# pandas reads "2024" and "2024-03" as their first instants too.
_START = re.compile(r"(?P<year>\d{4})(-(?P<month>\d\d)(-01([ T]00:00(:00)?)?)?)?")
_FIRST_DAY = re.compile(r"(?i)(?<!\d)0?1(?!\d)|\b(first|start|beginning|new year)")


def periods_cut_short(context: Context) -> Iterator[Finding]:
    """Two models that both write `date = '2024-01-01'` for "in 2024" would confirm each other."""
    question = context.question
    if _FIRST_DAY.search(question):
        return
    named_months = {MONTHS.get(word) for word in re.findall(r"\w+", question.casefold())}
    for column, text in _equalities(context):
        if not (start := _START.fullmatch(text)) or start["year"] not in question:
            continue
        year, month = start["year"], start["month"] or "01"
        is_month = month != "01" or 1 in named_months
        period, unit = (f"{year}-{month}", "year and month") if is_month else (year, "year")
        if _is_finer(column, period):
            yield doubt(
                f'Comparing "{column.name}" with "{text}" keeps only {year}-{month}-01, and the question '
                f"names no day. For the whole of {period}, compare the date's {unit}."
            )


def _equalities(context: Context) -> Iterator[tuple[Column, str]]:
    """Each date column that must equal a text, and that text."""
    parsed = context.parsed
    compared = [(item.use, item.column, item.value) for item in parsed.sql_values]
    compared += [
        (use, parsed.find_column(parsed.value_of(use.against), use.against), parsed.value_of(node))
        for node, use in comparisons(parsed)
        if use.against
    ]
    for use, found, value in compared:
        if use.kind == "category" and found and found[1].type == "date":
            yield from ((found[1], text) for text in atoms_of([value]) if isinstance(text, str))


def _is_finer(column: Column, period: str) -> bool:
    """Whether a period can hold several of the column's dates. A monthly table names a month by its 1st."""
    if column.lists_every_value:
        return sum(str(value).startswith(period) for value in column.values) > 1
    first, last = (
        12 * int(end[:4]) + int(end[5:7]) - 1 for end in map(str, (column.minimum, column.maximum))
    )
    months = 12 if period.isdigit() else 1
    return column.variety > last // months - first // months + 1
