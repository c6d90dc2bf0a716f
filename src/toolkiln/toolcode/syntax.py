"""Parses a tool's source, with helpers for single syntax nodes."""

import ast
from typing import Any

from toolkiln.errors import InputError

MAX_SOURCE_CHARACTERS = 100_000
MAX_DEPTH = 150
NOT_LITERAL: Any = object()


class SourceError(InputError):
    """Source that cannot become a tool."""


def parse(code: str) -> ast.Module:
    if len(code) > MAX_SOURCE_CHARACTERS:
        raise SourceError(f"The code has {len(code):,} characters; the limit is {MAX_SOURCE_CHARACTERS:,}.")
    try:
        tree = ast.parse(code)
    except SyntaxError as error:
        where = f" on line {error.lineno}" if error.lineno else ""
        raise SourceError(f"The code has a syntax error{where}: {error.msg}.") from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise SourceError(f"The code cannot be parsed: {error or 'it is nested too deeply'}.") from None
    level: list[ast.AST] = [tree]
    for _ in range(MAX_DEPTH):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if level:
        raise SourceError(f"The code is nested over {MAX_DEPTH} levels deep. Split its longest expression.")
    return tree


def find_run(tree: ast.Module) -> ast.FunctionDef:
    for node in reversed(tree.body):
        if isinstance(node, ast.FunctionDef) and node.name == "run":
            return node
        if isinstance(node, ast.AsyncFunctionDef) and node.name == "run":
            raise SourceError("`run` cannot be async. Write `def run(df):`.")
    raise SourceError("The code has no top-level `run` function. Write `def run(df):` and return the answer.")


def arguments_of(function: ast.FunctionDef) -> list[tuple[ast.arg, ast.expr | None]]:
    """Every named argument, the table included, with its default."""
    spec = function.args
    positional = [*spec.posonlyargs, *spec.args]
    defaults = [None] * (len(positional) - len(spec.defaults)) + [*spec.defaults]
    return [*zip(positional, defaults, strict=True), *zip(spec.kwonlyargs, spec.kw_defaults, strict=True)]


def literal(node: ast.AST | None) -> Any:
    """The value of a literal, with a tuple as a list, or NOT_LITERAL."""
    match node:
        case ast.Constant(value=None | str() | int() | float() as value):
            return value
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as value)):
            return -value
        case ast.List(elts=elements) | ast.Tuple(elts=elements):
            items = [literal(element) for element in elements]
            return NOT_LITERAL if any(item is NOT_LITERAL for item in items) else items
        case ast.Dict(keys=keys, values=values):
            pairs = [(literal(key), literal(value)) for key, value in zip(keys, values, strict=True)]
            if all(isinstance(key, str) and value is not NOT_LITERAL for key, value in pairs):
                return dict(pairs)
    return NOT_LITERAL


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def items_of(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def called_name(node: ast.AST | None) -> str:
    """The last part of what a call calls: "mean" for `df.age.mean()`. Empty for other nodes."""
    match node:
        case ast.Call(func=ast.Attribute(attr=name) | ast.Name(id=name)):
            return name
    return ""


def chain(node: ast.expr) -> list[ast.expr]:
    """The links of a chain of attributes, subscripts and calls, from `node` back to the first name."""
    links = [node]
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
        links.append(node)
    return links
