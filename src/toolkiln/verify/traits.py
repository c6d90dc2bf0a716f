"""What a solution's code does that its result cannot show, such as whether its order is meant."""

import ast
import re
from dataclasses import dataclass
from typing import Any

from toolkiln.toolcode.language import parse_tool
from toolkiln.toolcode.syntax import called_name, items_of
from toolkiln.tools.tool import Language
from toolkiln.wording import word_set

_FILTERS = word_set("query isin between contains eq ne lt le gt ge")
_SORTS = word_set("sort_values sort_index nlargest nsmallest sorted sort argsort value_counts most_common")
_GROUPS = word_set("groupby value_counts pivot_table crosstab resample describe agg Counter")
_IN_QUERY = re.compile(r"""'([^']*)'|"([^"]*)"|(?<![\w.])(-?\d+(?:\.\d+)?)""")


@dataclass(frozen=True)
class Traits:
    filters: bool
    sorts: bool  # Or returns a tuple, whose places have a meaning.
    groups: bool
    literals: list[str | int | float]
    one_decimal: bool  # It rounds to one place, which is too coarse to allow for unless the code says so.
    keeps_missing_group: bool = False  # As GROUP BY does, and pandas does not.
    limits: bool = False
    shows_only_its_ranking: bool = True  # False if a query works out a figure that it does not sort by.


def traits_of(code: str, language: Language) -> Traits:
    tool = parse_tool(code, {}, language)
    calls = {called_name(node) for node in tool.nodes}
    filters = bool(calls & _FILTERS) or any(isinstance(node, ast.Compare) for node in tool.nodes)
    sorts = bool(calls & _SORTS) or any(
        isinstance(node, ast.Return) and isinstance(node.value, ast.Tuple | ast.List) for node in tool.nodes
    )
    groups = bool(calls & _GROUPS)
    values = [value for _, value in tool.constants]
    values += [item for default in tool.defaults.values() for item in items_of(default)]
    if "query" in calls and language == "pandas":
        found = [match for value in values if isinstance(value, str) for match in _IN_QUERY.findall(value)]
        values += [float(number) if number else single or double for single, double, number in found]
    one_decimal = any(
        called_name(node) == "round" and node.args and tool.value_of(node.args[-1]) == 1
        for node in tool.nodes
        if isinstance(node, ast.Call)
    )
    if language == "pandas":
        return Traits(filters, sorts, groups, _literals(values), one_decimal)
    from sqlglot import exp

    from toolkiln.toolcode.sql import SqlTool

    assert isinstance(tool, SqlTool)
    grouped = any(tool.find(exp.Group))
    return Traits(
        filters=filters or any(tool.find(exp.Predicate)),
        sorts=sorts or any(not isinstance(order.parent, exp.Window) for order in tool.find(exp.Order)),
        groups=groups or grouped or any(tool.find(exp.Pivot)),
        literals=_literals(values + [item.value for item in tool.sql_values]),
        one_decimal=one_decimal or any(node.text("decimals") == "1" for node in tool.find(exp.Round)),
        keeps_missing_group=grouped,
        limits=any(tool.find(exp.Limit, exp.Fetch, exp.Qualify)),
        shows_only_its_ranking=all(map(_shows_only_its_ranking, tool.statements)),
    )


def _shows_only_its_ranking(query: Any) -> bool:
    from sqlglot import exp

    def bare(node: Any) -> str:
        while isinstance(node, exp.Alias | exp.Ordered | exp.Round | exp.Cast | exp.Paren):
            node = node.this
        return str(node.sql()).lower().replace('"', "")

    order = query.args.get("order")
    keys = set(map(bare, order.expressions)) if order else set()
    return all(
        keys & {str(place), column.alias.lower(), bare(column)} or not column.find(exp.AggFunc)
        for place, column in enumerate(getattr(query, "selects", ()), start=1)
    )


def _literals(values: list[object]) -> list[str | int | float]:
    return [value for value in values if isinstance(value, str | int | float) and not isinstance(value, bool)]
