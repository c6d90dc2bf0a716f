"""Ties the columns, cells and numbers of a question to the parameters that they set."""

from collections.abc import Mapping, Sequence

from pydantic import BaseModel

from toolkiln.pipeline.reuse.wording import is_ranked_by
from toolkiln.question.tokens import Piece
from toolkiln.toolcode.columns import family
from toolkiln.toolcode.liftable import DECIMAL_WORDS
from toolkiln.toolcode.syntax import is_number, items_of
from toolkiln.tools.data import Profile
from toolkiln.tools.tool import Parameter


class Slot(BaseModel):
    """One changeable part of a question, as it was first asked. Holds nothing that the question did not."""

    text: str
    quoted: bool = False
    is_column: bool = False
    holders: int = 0  # How many columns have it as a cell.
    targets: list[tuple[str, int]] = []  # Each parameter, and place in its list, with this default.
    column_type: str = ""
    ranked_by: bool = False  # The question says outright that this column decides an order.


def bind_slots(
    pieces: list[Piece], parameters: Sequence[Parameter], profiles: Mapping[str, Profile]
) -> list[Slot]:
    slots = []
    for index, piece in enumerate(pieces):
        if not piece.is_slot:
            continue
        rounds = any(later.text in DECIMAL_WORDS for later in pieces[index + 1 : index + 2])
        slot = Slot(
            text=piece.text, quoted=piece.quoted, is_column=bool(piece.columns), holders=len(piece.cells)
        )
        slot.ranked_by = slot.is_column and is_ranked_by(pieces, index)
        for parameter in parameters:
            for place, value in enumerate(items_of(parameter.default)):
                if not piece.names(value) or (is_number(value) and rounds != (parameter.name == "decimals")):
                    continue
                slot.targets.append((parameter.name, place))
                if parameter.role == "column" and (column := profiles[parameter.table].column(value)):
                    slot.column_type = family(column)
        slots.append(slot)
    return slots
