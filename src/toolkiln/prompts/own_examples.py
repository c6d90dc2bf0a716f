"""Fills in worked examples with a table's own columns and values, so that they are true of that table."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from string import Template

from toolkiln.prompts.examples import read_yaml
from toolkiln.prompts.rendering import as_data
from toolkiln.question.words import words_of
from toolkiln.tools.data import Column, Profile
from toolkiln.tools.tool import Language

_PATTERNS = Path(__file__).parent / "own_examples.yaml"
_MOST_CATEGORIES = 50
_KEY_WORDS = {"id", "no", "number", "code"}
_LIST = re.compile(r"\[.*, .*")  # A profile cuts a long cell, so the closing bracket may be missing.


@dataclass(frozen=True)
class OwnExample:
    question: str
    language: Language
    code: str


def own_examples(profile: Profile) -> list[OwnExample]:
    """Every pattern that the table has the kinds of column for."""
    slots = dict(_slots(profile))
    return [
        OwnExample(
            Template(pattern["ask"]).substitute(slots),
            pattern["language"],
            Template(pattern["code"]).substitute(slots).strip(),
        )
        for pattern in read_yaml(_PATTERNS)
        if set(Template(pattern["code"]).get_identifiers()) <= slots.keys()
    ]


def _slots(profile: Profile) -> Iterator[tuple[str, str]]:
    """Two columns of a kind take turns where there are two, so that a model does not learn to copy one."""
    columns = [column for column in profile.columns if _is_plain(column.name) and column.distinct != 1]
    by_variety = sorted(columns, key=lambda column: -column.variety)
    numbers = [column for column in by_variety if column.numeric]
    numbers.sort(key=lambda column: _is_key(column, profile))
    texts = [column for column in by_variety if column.type == "text"]
    lists = [column for column in texts if _list_item(column)]
    texts = [column for column in texts if column not in lists]
    few = [column for column in columns if column.variety <= _MOST_CATEGORIES]
    groups = [column for column in few if column in texts] or texts[::-1] or few
    groups.sort(key=lambda column: column.distinct == 2)

    for slot, column in zip(("number", "number2"), numbers * 2, strict=False):
        yield slot, column.name
        if slot == "number":
            yield "limit", _middle(column)
    for slot, column in zip(("group", "group2"), groups * 2, strict=False):
        yield slot, column.name
    for column in groups[1:2] or groups:
        yield from zip(("value", "value2"), map(str, filter(_is_plain, column.values)), strict=False)
    for column in (texts or numbers[1:])[:1]:
        yield "label", column.name
    for column in [column for column in columns if column.type == "date"][:1]:
        yield "date", column.name
    for column in lists[-1:]:
        # DuckDB's cast reads quoted items, but fails on an apostrophe in a bare one.
        quoted = any(str(value).startswith(("['", '["')) for value in column.values)
        split = f'"{column.name}"::VARCHAR[]' if quoted else f"""split(trim("{column.name}", '[]'), ', ')"""
        yield from (("list", column.name), ("items", split), ("item", _list_item(column)))


def _is_plain(text: object) -> bool:
    """Whether a name or a cell can stand between any quotes as it is, and so stays data in an example."""
    return isinstance(text, str) and as_data(text, 40) == f'"{text}"' and "'" not in text and bool(text)


def _is_key(column: Column, profile: Profile) -> bool:
    """Whether numbers only tell rows or things apart, so that their total would be a poor example."""
    named_so = _KEY_WORDS.intersection(words_of(column.name)[-1:])
    return bool(named_so) or (column.type == "integer" and column.distinct == profile.rows)


def _middle(column: Column) -> str:
    low, high = (value if isinstance(value, int | float) else 0 for value in (column.minimum, column.maximum))
    return f"{float(f'{(low + high) / 2:.1g}'):.12g}"


def _list_item(column: Column) -> str:
    """One item of a column whose cells are lists written as text, or nothing."""
    cells = [str(value) for value in column.values]
    if not all(cell.startswith("[") for cell in cells):
        return ""
    items = (cell[1:].partition(", ")[0].strip("'\"") for cell in cells if _LIST.fullmatch(cell))
    return next(filter(_is_plain, items), "")
