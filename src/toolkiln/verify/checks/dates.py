"""Finds a date that the code reads the other way round than the file writes its own."""

import re
from collections.abc import Iterator
from datetime import date

from toolkiln.toolcode import dates
from toolkiln.toolcode.syntax import items_of
from toolkiln.toolcode.uses import use_of
from toolkiln.verify.context import Context, checker
from toolkiln.verify.finding import Finding, error


@checker("dates follow the file")
def misread_dates(context: Context) -> list[Finding] | None:
    found = [*_in_sql(context), *_in_python(context)]
    has_dates = dates.NUMERIC_DATE.search(f"{context.question}\n{context.parsed.code}")
    return found if has_dates or not context.sql else None


def _in_sql(context: Context) -> Iterator[Finding]:
    sql, order = context.sql, dates.file_order(context.parsed.profiles)
    for item in sql.sql_values if sql else ():
        written = dates.NUMERIC_DATE.match(item.value) if isinstance(item.value, str) else None
        if not sql or not written:
            continue
        stated, day = sql.date_format(item), dates.meaning(written, order)
        advice = f"Write the date as {_choices(written, day)}."
        if sql.is_date(item):
            yield error(f'DuckDB reads "{written[0]}" with the year first. {advice}')
        elif stated and order is not None and dates.meaning(written, stated.startswith("%d")) != day:
            yield error(f'The code reads "{written[0]}" the other way round than the file would. {advice}')


def _choices(written: re.Match[str], day: date | None) -> str:
    return " or ".join(f'"{one}"' for one in ([day] if day else dates.readings(written).values()))


def _in_python(context: Context) -> Iterator[Finding]:
    parsed = context.parsed
    for text, meant, other in dates.asked_dates(context.question, parsed.profiles):
        if dates.spells(parsed.code, other) and not dates.spells(parsed.code, meant):
            yield error(
                f'Read as the file writes its dates, {text} is {meant.day} {meant:%B %Y}: "{meant}". '
                f"The code has {other.day} {other:%B %Y}."
            )
    texts = [(value, [node]) for node, value in parsed.constants]
    for node, value in parsed.constants:
        if use_of(parsed, node).kind == "formula":
            texts += [(inner, [node]) for inner in re.findall(r"[<>]=? *['\"]([^'\"]+)", str(value))]
    for name, default in parsed.defaults.items():
        texts += [(value, dates.places_of(parsed, name)) for value in items_of(default)]
    order = dates.file_order(parsed.profiles)
    for value, nodes in texts:
        written = dates.NUMERIC_DATE.match(value) if isinstance(value, str) else None
        if not written or not dates.is_date(parsed, nodes):
            continue
        stated = next(filter(None, (dates.format_at(parsed, node) for node in nodes)), None)
        read, day = dates.meaning(written, (stated or "").startswith("%d")), dates.meaning(written, order)
        if read is None or read == day or (stated and order is None):
            continue
        choices = _choices(written, day)
        yield error(f'The code reads "{written[0]}" as {read.day} {read:%B %Y}. Write the date as {choices}.')
