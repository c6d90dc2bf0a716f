"""Finds what a question wants measured or grouped by when no column's name accounts for it."""

import re

from toolkiln.question.concepts import concepts_in
from toolkiln.question.reading import Reading
from toolkiln.question.words import ANALYSIS_WORDS, FUNCTION_WORDS, akin, words_of
from toolkiln.wording import word_set

_LEAD = re.compile(
    r"\b(?:average|mean|median|total|sum|deviation|variance|range|distribution|histogram|highest|lowest|largest|"
    r"smallest|maximum|minimum|common|frequent|unique|distinct|between|by|per|each|across|which|versus|against|and)"
    r"(?: of| in)?(?: the)?(?: (?:kind|sort|type|form|class|category)(?:s|es)? of)?+"
    r" (?=([a-z]{3,}(?: [a-z]{3,})?))"
)
_NOT_THINGS = (
    FUNCTION_WORDS
    | ANALYSIS_WORDS
    | word_set(
        "when where among within over under above below only also both most least more less entry record"
    )
)


def unplaced_things(reading: Reading) -> list[str]:
    """Such as "blood pressure" in "median blood pressure by ward", when only the ward is in the table."""
    parts = {part for name in reading.related for part in words_of(name)}
    first_sentence = re.split(r"[.?!\n]\s", reading.wording.casefold())[0]
    things = []
    for match in _LEAD.finditer(first_sentence):
        words: list[str] = []
        for word in match[1].split():
            if word in _NOT_THINGS or concepts_in(word):
                break
            words.append(word)
        if words and not any(akin(word, part) for word in words for part in parts):
            things.append(" ".join(words))
    return things
