"""The data contract: which columns a tool's source names, and the type that each must have."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, cast

from toolkiln.toolcode.language import parse_tool
from toolkiln.toolcode.parsed import ParsedTool
from toolkiln.toolcode.syntax import called_name, items_of
from toolkiln.toolcode.uses import comparisons, use_of
from toolkiln.tools.data import Column, Profile
from toolkiln.tools.tool import Language, NeededColumn, NeededType, Parameter
from toolkiln.wording import word_set

if TYPE_CHECKING:
    from toolkiln.toolcode.sql import SqlTool

_NOT_A_COLUMN = ("category", "match", "threshold", "option", "style", "formula")
_ANY_TYPE = word_set(
    "astype count drop_duplicates duplicated isin isna isnull mode notna notnull nunique size to_list tolist "
    "unique value_counts"
)
_FORMULA_WORD = re.compile(
    r"""`([^`]+)`|Q\(\s*['"](.+?)['"]\s*\)|'[^']*'|"[^"]*"|[@.]?([^\W\d]\w*)(?![\w(])"""
)


def needed_columns(
    code: str,
    parameters: Sequence[Parameter],
    profiles: Mapping[str, Profile],
    columns_used: Iterable[str] = (),
    language: Language | None = None,
) -> list[NeededColumn]:
    """The columns that the tool needs whatever its arguments are.

    `columns_used` are those read in a trial run. They settle names that the syntax alone leaves in doubt.
    """
    parsed = parse_tool(code, profiles, language)
    if parsed.language == "sql":
        return _needed_by_sql(cast("SqlTool", parsed))
    through_parameters = [
        name for parameter in parameters if parameter.role == "column" for name in items_of(parameter.default)
    ]
    # A column that was only reached by a loop over all columns is spelled nowhere, and is not needed.
    seen = {name for name in columns_used if name not in through_parameters}
    needed: dict[tuple[str, str], NeededColumn] = {}
    mentioned, in_formulas = column_mentions(parsed), formula_columns(parsed)
    for name, mentions in mentioned.items():
        if is_created(parsed, mentions):
            continue
        for node in mentions:
            kind = use_of(parsed, node).kind
            found = parsed.find_column(name, node)
            if found and (kind in ("column", "group") or (name in seen and kind != "label")):
                table, column = found
                if (table, name) not in needed:
                    needs = needed_type(parsed, column, mentions)
                    needed[table, name] = NeededColumn(name=name, type=needs, table=table)
    spelled = {getattr(node, "attr", None) for node in parsed.nodes}
    for name in [*in_formulas, *sorted(name for name in seen if name in spelled)]:
        mentions = mentioned.get(name, [])
        if (found := parsed.find_column(name)) and not (mentions and is_created(parsed, mentions)):
            table, column = found
            if (table, name) not in needed or name in in_formulas:
                needed[table, name] = NeededColumn(name=name, type=type_family(column), table=table)
    return list(needed.values())


def _needed_by_sql(parsed: "SqlTool") -> list[NeededColumn]:
    """DuckDB orders and compares text without complaint, so a column keeps its type unless none matters."""
    mentions = list(parsed.mentions)
    if parsed.uses_unnamed_columns:
        columns = [
            (table, column) for table in parsed.tables_read for column in parsed.profiles[table].columns
        ]
        mentions += [(table, column, None) for table, column in columns if column.type != "text"]
    needed: dict[tuple[str, str], NeededColumn] = {}
    for table, column, node in mentions:
        entry = needed.setdefault(
            (table, column.name), NeededColumn(name=column.name, type="any", table=table)
        )
        if not parsed.suits_any_type(column, node):
            entry.type = type_family(column)
    return list(needed.values())


def type_family(column: Column) -> NeededType:
    """The column's type, with integers and floats as one."""
    if column.type == "integer":
        return "number"
    return "any" if column.type == "other" else column.type


def column_mentions(parsed: ParsedTool) -> dict[str, list[ast.expr]]:
    """The literals and attributes that spell out each column's name, in reading order."""
    found: dict[str, list[ast.expr]] = defaultdict(list)
    for node in parsed.nodes:
        if isinstance(node, ast.Attribute) and parsed.is_column_attribute(node):
            found[node.attr].append(node)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            in_text = isinstance(parsed.parents[node], ast.JoinedStr)
            if (
                parsed.find_column(node.value)
                and not in_text
                and use_of(parsed, node).kind not in _NOT_A_COLUMN
            ):
                found[node.value].append(node)
    return found


def formula_columns(parsed: ParsedTool) -> list[str]:
    """Columns named inside a query string or a model formula."""
    found = []
    for node, value in parsed.constants:
        if isinstance(value, str) and ("~" in value or use_of(parsed, node).kind == "formula"):
            for match in _FORMULA_WORD.finditer(value):
                name = match[1] or match[2] or match[3]
                if match[0][0] not in "@." and parsed.find_column(name):
                    found.append(name)
    return found


def is_created(parsed: ParsedTool, mentions: list[ast.expr]) -> bool:
    """Whether the code fills the column before it reads it, so that the file need not have it."""
    name = parsed.value_of(mentions[0])
    makers: list[ast.AST] = [node for node in mentions if use_of(parsed, node).kind == "created"]
    makers += [
        node
        for node in parsed.nodes
        if isinstance(node, ast.keyword)
        and node.arg == name
        and called_name(parsed.parents[node]) == "assign"
    ]
    if not makers:
        return False
    maker = min(makers, key=parsed.nodes.index)
    statements = (outer for outer in parsed.ancestors(maker) if isinstance(outer, ast.stmt))
    step = maker if isinstance(maker, ast.keyword) else next(statements)
    if isinstance(step, ast.AugAssign) or isinstance(parsed.parents[maker], ast.Tuple):
        return False  # Changes some cells and keeps the rest.
    end = max(
        parsed.nodes.index(node)
        for node in ast.walk(step)
        if node in parsed.nodes and hasattr(node, "lineno")
    )
    return not any(node is not maker and parsed.nodes.index(node) <= end for node in mentions)


def needed_type(parsed: ParsedTool, column: Column, mentions: Sequence[ast.expr]) -> NeededType:
    """The column's present type, unless every use of it would work on any type."""
    steps = [_next_step(parsed, node) for node in mentions]
    if any(step in ("to_datetime", "to_numeric") for step in steps):
        return "any"
    compared = [
        (node, use)
        for node, use in comparisons(parsed)
        if use.against in mentions and use.kind != "threshold"
    ]
    if any(not isinstance(node, ast.Name) or not isinstance(use.against, ast.Name) for node, use in compared):
        return type_family(column)  # One side is fixed, and 1 == "1" is quietly false.
    if column.type == "text":
        return "text" if "str" in steps else "any"
    free = {use.against for _, use in compared if use.kind == "category"}
    for node, step in zip(mentions, steps, strict=True):
        use = use_of(parsed, node)
        if not (step in _ANY_TYPE or node in free or use.kind in ("group", "label") or use.word == "subset"):
            return type_family(column)
    return "any"


def _next_step(parsed: ParsedTool, node: ast.expr) -> str:
    """The method or function that is first applied to the column that `node` names."""
    series: ast.AST = node
    while not isinstance(series, ast.Attribute | ast.Subscript):
        series = parsed.parents[series]
        if not isinstance(series, ast.List | ast.Tuple | ast.Subscript):
            return ""
    parent = parsed.parents[series]
    while isinstance(parent, ast.Attribute) and parent.attr == "dropna":
        parent = parsed.parents[parsed.parents[parent]]
    if called_name(parent) == "crosstab":
        return "value_counts"
    return parent.attr if isinstance(parent, ast.Attribute) else called_name(parent)


def category_column_node(parsed: ParsedTool, node: ast.expr) -> ast.expr | None:
    """For a category, as the x of `== x` or `value_counts()[x]`: the node that names its column."""
    use = use_of(parsed, node)
    if use.kind == "category":
        return use.against
    values = items_of(parsed.value_of(node))
    if use.kind != "lookup" or not values or not all(isinstance(value, str) for value in values):
        return None
    names: list[ast.expr] = [nodes[0] for nodes in column_mentions(parsed).values()]
    names += [read for name in parsed.defaults for read in parsed.reads_of(name)[:1]]
    holders = [
        name
        for name in names
        if (found := parsed.find_column(parsed.value_of(name), name))
        and all(value in found[1].values for value in values)
    ]
    return holders[0] if len(holders) == 1 and not parsed.find_column(values[0]) else None
