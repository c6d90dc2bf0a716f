"""Links the words of a question to a table's columns and cells, for prompts and for confirmation."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from toolkiln.question.tokens import Piece, read_question
from toolkiln.question.words import STOP_WORDS, stem, words_of
from toolkiln.tools.data import Column, Profile, columns_by_name
from toolkiln.wording import word_set

# These describe a calculation as often as they name a column or a cell.
AMBIGUOUS_WORDS = STOP_WORDS | word_set(
    "mean median average total sum count number value values min max minimum maximum std range data dataset "
    "table row rows column columns result results answer test index group groups rate ratio percent "
    "percentage top first last true false normal high low missing null nan unknown change difference type "
    "format method score level standard error time two one sample positive negative linear correlation "
    "model unique open new"
)


@dataclass(frozen=True)
class LinkedQuestion:
    text: str
    profiles: Mapping[str, Profile]
    pieces: list[Piece]  # A piece has columns or cells, never both, and only if it clearly names them.

    @property
    def columns(self) -> dict[str, Column]:
        return columns_by_name(self.profiles)

    @property
    def named_columns(self) -> list[str]:
        return list(dict.fromkeys(name for piece in self.pieces for name in piece.columns))

    @property
    def named_cells(self) -> list[tuple[str, str]]:
        """Pairs of a column and one of its values."""
        return list(dict.fromkeys(cell for piece in self.pieces for cell in piece.cells))

    @property
    def mentioned_columns(self) -> list[str]:
        """The columns that are named, and those that hold a named cell."""
        return list(dict.fromkeys([*self.named_columns, *(name for name, _ in self.named_cells)]))

    def relevance(self) -> dict[str, float]:
        """1 for a mentioned column; for another, the share of its name's words that are in the question."""
        asked = set(map(stem, words_of(self.text)))
        shares = {}
        for name in self.columns:
            parts = [stem(word) for word in words_of(name) if word not in STOP_WORDS]
            if shared := sum(part in asked for part in parts):
                shares[name] = shared / len(parts)
        return shares | dict.fromkeys(self.mentioned_columns, 1.0)

    def unnamed(self, columns: Iterable[str]) -> list[str]:
        """Those of `columns` that the question does not name. A column in several tables is a join key."""
        relevance = self.relevance()
        return [
            name
            for name in columns
            if relevance.get(name) != 1
            and sum(name in profile.names for profile in self.profiles.values()) < 2
        ]

    def guessed(self, used: Sequence[str]) -> list[str]:
        """The columns in `used` that may stand in for something that the table lacks.

        Right code often needs these unasked: the only date column and, beside a named column, a 0/1 flag
        or the rows' names.
        """
        unnamed = [name for name in self.unnamed(used) if not self._abbreviates_words(name)]
        dates = [name for name, column in self.columns.items() if column.type == "date"]
        implied = dates if len(dates) == 1 else []
        if len(unnamed) < len(used):
            implied += [
                column.name
                for profile in self.profiles.values()
                for column in profile.columns
                if column.distinct == (profile.rows if column.type == "text" else 2)
            ]
        return [name for name in unnamed if name not in implied]

    def _abbreviates_words(self, column: str) -> bool:
        """Whether each part of the name starts a word of the question, as "pop" starts "population"."""
        asked, parts = words_of(self.text), words_of(column)
        return bool(parts) and all(
            any(word == part or (len(part) > 2 and word.startswith(part)) for word in asked) for part in parts
        )


def link_question(question: str, profiles: Mapping[str, Profile]) -> LinkedQuestion:
    pieces = read_question(question, profiles)
    for position, piece in enumerate(pieces):
        if not _is_clear_mention(piece, starts_question=position == 0):
            piece.columns, piece.cells = [], []
        elif piece.columns:
            piece.cells = []
    return LinkedQuestion(question, profiles, pieces)


def _is_clear_mention(piece: Piece, starts_question: bool) -> bool:
    """Whether the words surely name a column or cell. "The number of orders" does not name `number`."""
    if piece.quoted:
        return True
    written = " ".join(piece.words)
    if not any(letter.isalpha() for letter in written):
        return False
    too_short = len(written) <= 2 and written.isascii()
    if not too_short and not AMBIGUOUS_WORDS.issuperset(words_of(written)):
        return True
    # An ambiguous word counts if it is written as the table writes it, and prose would not write it so.
    spellings = [*piece.columns, *(value for _, value in piece.cells)]
    return written in spellings and ("_" in written or not (written.islower() or starts_question))
