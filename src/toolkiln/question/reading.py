"""Everything that a question says outright about a table."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from toolkiln.question.concepts import concepts_in
from toolkiln.question.mentions import Mention, find_mentions, related_columns
from toolkiln.question.numbers import Number, numbers_in
from toolkiln.tools.data import Column, Profile

_MARKED_KEY = re.compile(r"(?<!\w)@(\w+)\s?\[")
_KEY = r"[\"'`]?\w+[\"'`]?"
_SNAKE_KEY = r"[\"'`]?[A-Za-z]\w*_\w+[\"'`]?"
_AND = r"(?:, and |, | and )"
_LISTED_KEYS = re.compile(
    rf"\b(?:with|under|as|using) (?:the )?keys?:? ({_KEY}(?:{_AND}{_KEY})*)"
    r"|\b(?:return|report|answer|give|name|call)\b[^.?\n]*?\b(?:as|named|them|it) "
    rf"({_SNAKE_KEY}(?:{_AND}{_SNAKE_KEY})*)"
    rf"|\breturn ({_SNAKE_KEY}(?:{_AND}{_SNAKE_KEY})*)",
    re.IGNORECASE,
)
_YES_OR_NO = re.compile(r"\s*(?:is|are|was|were|do|does|did|has|have)\b", re.IGNORECASE)
_UNNAMED_GROUP = re.compile(
    r"\b(?:by|per|across|between|among|each) (?:the |different )?(?:groups?|categor(?:y|ies))\b(?! of)"
    r"|按组|分组",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Reading:
    question: str
    profiles: Mapping[str, Profile]
    mentions: list[Mention]
    related: dict[str, float]  # Columns that the words may point to, named ones included.
    concepts: list[str]
    numbers: list[Number]
    keys: list[str]  # Names that the answer is asked to carry.
    wording: str  # The question without the columns and values that it names.

    @property
    def named(self) -> list[Mention]:
        return [mention for mention in self.mentions if mention.value is None]

    @property
    def values(self) -> list[Mention]:
        return [mention for mention in self.mentions if mention.value is not None]

    @property
    def columns(self) -> dict[str, Column]:
        tables = reversed(list(self.profiles.values()))
        return {column.name: column for profile in tables for column in profile.columns}

    @property
    def yes_or_no(self) -> bool:
        return bool(_YES_OR_NO.match(self.question))

    @property
    def wants_test(self) -> bool:
        return bool(
            re.search(r"\btest|anova|shapiro|signific|chi.?sq|kruskal|whitney|normal", self.wording, re.I)
        )

    @property
    def wants_percent(self) -> bool:
        return bool(
            re.search(r"percent(?!ile)|per cent|porcentaje|prozent|百分比", self.wording, re.IGNORECASE)
        )

    @property
    def wants_chart(self) -> bool:
        implied = {"trend", "distribution"} & set(self.concepts) and not self.keys and not self.yes_or_no
        about_shape = {"normality", "skewness", "kurtosis"} & set(self.concepts)
        return "chart" in self.concepts or bool(implied and not about_shape)

    @property
    def group_choices(self) -> list[str]:
        """For "by group" with no column named: the columns that make sensible groups, best first."""
        if not _UNNAMED_GROUP.search(self.wording):
            return []
        most = min(12, max(profile.rows for profile in self.profiles.values()) // 2)
        groupings = [
            column
            for column in self.columns.values()
            if column.type in ("text", "boolean", "integer") and 2 <= (column.distinct or 0) <= most
        ]
        if any(self.related.get(column.name, 0) >= 0.5 and not column.numeric for column in groupings):
            return []
        unnamed = [column for column in groupings if column.name not in self.related]
        unnamed.sort(key=lambda column: (column.numeric, column.distinct == 2, column.missing > 0))
        return [column.name for column in unnamed]


def read_question(question: str, profiles: Mapping[str, Profile]) -> Reading:
    # What follows the first "@name[" describes the answer's format, not the data.
    marker = _MARKED_KEY.search(question)
    body = question[: marker.start()] if marker and marker.start() > 10 else question
    mentions = find_mentions(body, profiles)
    wording = body
    for mention in mentions:
        wording = wording[: mention.start] + "_" * (mention.end - mention.start) + wording[mention.end :]
    related = related_columns(body, profiles)
    related.update({name: 1.0 for mention in mentions for name in mention.columns})
    names = {name for profile in profiles.values() for name in profile.names}
    keys = _keys(question, names)
    return Reading(
        question,
        profiles,
        mentions,
        related,
        _concepts(wording, bool(keys)),
        numbers_in(wording),
        keys,
        wording,
    )


def _concepts(wording: str, formal: bool) -> list[str]:
    """Below its first line, a formal task gives side conditions, from which only a named method counts."""
    concepts = concepts_in(wording)
    if not formal:
        return concepts
    asked = concepts_in(wording.strip().partition("\n")[0])
    return [name for name in concepts if name in asked or not name.islower() or name == "z-score"]


def _keys(question: str, column_names: set[str]) -> list[str]:
    keys = _MARKED_KEY.findall(question)
    for match in () if keys else _LISTED_KEYS.finditer(question):
        listed = re.findall(r"\w+", next(filter(None, match.groups())))
        keys += [key for key in listed if key != "and" and key not in column_names]
    return list(dict.fromkeys(keys))
