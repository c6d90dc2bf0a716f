"""Finds the parts of a tool that play no part in its answer, so that they cannot satisfy a check."""

import ast
import re
from collections.abc import Iterator

from toolkiln.toolcode.outline import Outline
from toolkiln.toolcode.syntax import called_name
from toolkiln.wording import word_set

_WORDING_CALLS = word_set("print title xlabel ylabel set_title set_xlabel set_ylabel suptitle")
_WORDING_OPTIONS = word_set("name title label xlabel ylabel")
_COLLECTORS = word_set("DataFrame Series append")
# These change nothing, so they are lost unless their result is kept.
_PURE_CALLS = word_set(
    "astype between contains copy drop drop_duplicates dropna fillna groupby head isin len mean median "
    "nlargest nsmallest query replace round sort_values sum"
)
_CHANGING_CALLS = word_set("add append extend fit fit_predict fit_transform pop setdefault update")


def idle_nodes(outline: Outline, drawn: bool) -> set[ast.AST]:
    idle = [*_labels(outline), *_never_read(outline, drawn), *_lost(outline, drawn)]
    return {inner for node in idle for inner in ast.walk(node)}


def _labels(outline: Outline) -> Iterator[ast.AST]:
    helpers = {node.name for node in outline.nodes if isinstance(node, ast.FunctionDef)}
    for node in outline.nodes:
        match node:
            case ast.Raise():
                yield node
            case ast.Call() if called_name(node) in _WORDING_CALLS:
                yield node
            case ast.Call(args=[ast.Constant() as name]) if called_name(node) in ("rename", "to_frame"):
                yield name
            case ast.keyword(arg=option, value=ast.Constant()) if option in _WORDING_OPTIONS:
                yield from [] if called_name(outline.parents[node]) in helpers else [node]
            case ast.Subscript(ctx=ast.Store(), slice=ast.Constant(value=str()) as key):
                yield key
            case ast.Dict(keys=keys) if _is_handed_back(outline, node):
                yield from filter(None, keys)
            case ast.JoinedStr(values=parts) if _is_handed_back(outline, node):
                yield from (part for part in parts if isinstance(part, ast.Constant))


def _is_handed_back(outline: Outline, node: ast.AST, follow: bool = True) -> bool:
    """Whether a dict or text goes into the result, and is not a look-up table, a query or a formula."""
    parent = outline.parents[node]
    if isinstance(parent, ast.Dict | ast.List | ast.Tuple):
        return _is_handed_back(outline, parent, follow)
    if isinstance(parent, ast.Assign) and isinstance(parent.targets[0], ast.Name) and follow:
        return all(_is_handed_back(outline, read, False) for read in outline.reads_of(parent.targets[0].id))
    if isinstance(parent, ast.Return):
        functions = (outer for outer in outline.ancestors(parent) if isinstance(outer, ast.FunctionDef))
        return next(functions, None) is outline.run
    filled = isinstance(parent, ast.Subscript) and isinstance(parent.ctx, ast.Store)
    return filled or called_name(parent) in (*_COLLECTORS, "print")


def _never_read(outline: Outline, drawn: bool) -> Iterator[ast.AST]:
    read = _reads(outline.tree) | {"run"}
    for node in outline.nodes:
        if isinstance(node, ast.Expr):
            yield from [node] if _is_pure(node) else []
        elif (name := _bound(node, drawn)) and name not in read:
            yield from [] if isinstance(outline.parents[node], ast.ClassDef) else [node]


def _lost(outline: Outline, drawn: bool) -> Iterator[ast.AST]:
    """Statements of `run` whose value is overwritten, or read only by others that are lost."""
    deferred = (ast.FunctionDef, ast.Lambda, ast.GeneratorExp)
    inner = [node for node in outline.nodes if isinstance(node, deferred) and node is not outline.run]
    read_at_any_time = set().union(*map(_reads, inner))
    needed: set[str] = set()
    for statement in reversed(outline.run.body):
        name = _bound(statement, drawn)
        if (name and name not in needed | read_at_any_time) or (
            isinstance(statement, ast.Expr) and _is_pure(statement)
        ):
            yield statement
        else:
            needed = (needed - {name}) | _reads(statement)


def _bound(node: ast.AST, drawn: bool) -> str | None:
    """The name that a statement sets, if setting it is all that the statement does."""
    match node:
        case ast.FunctionDef(name=name):
            return name
        case ast.Assign(targets=[ast.Name(id=name)]):
            calls = {called_name(inner) for inner in ast.walk(node)}
            changes = calls & _CHANGING_CALLS or _in_place(node) or (drawn and not _is_pure(node))
            return None if changes else name
    return None


def _is_pure(node: ast.AST) -> bool:
    calls = {called_name(inner) for inner in ast.walk(node) if isinstance(inner, ast.Call)}
    binds = any(isinstance(inner, ast.NamedExpr | ast.Yield) for inner in ast.walk(node))
    return calls <= _PURE_CALLS and not binds and not _in_place(node)


def _in_place(node: ast.AST) -> bool:
    return any(isinstance(inner, ast.keyword) and inner.arg == "inplace" for inner in ast.walk(node))


def _reads(node: ast.AST) -> set[str]:
    """Variables read, also as `@name` in a query, but not just to be printed."""
    match node:
        case ast.Call() if called_name(node) == "print":
            return set()
        case ast.Name(id=name, ctx=ast.Load()):
            return {name}
        case ast.AugAssign(target=ast.Name(id=name), value=value):
            return {name} | _reads(value)
        case ast.Constant(value=str() as text):
            return set(re.findall(r"@(\w+)", text))
    return set().union(*map(_reads, ast.iter_child_nodes(node)))
