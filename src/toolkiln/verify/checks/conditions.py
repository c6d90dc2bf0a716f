"""Checks that the code's conditions point the way the question's do, and that it adds none of its own."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from toolkiln.prompts.rendering import as_data
from toolkiln.question.words import squash
from toolkiln.toolcode import SourceError
from toolkiln.toolcode.syntax import called_name, is_number, parse
from toolkiln.verify.checks.senses import in_english, may_negate, negated_at, spare_words
from toolkiln.verify.checks.subject import Subject

_SIGNS = {ast.Gt: ">", ast.GtE: ">=", ast.Lt: "<", ast.LtE: "<=", ast.Eq: "==", ast.NotEq: "!="}
_METHODS = {"gt": ">", "ge": ">=", "lt": "<", "le": "<=", "eq": "==", "ne": "!="}
_MIRRORED = {">": "<", ">=": "<=", "<": ">", "<=": ">="}
# With whole numbers, "over 4" is also ">= 5".
_NEIGHBOUR = {">": (">=", 1), ">=": (">", -1), "<": ("<=", -1), "<=": ("<", 1)}
_TRUTH = {"yes": True, "y": True, "true": True, "no": False, "n": False, "false": False}
_CONTRAST = re.compile(r"\b(?:and|or|vs|versus|compar\w+|differ\w*|ratio|than)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Condition:
    column: str | None
    sign: str
    value: Any


def conditions_of(subject: Subject) -> list[Condition]:
    """The comparisons that pick rows as they are written. None at all if the code may turn one round."""
    queries: list[ast.AST] = []
    for text in subject.queries:
        with suppress(SourceError):
            queries += ast.walk(parse(text.replace("@", "").replace("`", "").strip()))
    if any(
        isinstance(node, ast.Invert | ast.Not)
        or called_name(node) in ("where", "mask", "select", "drop", "all")
        for node in [*subject.nodes, *queries]
    ):
        return []
    direct = [node for node in subject.nodes if isinstance(node, ast.Compare | ast.Call)]
    picking = [node for node in direct if not _has_another_side(subject, node)]
    return [condition for node in [*picking, *queries] for condition in _read(subject, node)]


def _has_another_side(subject: Subject, node: ast.AST) -> bool:
    """A branch has an else, a grouping has both halves, and `1 - share` is the share of the others."""
    path = [node, *subject.outline.ancestors(node)]
    return any(
        (isinstance(outer, ast.If | ast.IfExp) and outer.test is inner)
        or (isinstance(outer, ast.BinOp) and isinstance(outer.op, ast.Sub))
        or (isinstance(outer, ast.Call) and called_name(outer) == "groupby" and inner is not outer.func)
        for inner, outer in pairwise(path)
    )


def _read(subject: Subject, node: ast.AST) -> Iterator[Condition]:
    match node:
        case ast.Compare(left=left, ops=[operator], comparators=[right]) if type(operator) in _SIGNS:
            sign = _SIGNS[type(operator)]
        case ast.Call(func=ast.Attribute(value=left, attr=method), args=[right]) if method in _METHODS:
            sign = _METHODS[method]
        case _:
            return
    if is_number(subject.value_of(left)):
        left, right, sign = right, left, _MIRRORED.get(sign, sign)
    if node in subject.outline.parents:
        key, unaltered = subject.outline.column_behind(left)
        name = subject.value_of(key) if key and unaltered else None
    else:
        name = getattr(left, "id", None)
    known = isinstance(name, str) and name in subject.table_columns
    yield Condition(name if known else None, sign, subject.value_of(right))


def wrong_comparisons(subject: Subject) -> Iterator[str]:
    reading = subject.reading
    if may_negate(reading) and in_english(reading):
        return
    ordered = [c for c in conditions_of(subject) if c.sign in _MIRRORED and is_number(c.value)]
    asked = {number.value for number in reading.numbers}
    for number in reading.numbers:
        if number.comparison is None:
            continue
        sign, step = _NEIGHBOUR[number.comparison]
        written = [(c.sign, c.value) for c in ordered if c.value == number.value]
        if not written and number.value not in subject.numbers:
            near = {number.value - 1, number.value + 1} - asked - {0, 1}
            written = [(c.sign, c.value) for c in ordered if c.value in near]
        if written and not {(number.comparison, number.value), (sign, number.value + step)} & set(written):
            sign, value = written[0]
            has = f"{sign} {number.text if value == number.value else value}"
            yield f"The question means {number.comparison} {number.text}, but the code has {has}."


def opposite_selections(subject: Subject) -> Iterator[str]:
    """The north for "not in the north", or non-smokers for "smokers"."""
    reading = subject.reading
    equalities = [c for c in conditions_of(subject) if c.sign in ("==", "!=")]
    plain, one_sided = not may_negate(reading), not _CONTRAST.search(reading.question)
    for mention in reading.mentions:
        on_column = [c for c in equalities if c.column in mention.columns]
        if mention.value is None:
            truths = [(c, _TRUTH.get(str(c.value).casefold())) for c in on_column]
            two_valued = subject.table_columns[mention.columns[0]].distinct == 2
            picks = {truth == (c.sign == "==") for c, truth in truths if two_valued and truth is not None}
        else:
            picks = {c.sign == "==" for c in on_column if c.value == mention.value}
        thing = as_data(reading.question[mention.start : mention.end])
        if picks == {False} and plain:
            yield f"The question is about {thing}, but the code selects the other rows."
        elif picks == {True} and one_sided and negated_at(reading, mention.start):
            yield f"The question leaves out {thing}, but the code selects those rows."


def invented_filters(subject: Subject) -> Iterator[str]:
    """A condition on a column that no word of the question points to."""
    reading = subject.reading
    if not in_english(reading) or not reading.mentions:
        return
    # Each column that the code picked unasked needs a word of its own to have come from.
    guessed = [name for name in subject.columns if name not in reading.related]
    too_many = len(guessed) > len(spare_words(reading)) and len(reading.profiles) == 1
    for condition in conditions_of(subject):
        name, value = condition.column, condition.value
        if name is None or name in reading.related:
            continue
        if is_number(value) and value not in (0, 1):
            near = (value, value * 100, value - 1, value + 1)
            asked = any(number.value in near for number in reading.numbers)
            invented = not asked and squash(str(value)) not in squash(reading.question)
        else:
            invented = condition.sign == "==" and value is not None and (too_many or not spare_words(reading))
        if invented:
            yield f"The question sets no condition on {as_data(name)}. Remove it."
