"""Checks that the answer has the form asked for: a yes or no, a value, or one value for each group."""

import ast
import re
from collections.abc import Iterator

from toolkiln.prompts.rendering import as_data
from toolkiln.question.things import unplaced_things
from toolkiln.toolcode.syntax import called_name, is_number, items_of
from toolkiln.verify.checks.senses import in_english, text_before
from toolkiln.verify.checks.subject import Subject
from toolkiln.verify.facts import all_atoms, is_report

_SPLIT = re.compile(r"\b(?:each|every|by) \W?$", re.IGNORECASE)
# "Paid by smokers" and "divided by age" ask for no groups.
_AGENT = re.compile(
    r"\b(?:(?!grouped|ranked)\w+ed|paid|spent|made|sold|bought|given|written|taken|won|held|run|divide|multiply)"
    r" by \W?$",
    re.IGNORECASE,
)
# The whole question is a figure "by something", so the something is not a method or an amount.
_BY_SOMETHING = re.compile(r"\b(?:by|for each) (?!\w+ing\b|hand\b|default\b)([a-z]{3,})\W*$")


def wrong_shape(subject: Subject) -> Iterator[str]:
    reading, result = subject.reading, subject.result
    atoms = all_atoms(result)
    counting = re.match(r"\s*(how many|count)\b", reading.question, re.I) and "each" not in reading.concepts
    if counting and _lists_every_row(subject):
        yield "The question asks how many, but the code returns a value for every row. Return the count."
    if _asks_yes_or_no(subject) and "each" not in reading.concepts and _lists_every_row(subject):
        yield "The question asks yes or no, but the code returns a value for every row. Use any() or all()."
    if is_report(result) or result.plots or reading.keys or len(atoms) != 1:
        return
    if is_number(atoms[0]):
        if _asks_yes_or_no(subject):
            yield "The question asks yes or no. Return True or False."
        if _counts_nothing(subject):
            yield "The question asks how many, but the code counts nothing. Use (condition).sum()."
        if not {"highest", "lowest", "weighting"} & set(reading.concepts):
            yield from _missing_groups(subject)
    elif isinstance(atoms[0], bool) and re.match(r"(how|what|which|list)\b", reading.question, re.I):
        yield "The question does not ask yes or no. Return the value it asks for."


def _lists_every_row(subject: Subject) -> bool:
    result = subject.result
    lengths = [table.total_rows for table in result.tables]
    lengths += [len(value) for value in result.values.values() if isinstance(value, list)]
    grouped = re.search("groupby|value_counts|axis=1", subject.operations)
    rows = result.rows_read or 0
    return not grouped and rows > 1 and lengths == [rows]


def _counts_nothing(subject: Subject) -> bool:
    """A number of people or rows is never the largest value of a column."""
    asked = re.match(r"\s*how many (people|persons|rows|records|entries)\b", subject.reading.wording, re.I)
    plain = re.fullmatch(r"\s*((max|min|mean|median)\s*)+", subject.operations)
    measured = {"highest", "lowest", "mean", "median"} & set(subject.reading.concepts)
    return bool(asked and plain and not measured)


def _asks_yes_or_no(subject: Subject) -> bool:
    reading = subject.reading
    question = reading.question
    one_question = len(re.findall(r"[.?!](?:\s|$)| or ", question)) <= 1
    otherwise = re.search(r"^\s*(?:do (?:an?|you)|was (?:ist|sind|war))\b|\b(?:how|what)\b", question, re.I)
    measured = "correlation" in reading.concepts or reading.wants_test
    return reading.yes_or_no and one_question and not otherwise and not measured


def _missing_groups(subject: Subject) -> Iterator[str]:
    reading = subject.reading
    if re.search("groupby|resample", subject.operations):
        return
    most = min(30, max(profile.rows for profile in reading.profiles.values()) - 1)  # "Each name" is each row.
    places = [
        (mention.start, mention.columns[0])
        for mention in reading.named
        if 1 < (subject.table_columns[mention.columns[0]].distinct or 0) <= most
    ]
    if last := _BY_SOMETHING.search(reading.wording):
        places.append((last.start(1), last[1]))
    for start, name in places:
        before = text_before(reading, start)
        if _SPLIT.search(before) and not _AGENT.search(before):
            yield f"The question asks for one answer for each {as_data(name)}. Use groupby."


def invented_groups(subject: Subject) -> Iterator[str]:
    """More columns to group by than the question has words for."""
    reading, columns = subject.reading, subject.table_columns
    if not in_english(reading) or reading.group_choices:
        return
    for node in subject.nodes:
        if isinstance(node, ast.Call) and called_name(node) == "groupby" and node.args:
            keys = [key for key in items_of(subject.value_of(node.args[0])) if isinstance(key, str)]
            sizes = [columns[key].distinct or 0 for key in keys if key in columns]
            # An id and its name have as many values as each other, and make the same groups.
            twins = {size for size in sizes if size > 5 and sizes.count(size) > 1}
            unasked = [
                key
                for key in keys
                if key in columns and key not in reading.related and columns[key].distinct not in twins
            ]
            if len(keys) > 1 and len(unasked) > len(unplaced_things(reading)):
                yield "The code groups by more columns than the question asks for. Group by fewer."
