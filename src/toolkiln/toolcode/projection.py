"""Proves that code keeps to some of a table's columns. Whatever it cannot follow may use them all."""

import ast
import json
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from toolkiln.toolcode.language import is_bare_sql, select_as_tool
from toolkiln.toolcode.parsed import FRAME_ATTRIBUTES
from toolkiln.toolcode.syntax import SourceError, arguments_of, called_name, items_of, literal, parse
from toolkiln.tools.data import Profile
from toolkiln.tools.tool import MAIN_TABLE, Language
from toolkiln.wording import word_set

# These reach variables by names in text, or a whole table from a part of it.
_INDIRECT = word_set(
    "eval exec query locals globals vars getattr obj _selected_obj formula smf patsy from_formula"
)
_MASKS = word_set(
    "isin isna notna isnull notnull between contains startswith endswith match fullmatch eq ne gt ge lt le"
)
# Methods that keep the table's columns, and look at no others than their arguments name.
_KEEP_ROWS = word_set("head tail copy sort_values nlargest nsmallest")
_WITH_SUBSET = word_set("dropna drop_duplicates")


def columns_needed(
    code: str, language: Language, arguments: Mapping[str, Any], profiles: Mapping[str, Profile]
) -> dict[str, list[str]]:
    """By table. A table is left out unless its other columns cannot change the answer."""
    tables = tuple((table, tuple(profile.names)) for table, profile in profiles.items())
    return _columns_needed(code, language, json.dumps(arguments), tables)


@lru_cache(maxsize=64)
def _columns_needed(
    code: str, language: Language, arguments: str, tables: tuple[tuple[str, tuple[str, ...]], ...]
) -> dict[str, list[str]]:
    try:
        if language == "sql":
            words = _sql_words(
                select_as_tool(code) if is_bare_sql(code) else code, [table for table, _ in tables]
            )
            return (
                {}
                if words is None
                else {table: [name for name in names if _in_sql(name, words)] for table, names in tables}
            )
        proof = _Proof(parse(code), json.loads(arguments))
    except SourceError:
        return {}
    return {
        table: [name for name in names if name in proof.words]
        for table, names in tables
        if proof.holds(table, names)
    }


def _sql_words(code: str, tables: list[str]) -> set[str] | None:
    from sqlglot import exp

    from toolkiln.toolcode.sql import SqlTool

    tool = SqlTool(code, {})
    connection = arguments_of(tool.run)[0][0].arg if arguments_of(tool.run) else ""
    if not tool.is_all_read or len(tool.reads_of(connection)) != len(tool.queries):
        return None
    rows = {name.lower() for name in (*tables, *(alias.name for alias in tool.find(exp.TableAlias)))}
    sweeping = (
        any(not isinstance(star.parent, exp.Count) for star in tool.find(exp.Star))
        or any(
            tool.find(exp.Columns, exp.Summarize, exp.Describe, exp.PositionalColumn, exp.Pivot, exp.Command)
        )
        or not all(isinstance(statement, exp.Query) for statement in tool.statements)
        or any(join.method for join in tool.find(exp.Join))
        or any(alias.columns for alias in tool.find(exp.TableAlias))
        or any(not isinstance(table.this, exp.Identifier) for table in tool.find(exp.Table))
        or any(column.name.lower() in rows for column in tool.find(exp.Column))
    )
    return None if sweeping else {name.name.lower() for name in tool.find(exp.Identifier)}


def _in_sql(name: str, words: set[str]) -> bool:
    """Columns that differ only in case are numbered in SQL."""
    return name.lower() in words or any(word.startswith(f"{name.lower()}_") for word in words)


class _Proof:
    def __init__(self, tree: ast.Module, arguments: dict[str, Any]) -> None:
        self._nodes = list(ast.walk(tree))
        self._parents = {child: node for node in self._nodes for child in ast.iter_child_nodes(node)}
        runs = [node for node in tree.body if isinstance(node, ast.FunctionDef) and node.name == "run"]
        parameters = arguments_of(runs[-1]) if runs else []
        self._main = {MAIN_TABLE, *(argument.arg for argument, _ in parameters[:1])}
        given = {argument.arg: literal(default) for argument, default in parameters[1:]} | arguments
        bound = [node.arg for node in self._nodes if isinstance(node, ast.arg)]
        changed = {
            node.id
            for node in self._nodes
            if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load)
        }
        # Parameters that hold one name throughout. A list could be changed in place.
        self._named = {
            name for name, value in given.items()
            if isinstance(value, str) and name not in changed and bound.count(name) <= 1
        }  # fmt: skip
        texts = {
            node.value
            for node in self._nodes
            if isinstance(node, ast.Constant) and isinstance(node.value, str)
        }
        texts |= {item for value in arguments.values() for item in items_of(value) if isinstance(item, str)}
        attributes = {node.attr for node in self._nodes if isinstance(node, ast.Attribute)}
        names = {node.id for node in self._nodes if isinstance(node, ast.Name)}
        self.words = texts | attributes
        calls_itself = "run" in names
        self._is_plain = not (
            _INDIRECT & (attributes | names) or calls_itself or any("~" in text for text in texts)
        )

    def holds(self, table: str, columns: tuple[str, ...]) -> bool:
        """Whether each use of the table, and of each variable with rows of it, ends in named columns."""
        self._columns = set(columns) - FRAME_ATTRIBUTES
        self._waiting, seen = [*self._main] if table == MAIN_TABLE else [table], set()
        reads: dict[str, list[ast.Name]] = {}
        for node in self._nodes:
            if isinstance(node, ast.Name) and (
                isinstance(node.ctx, ast.Load) or isinstance(self._parents[node], ast.AugAssign)
            ):
                reads.setdefault(node.id, []).append(node)
        while self._waiting and self._is_plain:
            if (name := self._waiting.pop()) not in seen:
                seen.add(name)
                if not all(map(self._narrows, reads.get(name, []))):
                    return False
        return self._is_plain

    def _narrows(self, table: ast.expr) -> bool:
        parent = self._parents[table]
        outer = self._parents.get(parent)
        match parent:
            case ast.Subscript(value=value, slice=key) if value is table:
                return self._are_names(key) or (
                    _is_mask(key) and isinstance(parent.ctx, ast.Load) and self._narrows(parent)
                )
            case ast.Assign(targets=[ast.Name(id=name)]):
                self._waiting.append(name)
                return True
            case ast.Call(func=ast.Name(id="len")):
                return True
            case ast.Attribute(attr="shape"):
                return isinstance(outer, ast.Subscript) and literal(outer.slice) == 0
            case ast.Attribute(attr="loc") if isinstance(outer, ast.Subscript):
                if isinstance(outer.slice, ast.Tuple):
                    return (
                        self._are_names(outer.slice.elts[-1])
                        if len(outer.slice.elts) == 2 and not _calls_back(outer.slice)
                        else False
                    )
                return _is_mask(outer.slice) and isinstance(outer.ctx, ast.Load) and self._narrows(outer)
            case ast.Attribute(attr=method) if isinstance(outer, ast.Call) and outer.func is parent:
                given = [*outer.args, *(keyword.value for keyword in outer.keywords)]
                options = {keyword.arg for keyword in outer.keywords}
                plain = all(
                    self._are_names(part) or literal(part) in (True, False) or type(literal(part)) is int
                    for part in given
                )
                if not plain or options & {"axis", "level", None} or len(outer.args) > 2:
                    return False
                if method == "groupby":
                    return self._narrows_groups(outer)
                subset = any(
                    keyword.arg == "subset" and literal(keyword.value) != [] for keyword in outer.keywords
                )
                return (
                    method in _KEEP_ROWS or (method in _WITH_SUBSET and subset and not outer.args)
                ) and self._narrows(outer)
            case ast.Attribute(attr=name):
                return self._is_column(name, outer)
        return False

    def _is_column(self, name: str, outer: ast.AST | None) -> bool:
        """A column may share its name with a method, which could be handed on without being called."""
        return name in self._columns and isinstance(outer, ast.Attribute | ast.Compare | ast.BinOp)

    def _narrows_groups(self, groups: ast.Call) -> bool:
        parent = self._parents[groups]
        outer = self._parents.get(parent)
        match parent:
            case ast.Subscript(value=value, slice=key) if value is groups:
                return self._are_names(key)
            case ast.Attribute(attr="size" | "ngroups"):
                return True
            case ast.Attribute(attr="agg") if isinstance(outer, ast.Call) and not outer.args:
                pairs = [keyword.value for keyword in outer.keywords]
                return bool(pairs) and all(
                    isinstance(pair, ast.Tuple) and pair.elts and self._are_names(pair.elts[0])
                    for pair in pairs
                )
            case ast.Attribute(attr=name):
                return self._is_column(name, outer)
        return False

    def _are_names(self, key: ast.expr) -> bool:
        if isinstance(key, ast.List):
            return all(map(self._are_names, key.elts))
        return isinstance(literal(key), str) or (isinstance(key, ast.Name) and key.id in self._named)


def _is_mask(key: ast.expr) -> bool:
    match key:
        case ast.BinOp(op=ast.BitAnd() | ast.BitOr(), left=left, right=right):
            return _is_mask(left) and _is_mask(right)
        case ast.UnaryOp(op=ast.Invert(), operand=operand):
            return _is_mask(operand)
    return isinstance(key, ast.Compare) or called_name(key) in _MASKS


def _calls_back(key: ast.Tuple) -> bool:
    """A function in place of the rows is handed the whole table."""
    rows = key.elts[0]
    return not (
        _is_mask(rows)
        or isinstance(rows, ast.Slice | ast.Constant)
        or called_name(rows) in ("idxmax", "idxmin")
    )
