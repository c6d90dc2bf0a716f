"""Hints for code that takes a further table's column for one of the main table's, as small models do."""

from collections.abc import Iterator, Mapping

from toolkiln.pipeline.hints import blames
from toolkiln.prompts.rendering import as_data
from toolkiln.question import Reading
from toolkiln.toolcode.outline import Outline
from toolkiln.tools.data import Profile
from toolkiln.tools.result import Fault
from toolkiln.tools.tool import MAIN_TABLE


def join_notes(reading: Reading) -> Iterator[str]:
    """For a question that points to columns of two tables."""
    pointed = {name for name, share in reading.related.items() if share >= 0.5}
    main = set(reading.profiles[MAIN_TABLE].names)
    for table, profile in reading.profiles.items():
        own = set(profile.names)
        if pointed & (main - own) and pointed & (own - main) and (call := _merge(reading.profiles, table)):
            yield f"Join the tables first, with {call}."


def join_hint(fault: Fault, outline: Outline) -> str | None:
    if not (stray := _stray_column(fault, outline)):
        return None
    table, column = stray
    call = _merge(outline.profiles, table)
    advice = f"Read it from there, or join them with {call}." if call else "Read it from there."
    return f"The column {as_data(column)} is in the table {table}, not in {MAIN_TABLE}. {advice}"


def _stray_column(fault: Fault, outline: Outline) -> tuple[str, str] | None:
    """The one further table that holds the column which the code failed to find, and that column."""
    if fault.exception not in ("KeyError", "AttributeError", "ColumnError"):
        return None
    main = outline.profiles[MAIN_TABLE].names
    holders = [
        (table, name)
        for table, profile in outline.profiles.items()
        for name in profile.names
        if name not in main and blames(fault, name)
    ]
    return holders[0] if len({table for table, _ in holders}) == 1 else None


def _merge(profiles: Mapping[str, Profile], table: str) -> str | None:
    key = _shared_column(profiles[MAIN_TABLE], profiles[table])
    return key and f"{MAIN_TABLE}.merge({table}, on={as_data(key, 120)})"


def _shared_column(main: Profile, other: Profile) -> str | None:
    shared = set(main.names) & set(other.names)
    return shared.pop() if len(shared) == 1 else None
