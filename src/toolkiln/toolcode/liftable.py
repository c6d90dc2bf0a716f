"""Chooses the literals that can become parameters, and names them."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from toolkiln.question.tokens import Piece, split_words
from toolkiln.toolcode.columns import (
    category_owner,
    column_mentions,
    comparisons,
    formula_columns,
    is_created,
)
from toolkiln.toolcode.labels import NEUTRAL_WORDS, find_spelling, label_nodes
from toolkiln.toolcode.outline import Outline
from toolkiln.toolcode.patterns import is_meant_as_pattern
from toolkiln.toolcode.syntax import called_name, is_number, items_of, literal
from toolkiln.toolcode.uses import Use, use_of
from toolkiln.wording import word_set

DECIMAL_WORDS = word_set("decimal decimals digit digits dp place places")
# pandas makes up columns and rows with these names, so `x["count"]` need not be the file's column.
_LIBRARY_WORDS = word_set(
    "all any count first freq index last max mean median min proportion size statistic std sum top unique "
    "value var variable"
)
_TOP = word_set("head tail nlargest nsmallest most_common")
_NUMBER_NAMES = {
    "between0": "low", "between1": "high", "quantile": "quantile", "q": "quantile",
     "percentile": "percentile",
    "rolling": "window", "window": "window", "bins": "bins", "cut": "bins", "qcut": "bins",
    "threshold": "threshold", "n_clusters": "clusters", "mean": "expected_mean", "popmean": "expected_mean",
    "ttest_1samp": "expected_mean",
}  # fmt: skip


@dataclass
class Liftable:
    value: Any
    nodes: list[ast.expr]
    names: list[str]  # In order of preference.
    whole_number: bool = False


def liftables(outline: Outline, question: list[Piece]) -> list[Liftable]:
    found = [*_columns(outline, question), *_values(outline, question)]
    found = [item for item in found if all(outline.run in outline.ancestors(node) for node in item.nodes)]
    return _gather_lists(outline, found)


def is_asked(question: list[Piece], value: Any) -> bool:
    if any(piece.names(value) for piece in question):
        return True
    words = split_words(" ".join(piece.text for piece in question))
    wanted = split_words(value) if isinstance(value, str) else []
    return bool(wanted) and any(words[at : at + len(wanted)] == wanted for at in range(len(words)))


def _labels_are_neutral(outline: Outline) -> bool:
    """False when a label such as `oldest` may describe a value that the question does not spell out."""
    spelled = [*column_mentions(outline), *(outline.value_of(node) for node, _ in comparisons(outline))]
    return all(
        word in NEUTRAL_WORDS or any(find_spelling(word, value) for value in spelled)
        for _, text in label_nodes(outline)
        for word in split_words(text)
    )


def _columns(outline: Outline, question: list[Piece]) -> Iterator[Liftable]:
    # What cannot follow a parameter pins its column: half a change would give a wrong answer.
    pinned = [
        *formula_columns(outline),
        *(item for value in outline.defaults.values() for item in items_of(value)),
    ]
    for node in outline.nodes:
        if isinstance(node, ast.Attribute) and outline.may_be_column_attribute(node):
            pinned += [] if outline.is_frame(node.value) else [node.attr]
        elif isinstance(node, ast.MatchValue):
            pinned.append(literal(node.value))
    pinned += [text for node, text in label_nodes(outline) if isinstance(node, ast.keyword)]
    filtered = {use.against for _, use in comparisons(outline)}
    neutral = _labels_are_neutral(outline)
    mentioned = column_mentions(outline)
    for name, mentions in mentioned.items():
        uses = [use_of(outline, node) for node in mentions]
        kinds = {use.kind for use in uses}
        if name in pinned or kinds <= {"label", "created"} or is_created(outline, mentions):
            continue
        if name in _LIBRARY_WORDS and (kinds - {"column", "group"} or _makes_own(outline, name)):
            continue
        if not neutral and not is_asked(question, name):
            continue
        names = [use.word for use in uses if use.word in ("x", "y", "value", "time", "row")][:1]
        if "group" in kinds and not names:
            names = ["group", "second_group"]
        elif len(mentioned) > 1 and all(node in filtered for node in mentions):
            names = ["filter_column", "second_filter_column"]
        yield Liftable(name, mentions, [*names, "column", "second_column", "third_column"])


def _makes_own(outline: Outline, name: str) -> bool:
    makers = {
        "count": ("value_counts", "describe"), "proportion": ("value_counts",), "index": ("reset_index",),
        "value": ("melt",), "variable": ("melt",), "size": ("size",),
    }  # fmt: skip
    called = [called_name(node) for node in outline.nodes]
    options = [text for node, text in outline.constants if use_of(outline, node).kind == "option"]
    return name in options or any(maker in called for maker in makers.get(name, ("describe",)))


def _values(outline: Outline, question: list[Piece]) -> Iterator[Liftable]:
    """One parameter for each value in each role, so a 2 that is a limit never changes the rounding."""
    roles: dict[tuple[Any, ...], list[ast.expr]] = defaultdict(list)
    owned = {
        (outline.value_of(use.against), str(outline.value_of(node)))
        for node, use in comparisons(outline)
        if isinstance(node, ast.Name) and use.against and isinstance(outline.value_of(use.against), str)
    }
    for node, value in outline.constants:
        use = use_of(outline, node)
        owner = category_owner(outline, node) or use.against
        column = outline.value_of(owner) if owner else None
        if isinstance(outline.parents[node], ast.JoinedStr) or (column, str(value)) in owned:
            continue
        if _can_lift(use, value, question, owner is not None) or (
            use.kind == "category" and isinstance(value, str) and _labels_are_neutral(outline)
        ):
            kind = "category" if use.kind == "lookup" else use.kind
            roles[value, "pattern" if is_meant_as_pattern(outline, node) else kind, str(column)].append(node)
    for (value, kind, column), nodes in roles.items():
        use = use_of(outline, nodes[0])
        whole = isinstance(value, int) and kind not in ("threshold", "amount")
        yield Liftable(value, nodes, _value_names(kind, use.word, column), whole)


def _can_lift(use: Use, value: Any, question: list[Piece], has_column: bool) -> bool:
    if not is_number(value):
        return has_column and is_asked(question, value)
    asked = [
        any(later.text in DECIMAL_WORDS for later in question[index + 1 : index + 2])
        for index, piece in enumerate(question)
        if piece.names(value)
    ]
    if use.kind == "decimals":
        return any(asked)
    if use.kind == "amount" and use.word in ("quantile", "q"):
        return False in asked or any(piece.number == round(value * 100, 9) for piece in question)
    if use.kind == "amount" and not use.word and value in (0, 1, 2, 100):
        return False  # Far likelier part of a formula than the question's number.
    if use.kind in ("category", "match"):
        return has_column and False in asked
    return use.kind in ("threshold", "count", "amount") and False in asked


def _value_names(kind: str, word: str, column: str) -> list[str]:
    own = "_".join(split_words(column)) if column != "None" else ""
    if word in _NUMBER_NAMES:
        return [_NUMBER_NAMES[word]]
    if kind == "threshold":
        return ["threshold", f"{own}_threshold", "second_threshold"]
    if kind == "count":
        return ["top_n" if word in _TOP else "n"]
    if kind == "match":
        return ["text" if word in ("contains", "startswith", "endswith") else "match"]
    if kind == "category":
        return [own, f"{own}_value", f"second_{own}", "category"] if len(own) <= 24 else ["category"]
    return [kind]


def _gather_lists(outline: Outline, found: list[Liftable]) -> list[Liftable]:
    """Joins values that only ever stand together in one list, which may then change in length."""
    owner = {node: item for item in found for node in item.nodes}
    for node in outline.nodes:
        if not isinstance(node, ast.List) or not node.elts or any(item not in owner for item in node.elts):
            continue
        members = [owner[item] for item in node.elts]
        lists = list(dict.fromkeys(outline.parents[place] for member in members for place in member.nodes))
        same = [other for other in lists if isinstance(other, ast.List) and literal(other) == literal(node)]
        kind = use_of(outline, node).kind
        if len(same) < len(lists) or members[0] not in found or kind in ("threshold", "amount", "label"):
            continue
        is_column = kind not in ("category", "match") and outline.find_column(members[0].value)
        first = members[0].names[0]
        names = (
            ["groups" if kind == "group" else "columns", "other_columns"]
            if is_column
            else [f"{first}_values"]
        )
        place = found.index(members[0])
        found = [item for item in found if item not in members]
        found.insert(place, Liftable(literal(node), [*same], names, members[0].whole_number))
    return found
