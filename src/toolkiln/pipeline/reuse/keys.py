"""The keys under which a tool is stored and found: its question, as a template and in canonical wording.

Two questions are paraphrases only if their canonical wordings are equal. So every word that is not listed
here must be the same and in the same place, which holds for any language; the lists themselves are English.

Keys are stored. A change to a list or a pattern here changes them, and so needs a new `_VERSION`: a key of
another version is never matched, which costs one generation.
"""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import BaseModel

from toolkiln.question.tokens import ISO_DATE, Piece, is_english, read_question
from toolkiln.toolcode.contract import type_family
from toolkiln.toolcode.parameterise import is_decimal_places
from toolkiln.toolcode.syntax import is_number, items_of
from toolkiln.tools.data import Profile
from toolkiln.tools.tool import Parameter
from toolkiln.wording import word_set

_VERSION = 1
MAX_QUESTION_CHARACTERS = 5_000

_EXTREMES = word_set(
    "ascending best biggest bottom descending fewest greatest highest largest least longest lowest max "
    "maximum min minimum most order ordered range rank ranked shortest smallest sort sorted top worst"
)
_AGGREGATES = word_set("average avg common count frequent mean median number overall sum total")
OPERATION_WORDS = _EXTREMES | _AGGREGATES | word_set(
    "above after all and any before below each every first last mode none not or other over per std "
    "under variance"
)  # fmt: skip
_NOT_SUPERLATIVES = word_set("forest interest request rest test west")

# A slot reads as ⟨c0⟩ (column), ⟨q0⟩ (numeric column), ⟨n0⟩ (number) or ⟨v0⟩ (other value), with its index.
_COLUMN = r"⟨[cq]\d+s?⟩"
_SLOT = r"⟨\w+⟩"
_IS = r"(?:(?:is|are) )?"
_COMPARED = rf"(?= {_COLUMN} (?:OVER|UNDER|ATLEAST|ATMOST|IS))"
_PLAIN_AGGREGATE = rf"(?:MEAN|SUM|median|STD|MAX|MIN) {_COLUMN}"
_NUMBER = r"(?= ⟨n)"
_MEASURE = r"(?= (?:of )?(?:⟨q|MEAN|SUM|COUNT|median))"
_REWRITES = [
    (re.compile(rf"(?<!\S)(?:{pattern})(?!\S)"), replacement)
    for pattern, replacement in (
        (r"(?:, )?please(?: ,)?|the", ""),
        (r"^(?:can|could|would) you|^i (?:want|need|would like|' d like) to (?:know|see)", ""),
        (r"^(?:(?:tell|give|show|get) me|find(?: out)?|work out|get|show)", ""),
        (r"^(?:calculate|compute|determine)", ""),
        (r"^(?:what|which) (?:is|are|was|were|' s)", ""),
        (r"^which", "what"),
        (r"(?:in|of|from|across) (?:this |my )?(?:data set|dataset|data|table|file)(?: ,)?(?! ⟨)", ""),
        (r"(?:are|is) there$", ""),
        (rf"(?:column|field) (?={_COLUMN})({_COLUMN})", r"\1"),
        (rf"({_COLUMN}) (?:column|field)", r"\1"),
        (r"records|entries", "rows"),
        (r"persons|individuals", "people"),
        # Of a column, a "count" may be of its cells and a "total number" their sum.
        (r"^how many|^number of|^(?:(?:total|count) number of|count(?: of)?)(?= rows| people)", "COUNT"),
        (r"(?:arithmetic mean|average|mean|avg)(?: value of| of)?", "MEAN"),
        (r"(?:sum|total)(?: of)?(?= ⟨q)", "SUM"),
        (r"median(?: value of| of)?", "median"),
        (r"(?:standard deviation|std dev|stdev|std)(?: of)?", "STD"),
        (rf"(?:maximum|max|highest|largest|greatest|biggest){_MEASURE}(?: of)?", "MAX"),
        (rf"(?:minimum|min|lowest|smallest){_MEASURE}(?: of)?", "MIN"),
        (r"most (?:common|frequent)", "COMMONEST"),
        (r"distinct", "unique"),
        (r"percent(?= of)", "percentage"),
        (r"versus|vs(?: \.)?", "VS"),
        (r"(?:plot|draw|make|create)(?: an?)?(?= (?:histogram|scatter|bar|box|pie|line|heatmap))", ""),
        (r"^an?(?= (?:histogram|scatter|bar|box|pie|line|heatmap))", ""),
        (r"(bar|pie|line|scatter|box) (?:chart|graph|plot)", r"\1 PLOT"),
        (rf"{_IS}(?:at least|(?:greater|more) than or equal to|>=|≥){_NUMBER}", "ATLEAST"),
        (rf"{_IS}(?:at most|less than or equal to|<=|≤){_NUMBER}", "ATMOST"),
        (rf"(?<=⟩ ){_IS}(?:above|over|exceeds|exceeding|(?:greater|more|higher) than|>){_NUMBER}", "OVER"),
        (rf"(?<=⟩ ){_IS}(?:below|under|(?:less|lower) than|<){_NUMBER}", "UNDER"),
        (r"(?<=⟩ )(?:is equal to|equal to|equals|is|==|=)(?= ⟨[nv])", "IS"),
        (rf"(?:(?:who|that) )?(?:have|has|having|with|where|whose)(?: an?)?{_COMPARED}", "WHERE"),
        (r"(?:(?:grouped|broken down) by|(?:for|in|within) each)(?= ⟨c)", "BY"),
        # Not elsewhere: "top 5 by grade" is not the top 5 of each grade. "Per" may ask for a ratio.
        (rf"^({_PLAIN_AGGREGATE}|COUNT \w+) by(?= ⟨c)", r"\1 BY"),
        (r"(?:in|for|among)(?= ⟨v)", "IN"),
        (rf"correlation (?:of|between) ({_COLUMN}) (?:and|with) ({_COLUMN})", r"correlation \1 \2"),
        # A leading clause that only groups or filters means the same at the end of a plain aggregate.
        (rf"^((?:BY|IN) {_SLOT}) (?:, )?(?:what (?:is|are|was|were|' s) )?({_PLAIN_AGGREGATE})$", r"\2 \1"),
    )
]  # fmt: skip


class Slot(BaseModel):
    """A column, cell or number in a stored question. It holds no data that the question does not."""

    text: str
    quoted: bool = False
    is_column: bool = False
    holders: int = 0  # How many columns have it as a cell.
    targets: list[tuple[str, int]] = []  # Each parameter, and place in its list, with this default.
    column_type: str = ""
    ranked_by: bool = False  # The question says outright that this column decides an order.


def question_keys(
    question: str, parameters: Sequence[Parameter], profiles: Mapping[str, Profile]
) -> list[str]:
    """Three keys to look up, and one that records which words of the question set which parameters."""
    if len(question) > MAX_QUESTION_CHARACTERS or not (pieces := read_question(question, profiles)):
        return []
    template, paraphrase = template_key(pieces, profiles), paraphrase_key(pieces, profiles)
    record = {
        template: list(range(sum(piece.is_slot for piece in pieces))),
        paraphrase: canonical_words(pieces, profiles)[1],
    }
    slots = [slot.model_dump(exclude_defaults=True) for slot in _bind_slots(pieces, parameters, profiles)]
    return [exact_key(pieces, profiles), template, paraphrase, _key("asked", question, record, slots)]


def recorded_slots(keys: Sequence[str], lookup: str) -> list[tuple[str, list[Slot]]]:
    """The questions that a tool answered under the key `lookup`, each with its slots in that key's order."""
    prefix = f"asked{_VERSION}:"
    found = []
    for key in keys:
        if key.startswith(prefix):
            try:
                question, orders, slots = json.loads(key.removeprefix(prefix))
                found.append((str(question), [Slot.model_validate(slots[index]) for index in orders[lookup]]))
            except (ValueError, LookupError, TypeError):
                continue  # Recorded under another key, or damaged.
    return found


def _key(kind: str, *content: Any) -> str:
    return f"{kind}{_VERSION}:" + json.dumps(content, ensure_ascii=False, separators=(",", ":"))


def exact_key(pieces: list[Piece], profiles: Mapping[str, Profile]) -> str:
    """The key of the question as written, with the columns that it names, which depend on the file."""
    words = [f'"{piece.text}"' if piece.quoted else piece.text for piece in pieces]
    columns = sorted({name.lower() for piece in pieces for name in piece.columns})
    return _key("same", sorted(profiles), " ".join(words), columns)


def template_key(pieces: list[Piece], profiles: Mapping[str, Profile]) -> str:
    return _key("shape", sorted(profiles), " ".join(_template_words(pieces)))


def paraphrase_key(pieces: list[Piece], profiles: Mapping[str, Profile]) -> str:
    return _key("meaning", sorted(profiles), " ".join(canonical_words(pieces, profiles)[0]))


def _template_words(pieces: list[Piece]) -> list[str]:
    """The question with a blank for each column, cell and number."""
    return [("⟨s⟩" if piece.plural else "⟨⟩") if piece.is_slot else piece.text for piece in pieces]


def canonical_words(pieces: list[Piece], profiles: Mapping[str, Profile]) -> tuple[list[str], list[int]]:
    """The template in canonical wording, and the order in which it holds the question's slots."""
    slots = [piece for piece in pieces if piece.is_slot]
    if not is_english(pieces) or any(piece.text in "⟨⟩" for piece in pieces):
        return _template_words(pieces), list(range(len(slots)))
    measures = {column.name for profile in profiles.values() for column in profile.columns if column.numeric}
    marks = iter(_mark(piece, index, measures) for index, piece in enumerate(slots))
    text = " ".join(next(marks) if piece.is_slot else piece.text for piece in pieces)
    for pattern, replacement in _REWRITES:
        text = " ".join(pattern.sub(replacement, text).split())
    order = [int(index) for index in re.findall(r"⟨[a-z](\d+)", text)]
    return re.sub(r"⟨[a-z]\d+", "⟨", text).split(), order


def _mark(piece: Piece, index: int, measures: set[str]) -> str:
    if piece.columns:
        kind = "q" if piece.columns[0] in measures else "c"
    else:
        kind = "n" if piece.number is not None or ISO_DATE.fullmatch(piece.text) else "v"
    return f"⟨{kind}{index}{'s' * piece.plural}⟩"


def _bind_slots(
    pieces: list[Piece], parameters: Sequence[Parameter], profiles: Mapping[str, Profile]
) -> list[Slot]:
    """The question's slots, each with the parameters whose default it names."""
    slots = []
    for index, piece in enumerate(pieces):
        if not piece.is_slot:
            continue
        rounds = is_decimal_places(pieces, index)
        slot = Slot(
            text=piece.text, quoted=piece.quoted, is_column=bool(piece.columns), holders=len(piece.cells)
        )
        slot.ranked_by = slot.is_column and _is_ranked_by(pieces, index)
        for parameter in parameters:
            for place, value in enumerate(items_of(parameter.default)):
                if not piece.names(value) or (is_number(value) and rounds != (parameter.name == "decimals")):
                    continue
                slot.targets.append((parameter.name, place))
                if parameter.role == "column" and (column := profiles[parameter.table].column(value)):
                    slot.column_type = type_family(column)
        slots.append(slot)
    return slots


def _is_ranked_by(pieces: list[Piece], index: int) -> bool:
    """Whether the column is what is ranked, as in "top 5 by age" but not in "age of the oldest"."""
    words = [piece.text for piece in pieces]
    if any(word.endswith("est") and word not in _EXTREMES | _NOT_SUPERLATIVES for word in words):
        return False
    before = [word for word in words[:index] if word not in ("the", "of", "value", "values", *_AGGREGATES)]
    while before and before[-1].isdigit():
        before.pop()
    return bool(before) and (
        before[-1] in _EXTREMES or (before[-1] == "by" and not _EXTREMES.isdisjoint(before))
    )
