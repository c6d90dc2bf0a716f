"""Finds a date that the code reads the other way round than the file writes its own."""

import re
from collections.abc import Iterator

from toolkiln.toolcode import dates
from toolkiln.toolcode.syntax import items_of
from toolkiln.toolcode.uses import use_of
from toolkiln.verify.context import Context, checker
from toolkiln.verify.finding import Finding, error


@checker("dates follow the file")
def misread_dates(context: Context) -> Iterator[Finding]:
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
        choices = " or ".join(f'"{one}"' for one in ([day] if day else dates.readings(written).values()))
        yield error(f'The code reads "{written[0]}" as {read.day} {read:%B %Y}. Write the date as {choices}.')
