"""Limits the cells that a model on another machine is shown to those that the question needs."""

import re
from collections.abc import Collection
from dataclasses import replace

from toolkiln.pipeline.generation import Attempt
from toolkiln.prompts.rendering import as_data
from toolkiln.question.linking import LinkedQuestion
from toolkiln.tools.data import Column, Profile

MOST_CATEGORIES = 12
WITHHELD = "[withheld]"

# A problem quotes whatever comes from the table, except numbers.
_DATA = re.compile(
    r"""(?P<text>"(?:[^"\\]|\\.)*"|(?<!\w)'(?:[^'\\]|\\.)*')|(?<![\w.])(?<!line )\d(?:[\w.:/-]*\w)?"""
)
# Python's own sentences about a name or a call. An error's class says nothing of what its text holds.
_ERROR_ABOUT_CODE = re.compile(
    r"(?:name|No module named|cannot import name|(?:module )?'[\w.]+' (?:object )?has no attribute"
    r"|[\w.]+\(\) got (?:an unexpected keyword|multiple values for) argument) '(?P<name>[\w.]+)'"
    r"(?: is not defined)?|[\w.]+\(\) (?:missing|takes) [a-z\d -]+? arguments?"
)


def needed_columns(question: LinkedQuestion, picked: Collection[str]) -> set[str]:
    """The columns that the question names, and the categories that it or the model's intent points to."""
    # This includes the columns that hold a cell which the question names.
    pointed = {name for name, share in question.relevance().items() if share == 1} | set(picked)
    return set(question.named_columns) | {
        column.name
        for profile in question.profiles.values()
        for column in profile.columns
        if column.name in pointed and _is_category(column, profile)
    }


def without_other_cells(question: LinkedQuestion, needed: Collection[str]) -> LinkedQuestion:
    def shown(column: Column) -> Column:
        blank: dict[str, object] = {"values": [], "minimum": None, "maximum": None}
        return column if column.name in needed else column.model_copy(update=blank)

    profiles = {
        name: profile.model_copy(update={"columns": [shown(column) for column in profile.columns]})
        for name, profile in question.profiles.items()
    }
    return replace(question, profiles=profiles)


def redacted(problem: str, attempt: Attempt, question: LinkedQuestion, needed: Collection[str]) -> str:
    """Keeps only the quoted text and numbers that the model has seen, or may see.

    An error's text can hold any cell, whole, cut or joined to others, so it is not searched for cells.
    """
    columns = question.columns
    cells = [value for name in needed for value in columns[name].values]
    cells += [value for _, value in question.named_cells]
    known = {as_data(value, limit)[1:-1] for value in [*columns, *cells] for limit in (40, 80, 120)}
    seen = f"{question.text}\n{attempt.reply}"
    stays_within = bool(attempt.columns_used) and set(attempt.columns_used) <= set(needed)

    def kept(found: re.Match[str]) -> str:
        if found["text"] is None:
            return found[0] if stays_within or found[0] in seen else WITHHELD
        inner = found[0][1:-1]
        if inner in known or inner in seen:
            return found[0]
        about_code = _ERROR_ABOUT_CODE.match(inner)
        return as_data(about_code[0], 400) if about_code and (about_code["name"] or "") in seen else WITHHELD

    return _DATA.sub(kept, problem)


def _is_category(column: Column, profile: Profile) -> bool:
    """Whether a column has a few repeating values, unlike names, keys and passwords."""
    return 1 < column.variety <= min(MOST_CATEGORIES, (profile.rows - column.missing) // 2)
