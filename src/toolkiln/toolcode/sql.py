"""A SQL tool, read with sqlglot: its queries, and the tables, columns and values in them."""

import ast
import logging
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from toolkiln.toolcode.parsed import ParsedTool
from toolkiln.toolcode.splicing import QUERY_METHODS
from toolkiln.toolcode.syntax import NOT_LITERAL, arguments_of, called_name, literal
from toolkiln.toolcode.uses import Kind, Use
from toolkiln.tools.data import Column, Profile

# It logs a warning for each statement that it cannot read, which DuckDB may still run.
logging.getLogger("sqlglot").setLevel(logging.ERROR)

_EQUALITY: dict[type, str] = {exp.EQ: "==", exp.NullSafeEQ: "==", exp.NEQ: "!=", exp.NullSafeNEQ: "!="}
_SEARCHES: dict[type, str] = {
    exp.Like: "like", exp.ILike: "ilike", exp.Contains: "contains", exp.StartsWith: "startswith",
    exp.EndsWith: "endswith", exp.RegexpLike: "regex", exp.RegexpFullMatch: "regex",
}  # fmt: skip
ORDERINGS = (exp.GT, exp.GTE, exp.LT, exp.LTE)


@dataclass(frozen=True, eq=False)
class Query:
    """A call that runs SQL which is written out in the source."""

    call: ast.Call
    node: ast.Constant
    text: str
    statements: list[exp.Expr]
    params: ast.expr | None

    @property
    def bound(self) -> dict[str, ast.expr]:
        """What the call binds, by the placeholder's name or number."""
        match self.params:
            case ast.Dict(keys=keys, values=values):
                return {str(literal(key)).lower(): value for key, value in zip(keys, values, strict=True)}
            case ast.List(elts=values) | ast.Tuple(elts=values):
                return {str(number): value for number, value in enumerate(values, start=1)}
            case ast.Call(func=ast.Name(id="dict"), keywords=keywords):
                return {str(keyword.arg).lower(): keyword.value for keyword in keywords}
        return {}


@dataclass(frozen=True, eq=False)
class SqlValue:
    """A literal or a placeholder in a query, and what it is used for."""

    query: Query
    node: exp.Expr
    value: Any  # A parameter's default, or NOT_LITERAL for a value that Python works out.
    parameter: str | None
    use: Use  # `against` is a constant with the column's name, as it would be in pandas.
    compared: exp.Expr | None  # The other side of its comparison.
    column: tuple[str, Column] | None  # The one column on that side, and its table.


def statements_of(text: str) -> list[exp.Expr] | None:
    """None for SQL that sqlglot cannot read."""
    try:
        marks = [token.start for token in sqlglot.tokenize(text, "duckdb") if text[token.start] == "?"]
        for number, at in reversed(list(enumerate(marks, start=1))):
            text = f"{text[:at]}${number}{text[at + 1 :]}"
        parsed = sqlglot.parse(text, read="duckdb")
    except (SqlglotError, RecursionError, ValueError, LookupError):
        return None
    found = [tree for tree in parsed if tree is not None and not isinstance(tree, exp.Semicolon)]
    return None if not found or any(isinstance(tree, exp.Command) for tree in found) else found


class SqlTool(ParsedTool):
    """`nodes` holds only the Python around the queries, so that all that reads pandas code can read that."""

    language = "sql"

    def __init__(self, code: str, profiles: Mapping[str, Profile]) -> None:
        super().__init__(code, profiles)
        self.calls = [
            node
            for node in ast.walk(self.tree)
            if isinstance(node, ast.Call) and called_name(node) in QUERY_METHODS
        ]
        self.queries = [query for call in self.calls if (query := self._query(call))]
        self.statements = [statement for query in self.queries for statement in query.statements]

    def _query(self, call: ast.Call) -> Query | None:
        given: dict[str | None, ast.expr] = dict(zip(("query", "params"), call.args, strict=False))
        given |= {keyword.arg: keyword.value for keyword in call.keywords}
        node = self._definition(given.get("query"))
        if not isinstance(node, ast.Constant) or not isinstance(node.value, str):
            return None
        statements = statements_of(node.value)
        if not statements or any(isinstance(statement, exp.Condition) for statement in statements):
            return None  # A condition is for pandas' own `query`.
        params = self._definition(given.get("params") or given.get("parameters"))
        return Query(call, node, node.value, statements, params)

    def _definition(self, node: ast.expr | None) -> ast.expr | None:
        """The value of a variable that is set once, or else `node`."""
        if not isinstance(node, ast.Name) or node.id in self.defaults:
            return node
        names = [name for name in ast.walk(self.tree) if isinstance(name, ast.Name) and name.id == node.id]
        once = sum(not isinstance(name.ctx, ast.Load) for name in names) == 1
        return self.assigned[node.id][0] if once and self.assigned.get(node.id) else node

    @property
    def is_all_read(self) -> bool:
        """Whether the tool has queries, and each of them could be parsed."""
        return 0 < len(self.queries) == len(self.calls)

    @cached_property
    def nodes(self) -> list[ast.AST]:
        read: set[ast.AST | None] = {query.node for query in self.queries}
        for query in self.queries:
            read |= {*getattr(query.params, "keys", ()), *getattr(query.params, "keywords", ())}
            read |= {node for node in query.bound.values() if isinstance(node, ast.Name | ast.Constant)}
        return [node for node in self._nodes() if node not in read]

    def find(self, *kinds: type[exp.Expr]) -> Iterator[Any]:
        """The nodes of these kinds in all queries."""
        return (node for statement in self.statements for node in statement.find_all(*kinds, bfs=False))

    @cached_property
    def _other_text(self) -> str:
        """All else that may name a table or a column: SQL that was not parsed, and the Python."""
        texts = [value for _, value in self.constants if isinstance(value, str)]
        hints = [argument.annotation for argument, _ in arguments_of(self.run) if argument.annotation]
        texts += [
            value for hint in hints for node in ast.walk(hint) if isinstance(value := literal(node), str)
        ]
        texts += [
            node.attr
            for node in self.nodes
            if isinstance(node, ast.Attribute) and self.may_be_column_attribute(node)
        ]
        return "\n".join(texts)

    def _is_spelled(self, name: str) -> bool:
        return bool(re.search(rf"(?<![\w$]){re.escape(name)}(?!\w)", self._other_text, re.IGNORECASE))

    @cached_property
    def _cte_names(self) -> set[str]:
        return {cte.alias.lower() for cte in self.find(exp.CTE)}

    def _is_given_table(self, node: exp.Expr) -> bool:
        given = {name.lower() for name in self.profiles} - self._cte_names
        return isinstance(node, exp.Table) and node.name.lower() in given

    @cached_property
    def tables_read(self) -> list[str]:
        """The given tables that the tool names. Before any is given, every table that its queries read."""
        named = {table.name.lower(): table.name for table in self.find(exp.Table) if table.name}
        if not self.profiles:
            return [name for folded, name in named.items() if folded not in self._cte_names]
        return [name for name in self.profiles if name.lower() in named or self._is_spelled(name)]

    def columns_named(self, node: exp.Expr) -> list[tuple[str, Column]]:
        """The columns of the given tables that a name in a query can mean. DuckDB ignores its case."""
        holders = self._holders(node.name, self.tables_read)
        qualifier = node.text("table").lower()
        for outer in _selects_around(node):
            sources = {
                table.name.lower()
                for table in outer.find_all(exp.Table)
                if table.parent_select is outer and qualifier in ("", table.alias_or_name.lower())
            }
            if near := [found for found in holders if found[0].lower() in sources]:
                return near
        return holders

    def _holders(self, name: str, tables: list[str]) -> list[tuple[str, Column]]:
        columns = [(table, column) for table in tables for column in self._columns.get(table, {}).values()]
        # Columns that differ only in case are numbered in SQL: a_1, A_2.
        alike = [found for found in columns if found[1].name.lower() == re.sub(r"_\d+$", "", name).lower()]
        same = [found for found in columns if found[1].name.lower() == name.lower()]
        return same or (alike if len({column.name for _, column in alike}) > 1 else [])

    @cached_property
    def mentions(self) -> list[tuple[str, Column, exp.Expr | None]]:
        """Each use of a column, with its table and its node. The node is None outside a parsed query."""
        names = list(self.find(exp.Column))
        names += [name for join in self.find(exp.Join) for name in join.args.get("using") or []]
        found: list[tuple[str, Column, exp.Expr | None]] = [
            (table, column, node) for node in names for table, column in self.columns_named(node)
        ]
        natural = any(join.method == "NATURAL" for join in self.find(exp.Join))
        for table in self.tables_read:
            for column in self._columns.get(table, {}).values():
                is_key = natural and len(self._holders(column.name, self.tables_read)) > 1
                if is_key or self._is_spelled(column.name):
                    found.append((table, column, None))
        return found

    @cached_property
    def sql_columns(self) -> set[str]:
        return {column.name for _, column, _ in self.mentions}

    @cached_property
    def uses_unnamed_columns(self) -> bool:
        """Whether a query may calculate with, or order by, columns that it does not name."""
        by_place = any(
            not isinstance(order.this, exp.Column) and not order.find(exp.Column)
            for order in self.find(exp.Ordered)
            if not order.find(exp.AggFunc)
        )
        stars = any(not isinstance(star.parent, exp.Count) for star in self.find(exp.Star))
        return (by_place and stars) or any(self.find(exp.Columns, exp.Summarize, exp.PositionalColumn))

    @cached_property
    def _made_up(self) -> set[str]:
        """The names that queries give to values of their own."""
        names = {
            alias.alias.lower()
            for alias in self.find(exp.Alias)
            if not isinstance(alias.this, exp.Column) or alias.this.name.lower() != alias.alias.lower()
        }
        names |= {name.name.lower() for alias in self.find(exp.TableAlias) for name in alias.columns}
        unpivots = any(pivot.args.get("unpivot") for pivot in self.find(exp.Pivot))
        return names | ({"name", "value"} if unpivots else set())

    def source_column(self, node: exp.Expr | None) -> tuple[str, Column] | None:
        """The column whose cells `node` certainly is, unaltered."""
        node = node.unnest() if node else None
        if not isinstance(node, exp.Column):
            return None
        found = self.columns_named(node)
        if node.name.lower() in self._made_up and not self._is_straight_from_a_table(node):
            return None
        return found[0] if len(found) == 1 else None

    def _is_straight_from_a_table(self, node: exp.Column) -> bool:
        """In a SELECT over tables alone, only the clauses after GROUP BY prefer an alias to a column."""
        select = node.parent_select
        if select is None or isinstance(node.find_ancestor(exp.Having, exp.Order, exp.Qualify), exp.Expr):
            return False
        sources = [part.this for part in select.find_all(exp.From, exp.Join) if part.parent is select]
        return all(map(self._is_given_table, sources))

    @cached_property
    def sql_labels(self) -> list[str]:
        """The names and texts with which queries head or describe their results."""
        aliases = [name.alias for name in self.find(exp.Alias)]
        texts = [item.value for item in self.sql_values if item.use.kind == "label"]
        return aliases + [text for text in texts if isinstance(text, str)]

    @cached_property
    def sql_values(self) -> list[SqlValue]:
        return [
            self._value(query, node)
            for query in self.queries
            for statement in query.statements
            for node in statement.find_all(exp.Literal, exp.Placeholder, bfs=False)
        ]

    def _value(self, query: Query, node: exp.Expr) -> SqlValue:
        parameter = None
        if isinstance(node, exp.Placeholder):
            given = query.bound.get(node.name.lower())
            parameter = given.id if isinstance(given, ast.Name) and given.id in self.defaults else None
            value = self.defaults[parameter] if parameter else literal(self._definition(given))
        else:
            value = _literal_value(node)
        kind, compared, word = _use(node)
        names = list(compared.find_all(exp.Column)) if compared else []
        columns = {
            (table, held.name): (table, held) for name in names for table, held in self.columns_named(name)
        }
        column = next(iter(columns.values())) if len(columns) == 1 else None
        if kind == "category" and not self.source_column(compared):
            kind = "match"
        use = Use(kind, ast.Constant(column[1].name) if column else None, word)
        return SqlValue(query, node, value, parameter, use, compared, column)

    def suits_any_type(self, column: Column, node: exp.Expr | None) -> bool:
        """Whether this use only counts cells, or only shows, groups or converts a column of text."""
        parent = node.parent if node else None
        parent = parent.parent if isinstance(parent, exp.Distinct) else parent
        if column.type == "text" and isinstance(parent, exp.Select | exp.Group | exp.Ordered | exp.Cast):
            return True
        return isinstance(parent, exp.Count) or (
            isinstance(parent, exp.Is) and isinstance(parent.expression, exp.Null)
        )

    @property
    def reads_cells(self) -> bool:
        """False if every query is known to make up its rows, or to take nothing from a table's."""
        reads = any(map(self._is_given_table, self.find(exp.Table)))
        takes = any(self.find(exp.Column, exp.Star, exp.Columns, exp.AggFunc, exp.Summarize))
        return not self.is_all_read or (reads and takes)

    @property
    def functions(self) -> set[str]:
        """The functions that queries call, in lower case."""
        return {name.lower() for query in self.queries for name in re.findall(r"(\w+)\s*\(", query.text)}

    @property
    def shown_numbers(self) -> list[Any]:
        """The numbers that stand, written out, as columns of a result."""
        nodes = [
            part.unalias() for tree in self.statements if isinstance(tree, exp.Query) for part in tree.selects
        ]
        return [_literal_value(node) for node in nodes if isinstance(node, exp.Literal) and node.is_number]

    def date_format(self, item: SqlValue) -> str | None:
        """The format with which `strptime` reads this text."""
        call = item.node.parent
        return call.text("format") if isinstance(call, exp.StrToTime) and item.node is call.this else None

    def is_date(self, item: SqlValue) -> bool:
        """Whether DuckDB reads this text as a date."""
        casts = [node for node in (item.node.parent, item.compared) if isinstance(node, exp.Cast)]
        if any(cast.to.is_type(*exp.DataType.TEMPORAL_TYPES) for cast in casts):
            return True
        source = self.source_column(item.compared)
        return source is not None and source[1].type == "date"


def _selects_around(node: exp.Expr) -> Iterator[exp.Select]:
    while select := node.parent_select:
        yield (node := select)


def _literal_value(node: exp.Expr) -> Any:
    if node.is_string:
        return node.name
    try:
        number = int(node.name) if node.name.isdigit() else float(node.name)
    except ValueError:
        return NOT_LITERAL
    return -number if isinstance(node.parent, exp.Neg) else number


def _use(node: exp.Expr) -> tuple[Kind, exp.Expr | None, str]:
    """What a value is for, what it is compared with, and the word that pandas code would have for that."""
    while isinstance(node.parent, exp.Neg | exp.Paren | exp.Cast) and node.arg_key == "this":
        node = node.parent
    parent, place = node.parent, node.arg_key
    if parent is None:
        return "other", None, ""
    other = parent.expression if place == "this" else parent.this
    if type(parent) in _EQUALITY:
        return "category", other, _EQUALITY[type(parent)]
    if type(parent) in _SEARCHES and place == "expression":
        return "match", other, _SEARCHES[type(parent)]
    if isinstance(parent, ORDERINGS):
        return "threshold", other, ""
    match parent:
        case exp.In() if place != "this":
            return "category", other, "isin"
        case exp.If(parent=exp.Case(this=exp.Expr() as subject)) if place == "this":
            return "category", subject, "=="
        case exp.Between() if place != "this":
            return "threshold", other, "between0" if place == "low" else "between1"
        case exp.Limit() | exp.Fetch():
            options = parent.args.get("limit_options")
            return ("other", None, "") if options and options.args.get("percent") else ("count", None, "head")
        case exp.Round() if place == "decimals":
            return "decimals", None, ""
        case exp.PercentileCont() | exp.PercentileDisc() | exp.Quantile():
            return "amount", None, "quantile"
        case exp.Add() | exp.Sub() | exp.Mul() | exp.Div() | exp.IntDiv() | exp.Mod():
            return "amount", None, ""
        case exp.Ordered() | exp.Group() | exp.DataTypeParam():
            return "style", None, ""
        case exp.Alias() | exp.Select() | exp.If() | exp.Case():
            return "label", None, ""
    return "other", None, ""
