"""Asks the sandbox about the cells behind a query, for what pandas code shows by being watched."""

from collections.abc import Iterator
from typing import Any

from sqlglot import exp

from toolkiln.prompts.rendering import as_data
from toolkiln.toolcode.probes import filter_probe
from toolkiln.toolcode.sql import SqlTool, SqlValue
from toolkiln.toolcode.syntax import items_of
from toolkiln.tools.data import Column
from toolkiln.tools.result import EmptyFilter
from toolkiln.verify.context import Context

_MOST_PROBES = 32


def empty_filters(context: Context, sql: SqlTool) -> Iterator[EmptyFilter] | None:
    """The texts that queries look for and no cell has. None if they look for none."""
    sought = [
        (item, value)
        for item in sql.sql_values
        if item.use.kind in ("category", "match") and item.column and item.column[1].type == "text"
        for value in items_of(item.value)
        if isinstance(value, str) and item.use.word != "regex" and _subject(sql, item) is not None
    ]
    return _unmatched(context, sql, sought) if sought else None


def _subject(sql: SqlTool, item: SqlValue) -> exp.Expr | None:
    """What the value is compared with, if that can be worked out from one row of a table."""
    return item.compared if item.compared and _table_of(sql, item.compared) else None


def _table_of(sql: SqlTool, node: exp.Expr) -> str | None:
    sources = [sql.source_column(column) for column in node.find_all(exp.Column)]
    tables = {source[0] if source else None for source in sources}
    whole_table = node.find(exp.AggFunc, exp.Window, exp.Query, exp.Placeholder, exp.Explode)
    return tables.pop() if len(tables) == 1 and not whole_table else None


def _unmatched(context: Context, sql: SqlTool, sought: list[tuple[SqlValue, str]]) -> Iterator[EmptyFilter]:
    unseen = [
        (item, value)
        for item, value in sought
        if not (item.use.kind == "category" and item.column and value in item.column[1].values)
    ]
    for item, value in unseen[:_MOST_PROBES]:
        assert item.column and item.compared
        (table, column), word, subject = item.column, item.use.word, _written(item.compared)
        text = exp.Literal.string(value).sql("duckdb")
        if word in ("like", "ilike"):
            test, value = f"{subject} {word} {text}", value.strip("%")
        elif item.use.kind == "category" or word in ("==", "!=", "isin"):
            test = f"{subject} = {text}"
        else:
            test = f"{word.replace('with', '_with')}({subject}, {text})"
        if _ask(context, f"SELECT count(*) FILTER ({test}) FROM {_name(table)}") != [0]:
            continue
        operator = word if word in ("==", "!=", "isin") else "contains"
        near, holder = _meant(context, table, column, operator, value)
        if near is not None and not sql.source_column(item.compared):
            # As the expression gives it: lower(region) is never "West".
            cells = f"{_name(column.name)} = {exp.Literal.string(near).sql('duckdb')}"
            near = (
                next(iter(_ask(context, f"SELECT min({subject}) FROM {_name(table)} WHERE {cells}")), None)
                or near
            )
        in_list = operator == "isin" and (len(items_of(item.value)) > 1 or _has_siblings(item))
        if near is not None or not in_list:  # A list may name values that this file happens to lack.
            yield EmptyFilter(
                column=column.name,
                operator=operator,
                value=value,
                near_value=near and str(near),
                held_by=holder,
            )


def _has_siblings(item: SqlValue) -> bool:
    return item.node.parent is not None and len(item.node.parent.expressions) > 1


def _meant(context: Context, table: str, column: Column, operator: str, value: str) -> tuple[Any, str | None]:
    """The column's nearest value and another column that holds this one, as found for pandas code."""
    probe = filter_probe(table, column.name, value, search=operator == "contains")
    for empty in context.run(probe, None, language="pandas").observations.empty_filters:
        return empty.near_value, empty.held_by
    return value, None  # The cells have it as written, so it is the expression that alters them.


def dropped_figures(context: Context, sql: SqlTool) -> list[str] | None:
    """A note for each lenient conversion that makes cells with digits NULL. None if there is no such call."""
    lenient = [*sql.find(exp.TryCast, exp.Try)]
    lenient += [call for call in sql.find(exp.Anonymous) if call.name.lower() == "try_strptime"]
    notes, probed = [], False
    for node in lenient[:_MOST_PROBES]:
        table, first = _table_of(sql, node), node.find(exp.Column)
        if table is None or first is None or isinstance(node.parent, exp.Is):
            continue
        while isinstance(node.parent, exp.Coalesce) and all(
            part.find(exp.Column) for part in node.parent.iter_expressions()
        ) and _table_of(sql, node.parent):  # fmt: skip
            node = node.parent  # Another attempt may read what this one cannot.
        cell = f"CAST({_written(first)} AS VARCHAR)"
        lost = f"({_written(node)}) IS NULL AND regexp_matches({cell}, '[0-9]')"
        found = _ask(context, f"SELECT count(*), min({cell}) FROM {_name(table)} WHERE {lost}")
        probed |= bool(found)
        if found and found[0]:
            notes.append(
                f"A conversion could not read {found[0]} of the values of {as_data(first.name)}, such as "
                f"{as_data(found[1])}, and made them NULL. Remove the signs and units first, with replace(), "
                "or give strptime() each format."
            )
    return notes if probed else None


def _name(name: str) -> str:
    return exp.to_identifier(name, quoted=True).sql("duckdb")


def _written(node: exp.Expr) -> str:
    """The expression without its tables' aliases, which a probe does not have."""
    copy = node.copy()
    for column in copy.find_all(exp.Column):
        column.set("table", None)
    return copy.sql("duckdb", comments=False)


def _ask(context: Context, query: str) -> list[Any]:
    """The cells of a query's one row. Empty if it fails."""
    row = f"db.sql({query!r}).fetchall()[0]"
    result = context.run(f"def run(db, /, **_):\n    return dict(zip('ab', {row}))", None).result
    return list(result.values.values()) if result else []
