"""Fits a reply's paragraphs to a size. What may be shortened, and what never may, is told by their types."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum

from toolkiln.running.table_text import table_text
from toolkiln.tools.result import Table

TABLES_BUDGET = 24_000  # Characters, in a text that has no limit.
LEAST_FOR_A_TABLE = 600
_BEFORE_DETAILS = 1400  # What tables get before any detail does.
_GAP = "\n\n"


class Whole(str):
    """A paragraph that is never shortened, and so may take a reply past its limit."""


class Rank(IntEnum):
    """The order in which details get the room that is left."""

    STEPS = 1
    NOTES = 2
    WITNESSES = 3
    DESCRIPTION = 4
    PATHS = 5
    RESOURCES = 6


@dataclass(frozen=True)
class Detail:
    """A paragraph with a shorter form. Without a rank, only a text that has no limit gets the long one."""

    long: str
    short: str = ""
    rank: Rank | None = None


Paragraph = str | Detail | Table


def in_full(paragraphs: Iterable[Paragraph]) -> str:
    return _joined([one.long if isinstance(one, Detail) else one for one in paragraphs], TABLES_BUDGET, None)


def fitted(paragraphs: list[Paragraph], limit: int, rows: int) -> str:
    chosen = [one.short if isinstance(one, Detail) else one for one in paragraphs]
    tables = [one for one in chosen if isinstance(one, Table)]
    for_tables = sum(
        _size(table_text(table, max(LEAST_FOR_A_TABLE, _BEFORE_DETAILS // len(tables)), rows))
        for table in tables
    )
    spare = limit - for_tables - sum(_size(one) for one in chosen if isinstance(one, str))
    if spare < 0:  # The limit is lost anyway, so the cautions need not cost the steps and rows as well.
        spare += sum(_size(one) for one in chosen if isinstance(one, Whole))
    details = [
        (one.rank, at, one) for at, one in enumerate(paragraphs) if isinstance(one, Detail) and one.rank
    ]
    for _, at, detail in sorted(details):
        if (cost := _size(detail.long) - _size(detail.short)) <= max(spare, 0):
            chosen[at], spare = detail.long, spare - cost
    return _joined(chosen, for_tables + max(spare, 0), rows)


def _joined(paragraphs: list[str | Table], room: int, rows: int | None) -> str:
    """`room` is for the tables. The small ones go first, and leave what they do not need to the others."""
    texts = [one if isinstance(one, str) else "" for one in paragraphs]
    tables = [
        (len(str(one.rows[:rows])), at, one) for at, one in enumerate(paragraphs) if isinstance(one, Table)
    ]
    for done, (_, at, table) in enumerate(sorted(tables)):
        texts[at] = table_text(table, room // (len(tables) - done) - len(_GAP), rows)
        room -= _size(texts[at])
    return _GAP.join(filter(None, texts))


def _size(text: str) -> int:
    return len(text) + len(_GAP) if text else 0
