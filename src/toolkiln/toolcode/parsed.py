"""A parsed tool with its tables' profiles: finds its tables, columns and parameters in the syntax tree."""

import ast
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from toolkiln.toolcode import syntax
from toolkiln.toolcode.syntax import NOT_LITERAL, SourceError, called_name, chain, literal
from toolkiln.tools.data import Column, Profile
from toolkiln.tools.tool import MAIN_TABLE, Language
from toolkiln.wording import word_set

if TYPE_CHECKING:
    from toolkiln.toolcode.sql import SqlValue

_KEEP_COLUMNS = word_set(
    "assign astype copy drop drop_duplicates dropna fillna groupby head join merge nlargest nsmallest query "
    "rename replace resample reset_index sample set_index sort_index sort_values tail where"
)
# `df.size` is pandas' own attribute, even in a table with a column of that name.
FRAME_ATTRIBUTES = word_set(
    "T at attrs axes columns dtypes empty flags groups iat iloc index indices loc ndim ngroups plot shape "
    "size style values"
)


class ParsedTool:
    language: Language = "pandas"

    def __init__(self, code: str, profiles: Mapping[str, Profile]) -> None:
        self.code = code
        self.profiles = profiles
        self.tree = syntax.parse(code)
        self.run = syntax.find_run(self.tree)
        self.parents = {child: node for node in ast.walk(self.tree) for child in ast.iter_child_nodes(node)}
        arguments = syntax.arguments_of(self.run)
        self.tables = {argument.arg: MAIN_TABLE for argument, _ in arguments[:1]}
        self.defaults: dict[str, Any] = {}
        for argument, default in arguments[1:]:
            annotation = ast.unparse(argument.annotation) if argument.annotation else ""
            if "DataFrame" in annotation or (argument.arg in profiles and default is None):
                self.tables[argument.arg] = argument.arg
            else:
                self.defaults[argument.arg] = literal(default)
        self.assigned: dict[str, list[ast.expr]] = defaultdict(list)
        for node in ast.walk(self.tree):
            if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
                self.assigned[node.targets[0].id].append(node.value)
        self._columns = {
            table: {column.name: column for column in profile.columns} for table, profile in profiles.items()
        }

    @cached_property
    def nodes(self) -> list[ast.AST]:
        """Every node in source order, except docstrings and the signature of `run`."""
        return self._nodes()

    def _nodes(self) -> list[ast.AST]:
        found: list[ast.AST] = []
        waiting: list[ast.AST] = [self.tree]
        while waiting:
            node = waiting.pop()
            if node is self.run.args or node is self.run.returns:
                continue
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                continue
            found.append(node)
            if not (isinstance(node, ast.UnaryOp) and literal(node) is not NOT_LITERAL):
                waiting.extend(reversed(list(ast.iter_child_nodes(node))))
        return found

    @cached_property
    def constants(self) -> list[tuple[ast.expr, Any]]:
        """Each text or number written out in the code, a negative number as one node."""
        pairs = [(node, literal(node)) for node in self.nodes if isinstance(node, ast.Constant | ast.UnaryOp)]
        return [(node, value) for node, value in pairs if isinstance(value, str) or syntax.is_number(value)]

    @cached_property
    def sql_values(self) -> list["SqlValue"]:
        """The literals and placeholders in the tool's queries, which only a `SqlTool` has."""
        return []

    @cached_property
    def sql_labels(self) -> list[str]:
        return []

    @cached_property
    def sql_columns(self) -> set[str]:
        return set()

    @property
    def is_all_read(self) -> bool:
        return True

    @cached_property
    def modules(self) -> set[str]:
        imported = [node for node in ast.walk(self.tree) if isinstance(node, ast.alias)]
        return {"pd", "np", "plt", "kit"} | {(alias.asname or alias.name).split(".")[0] for alias in imported}

    def ancestors(self, node: ast.AST) -> list[ast.AST]:
        found = []
        while node in self.parents:
            node = self.parents[node]
            found.append(node)
        return found

    def reads_of(self, name: str) -> list[ast.Name]:
        return [
            node
            for node in self.nodes
            if isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Load)
        ]

    def times_assigned(self, name: str) -> int:
        named = (node for node in self.nodes if isinstance(node, ast.Name) and node.id == name)
        return sum(not isinstance(node.ctx, ast.Load) for node in named)

    def parameters_in(self, node: ast.AST, depth: int = 0) -> set[str]:
        """The parameters that an expression reads, directly or through variables."""
        names = {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}
        sources = [value for name in names for value in self.assigned.get(name, [])] if depth < 3 else []
        return (names & self.defaults.keys()).union(*(self.parameters_in(v, depth + 1) for v in sources))

    def trace(self, name: str, through: Collection[str], depth: int = 0) -> Iterator[ast.expr]:
        """Where the value of `name` is used, following it into variables and the calls named in `through`."""
        for read in self.reads_of(name):
            node: ast.expr = read
            while True:
                parent = self.parents[node]
                call = self.parents[parent] if isinstance(parent, ast.Attribute) else parent
                if not isinstance(call, ast.Call) or called_name(call) not in through:
                    break
                node = call
            match parent:
                case ast.Assign(targets=[ast.Name(id=alias)]) if alias != name and depth < 5:
                    yield from self.trace(alias, through, depth + 1)
                case _:
                    yield node

    def value_of(self, node: ast.AST) -> Any:
        """A literal's value, a parameter's default, or "age" for `df.age`."""
        if isinstance(node, ast.Name):
            return self.defaults.get(node.id, NOT_LITERAL)
        return node.attr if isinstance(node, ast.Attribute) else literal(node)

    def find_column(self, name: object, near: ast.AST | None = None) -> tuple[str, Column] | None:
        """The column of that name and its table, preferring the table in use at `near`."""
        if not isinstance(name, str):
            return None
        for table in (self._table_at(near), MAIN_TABLE, *self._columns):
            if name in self._columns.get(table, {}):
                return table, self._columns[table][name]
        return None

    def _table_at(self, node: ast.AST | None) -> str:
        for outer in [node, *self.ancestors(node)] if node and len(self.tables) > 1 else []:
            if isinstance(outer, ast.Attribute | ast.Subscript | ast.Call):
                start = chain(outer)[-1]
                if isinstance(start, ast.Name) and start.id in self.tables:
                    return self.tables[start.id]
        return MAIN_TABLE

    def is_frame(self, node: ast.AST) -> bool:
        """Whether `node` is certainly a DataFrame, grouped or not, that has the original columns."""
        name = self._rows_from(node)
        return name in self.tables or (name in self.assigned and name not in self._other_variables)

    def _rows_from(self, node: ast.AST) -> str | None:
        """The variable whose columns `node` keeps."""
        match node:
            case ast.Name(id=name):
                return name
            case ast.Subscript(value=ast.Attribute(attr="loc" | "iloc", value=base), slice=rows):
                return None if isinstance(rows, ast.Tuple) else self._rows_from(base)
            case ast.Subscript(value=base, slice=key) if not isinstance(self._key_value(key), str):
                return self._rows_from(base)
            case ast.Call(func=ast.Attribute(attr=method, value=base)) if method in _KEEP_COLUMNS:
                return self._rows_from(base)
        return None

    @cached_property
    def _other_variables(self) -> set[str | None]:
        """Those that are ever given anything but a table's rows. One sweep, however long a chain is."""
        takers: dict[str | None, list[str]] = defaultdict(list)
        for name, values in self.assigned.items():
            for value in values:
                takers[self._rows_from(value)].append(name)
        waiting = [source for source in takers if source not in self.assigned]
        found: set[str | None] = set()
        while waiting:
            if (source := waiting.pop()) not in found and source not in self.tables:
                found.add(source)
                waiting += takers.get(source, [])
        return found

    def _key_value(self, key: ast.expr) -> Any:
        if isinstance(key, ast.Name) and self.defaults.get(key.id, "") in (NOT_LITERAL, None):
            return ""  # A parameter without a default is far likelier a column's name than a mask.
        return NOT_LITERAL if isinstance(key, ast.Attribute) else self.value_of(key)

    def is_column_attribute(self, node: ast.AST) -> bool:
        return (
            isinstance(node, ast.Attribute)
            and self.may_be_column_attribute(node)
            and self.is_frame(node.value)
        )

    def may_be_column_attribute(self, node: ast.Attribute) -> bool:
        """Like `is_column_attribute`, but also true for `row.age`, where the type of `row` is unknown."""
        parent, base = self.parents[node], node.value
        return not (
            node.attr in FRAME_ATTRIBUTES
            or (isinstance(parent, ast.Call) and parent.func is node)
            or (isinstance(base, ast.Name) and base.id in self.modules)
            or (isinstance(base, ast.Attribute) and base.attr in ("dt", "str", "cat", "index"))
            or self.find_column(node.attr) is None
        )

    def column_behind(self, series: ast.expr, depth: int = 0) -> tuple[ast.expr | None, bool]:
        """The node that names the source column of `series`, and whether its cells are unaltered."""
        unaltered = True
        for link in chain(series):
            if self.is_column_attribute(link):
                return link, unaltered
            if isinstance(link, ast.Subscript):
                key = (
                    link.slice.elts[-1]
                    if isinstance(link.slice, ast.Tuple) and link.slice.elts
                    else link.slice
                )
                if isinstance(self._key_value(key), str):
                    return key, unaltered
            elif isinstance(link, ast.Name) and len(self.assigned.get(link.id, [])) == 1 and depth < 5:
                found, plain = self.column_behind(self.assigned[link.id][0], depth + 1)
                return found, plain and unaltered
            elif isinstance(link, ast.Attribute) and link.attr not in ("dropna", "loc"):
                unaltered = False
            elif (
                isinstance(link, ast.Call)
                and link.args
                and called_name(link) in ("to_datetime", "to_numeric")
            ):
                return self.column_behind(link.args[0], depth + 1)[0], False
        return None, False


@lru_cache(maxsize=256)
def parse_stored(source: str) -> ParsedTool | None:
    """A stored tool without profiles, cached across its calls. None if it does not parse."""
    try:
        return ParsedTool(source, {})
    except SourceError:
        return None
