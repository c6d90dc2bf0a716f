"""The joins that a database declares between a question's tables: for the prompt, and to check the code."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from toolkiln.prompts.rendering import as_data
from toolkiln.tools.data import Profile
from toolkiln.tools.tool import MAIN_TABLE, Language
from toolkiln.verify.context import Context
from toolkiln.wording import listed

_JOINS = re.compile(r"""(?i)\bmerge\b|(?<!["']\.)\bjoin\b""")


@dataclass(frozen=True)
class Join:
    table: str
    columns: list[str]
    other: str
    references: list[str]

    def code(self, language: Language) -> str:
        own, theirs = ([as_data(name, 120) for name in names] for names in (self.columns, self.references))
        if language == "sql":
            pairs = (f"{self.table}.{a} = {self.other}.{b}" for a, b in zip(own, theirs, strict=True))
            return f"{self.table} JOIN {self.other} ON {' AND '.join(pairs)}"
        left, right = (names[0] if len(names) == 1 else f"[{', '.join(names)}]" for names in (own, theirs))
        return f"{self.table}.merge({self.other}, left_on={left}, right_on={right})"


def declared_joins(profiles: Mapping[str, Profile]) -> list[Join]:
    return [
        Join(table, key.columns, other, key.references)
        for table, profile in profiles.items()
        for key in (profile.definition.foreign_keys if profile.definition else ())
        for other, theirs in profiles.items()
        if other != table and theirs.definition and theirs.definition.name == key.table
        if len(key.columns) == len(key.references) and set(key.references) <= set(theirs.names)
    ]


def unread_tables(context: Context, named_columns: list[str]) -> Iterator[str]:
    """The further tables that alone have a column which the question names, and that the code never reads."""
    profiles = context.parsed.profiles
    for table, profile in profiles.items():
        others = {name for other in profiles.keys() - {table} for name in profiles[other].names}
        own = set(profile.names) - others
        named = [name for name in named_columns if name in own]
        if table != MAIN_TABLE and named and own.isdisjoint(context.columns_used):
            yield f"The question names {as_data(named[0])}, of the table {table}, which the code never reads."


def join_notes(profiles: Mapping[str, Profile], language: Language) -> list[str]:
    return [f"The tables join as {join.code(language)}." for join in declared_joins(profiles)]


def with_declared_joins(hint: str, profiles: Mapping[str, Profile], language: Language) -> str:
    """A hint that guesses a join from a shared name would take two unrelated `id` columns for the key."""
    notes = join_notes(profiles, language)
    return " ".join([hint.partition(" If they need joining")[0], *notes]) if notes else hint


def joins_on_a_namesake(context: Context) -> Iterator[str]:
    """Code that joins, uses no declared key, and so pairs rows by a column that only shares its name."""
    profiles, code = context.parsed.profiles, context.parsed.code
    joins, used = declared_joins(profiles), {*context.columns_used, *context.observations.columns_used}
    if not _JOINS.search(code) or any(set(join.columns) <= used for join in joins):
        return
    for join in joins:
        is_shared = join.references != join.columns and set(join.references) <= set(
            profiles[join.table].names
        )
        if is_shared and (
            set(join.references) <= used or listed(join.references) in context.observations.unjoined
        ):
            yield (
                f"{as_data(join.references[0], 120)} means one thing in {join.table} and another in "
                f"{join.other}. The database declares the join {join.code(context.parsed.language)}."
            )
