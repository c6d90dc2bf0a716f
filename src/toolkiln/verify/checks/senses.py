"""What a question's words ask of the code, where a word can have more than one sense."""

import re

from toolkiln.question import Reading
from toolkiln.question.concepts import concepts_in
from toolkiln.question.words import ANALYSIS_WORDS, FUNCTION_WORDS, akin, words_of
from toolkiln.wording import word_set

# Words that the other languages in Latin letters do not share.
_ENGLISH = word_set(
    "the by for from with and are were does what which who how many much any each mean average count sum "
    "highest lowest where those than have there that number show percentage fraction rows"
)
_FOREIGN = word_set(
    "der die das ist wie und nach von el los las del por cual que le les des est quel de en het een il di"
)
_COMPARING = word_set("above below between exactly fewer least less more only over under")
_OTHER_SENSES = re.compile(
    r"(?:social|mass|news) media|(?:it|this|that) means?\b|\b(?:in|a) draw\b|"
    r"\bdraw (?:\w+ ){0,3}(?:samples?|conclusions?)|distribution cent(?:er|re)|chart position|"
    r"(?:payment|ship\w*|travel|transport) mode|mode of (?:transport|payment|travel)|"
    r"\bat most\b|\bcombined\b(?=\W*$)|\bof (?:the )?total\b(?= (?:is|are|was|were)\b)|总体|"
    r"gesamt(?=durch|mittel)",
    re.IGNORECASE,
)
_NEGATION = re.compile(
    r"\b(?:not?|non\w*|never|neither|false|exclud\w*|except|without|remov\w*|drop\w*|omit\w*|ignor\w*|"
    r"discard\w*|out|outside|other\w*|rest|else\w*|apart|besides)\b|n['\u2019]t|!=",
    re.IGNORECASE,
)
_NEGATED_NEXT = re.compile(
    r"(?:\bnon[- ]|(?:\bnot|n't|\boutside|\bexcept|\bexcluding|\bother than) "
    r"(?:(?:in|from|the|of|an?|for) ){0,3})[\"'`]?$",
    re.IGNORECASE,
)


def in_english(reading: Reading) -> bool:
    return not seems_foreign(reading) and not _ENGLISH.isdisjoint(words_of(reading.wording))


def seems_foreign(reading: Reading) -> bool:
    """A terse question may show no sign of any language."""
    words = set(words_of(reading.wording))
    foreign_letters = any(letter.isalpha() and not letter.isascii() for letter in reading.wording)
    return foreign_letters or len(words & _FOREIGN) >= max(1, len(words & _ENGLISH))


def all_accounted_for(reading: Reading) -> bool:
    return not spare_words(reading)


def spare_words(reading: Reading) -> set[str]:
    """Words that could stand for a column or a value under another name."""
    plain = (FUNCTION_WORDS | ANALYSIS_WORDS) - word_set(
        "us high low normal positive negative new open unknown"
    )
    placed = {part for name, share in reading.related.items() if share >= 0.5 for part in words_of(name)}
    # A limit belongs to a column that the question names, while a year points to one by itself.
    limits = [
        number.text for number in reading.numbers if number.comparison and not 1800 < number.value < 2200
    ]
    words = set(words_of(reading.wording)) - plain - _COMPARING - set(words_of(" ".join(limits)))
    return {word for word in words if not any(akin(word, part) for part in placed)}


def asked_concepts(reading: Reading) -> list[str]:
    """No mean is asked for by "social media", and no chart by "draw a sample"."""
    meant = concepts_in(_OTHER_SENSES.sub(" ", reading.wording))
    return [name for name in reading.concepts if name in meant]


def asks_for_chart(reading: Reading) -> bool:
    return reading.wants_chart and bool({"chart", "trend", "distribution"} & set(asked_concepts(reading)))


def may_negate(reading: Reading) -> bool:
    """False only when the question surely asks for the rows that it describes, and not for the others."""
    wording = re.sub(r"\bnot? (more|less|fewer) than", "", reading.question)
    return not in_english(reading) or bool(_NEGATION.search(wording))


def negated_at(reading: Reading, start: int) -> bool:
    return bool(_NEGATED_NEXT.search(text_before(reading, start)))


def text_before(reading: Reading, start: int) -> str:
    return reading.question[max(0, start - 60) : start]
