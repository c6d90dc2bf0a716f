"""The keys under which a tool is stored and found.

Keys are stored, so their form is versioned: a key of another version is never matched, and costs one
generation.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from toolkiln.pipeline.reuse.slots import Slot, bind_slots
from toolkiln.pipeline.reuse.wording import canonical_words, shape_words
from toolkiln.question.tokens import Piece, read_question
from toolkiln.tools.data import Profile
from toolkiln.tools.tool import Parameter

_VERSION = 1
MAX_QUESTION_CHARACTERS = 5_000


def _key(kind: str, *content: Any) -> str:
    return f"{kind}{_VERSION}:" + json.dumps(content, ensure_ascii=False, separators=(",", ":"))


def same_key(pieces: list[Piece], profiles: Mapping[str, Profile]) -> str:
    """Marks the words that are columns: "price" asks something else of a file that has such a column."""
    words = [f'"{piece.text}"' if piece.quoted else piece.text for piece in pieces]
    columns = sorted({name.lower() for piece in pieces for name in piece.columns})
    return _key("same", sorted(profiles), " ".join(words), columns)


def shape_key(pieces: list[Piece], profiles: Mapping[str, Profile]) -> str:
    return _key("shape", sorted(profiles), " ".join(shape_words(pieces)))


def meaning_key(pieces: list[Piece], profiles: Mapping[str, Profile]) -> str:
    return _key("meaning", sorted(profiles), " ".join(canonical_words(pieces, profiles)[0]))


def question_keys(
    question: str, parameters: Sequence[Parameter], profiles: Mapping[str, Profile]
) -> list[str]:
    """Three keys to look up, and one that records which words of the question set which parameters."""
    if len(question) > MAX_QUESTION_CHARACTERS or not (pieces := read_question(question, profiles)):
        return []
    shape, meaning = shape_key(pieces, profiles), meaning_key(pieces, profiles)
    record = {
        shape: list(range(sum(piece.is_slot for piece in pieces))),
        meaning: canonical_words(pieces, profiles)[1],
    }
    slots = [slot.model_dump(exclude_defaults=True) for slot in bind_slots(pieces, parameters, profiles)]
    return [same_key(pieces, profiles), shape, meaning, _key("asked", question, record, slots)]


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
