"""Decides from the source whether one argument changes all that a word of the question stood for."""

import ast
import math
from collections.abc import Mapping, Sequence
from typing import Any

from toolkiln.pipeline.reuse.slots import Slot
from toolkiln.question.tokens import ISO_DATE, singulars, split_words
from toolkiln.toolcode.columns import comparisons
from toolkiln.toolcode.labels import NEUTRAL_WORDS, find_spelling, is_wording_choice, label_nodes
from toolkiln.toolcode.outline import Outline
from toolkiln.toolcode.syntax import called_name, is_number, items_of
from toolkiln.toolcode.uses import Use, use_of
from toolkiln.tools.data import Profile
from toolkiln.tools.tool import Parameter, ToolVersion
from toolkiln.wording import word_set

_RANKING = word_set("argmax argmin argsort idxmax idxmin max min nlargest nsmallest rank sort_values sorted")
_CELL_EDITS = word_set("extract fillna map removeprefix removesuffix replace rstrip split strip")
# Numbers of textbook formulas, which suit one column as well as another.
_STATISTICAL = (0, 1, -1, 2, 3, 100, 0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 1.5, 1.96, 25, 75)


class Governing:
    def __init__(
        self, tool: ToolVersion, question: str, slots: Sequence[Slot], profiles: Mapping[str, Profile]
    ) -> None:
        self._outline = outline = Outline(tool.source, profiles)
        self._slots = slots
        self._words = set(split_words(question))
        # All that stays as it is: literals, and the defaults that no word of the question sets.
        self._fixed: list[tuple[Any, Use]] = [
            (value, use)
            for node, value in outline.constants
            if (use := use_of(outline, node)).kind not in ("style", "decimals")
            and not any(is_wording_choice(outline, outer) for outer in outline.ancestors(node))
        ]
        self._fixed += [
            (value, use)
            for name, default in outline.defaults.items()
            for place, value in enumerate(items_of(default))
            if not any((name, place) in slot.targets for slot in slots)
            for use in self.uses(name)
        ]
        self._fixed += [
            (node.attr, Use("column"))
            for node in outline.nodes
            if isinstance(node, ast.Attribute) and self._may_be_data(node)
        ]
        self._fixed += [
            (text, Use("label")) for node, text in label_nodes(outline) if isinstance(node, ast.keyword)
        ]

    def _may_be_data(self, node: ast.Attribute) -> bool:
        parent = self._outline.parents[node]
        return not (isinstance(parent, ast.Call) and parent.func is node)

    def uses(self, name: str) -> list[Use]:
        return [use_of(self._outline, read) for read in self._outline.reads_of(name)]

    def governs(self, parameter: Parameter, old: Any, mentions: int) -> bool:
        kinds = {use.kind for use in self.uses(parameter.name)} - {"label"}
        stored = any(
            isinstance(node, ast.Name) and node.id == parameter.name and not isinstance(node.ctx, ast.Load)
            for node in self._outline.nodes
        )
        if not kinds or stored or "formula" in kinds or not self._labels_stay_true():
            return False
        if any(isinstance(value, str) and find_spelling(value, old) for value, _ in self._fixed):
            return False
        if parameter.role == "column":
            return self._governs_column(parameter.name, mentions)
        if is_number(old):
            return mentions == 1 and self._governs_number(parameter.name, old, kinds)
        return mentions == 1 and self._governs_value(parameter.name)

    def _labels_stay_true(self) -> bool:
        """A label in words of its own, such as "seniors", may describe the very value that changes."""
        columns = {
            word
            for value, use in self._fixed
            if isinstance(value, str) and use.kind in ("column", "group")
            for word in split_words(value)
        }
        known = (
            NEUTRAL_WORDS | self._words | columns | {stem for word in self._words for stem in singulars(word)}
        )
        return all(
            not known.isdisjoint([word, *singulars(word)])
            for _, text in label_nodes(self._outline)
            for word in split_words(text)
        )

    def _governs_number(self, name: str, old: float, kinds: set[Any]) -> bool:
        if len(kinds) > 1:
            return False
        # The 1 of `survived == 1` is a code, and a 1 elsewhere in the question a coincidence.
        columns = [column for use in self.uses(name) if (column := self._column_of(use))]
        if old in (0, 1) and not all(self._words.issuperset(split_words(column)) for column in columns):
            return False
        derived = [old, -old, old - 1, old + 1, old / 100, 1 - old / 100, old * 100, 1 - old, 100 - old]
        for value, use in self._fixed:
            if not is_number(value) or (use.kind == "lookup" and "count" not in kinds):
                continue
            harmless = (value in (0, 1, 100) and use.kind != "lookup") or self._is_spelled(value)
            if not harmless or any(math.isclose(value, other) for other in derived):
                return False
        return True

    def _is_spelled(self, value: Any) -> bool:
        return any(slot.text == str(value).lower() for slot in self._slots)

    def _governs_value(self, name: str) -> bool:
        """False when the code also names another value of the column, as the opposite of this one."""
        own = {self._column_of(use) for use in self.uses(name)} - {None}
        return not any(
            self._column_of(use) in own or (isinstance(value, str) and self._is_cell(value, use))
            for value, use in self._fixed
        )

    def _is_cell(self, value: str, use: Use) -> bool:
        columns = [column for profile in self._outline.profiles.values() for column in profile.columns]
        unplaced = use.kind in ("lookup", "other") and any(value in column.values for column in columns)
        return unplaced or bool(ISO_DATE.match(value))

    def _column_of(self, use: Use) -> str | None:
        return None if use.against is None else str(self._outline.value_of(use.against))

    def _governs_column(self, name: str, mentions: int) -> bool:
        reads = [read for read in self._outline.reads_of(name) if use_of(self._outline, read).kind != "label"]
        if any(self._suits_one_column(value, use, reads) for value, use in self._fixed):
            return False
        # In "mean age of those over 40" one word is both the measure and, silently, the filter.
        filters = {use.against for _, use in comparisons(self._outline)}
        roles = {
            "filter"
            if read in filters
            or any(isinstance(outer, ast.Compare) for outer in self._outline.ancestors(read))
            else use_of(self._outline, read).kind == "group"
            for read in reads
        }
        return mentions >= len(roles) and self._order_is_explicit(name)

    def _suits_one_column(self, value: Any, use: Use, reads: list[ast.Name]) -> bool:
        """Limits, units and codes that the question left to the author were chosen for the old column."""
        if use.against is not None:
            return use.against in reads and value != 0 and not self._is_spelled(value)
        if is_number(value):
            general = use.kind == "count" or use.word in ("quantile", "q") or value in _STATISTICAL
            return not general and not self._is_spelled(value)
        return isinstance(value, str) and (use.word in _CELL_EDITS or self._is_cell(value, use))

    def _order_is_explicit(self, name: str) -> bool:
        """In "age of the oldest" the column also stands, silently, for what is ranked."""
        outline = self._outline
        operations = {called_name(node) for node in outline.nodes}
        operations |= {value for value, use in self._fixed if use.kind == "option"}
        own = [slot for slot in self._slots if any(target == name for target, _ in slot.targets)]
        if _RANKING.isdisjoint(operations) or all(slot.column_type == "text" for slot in own):
            return True
        if any(slot.ranked_by for slot in own):
            return True
        only_groups = all(use.kind in ("group", "label") for use in self.uses(name))
        ranks = any(
            called_name(outer) in _RANKING
            for read in outline.reads_of(name)
            for outer in outline.ancestors(read)
        )
        return only_groups or (not ranks and any(slot.ranked_by and slot.targets for slot in self._slots))
