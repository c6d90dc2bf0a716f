"""Tells whether one solution only restates another, and so is no witness for it."""

import ast
import copy
from contextlib import suppress
from functools import reduce
from typing import Any

from toolkiln.toolcode.language import parse_tool
from toolkiln.toolcode.parsed import ParsedTool
from toolkiln.toolcode.syntax import NOT_LITERAL, arguments_of, called_name, chain, literal
from toolkiln.verify.comparison import Solution
from toolkiln.wording import word_set

# They change an answer's type, labels or decimals, and not how it is worked out.
_WRAPPING_FUNCTIONS = word_set("bool dict float int list round str tuple float64 int64 around")
_WRAPPING_METHODS = word_set(
    "astype copy df dropna fetchall fetchdf fetchone item rename rename_axis reset_index round squeeze "
    "to_dict to_frame to_list to_numpy tolist"
)
_LAYOUT_OPTIONS = ("as_index", "observed", "sort")
_OPERATORS: dict[str, Any] = {
    "gt": ast.Gt, "ge": ast.GtE, "lt": ast.Lt, "le": ast.LtE, "eq": ast.Eq, "ne": ast.NotEq,
}  # fmt: skip
_MIRRORED: dict[type, Any] = {ast.Lt: ast.Gt, ast.LtE: ast.GtE}
_MOST_NODES = 5_000  # Of a variable's value. Written out at each use, it can double with every line.


def is_copy(first: Solution, second: Solution) -> bool:
    """Whether both are one calculation, apart from layout, names, labels, wrappers and unused lines."""
    return first.language == second.language and _calculation(first) == _calculation(second)


def _calculation(solution: Solution) -> str:
    tool = parse_tool(solution.code, {}, solution.language)
    writer = _Writer(tool)
    for statement in tool.tree.body:
        if statement is not tool.run:
            writer.add(statement)
    arguments = arguments_of(tool.run)
    writer.known[arguments[0][0].arg] = ast.Name("df")
    writer.known |= {argument.arg: writer.visit(default) for argument, default in arguments[1:] if default}
    for statement in tool.run.body:
        writer.add(statement)
        if isinstance(statement, ast.Return):
            break
    kept = ast.Module(_needed(list(map(ast.fix_missing_locations, writer.statements))), [])
    own = _bound_names(kept)
    numbers: dict[str, str] = {}
    for node in ast.walk(kept):
        for field in ("id", "arg", "name"):
            if not isinstance(node, ast.keyword) and (name := getattr(node, field, None)) in own:
                setattr(node, field, numbers.setdefault(name, f"_{len(numbers)}"))
    new_columns: dict[object, str] = {}
    for node in ast.walk(kept):
        if isinstance(node, ast.Subscript) and _is_set(node) and isinstance(name := literal(node.slice), str):
            new_columns.setdefault(name, f"_{len(new_columns)}")
    for node in ast.walk(kept):
        if isinstance(node, ast.Constant):
            node.value = new_columns.get(node.value, node.value)
    return ast.unparse(kept)


def _bound_names(tree: ast.AST) -> set[str]:
    """The names that are set, or whose values are changed in place."""
    names = set()
    for node in ast.walk(tree):
        match node:
            case ast.arg(arg=name) | ast.FunctionDef(name=name):
                names.add(name)
            case ast.Name() | ast.Subscript() | ast.Attribute() if _is_set(node):
                names.add(getattr(chain(node)[-1], "id", ""))
            case ast.Expr(value=ast.Call(func=ast.Attribute()) as call) if _changes_in_place(call):
                names.add(getattr(chain(call)[-1], "id", ""))
    return names


def _is_set(node: ast.AST) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Store | ast.Del)


def _changes_in_place(call: ast.Call) -> bool:
    changing = called_name(call) in ("append", "extend", "add", "update", "sort", "insert", "pop", "remove")
    return changing or any(keyword.arg == "inplace" for keyword in call.keywords)


def _needed(statements: list[ast.stmt]) -> list[ast.stmt]:
    """The statements on which what is returned depends."""
    kept: list[ast.stmt] = []
    read: set[str] = set()
    for statement in reversed(statements):
        returns = not isinstance(statement, ast.FunctionDef) and any(
            isinstance(node, ast.Return) for node in ast.walk(statement)
        )
        match statement:
            case ast.Assign(targets=[ast.Subscript(slice=ast.Constant(value=str(column)))]):
                if not any(column in ast.unparse(later) for later in kept) and not _returns_table(kept):
                    continue
        if returns or _bound_names(statement) & read:
            kept.insert(0, statement)
            read |= {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}
    return kept


def _returns_table(statements: list[ast.stmt]) -> bool:
    returned = [node.value for part in statements for node in ast.walk(part) if isinstance(node, ast.Return)]
    return any(isinstance(value, ast.Name) for value in returned)


class _Writer(ast.NodeTransformer):
    """Writes code in one spelling, with each variable replaced by its value wherever that is safe."""

    def __init__(self, tool: ParsedTool) -> None:
        self.known: dict[str, Any] = {}
        self.statements: list[ast.stmt] = []
        self._queries = {query.call: query for query in getattr(tool, "queries", [])}

    def add(self, statement: ast.stmt) -> None:
        match statement:
            case ast.Import(names=aliases) | ast.ImportFrom(names=aliases):
                for alias in aliases:
                    self.known[alias.asname or alias.name] = ast.Name(alias.name.rpartition(".")[2])
                return
            case ast.AnnAssign(target=target, value=ast.expr() as value):
                statement = ast.Assign([target], value)
            case ast.FunctionDef(body=[*before, ast.Return(value=ast.expr() as value)]) if all(
                isinstance(line, ast.Expr) for line in before
            ):
                function = ast.Lambda(statement.args, value)
                statement = ast.Assign([ast.Name(statement.name, ast.Store())], function)
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                statement.value = self.known[name] = self.visit(value)
                if sum(1 for _ in ast.walk(statement.value)) < _MOST_NODES:
                    return
                del self.known[name]
                self.statements.append(statement)
                return
        # What this statement changes needs its name from here on.
        for name in sorted(_bound_names(statement) & self.known.keys()):
            if not isinstance(self.known[name], ast.Name):
                self.statements.append(ast.Assign([ast.Name(name, ast.Store())], self.known.pop(name)))
        self.statements.append(self.visit(statement))

    def visit_Name(self, node: ast.Name) -> Any:
        if node.id not in self.known:
            return node
        value = copy.deepcopy(self.known[node.id])
        return ast.Name(value.id, getattr(node, "ctx", ast.Load())) if isinstance(value, ast.Name) else value

    def _visit_scope(self, node: Any) -> Any:
        outer, own = self.known, _bound_names(node)
        self.known = {name: value for name, value in outer.items() if name not in own}
        self.generic_visit(node)
        self.known = outer
        return node

    visit_Lambda = visit_ListComp = visit_SetComp = visit_DictComp = visit_GeneratorExp = _visit_scope

    def visit_arg(self, node: ast.arg) -> Any:
        return ast.arg(node.arg)

    def visit_Expr(self, node: ast.Expr) -> Any:
        return ast.Pass() if isinstance(node.value, ast.Constant) else self.generic_visit(node)

    def visit_Constant(self, node: ast.Constant) -> Any:
        is_whole = isinstance(node.value, float) and node.value.is_integer()
        return ast.Constant(int(node.value) if is_whole else node.value)  # type: ignore[arg-type]

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        value = self.visit(node.value)
        if getattr(value, "id", "").startswith("SQL ") and node.attr in ("iloc", "iat", "loc"):
            return value
        return value if node.attr == "values" else ast.Subscript(value, ast.Constant(node.attr), node.ctx)

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        value, key = self.visit(node.value), self.visit(node.slice)
        if isinstance(value, ast.Name) and value.id.startswith("SQL "):
            return value
        if isinstance(value, ast.Subscript) and literal(value.slice) == "loc":
            value = value.value
            if isinstance(key, ast.Tuple) and len(key.elts) == 2:
                rows, key = key.elts
                value = value if ast.unparse(rows) == ":" else ast.Subscript(value, rows)
        node.value, node.slice = value, key
        return node

    def visit_Return(self, node: ast.Return) -> Any:
        value = self.visit(node.value) if node.value else None
        while isinstance(value, ast.Dict | ast.Tuple | ast.List):
            parts = value.values if isinstance(value, ast.Dict) else value.elts
            parts = [part for part in parts if literal(part) is NOT_LITERAL] or parts
            if len(parts) != 1:
                return ast.Return(ast.Tuple(sorted(parts, key=ast.unparse)))
            value = parts[0]
        return ast.Return(value)

    def visit_Compare(self, node: ast.Compare) -> Any:
        self.generic_visit(node)
        return _compared(type(node.ops[0]), node.left, node.comparators[0]) if len(node.ops) == 1 else node

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        self.generic_visit(node)
        if isinstance(node.op, ast.BitAnd | ast.BitOr | ast.Mult | ast.Add):
            node.left, node.right = sorted((node.left, node.right), key=ast.unparse)
        return node

    def visit_Call(self, node: ast.Call) -> Any:
        if query := self._queries.get(node):
            return ast.Name("SQL " + "; ".join(map(_operations, query.statements)))
        name, function = called_name(node), node.func
        owner = function.value if isinstance(function, ast.Attribute) else None
        is_function = owner is None or getattr(self.known.get(getattr(owner, "id", "")), "id", "") == "numpy"
        if is_function and name in _WRAPPING_FUNCTIONS and node.args:
            return self.visit(node.args[0])
        if owner and name in _WRAPPING_METHODS:
            return self.visit(owner)
        if owner and name in _OPERATORS and len(node.args) == 1:
            return _compared(_OPERATORS[name], self.visit(owner), self.visit(node.args[0]))
        text = literal(node.args[0]) if len(node.args) == 1 and not node.keywords else None
        if owner and name in ("agg", "aggregate") and isinstance(text, str):
            return self.visit(ast.Call(ast.Attribute(owner, text, ast.Load()), [], []))
        if owner and name == "query" and isinstance(text, str) and (mask := self._mask(owner, text)):
            return self.visit(ast.Subscript(owner, mask, ast.Load()))
        node.keywords = [keyword for keyword in node.keywords if keyword.arg not in _LAYOUT_OPTIONS]
        self.generic_visit(node)
        if name in ("agg", "aggregate"):  # Its keywords are the result's labels.
            node.args, node.keywords = [*node.args, *(keyword.value for keyword in node.keywords)], []
        node.keywords.sort(key=lambda keyword: keyword.arg or "")
        return self._inlined(node) if isinstance(node.func, ast.Lambda) else node

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        """A fallback for an empty table is no part of the calculation."""
        worked_out = [side for side in (node.body, node.orelse) if literal(side) is NOT_LITERAL]
        return self.visit(worked_out[0]) if len(worked_out) == 1 else self.generic_visit(node)

    def _mask(self, table: ast.expr, query: str) -> Any:
        class Masks(ast.NodeTransformer):
            def visit_Name(self, node: ast.Name) -> Any:
                return ast.Attribute(copy.deepcopy(table), node.id, ast.Load())

            def visit_BoolOp(self, node: ast.BoolOp) -> Any:
                operator = ast.BitAnd() if isinstance(node.op, ast.And) else ast.BitOr()
                return reduce(lambda a, b: ast.BinOp(a, operator, b), map(self.visit, node.values))

        with suppress(SyntaxError):
            return Masks().visit(ast.parse(query, mode="eval").body)

    def _inlined(self, call: Any) -> Any:
        """The body of a helper function, in place of a call of it."""
        given = dict(zip((argument.arg for argument in call.func.args.args), call.args, strict=False))
        given |= {keyword.arg: keyword.value for keyword in call.keywords}
        outer, self.known = self.known, given
        body = self.visit(call.func.body)
        self.known = outer
        return body


def _compared(operator: Any, left: ast.expr, right: ast.expr) -> ast.Compare:
    if operator in (ast.Eq, ast.NotEq):
        left, right = sorted((left, right), key=ast.unparse)
    if operator in _MIRRORED:
        operator, left, right = _MIRRORED[operator], right, left
    return ast.Compare(left, [operator()], [right])


def _operations(statement: Any) -> str:
    """What a query does, however it is arranged. Its columns and values show in its answers."""
    from sqlglot import exp
    from sqlglot.errors import SqlglotError
    from sqlglot.optimizer.eliminate_ctes import eliminate_ctes

    tree = statement.unnest().copy()
    with suppress(SqlglotError):
        tree = eliminate_ctes(tree)
    found = set()
    for node in tree.walk():
        if isinstance(node, exp.Round | exp.Cast | exp.Coalesce | exp.Nullif | exp.Connector):
            continue
        if isinstance(node, exp.Predicate):
            guards = isinstance(node, exp.Is) or not node.find(exp.Column, exp.AggFunc)
            found |= set() if guards else {"filter"}
        elif isinstance(node, exp.Func | exp.Binary | exp.Group | exp.Join | exp.Window | exp.Distinct):
            found.add(node.name.lower() if isinstance(node, exp.Anonymous) else node.key)
        elif isinstance(node, exp.Limit) and node.parent and node.parent.args.get("order"):
            found.add("top")
    return " ".join(sorted(found))
