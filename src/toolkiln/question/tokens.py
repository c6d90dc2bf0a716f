"""Splits a question into tokens, and finds the columns, cells and numbers that it mentions."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from toolkiln.tools.data import Profile
from toolkiln.wording import word_set

UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Scripts without spaces: each character is a token.
_LETTER = rf"[^\W{UNSPACED}]"
_TOKEN = re.compile(
    rf"""(?P<quoted>"[^"\n]*"|“[^”\n]*”|«[^»\n]*»|「[^」\n]*」|`[^`\n]*`
        |(?<!{_LETTER})['‘][^'‘’\n]*['’](?!{_LETTER}))
    |\d{{4}}-\d\d-\d\d(?!\d)
    |(?:(?<!{_LETTER})(?<![)%])[-−])?(?:\d+(?:[.,]\d+)*|(?<!\w)\.\d+)(?:[eE][-+]?\d+)?
    |{_LETTER}+|[<>!=]=|<>|\S""",
    re.VERBOSE,
)
_CLOSING = frozenset("?.!…。？！؟")
_ENGLISH = word_set("the what how which of is are with where than above below over under by mean average")
_NUMBER_WORDS = "two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z])")
_LONGEST_MENTION = 12
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


@dataclass
class Piece:
    """One word of a question, or the several words of one mention."""

    words: tuple[str, ...]  # As written; a quoted value is one word, without its quotes.
    quoted: bool = False
    plural: bool = False
    columns: list[str] = field(default_factory=list)
    cells: list[tuple[str, str]] = field(default_factory=list)  # (column, value)
    number: int | float | None = None

    @property
    def text(self) -> str:
        """Lower case, unless quotes or the table itself make case matter."""
        written = " ".join(self.words)
        by_case = len(self.columns) > 1 or len({column for column, _ in self.cells}) < len(self.cells)
        return written if self.quoted or by_case else written.lower()

    @property
    def is_slot(self) -> bool:
        known = self.quoted or self.columns or self.cells or self.number is not None
        return bool(known or ISO_DATE.fullmatch(self.words[0]))

    def names(self, value: Any) -> bool:
        if isinstance(value, int | float) and not isinstance(value, bool):
            return bool(self.number == value)
        cells = [cell for _, cell in self.cells]
        return isinstance(value, str) and (
            value in self.columns + cells or value.lower() == self.text.lower()
        )


def split_words(text: str) -> list[str]:
    """The words of a name or label, in lower case: "meanAge_2" gives mean, age and 2."""
    return re.findall(r"[^\W\d_]+|\d+(?:\.\d+)?", _CAMEL.sub(" ", text).lower())


def is_english(pieces: list[Piece]) -> bool:
    return any(piece.text in _ENGLISH for piece in pieces)


def read_question(question: str, profiles: Mapping[str, Profile]) -> list[Piece]:
    tokens = [
        Piece((match[0][1:-1],), quoted=True) if match["quoted"] else Piece((match[0].replace("’", "'"),))
        for match in _TOKEN.finditer(unicodedata.normalize("NFC", question).strip().lstrip("¿¡"))
    ]
    while tokens and not tokens[-1].quoted and tokens[-1].text in _CLOSING:
        tokens.pop()
    english = is_english(tokens)
    known = _known_phrases(question, profiles)
    pieces, start = [], 0
    while start < len(tokens):
        piece, length = _longest_mention(tokens[start : start + _LONGEST_MENTION], known)
        if length == 1 and not piece.quoted:
            piece.number = _number(piece.text, english)
        pieces.append(piece)
        start += length
    return pieces


def _phrase(text: str) -> tuple[str, ...]:
    return tuple(match[0].lower() for match in _TOKEN.finditer(unicodedata.normalize("NFC", text)))


def _known_phrases(question: str, profiles: Mapping[str, Profile]) -> dict[tuple[str, ...], Piece]:
    lowered = unicodedata.normalize("NFC", question).lower()
    known: dict[tuple[str, ...], Piece] = defaultdict(lambda: Piece(()))
    for column in [column for profile in profiles.values() for column in profile.columns]:
        for phrase in {_phrase(column.name), _phrase(_CAMEL.sub(" ", column.name).replace("_", " "))}:
            if column.name not in known[phrase].columns:
                known[phrase].columns.append(column.name)
        for value in column.values if column.type == "text" else ():
            # Most cells are nowhere in the question, and a bare symbol is no mention.
            if isinstance(value, str) and value.strip().lower() in lowered and re.search(r"\w", value):
                cells = known[_phrase(value)].cells
                if (column.name, value) not in cells:
                    cells.append((column.name, value))
    return dict(known)


def _longest_mention(tokens: list[Piece], known: dict[tuple[str, ...], Piece]) -> tuple[Piece, int]:
    first = tokens[0]
    if first.quoted:
        found = known.get(_phrase(first.text), Piece(()))
        first.columns = [first.text] if first.text in found.columns else found.columns
        first.cells = [cell for cell in found.cells if cell[1] == first.text]
        return first, 1
    for length in range(len(tokens), 0, -1):
        if any(token.quoted for token in tokens[:length]):
            continue
        words = tuple(token.words[0] for token in tokens[:length])
        *head, last = (word.lower() for word in words)
        for ending in (last, *singulars(last)):
            if mention := known.get((*head, ending)):
                return Piece(words, False, ending != last, mention.columns, mention.cells), length
    return first, 1


def singulars(word: str) -> list[str]:
    endings = (("ies", "y"), ("es", ""), ("s", ""))
    return [
        word[: -len(end)] + stem for end, stem in endings if word.endswith(end) and len(word) > len(end) + 2
    ]


def _number(word: str, english: bool) -> int | float | None:
    """None where readers would disagree, as for 1.500 in a language with a decimal comma."""
    if word in _NUMBER_WORDS:
        return _NUMBER_WORDS.index(word) + 2 if english else None
    word = word.replace("−", "-")
    if re.fullmatch(r"-?[1-9]\d{0,2}([.,]\d{3})+(\.\d+)?", word):
        if not english:
            return None
        word = word.replace(",", "")
    if re.fullmatch(r"-?(0|[1-9]\d{0,17})", word):
        return int(word)
    return float(word) if re.fullmatch(r"-?(0|[1-9]\d{0,17})?\.\d+", word) else None
