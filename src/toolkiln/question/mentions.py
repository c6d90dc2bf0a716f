"""Finds the columns and category values that a question names."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from toolkiln.question.words import (
    ANALYSIS_WORDS,
    FUNCTION_WORDS,
    Word,
    akin,
    singular,
    split_words,
    squash,
    words_of,
)
from toolkiln.tools.data import Column, Profile, Scalar

_LONGEST_PHRASE = 12
_QUOTES = "\"'`“”‘’「」«»"
_ORDINALS = {word: rank for rank, word in enumerate(["first", "second", "third", "fourth", "fifth"], start=1)}
# The letter of a statistic is not the column or the category that has that name.
_TERM = re.compile(
    r"[fhprtuwz][- ](?:score|test|stat(?:istic)?|value|squared?|ratio)s?\b(?! ?[=<>])", re.IGNORECASE
)
_COMMON = FUNCTION_WORDS | ANALYSIS_WORDS


@dataclass(frozen=True)
class Mention:
    start: int
    end: int
    columns: tuple[str, ...]  # More than one when the words fit several.
    value: Scalar = None  # Set when the words are a value of those columns, not their name.


def find_mentions(question: str, profiles: Mapping[str, Profile]) -> list[Mention]:
    """Longest phrases first, so that 'unit price' does not also name the column 'price'."""
    columns = [column for profile in profiles.values() for column in profile.columns]
    names: dict[str, list[tuple[str, Scalar]]] = {}
    values: dict[str, list[tuple[str, Scalar]]] = {}
    for column in columns:
        names.setdefault(squash(column.name), []).append((column.name, None))
        for value in column.values if column.type == "text" else ():
            # A cell such as "[rock]" is a list of one, and the question means its item.
            values.setdefault(squash(str(value)), []).append((column.name, str(value).strip("[]'")))

    words = split_words(question)
    mentions: list[Mention] = []
    position = 0
    while position < len(words):
        for length in range(min(_LONGEST_PHRASE, len(words) - position), 0, -1):
            phrase = words[position : position + length]
            key = singular("".join(word.text for word in phrase))
            turned = _turned_round(phrase)
            holders = names.get(key) or values.get(key) or (turned and names.get(turned))
            if holders and _is_meant(question, phrase, holders[0]):
                mentions.append(_mention(question, phrase, holders))
                position += length
                break
        else:
            mentions.extend(_ordinal(words[position : position + 2], columns))
            position += 1
    return mentions


def related_columns(question: str, profiles: Mapping[str, Profile]) -> dict[str, float]:
    """Columns that share words with the question, with the share of their name that it has."""
    every_word = words_of(question)
    asked = {word for word in every_word if word not in FUNCTION_WORDS or word == "who"}
    initials = "".join(word[0] for word in every_word)
    shares = {}
    for profile in profiles.values():
        for column in profile.columns:
            parts = [part for part in words_of(column.name) if part not in FUNCTION_WORDS] or words_of(
                column.name
            )
            hits = sum(part in every_word or any(akin(word, part) for word in asked) for part in parts)
            if hits:
                shares[column.name] = hits / len(parts)
            elif len(parts) == 1 and len(parts[0]) >= 3 and parts[0] in initials:
                shares[column.name] = 0.5
            elif _shares_a_word_with_values(column, asked):
                shares[column.name] = 0.3
    return shares


def _turned_round(phrase: list[Word]) -> str:
    """The spelling that "date of birth" has as the name "birth_date"."""
    head, _, owner = " ".join(word.text for word in phrase).partition(" of ")
    if not owner or head in ANALYSIS_WORDS:  # The number of orders is no order number.
        return ""
    return singular((owner.removeprefix("the ") + head).replace(" ", ""))


def _shares_a_word_with_values(column: Column, asked: set[str]) -> bool:
    if column.type != "text" or len(column.values) > 20:
        return False
    held = {singular(word) for value in column.values for word in words_of(str(value))}
    return any(len(word) > 2 and word not in _COMMON and singular(word) in held for word in asked)


def _is_meant(question: str, phrase: list[Word], holder: tuple[str, Scalar]) -> bool:
    start, end = phrase[0].start, phrase[-1].end
    before, after = question[start - 1 : start], question[end : end + 1]
    if before and after and before in _QUOTES and after in _QUOTES:
        return True
    if re.match(r"[A-Za-z_]", before) or re.match(r"[A-Za-z_]", after):
        return not question[
            start:end
        ].isascii()  # Part of a longer identifier, unless the script has no spaces.
    if end == start + 1 and _TERM.match(question, start):
        return False
    written, spelled = question[start:end], str(holder[0] if holder[1] is None else holder[1])
    if not any(letter.isalpha() for letter in written):
        return False
    if all(word.text in _COMMON for word in phrase) or (len(written) <= 2 and written.isascii()):
        # Only the table's own distinctive spelling, in mid-sentence, shows that the name is meant.
        distinctive = not spelled.islower() or "_" in spelled
        return written == spelled and distinctive and bool(re.search(r"[\w,] $", question[:start]))
    return len(written) > 1


def _mention(question: str, phrase: list[Word], holders: list[tuple[str, Scalar]]) -> Mention:
    start, end = phrase[0].start, phrase[-1].end
    exact = [holder for holder in holders if question[start:end] in holder] or holders
    return Mention(start, end, tuple(dict.fromkeys(name for name, _ in exact)), exact[0][1])


def _ordinal(pair: list[Word], columns: list[Column]) -> list[Mention]:
    """'third floor' is the value 3 of a column of floor numbers."""
    if len(pair) < 2 or pair[0].text not in _ORDINALS:
        return []
    rank = _ORDINALS[pair[0].text]
    holders = tuple(
        column.name
        for column in columns
        if column.numeric
        and len(column.values) <= 12
        and rank in column.values
        and any(akin(pair[1].text, part) for part in words_of(column.name))
    )
    return [Mention(pair[0].start, pair[0].end, holders, rank)] if holders else []
