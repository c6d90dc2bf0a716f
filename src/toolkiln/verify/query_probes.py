"""The SQL side of `verify.probes`. It is imported only for a solution in SQL, since it loads sqlglot."""

import ast
from collections.abc import Callable, Iterator
from typing import Any

from sqlglot import exp

from toolkiln.toolcode.sql import SqlTool
from toolkiln.verify.probes import deciding_rows

_OPERATORS: dict[str, Any] = {
    "gt": exp.GT, "ge": exp.GTE, "lt": exp.LT, "le": exp.LTE, "eq": exp.EQ, "ne": exp.NEQ,
}  # fmt: skip
_NAMES = {kind: name for name, kind in _OPERATORS.items()}
Test = tuple[str, Any, Any, Any]  # The operator, its two sides, and the number of rows that decide.


def with_tests(query: exp.Expr, sites: Iterator[int], connectives: set[str]) -> str | None:
    """The query with a further column for each test behind its columns. None if it has no such test."""
    select = query.unnest().copy()
    if not isinstance(select, exp.Select):
        return None
    tests = [test for column in select.expressions for test in _tests(column, False, connectives)]
    for operator, *parts in tests:
        fields = [exp.convert(next(sites)), exp.convert(operator), *(part or exp.null() for part in parts)]
        names = ("site", "operator", "left", "right", "rows")
        pairs = [
            exp.PropertyEQ(this=exp.to_identifier(n), expression=f.copy())
            for n, f in zip(names, fields, strict=True)
        ]
        select.append("expressions", exp.Struct(expressions=pairs))
    return select.sql("duckdb") if tests else None


def _tests(node: Any, is_test: bool, connectives: set[str]) -> Iterator[Test]:
    """`is_test`: the value is surely taken as a yes or no, so that it counts even if it is not understood."""
    if type(node) in _NAMES and isinstance(node.expression, exp.Boolean):
        yield from _tests(node.this, True, connectives)
    elif type(node) in _NAMES:
        yield _comparison(_NAMES[type(node)], node.this, node.expression)
    elif isinstance(node, exp.Alias | exp.Paren | exp.Cast | exp.Coalesce | exp.Not):
        yield from _tests(node.this, is_test or isinstance(node, exp.Not), connectives)
    elif isinstance(node, exp.And | exp.Or):
        connectives.add(node.key)
        for side in (node.this, node.expression):
            yield from _tests(side, True, connectives)
    elif isinstance(node, exp.Case) and not node.this:
        for branch in [*node.args["ifs"], node.args.get("default")]:
            yield from _tests(branch, False, connectives)
    elif isinstance(node, exp.If):
        yield from _tests(node.this, True, connectives)
        for branch in (node.args["true"], node.args.get("false")):
            yield from _tests(branch, False, connectives)
    elif isinstance(node, exp.Between):
        connectives.add("and")
        yield _comparison("ge", node.this, node.args["low"])
        yield _comparison("le", node.this, node.args["high"])
    elif isinstance(node, exp.In) and node.expressions:
        connectives.add("or")
        yield from (_comparison("eq", node.this, item) for item in node.expressions)
    elif isinstance(node, exp.Subquery) and isinstance(node.this, exp.Select):
        for operator, *parts in _tests(node.this.expressions[0], is_test, connectives):
            left, right, rows = (part and _selecting(node.this, part) for part in parts)
            yield operator, left, right, rows
    elif (rows := _rows(node)) is not None or is_test:
        yield "exists", None, None, rows


def _rows(node: Any) -> Any:
    """For a test of whether some rows exist, their number."""
    if isinstance(node, exp.Exists):
        return _counting(node.this)
    if isinstance(node, exp.In) and node.args.get("query"):
        return _counting(node.args["query"], exp.EQ(this=exp.column("_cell"), expression=node.this.copy()))
    if isinstance(node, exp.Filter) and (rows := _rows(node.this)):
        return exp.Filter(this=rows, expression=node.expression.copy())
    is_extreme = isinstance(node, exp.Max | exp.Min) and isinstance(
        node.this.unnest(), exp.Predicate | exp.Connector
    )
    if is_extreme or isinstance(node, exp.LogicalOr | exp.LogicalAnd):
        return _count_if(node.this if isinstance(node, exp.Max | exp.LogicalOr) else exp.not_(node.this))
    return None


def _comparison(operator: str, left: Any, right: Any) -> Test:
    rows = None
    for place, (side, other) in enumerate([(left, right), (right, left)]):
        select = side.this if isinstance(side, exp.Subquery) and isinstance(side.this, exp.Select) else None
        extreme = select.expressions[0].unalias() if select else side.unnest()
        is_limit = not other.find(exp.Column, exp.AggFunc)
        if isinstance(extreme, exp.Max | exp.Min) and operator not in ("eq", "ne") and is_limit:
            kind = _OPERATORS[deciding_rows(operator, extreme.key, place)]
            rows = _count_if(kind(this=exp.paren(extreme.this), expression=other.copy()))
            rows = _selecting(select, rows) if select else rows
    return operator, left, right, rows


def _count_if(condition: Any) -> Any:
    return exp.Count(this=exp.case().when(condition.copy(), "1"))


def _selecting(select: exp.Select, column: Any) -> Any:
    return select.select(column.copy(), append=False).subquery()


def _counting(query: Any, condition: Any = None) -> Any:
    """All the rows of a query, of which a test for their existence may have read only one."""
    rows = query.unnest().copy()
    if isinstance(rows, exp.Select):
        rows.set("distinct", None)
    if not rows.args.get("offset") and not rows.args.get("order"):
        rows.set("limit", None)
    table = exp.Subquery(
        this=rows, alias=exp.TableAlias(this=exp.to_identifier("_rows"), columns=[exp.to_identifier("_cell")])
    )
    return exp.select("count(*)").from_(table).where(condition).subquery()


def with_ties_broken(code: str) -> Iterator[str]:
    """The tool with every tie decided by the tied values: for the lowest, and then for the highest."""
    for descending in (False, True):
        tool = SqlTool(code, {})

        def key(node: Any, descending: bool = descending) -> exp.Ordered:
            return exp.Ordered(this=node.copy(), desc=descending)

        if sum(_break_ties(statement, key) for statement in tool.statements):
            for query in tool.queries:
                query.node.value = "; ".join(statement.sql("duckdb") for statement in query.statements)
            yield ast.unparse(tool.tree)


def _break_ties(statement: exp.Expr, key: Callable[[Any], exp.Ordered]) -> bool:
    found = list(statement.find_all(exp.Order, exp.ArgMax, exp.ArgMin, exp.Mode))
    for node in found:
        select = node.parent_select
        if not isinstance(node, exp.Order):  # These keep the first of the tied rows.
            last = "this" if isinstance(node, exp.Mode) else "expression"
            node.set(last, exp.Order(this=node.args[last], expressions=[key(node.this)]))
        elif select and not isinstance(node.expressions[0].this, exp.Var):  # ORDER BY ALL leaves none.
            for place, column in enumerate(select.expressions, start=1):
                if column.is_star:
                    node.append("expressions", key(exp.Columns(this=exp.Star())))
                elif node.parent is select:
                    node.append("expressions", key(exp.convert(place)))
                elif isinstance(column.unalias(), exp.Column):
                    node.append("expressions", key(column.unalias()))
    return bool(found)
