"""Checks that the code uses what the question names, and returns what it asks for."""

import ast
import math
import re
from collections.abc import Iterator

from toolkiln.pipeline.checks.subject import Subject
from toolkiln.pipeline.facts import Atom, all_atoms, is_number, is_report
from toolkiln.prompts.rendering import quoted
from toolkiln.question.mentions import Mention
from toolkiln.question.numbers import Number
from toolkiln.question.words import squash

# Defaults of the usual methods, which a question may spell out and code need not.
_IMPLIED = {
    "outliers": (1.5, 25, 75, 1, 3, 0.25, 0.75),
    "percentile": (1, 3),
    "median": (50, 2),
    "share": (100,),
}
_TEST_LEVELS = (0.05, 5, 95, 0.95)
_EXCLUDED = re.compile(
    r"(?:regardless of|ignor\w+|irrespective of|not use|without using|drop)(?: the)? \W?$", re.I
)


def ignored_columns(subject: Subject) -> Iterator[str]:
    reading = subject.reading
    listed = {squash(str(cell)) for cell in _table_labels(subject)}
    for mention in _distinct(reading.named):
        if _EXCLUDED.search(reading.question[: mention.start]) or _only_counts_rows(subject, mention):
            continue
        used = set(mention.columns) & set(subject.columns) or squash(mention.columns[0]) in listed
        # Code that names no column works on them all, as df.describe() and df.corr() do.
        whole = not subject.columns and squash(mention.columns[0]) in subject.shown - set(
            map(squash, subject.result.values)
        )
        if not used and not whole and not _named_as_value_too(subject, mention):
            yield f"The question names the column {quoted(mention.columns[0])}, but the code does not use it."


def ignored_values(subject: Subject) -> Iterator[str]:
    reading = subject.reading
    written = [squash(text) for text in subject.texts]
    for mention in _distinct(reading.values):
        column, value = reading.columns[mention.columns[0]], mention.value
        if isinstance(value, str):
            used = any(squash(value) == text or (len(text) > 2 and squash(value) in text) for text in written)
        else:
            used = value in subject.numbers
        column_used = bool(set(mention.columns) & set(subject.columns))
        named = {other.value for other in reading.values if other.columns == mention.columns}
        # With two values, naming the other one or both picks the same rows.
        implied = column.distinct == len(named) or (
            column.distinct == 2 and any(v in subject.texts for v in column.values)
        )
        shown = squash(str(value)) in {squash(str(cell)) for cell in _table_labels(subject)} | subject.shown
        if not used and not (column_used and (implied or shown)):
            yield (
                f"The question is about {quoted(value)}, but the code does not select it. "
                f"Use df[{quoted(column.name)}] == {quoted(value)}."
            )


def ignored_numbers(subject: Subject) -> Iterator[str]:
    implied = {value for concept in subject.reading.concepts for value in _IMPLIED.get(concept, ())}
    if is_report(subject.result) or re.search(r"p.?value|significan|alpha", subject.reading.question, re.I):
        implied |= {*_TEST_LEVELS, 0}
    for number in {number.value: number for number in subject.reading.numbers}.values():
        if number.value not in implied and not _number_used(subject, number):
            yield f"The question has the number {number.text}, but the code does not use it."


def missing_chart(subject: Subject) -> Iterator[str]:
    if not subject.result.plots:
        yield "No chart was drawn, but one is asked for. Use kit.histogram, bar_chart or line_chart."


def missing_names(subject: Subject) -> Iterator[str]:
    reading, result = subject.reading, subject.result
    headings = {heading for table in result.tables for heading in table.columns}
    missing = [key for key in reading.keys if key not in result.values and key not in headings]
    if missing:
        yield f"Return a dict with the keys {', '.join(map(quoted, reading.keys))}, one value each."
    atoms = all_atoms(result)
    for mention in reading.named if not reading.keys and not is_report(result) else ():
        column = reading.columns[mention.columns[0]]
        if re.search(r"^(?:\w+ )?which (?:\w+ )?$", reading.question[: mention.start], re.I) and atoms:
            labelled = column.name in headings or any(
                isinstance(atom, str) if column.type == "text" else atom in column.values for atom in atoms
            )
            if not labelled and (column.type == "text" or column.lists_every_value):
                yield f"The question asks which {quoted(column.name)}. Name it: use nlargest or idxmax."


def _number_used(subject: Subject, number: Number) -> bool:
    value = number.value
    forms = [value, -value, value / 100, 1 - value / 100, 1 + value / 100, 1 - value]
    if number.comparison and value == int(value):
        forms += [value + 1, value - 1]  # More than 4 is at least 5.
    if any(math.isclose(form, used, abs_tol=1e-12) for form in forms[:1] for used in subject.numbers):
        return True
    if any(math.isclose(form, used) for form in forms[1:] for used in subject.numbers if used not in (0, 1)):
        return True
    flag = value in (0, 1) and any(subject.reading.columns[name].distinct == 2 for name in subject.columns)
    single = value == 1 and bool(re.search(r"max|min|mode|dupl|uniq", subject.operations))
    five = value == 5 and any(
        isinstance(node, ast.Call)
        and not node.args
        and re.search(r"(head|tail|nlargest|nsmallest)$", ast.unparse(node.func))
        for node in subject.nodes
    )
    grouped = value in [cell for cell in _table_labels(subject) if is_number(cell)] and not number.comparison
    return flag or single or five or grouped


def _table_labels(subject: Subject) -> list[Atom]:
    return [row[0] for table in subject.result.tables for row in table.rows if row]


def _only_counts_rows(subject: Subject, mention: Mention) -> bool:
    """In "how many products", the word stands for the rows, not for the column of product names."""
    column = subject.reading.columns[mention.columns[0]]
    written = subject.reading.question[mention.start : mention.end].casefold()
    plural = written.endswith("s") and not column.name.casefold().endswith("s")
    rows = max(profile.rows for profile in subject.reading.profiles.values())
    return column.type == "text" and (plural or column.distinct == rows) and (column.distinct or 0) > rows / 2


def _named_as_value_too(subject: Subject, mention: Mention) -> bool:
    return any(squash(mention.columns[0]) == squash(text) for text in subject.texts)


def _distinct(mentions: list[Mention]) -> list[Mention]:
    return list({(mention.columns, mention.value): mention for mention in reversed(mentions)}.values())[::-1]
