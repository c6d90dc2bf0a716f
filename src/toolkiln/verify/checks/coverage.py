"""Checks that the code uses what the question names, and returns what it asks for."""

import ast
import re
from collections.abc import Iterator

from toolkiln.prompts.rendering import as_data
from toolkiln.question.mentions import Mention
from toolkiln.question.words import ANALYSIS_WORDS, FUNCTION_WORDS, akin, singular, squash, words_of
from toolkiln.toolcode.syntax import called_name, is_number
from toolkiln.tools.data import Column
from toolkiln.verify.checks.conditions import conditions_of
from toolkiln.verify.checks.quantities import number_used, unused_dates
from toolkiln.verify.checks.senses import may_negate, text_before
from toolkiln.verify.checks.subject import Subject
from toolkiln.verify.facts import all_atoms, is_report

_EXCLUDED = re.compile(
    r"(?:regardless of|ignor\w+|irrespective of|not use|without using|drop)(?: the)? \W?$", re.I
)
_ASKS_FOR_NAMES = re.compile(
    r"^(?!.*length)[^.?]*\b(?:list|what (?:is|are)|give|show)(?: \w+){1,4} names?\b", re.I
)
_FIGURES = frozenset({"count", "share", "mean", "median", "sum", "text length"})
# An id or a name is used to join, count or label rows, whatever is measured.
_KEY_WORDS = FUNCTION_WORDS | {"id", "key", "code", "name"}
_MEASURED = r"mean|average|median|total|highest|lowest|maximum|minimum|(?:sum|deviation|histogram) of"
_PHRASE_ENDS = r"(?=\s*(?:$|[.,?;]|(?:by|for|per|in|where|when|across|after|before)\b))"


def ignored_columns(subject: Subject) -> Iterator[str]:
    mentions = [mention for mention in subject.reading.named if _stands_for_its_column(subject, mention)]
    for mention in _distinct([*mentions, *_everyday_names(subject)]):
        if not set(mention.columns) & set(subject.columns) and not _used_unnamed(subject, mention):
            column = as_data(mention.columns[0])
            yield f"The question names the column {column}, but the code does not use it."
    for used, meant in _wrong_siblings(subject):
        yield f"The question points to the column {as_data(meant)}, but the code uses {as_data(used)}."


def _wrong_siblings(subject: Subject) -> Iterator[tuple[str, str]]:
    """Of `load_kg` and `fuel_kg`, "the weight of the fuel" points to the second."""
    reading, columns = subject.reading, subject.table_columns
    every_word = words_of(reading.question)
    asked = set(words_of(reading.wording)) - FUNCTION_WORDS - ANALYSIS_WORDS
    named = {name for mention in reading.mentions for name in mention.columns}
    for used in (name for name in subject.columns if name not in named):
        for other in (name for name in reading.related if name not in subject.columns):
            ours, theirs = set(words_of(used)), set(words_of(other))
            alike = (ours & theirs) - _KEY_WORDS and columns[used].numeric == columns[other].numeric
            pointed_to = alike and ours - theirs and theirs - ours and theirs - ours <= asked
            if pointed_to and not any(akin(word, part) for word in every_word for part in ours - theirs):
                yield used, other


def _stands_for_its_column(subject: Subject, mention: Mention) -> bool:
    """Not in "name the city", "over 40 years" or "how many products", where the word stands for the rows."""
    reading, column = subject.reading, subject.table_columns[mention.columns[0]]
    before, after = text_before(reading, mention.start), reading.question[mention.end :]
    written = reading.question[mention.start : mention.end].casefold()
    plural = written.endswith("s") and not column.name.casefold().endswith("s")
    verb = re.search(r"(^|[.?!] |\band )$", before) and re.match(
        r" (the|all|every|each|them|an?|me|us)\b", after
    )
    unit = plural and re.search(r"\d $", before) and re.fullmatch("(year|month|week|day|hour)s", written)
    term = re.search(r"(sample|effect) $", before, re.I) and written == "size"
    rows = max(profile.rows for profile in reading.profiles.values())
    if column.type == "text":
        counts_rows = (plural or column.distinct == rows) and (column.distinct or 0) > rows / 2
    else:
        counted = re.search(r"(how many|number of|count( the)?) $", before, re.I)
        counts_rows = bool(counted) and plural and column.distinct == rows
    return not (
        verb or unit or term or counts_rows or _EXCLUDED.search(before) or _is_gloss(subject, mention)
    )


def _is_gloss(subject: Subject, mention: Mention) -> bool:
    """In "the order size (Qty)", the brackets say which column the words before them mean."""
    gloss = re.match(r" (\w+) \(([^()]+)\)", subject.reading.question[mention.end :])
    if not gloss or gloss[1].casefold() in FUNCTION_WORDS:
        return False
    return squash(gloss[2]) in map(squash, subject.columns)


def _everyday_names(subject: Subject) -> Iterator[Mention]:
    """A column called "value" or "group" is meant where the word stands as what is measured or grouped by."""
    reading = subject.reading
    measures_another = any(subject.table_columns[m.columns[0]].numeric for m in reading.named)
    for name, column in subject.table_columns.items():
        if name.casefold() in ANALYSIS_WORDS and not (column.numeric and measures_another):
            lead = _MEASURED if column.numeric else "by|per|each|across"
            if found := re.search(rf"\b(?:{lead}) (?:the )?({name}){_PHRASE_ENDS}", reading.wording, re.I):
                yield Mention(*found.span(1), (name,))


def _used_unnamed(subject: Subject, mention: Mention) -> bool:
    name, reading, result = mention.columns[0], subject.reading, subject.result
    spelling = squash(name)
    if spelling in {squash(str(text)) for text in [*subject.row_labels, *subject.texts]}:
        return True
    # Code that names no column works on them all, as df.describe() and df.corr() do.
    if not subject.columns and spelling in subject.shown - set(map(squash, result.values)):
        return True
    calls = {called_name(node) for node in subject.nodes}
    tables = reading.profiles.values()
    if "merge" in calls and sum(name in profile.names for profile in tables) > 1:
        return True
    written = any(isinstance(text, str) and squash(text) == spelling for _, text in subject.outline.constants)
    if written or any(isinstance(node, ast.keyword) and node.arg == name for node in subject.nodes):
        return False  # Only as a label.
    # What is asked to be shown may come along in whole rows; what they are picked or ranked by may not.
    picks_rows = re.search(
        r"\b(of|for|with|by|where|whose?|that|in|ha(s|ve)|top|\w+est)\b",
        reading.wording[: mention.start],
        re.I,
    )
    if spelling in subject.shown and not picks_rows:
        return True
    return bool(calls & {"select_dtypes", "filter", "drop"}) and name in subject.observations.columns_used


def ignored_values(subject: Subject) -> Iterator[str]:
    reading = subject.reading
    shown = {squash(str(cell)) for cell in subject.row_labels} | subject.shown
    for mention in _distinct(reading.values):
        column, value = subject.table_columns[mention.columns[0]], mention.value
        used = _written(subject, column, value) if isinstance(value, str) else value in subject.numbers
        column_used = bool(set(mention.columns) & set(subject.columns))
        named = {other.value for other in reading.values if other.columns == mention.columns}
        implied = column.distinct == len(named) or _picked_by_the_other(subject, column)
        if not used and not (column_used and (implied or squash(str(value)) in shown)):
            yield (
                f"The question is about {as_data(value)}, but the code does not select it. "
                f"Use df[{as_data(column.name)}] == {as_data(value)}."
            )


def _written(subject: Subject, column: Column, value: str) -> bool:
    """As whole words, so that "female" does not hold "male"."""

    def spaced(text: str) -> str:
        return f" {' '.join(map(singular, words_of(text)))} "

    return any(
        squash(text) == squash(value) or (spaced(value) in spaced(text) and text not in column.values)
        for text in subject.texts
    )


def _picked_by_the_other(subject: Subject, column: Column) -> bool:
    """With two values, leaving out one picks the other."""
    if column.distinct != 2 or not any(value in subject.texts for value in column.values):
        return False
    signs = {condition.sign for condition in conditions_of(subject) if condition.column == column.name}
    return signs != {"=="} or may_negate(subject.reading)


def ignored_numbers(subject: Subject) -> Iterator[str]:
    for number in {number.value: number for number in subject.reading.numbers}.values():
        if not number_used(subject, number):
            yield f"The question has the number {number.text}, but the code does not use it."
    for date in unused_dates(subject):
        yield f"The question has the date {date}, but the code does not use it."


def missing_chart(subject: Subject) -> Iterator[str]:
    if not subject.result.plots:
        yield "No chart was drawn, but one is asked for. Use kit.histogram, bar_chart or line_chart."


def missing_names(subject: Subject) -> Iterator[str]:
    reading, result = subject.reading, subject.result
    headings = {heading for table in result.tables for heading in table.columns}
    names = {*result.values, *headings}
    if "@" not in reading.question:  # A name may hold a table or a dict, unless its one value is spelled out.
        parents = [name.partition(".")[0] for name in result.values]
        names |= {table.name for table in result.tables} | {
            name for name in parents if parents.count(name) > 1
        }
    if not names.issuperset(reading.keys):
        yield f"Return a dict with the keys {', '.join(map(as_data, reading.keys))}, one value each."
    atoms = all_atoms(result)
    figures_alone = atoms and all(map(is_number, atoms)) and list(result.values) == ["value"]
    if (
        figures_alone
        and _ASKS_FOR_NAMES.search(reading.question)
        and not _FIGURES.intersection(reading.concepts)
    ):
        yield "The question asks for names, but the code returns numbers. Use the column of names."
    for mention in reading.named if not reading.keys and not is_report(result) else ():
        column = subject.table_columns[mention.columns[0]]
        if re.search(r"^(?:\w+ )?which (?:\w+ )?$", reading.question[: mention.start], re.I) and atoms:
            keyed = {name.rpartition(".")[2] for name in result.values} & set(map(str, column.values))
            labelled = (
                column.name in headings
                or keyed
                or any(
                    isinstance(atom, str) if column.type == "text" else atom in column.values
                    for atom in atoms
                )
            )
            if not labelled and (column.type == "text" or column.lists_every_value):
                yield f"The question asks which {as_data(column.name)}. Name it: use nlargest or idxmax."


def _distinct(mentions: list[Mention]) -> list[Mention]:
    return list({(mention.columns, mention.value): mention for mention in reversed(mentions)}.values())[::-1]
