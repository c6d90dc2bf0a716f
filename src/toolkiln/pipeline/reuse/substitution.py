"""Finds the arguments that make a tool answer its question with other columns or values.

A value is substituted only if the source shows that its parameter controls all that the old value stood for.
"""

import ast
import copy
import math
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

from toolkiln.pipeline.reuse.keys import OPERATION_WORDS, Slot
from toolkiln.question.tokens import ISO_DATE, Piece, singulars, split_words
from toolkiln.running.arguments import category_column
from toolkiln.toolcode.contract import type_family
from toolkiln.toolcode.labels import NEUTRAL_WORDS, find_spelling, is_conditional_label, label_nodes
from toolkiln.toolcode.language import parse_tool
from toolkiln.toolcode.parsed import ParsedTool
from toolkiln.toolcode.syntax import called_name, is_number, items_of
from toolkiln.toolcode.uses import Kind, Use, comparisons, kinds_of, use_of, uses_of
from toolkiln.tools.data import Column, Profile
from toolkiln.tools.tool import Parameter, ToolVersion
from toolkiln.wording import word_set

_MOST_GROUPS = 20
_RANKING = word_set("argmax argmin argsort idxmax idxmin max min nlargest nsmallest rank sort_values sorted")
_CELL_EDITS = word_set("extract fillna map removeprefix removesuffix replace rstrip split strip")
# Numbers of textbook formulas, which suit one column as well as another.
_STATISTICAL = (0, 1, -1, 2, 3, 100, 0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 1.5, 1.96, 25, 75)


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
    parsed = parse_tool(tool.source, profiles, tool.language)
    source = _SourceCheck(parsed, question, slots)
    values = {name: copy.deepcopy(parameter.default) for name, parameter in parameters.items()}
    # Columns first, since a category is looked up in its new column.
    for slot, piece in sorted(changed, key=lambda pair: parameters[pair[0].targets[0][0]].role != "column"):
        name, place = slot.targets[0]
        parameter = parameters[name]
        mentions = [other for held, other in pairs if (name, place) in held.targets]
        old = items_of(parameter.default)[place]
        consistent = all(other.text == piece.text for other in mentions)
        if not consistent or not source.allows_change(parameter, old, len(mentions)):
            return None
        kinds = kinds_of(parsed, name)
        if parameter.role == "column":
            # "Charges per child" is a ratio, though "charges per region" is a grouping.
            only_groups = kinds == {"group"} and "per" not in split_words(question)
            new: Any = _new_column(slot, piece, parameter, profiles, only_groups)
        elif is_number(old):
            new = _new_number(piece, parameter, old, kinds)
        else:
            new = _new_text(slot, piece, old, category_column(tool, parameter, values, profiles), pieces)
        if new is None or (parameter.choices is not None and new not in parameter.choices):
            return None
        if isinstance(values[name], list):
            values[name][place] = new
        else:
            values[name] = new
    if _count_duplicates(tool, values) > _count_duplicates(
        tool, {name: item.default for name, item in parameters.items()}
    ):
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
    """Whether either word may mean an operation, such as "max", although a column has that name."""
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
    return column.name if type_family(column) == slot.column_type or (only_groups and few) else None


def _new_number(piece: Piece, parameter: Parameter, old: float, kinds: set[Kind]) -> int | float | None:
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


def _count_duplicates(tool: ToolVersion, values: Mapping[str, Any]) -> int:
    """How many columns or categories occur twice. Code written for two may not work with one twice."""
    names = [column.name for column in tool.contract]
    for parameter in tool.parameters:
        owner = parameter.of_parameter or parameter.of_column or ""
        if parameter.role != "other":
            names += [f"{owner}:{item}" if owner else str(item) for item in items_of(values[parameter.name])]
    return len(names) - len(set(names))


class _SourceCheck:
    """Checks that nothing else in a tool's source depends on a parameter's old value."""

    def __init__(self, parsed: ParsedTool, question: str, slots: Sequence[Slot]) -> None:
        self._parsed = parsed
        self._slots = slots
        self._words = set(split_words(question))
        # What no argument will change: literals, and the defaults that no word of the question sets.
        self._fixed: list[tuple[Any, Use]] = [
            (value, use)
            for node, value in parsed.constants
            if (use := use_of(parsed, node)).kind not in ("style", "decimals")
            and not any(is_conditional_label(parsed, outer) for outer in parsed.ancestors(node))
        ]
        self._fixed += [
            (value, use)
            for name, default in parsed.defaults.items()
            for place, value in enumerate(items_of(default))
            if not any((name, place) in slot.targets for slot in slots)
            for use in uses_of(parsed, name)
        ]
        self._fixed += [
            (node.attr, Use("column"))
            for node in parsed.nodes
            if isinstance(node, ast.Attribute) and self._is_not_called(node)
        ]
        self._fixed += [
            (text, Use("label")) for node, text in label_nodes(parsed) if isinstance(node, ast.keyword)
        ]
        self._fixed += [(text, Use("label")) for text in parsed.sql_labels]
        self._fixed += [
            (item.value, item.use)
            for item in parsed.sql_values
            if item.parameter is None and item.use.kind not in ("style", "decimals")
        ]

    def _is_not_called(self, node: ast.Attribute) -> bool:
        parent = self._parsed.parents[node]
        return not (isinstance(parent, ast.Call) and parent.func is node)

    def allows_change(self, parameter: Parameter, old: Any, mentions: int) -> bool:
        """`mentions` is how often the question names the old value."""
        kinds = kinds_of(self._parsed, parameter.name)
        reassigned = self._parsed.times_assigned(parameter.name)
        if not kinds or reassigned or "formula" in kinds or not self._labels_stay_true():
            return False
        if any(isinstance(value, str) and find_spelling(value, old) for value, _ in self._fixed):
            return False
        if self._parsed.language == "sql" and (parameter.role == "column" or not self._parsed.is_all_read):
            return False  # A query's names are fixed, and one that was not read may hold the old value.
        if parameter.role == "column":
            return self._allows_column(parameter.name, mentions)
        if is_number(old):
            return mentions == 1 and self._allows_number(parameter.name, old, kinds)
        return mentions == 1 and self._allows_value(parameter.name)

    def _labels_stay_true(self) -> bool:
        """Whether the labels hold after the change. An unknown word, as "seniors", may describe the value."""
        columns = {
            word
            for value, use in self._fixed
            if isinstance(value, str) and use.kind in ("column", "group")
            for word in split_words(value)
        }
        columns |= {word for name in self._parsed.sql_columns for word in split_words(name)}
        labels = [*(text for _, text in label_nodes(self._parsed)), *self._parsed.sql_labels]
        known = (
            NEUTRAL_WORDS | self._words | columns | {stem for word in self._words for stem in singulars(word)}
        )
        return all(
            not known.isdisjoint([word, *singulars(word)]) for text in labels for word in split_words(text)
        )

    def _allows_number(self, name: str, old: float, kinds: set[Kind]) -> bool:
        if len(kinds) > 1:
            return False
        # The 1 of `survived == 1` is a code, and a 1 elsewhere in the question a coincidence.
        columns = [column for use in uses_of(self._parsed, name) if (column := self._column_of(use))]
        if old in (0, 1) and not all(self._words.issuperset(split_words(column)) for column in columns):
            return False
        derived = [old, -old, old - 1, old + 1, old / 100, 1 - old / 100, old * 100, 1 - old, 100 - old]
        for value, use in self._fixed:
            if not is_number(value) or (use.kind == "lookup" and "count" not in kinds):
                continue
            harmless = (value in (0, 1, 100) and use.kind != "lookup") or self._in_question(value)
            if not harmless or any(math.isclose(value, other) for other in derived):
                return False
        return True

    def _in_question(self, value: Any) -> bool:
        return any(slot.text == str(value).lower() for slot in self._slots)

    def _allows_value(self, name: str) -> bool:
        """False when the code also names another value of the column, as the opposite of this one."""
        own = {self._column_of(use) for use in uses_of(self._parsed, name)} - {None}
        return not any(
            self._column_of(use) in own or (isinstance(value, str) and self._is_cell(value, use))
            for value, use in self._fixed
        )

    def _is_cell(self, value: str, use: Use) -> bool:
        columns = [column for profile in self._parsed.profiles.values() for column in profile.columns]
        unplaced = use.kind in ("lookup", "other") and any(value in column.values for column in columns)
        return unplaced or bool(ISO_DATE.match(value))

    def _column_of(self, use: Use) -> str | None:
        return None if use.against is None else str(self._parsed.value_of(use.against))

    def _allows_column(self, name: str, mentions: int) -> bool:
        reads = [read for read in self._parsed.reads_of(name) if use_of(self._parsed, read).kind != "label"]
        if any(self._is_column_specific(value, use, reads) for value, use in self._fixed):
            return False
        # In "mean age of those over 40" one word is both the measure and, silently, the filter.
        filters = {use.against for _, use in comparisons(self._parsed)}
        roles = {
            "filter"
            if read in filters
            or any(isinstance(outer, ast.Compare) for outer in self._parsed.ancestors(read))
            else use_of(self._parsed, read).kind == "group"
            for read in reads
        }
        return mentions >= len(roles) and self._order_is_explicit(name)

    def _is_column_specific(self, value: Any, use: Use, reads: list[ast.Name]) -> bool:
        """Whether a constant is a limit, unit or code that the author chose for the old column."""
        if use.against is not None:
            return use.against in reads and value != 0 and not self._in_question(value)
        if is_number(value):
            general = use.kind == "count" or use.word in ("quantile", "q") or value in _STATISTICAL
            return not general and not self._in_question(value)
        return isinstance(value, str) and (use.word in _CELL_EDITS or self._is_cell(value, use))

    def _order_is_explicit(self, name: str) -> bool:
        """False for "age of the oldest", where the column is also what is ranked, without being named so."""
        parsed = self._parsed
        operations = {called_name(node) for node in parsed.nodes}
        operations |= {value for value, use in self._fixed if use.kind == "option"}
        own = [slot for slot in self._slots if any(target == name for target, _ in slot.targets)]
        if _RANKING.isdisjoint(operations) or all(slot.column_type == "text" for slot in own):
            return True
        if any(slot.ranked_by for slot in own):
            return True
        only_groups = kinds_of(parsed, name) <= {"group"}
        ranks = any(
            called_name(outer) in _RANKING
            for read in parsed.reads_of(name)
            for outer in parsed.ancestors(read)
        )
        return only_groups or (not ranks and any(slot.ranked_by and slot.targets for slot in self._slots))
