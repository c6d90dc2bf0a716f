"""Works out the arguments that make a tool answer its question with other columns or values."""

import copy
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

from toolkiln.pipeline.reuse.governing import Governing
from toolkiln.pipeline.reuse.slots import Slot
from toolkiln.pipeline.reuse.wording import OPERATION_WORDS
from toolkiln.question.tokens import ISO_DATE, Piece, split_words
from toolkiln.toolcode.columns import family
from toolkiln.toolcode.syntax import is_number, items_of
from toolkiln.tools.data import Column, Profile
from toolkiln.tools.tool import Parameter, ToolVersion

_MOST_GROUPS = 20


def changed_arguments(
    tool: ToolVersion,
    question: str,
    slots: Sequence[Slot],
    pieces: Sequence[Piece],
    profiles: Mapping[str, Profile],
) -> dict[str, Any] | None:
    """The arguments that differ from the defaults, or None when a change is in any doubt."""
    parameters = {parameter.name: parameter for parameter in tool.parameters}
    if len(slots) != len(pieces) or any(name not in parameters for slot in slots for name, _ in slot.targets):
        return None
    pairs = list(zip(slots, pieces, strict=True))
    changed = [(slot, piece) for slot, piece in pairs if not _is_same(slot, piece, parameters)]
    if not changed:
        return {}
    if any(len(slot.targets) != 1 or _is_operation(slot, piece) for slot, piece in changed):
        return None
    governing = Governing(tool, question, slots, profiles)
    values = {name: copy.deepcopy(parameter.default) for name, parameter in parameters.items()}
    # Columns first, since a category is looked up in its new column.
    for slot, piece in sorted(changed, key=lambda pair: parameters[pair[0].targets[0][0]].role != "column"):
        name, place = slot.targets[0]
        parameter = parameters[name]
        mentions = [other for held, other in pairs if (name, place) in held.targets]
        old = items_of(parameter.default)[place]
        if any(other.text != piece.text for other in mentions) or not governing.governs(
            parameter, old, len(mentions)
        ):
            return None
        kinds = {use.kind for use in governing.uses(name)} - {"label"}
        if parameter.role == "column":
            # "Charges per child" is a ratio, though "charges per region" is a grouping.
            only_groups = kinds == {"group"} and "per" not in split_words(question)
            new: Any = _new_column(slot, piece, parameter, profiles, only_groups)
        elif is_number(old):
            new = _new_number(piece, parameter, old, kinds)
        else:
            new = _new_text(slot, piece, old, column_of(parameter, values, profiles), pieces)
        if new is None or (parameter.choices is not None and new not in parameter.choices):
            return None
        if isinstance(values[name], list):
            values[name][place] = new
        else:
            values[name] = new
    if _repeats(tool, values) > _repeats(tool, {name: item.default for name, item in parameters.items()}):
        return None
    return {name: value for name, value in values.items() if value != parameters[name].default}


def _is_same(slot: Slot, piece: Piece, parameters: Mapping[str, Parameter]) -> bool:
    defaults = [items_of(parameters[name].default)[place] for name, place in slot.targets]
    readings = [*piece.columns, *(cell for _, cell in piece.cells)]
    respelled = readings and any(isinstance(value, str) and value not in readings for value in defaults)
    same_text = slot.text == piece.text or (
        bool(defaults) and all(value in piece.columns for value in defaults)
    )
    return same_text and slot.is_column == bool(piece.columns) and not respelled


def _is_operation(slot: Slot, piece: Piece) -> bool:
    """A table may have a column called "max", yet the question may mean the operation."""
    return any(not side.quoted and side.text in OPERATION_WORDS for side in (slot, piece))


def _new_column(
    slot: Slot, piece: Piece, parameter: Parameter, profiles: Mapping[str, Profile], only_groups: bool
) -> str | None:
    names = (
        piece.columns if len(piece.columns) < 2 else [name for name in piece.columns if name == piece.text]
    )
    holders = [profile for profile in profiles.values() if names and profile.column(names[0])]
    column = profiles[parameter.table].column(names[0]) if len(names) == len(holders) == 1 else None
    if column is None or piece.cells or not slot.is_column:
        return None
    few = column.type != "number" and column.distinct is not None and column.distinct <= _MOST_GROUPS
    return column.name if family(column) == slot.column_type or (only_groups and few) else None


def _new_number(piece: Piece, parameter: Parameter, old: float, kinds: set[Any]) -> int | float | None:
    new = piece.number
    if new is None or piece.columns:
        return None
    if "integer" in (parameter.type, parameter.item_type) and not isinstance(new, int):
        return None
    if kinds & {"count", "decimals"} and (not isinstance(new, int) or new < ("count" in kinds)):
        return None
    # A quantile of 0.9 cannot become 90, nor a divisor zero.
    if "amount" in kinds and ((0 < old < 1) != (0 < new < 1) or not new):
        return None
    return new


def _new_text(
    slot: Slot, piece: Piece, old: Any, column: Column | None, pieces: Sequence[Piece]
) -> str | None:
    if ISO_DATE.fullmatch(str(old)) and ISO_DATE.fullmatch(piece.text):
        try:
            return date.fromisoformat(piece.text).isoformat()
        except ValueError:
            return None
    if column is None or piece.columns:
        return None
    # "Georgia" may be a state or a country, unless the question names the column.
    named = any(column.name in other.columns for other in pieces)
    if len({holder for holder, _ in piece.cells}) > max(slot.holders, 1) and not named:
        return None
    cells = [cell for holder, cell in piece.cells if holder == column.name]
    cells = cells if len(cells) < 2 else [cell for cell in cells if cell == piece.text]
    return cells[0] if cells else None


def column_of(
    parameter: Parameter, values: Mapping[str, Any], profiles: Mapping[str, Profile]
) -> Column | None:
    """The column that a category parameter picks from."""
    name = values.get(parameter.of_parameter) if parameter.of_parameter else parameter.of_column
    return profiles[parameter.table].column(name) if isinstance(name, str) else None


def _repeats(tool: ToolVersion, values: Mapping[str, Any]) -> int:
    """Code written for two columns, or two groups, may not work with the same one twice."""
    names = [column.name for column in tool.contract]
    for parameter in tool.parameters:
        owner = parameter.of_parameter or parameter.of_column or ""
        if parameter.role != "other":
            names += [f"{owner}:{item}" if owner else str(item) for item in items_of(values[parameter.name])]
    return len(names) - len(set(names))
