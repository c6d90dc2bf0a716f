"""Splits questions, column names and values into comparable words."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from toolkiln.wording import word_set

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
# Scripts that are written without spaces are compared a character at a time.
_WORD = re.compile(rf"[{_UNSPACED}]|\d+(?:\.\d+)?|[^\W\d_{_UNSPACED}]+")
_CAMEL_PART = re.compile(r"[A-Z]{2,}s?(?![a-z])|[A-Z]?[a-z]+|[A-Z]")
_ENDINGS = ("ation", "ing", "ers", "ed", "er", "al", "ly", "e")


FUNCTION_WORDS = word_set(
    "a an the of in on at to for from by with and or is are was were be been do does did has have had it "
    "its this that these those there their them they we our us you your i me my what which who how many "
    "much any all each per as than then if not no yes s t can please give show tell find get use using "
    "calculate compute list other none"
)
# Words that describe a calculation as often as they name a column or value, so they count only in quotes.
ANALYSIS_WORDS = word_set(
    "mean median average total sum count number value values min max minimum maximum std range data dataset "
    "table row rows column columns result results answer test index group groups rate ratio percent "
    "percentage top first last true false normal high low missing null nan unknown change difference type "
    "format method score level standard error p r n x y z time two one sample positive negative linear "
    "correlation model unique open new"
)

_SYNONYMS = [
    "sex gender male female man men woman women boy girl",
    "age old older oldest young younger youngest",
    "price cost fare fee charge expensive cheap cheaper cheapest paid pay spend spent expense amount",
    "salary income wage pay paid earn earnings",
    "revenue sales turnover sold",
    "quantity qty units count",
    "weight mass heavy heavier heaviest light lighter lightest",
    "height tall taller tallest short shorter shortest",
    "length long longer longest short shorter shortest duration",
    "children child kids",
    "temperature temp hot hottest cold coldest warm warmest",
    "date time timestamp datetime day month year week quarter hour daily monthly yearly weekly when trend",
    "country nation",
    "city town",
    "location place where region area",
    "department dept team division",
    "name title who called",
    "category type kind class",
    "rating score grade rated",
    "job role occupation position",
]


@dataclass(frozen=True)
class Word:
    text: str  # Folded.
    start: int
    end: int


def fold(text: str) -> str:
    """Lower case without accents."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    return unicodedata.normalize("NFC", "".join(c for c in letters if not "\u0300" <= c <= "\u036f"))


def split_words(text: str) -> list[Word]:
    words = []
    for match in _WORD.finditer(text):
        run, start = match.group(), match.start()
        parts = _CAMEL_PART.findall(run) if run.isascii() and run.isalpha() else [run]
        for part in parts:
            words.append(Word(fold(part), start, start + len(part)))
            start += len(part)
    return words


@lru_cache(maxsize=65536)
def words_of(text: str) -> tuple[str, ...]:
    return tuple(word.text for word in split_words(text))


def singular(word: str) -> str:
    if len(word) > 4 and word.endswith("ies"):
        return word[:-3] + "y"
    if len(word) > 4 and word.endswith(("sses", "xes", "ches", "shes")):
        return word[:-2]
    return word[:-1] if len(word) > 3 and word.endswith("s") and not word.endswith(("ss", "us")) else word


def squash(text: str) -> str:
    """One spelling for 'Unit Price', 'unit_price' and 'unitPrices'."""
    return singular("".join(words_of(text)))


def stem(word: str) -> str:
    word = singular(word)
    for ending in _ENDINGS:
        if word.endswith(ending) and len(word) - len(ending) >= 4:
            return word[: -len(ending)]
    return word


_KIN = [frozenset(singular(word) for word in line.split()) for line in _SYNONYMS]


@lru_cache(maxsize=65536)
def akin(asked: str, named: str) -> bool:
    """Whether a word of the question may stand for a word of a column's name."""
    left, right = stem(asked), stem(named)
    if left == right:
        return True
    short, long = sorted((left, right), key=len)
    if (len(short) >= 4 and short in long) or (len(right) == 3 and left.startswith(right)):
        return True
    return any(singular(asked) in group and singular(named) in group for group in _KIN)
