"""Normalises the words of questions, column names and cells, so that they can be compared."""

import re
import unicodedata
from functools import lru_cache

from toolkiln.question.tokens import UNSPACED, split_words
from toolkiln.wording import word_set

STOP_WORDS = word_set(
    "a an the of in on at to for from by with and or is are was were be been do does did has have had it "
    "its this that these those there their them they we our us you your i me my what which who how many "
    "much any all each per as than then if not no yes s t can please give show tell find get use using "
    "calculate compute list other none"
)
_STEM_LETTERS = 5
_SYLLABLE = re.compile(f"[{UNSPACED}\uac00-\ud7af]")  # Korean too, whose particles join the word before.


def fold(text: str) -> str:
    """Lower case without accents."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    return unicodedata.normalize("NFC", "".join(c for c in letters if not "\u0300" <= c <= "\u036f"))


@lru_cache(maxsize=65536)
def words_of(text: str) -> tuple[str, ...]:
    """Folded words. In a script without spaces, each character is a word."""
    spaced = _SYLLABLE.sub(r" \g<0> ", unicodedata.normalize("NFC", text))
    return tuple(map(fold, split_words(spaced)))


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
    """The start of a word, which its other forms share in most languages. A number stays whole."""
    return singular(word)[:_STEM_LETTERS] if word.isalpha() else word
