"""Where the code names the tables' columns, and what type each must have."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable

from toolkiln.toolcode.outline import Outline
from toolkiln.toolcode.syntax import called_name, items_of
from toolkiln.toolcode.uses import Use, use_of
from toolkiln.tools.data import Column
from toolkiln.tools.tool import NeededType
from toolkiln.wording import word_set

NOT_A_COLUMN = ("category", "match", "threshold", "option", "style", "formula")
_ANY_TYPE = word_set(
    "astype count drop_duplicates duplicated isin isna isnull mode notna notnull nunique size to_list tolist "
    "unique value_counts"
)
_FORMULA_WORD = re.compile(
    r"""`([^`]+)`|Q\(\s*['"](.+?)['"]\s*\)|'[^']*'|"[^"]*"|[@.]?([^\W\d]\w*)(?![\w(])"""
)


def family(column: Column) -> NeededType:
    """The column's type, with integers and floats as one."""
    if column.type == "integer":
        return "number"
    return "any" if column.type == "other" else column.type


def column_mentions(outline: Outline) -> dict[str, list[ast.expr]]:
    """The literals and attributes that spell out each column's name, in reading order."""
    found: dict[str, list[ast.expr]] = defaultdict(list)
    for node in outline.nodes:
        if isinstance(node, ast.Attribute) and outline.is_column_attribute(node):
            found[node.attr].append(node)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            in_text = isinstance(outline.parents[node], ast.JoinedStr)
            if (
                outline.find_column(node.value)
                and not in_text
                and use_of(outline, node).kind not in NOT_A_COLUMN
            ):
                found[node.value].append(node)
    return found


def formula_columns(outline: Outline) -> list[str]:
    """Columns named inside a query string or a model formula."""
    found = []
    for node, value in outline.constants:
        if isinstance(value, str) and ("~" in value or use_of(outline, node).kind == "formula"):
            for match in _FORMULA_WORD.finditer(value):
                name = match[1] or match[2] or match[3]
                if match[0][0] not in "@." and outline.find_column(name):
                    found.append(name)
    return found


def is_created(outline: Outline, mentions: list[ast.expr]) -> bool:
    """Whether the code fills the column before it reads it, so that the file need not have it."""
    name = outline.value_of(mentions[0])
    makers: list[ast.AST] = [node for node in mentions if use_of(outline, node).kind == "created"]
    makers += [
        node
        for node in outline.nodes
        if isinstance(node, ast.keyword)
        and node.arg == name
        and called_name(outline.parents[node]) == "assign"
    ]
    if not makers:
        return False
    maker = min(makers, key=outline.nodes.index)
    step = maker if isinstance(maker, ast.keyword) else _statement(outline, maker)
    if isinstance(step, ast.AugAssign) or isinstance(outline.parents[maker], ast.Tuple):
        return False  # Changes some cells and keeps the rest.
    end = max(
        outline.nodes.index(node)
        for node in ast.walk(step)
        if node in outline.nodes and hasattr(node, "lineno")
    )
    return not any(node is not maker and outline.nodes.index(node) <= end for node in mentions)


def _statement(outline: Outline, node: ast.AST) -> ast.AST:
    return next(outer for outer in outline.ancestors(node) if isinstance(outer, ast.stmt))


def needed_type(outline: Outline, column: Column, mentions: Iterable[ast.expr]) -> NeededType:
    """The column's present type, unless every use of it would work on any type."""
    mentions = list(mentions)
    steps = [_next_step(outline, node) for node in mentions]
    if any(step in ("to_datetime", "to_numeric") for step in steps):
        return "any"
    compared = [
        (node, use)
        for node, use in comparisons(outline)
        if use.against in mentions and use.kind != "threshold"
    ]
    if any(not isinstance(node, ast.Name) or not isinstance(use.against, ast.Name) for node, use in compared):
        return family(column)  # One side is fixed, and 1 == "1" is quietly false.
    if column.type == "text":
        return "text" if "str" in steps else "any"
    free = {use.against for _, use in compared if use.kind == "category"}
    for node, step in zip(mentions, steps, strict=True):
        use = use_of(outline, node)
        if not (step in _ANY_TYPE or node in free or use.kind in ("group", "label") or use.word == "subset"):
            return family(column)
    return "any"


def _next_step(outline: Outline, node: ast.expr) -> str:
    """The method or function that is first applied to the column that `node` names."""
    series: ast.AST = node
    while not isinstance(series, ast.Attribute | ast.Subscript):
        series = outline.parents[series]
        if not isinstance(series, ast.List | ast.Tuple | ast.Subscript):
            return ""
    parent = outline.parents[series]
    while isinstance(parent, ast.Attribute) and parent.attr == "dropna":
        parent = outline.parents[outline.parents[parent]]
    if called_name(parent) == "crosstab":
        return "value_counts"
    return parent.attr if isinstance(parent, ast.Attribute) else called_name(parent)


def comparisons(outline: Outline) -> list[tuple[ast.expr, Use]]:
    """Each literal or parameter that a column is compared with."""
    nodes = [node for node, _ in outline.constants]
    nodes += [node for name in outline.defaults for node in outline.reads_of(name)]
    return [(node, use) for node in nodes if (use := use_of(outline, node)).against is not None]


def category_owner(outline: Outline, node: ast.expr) -> ast.expr | None:
    """The node that names the column of which `node` is a cell, as in `== x` or `value_counts()[x]`."""
    use = use_of(outline, node)
    if use.kind == "category":
        return use.against
    values = items_of(outline.value_of(node))
    if use.kind != "lookup" or not values or not all(isinstance(value, str) for value in values):
        return None
    names: list[ast.expr] = [nodes[0] for nodes in column_mentions(outline).values()]
    names += [read for name in outline.defaults for read in outline.reads_of(name)[:1]]
    holders = [
        name
        for name in names
        if (found := outline.find_column(outline.value_of(name), name))
        and all(value in found[1].values for value in values)
    ]
    return holders[0] if len(holders) == 1 and not outline.find_column(values[0]) else None
