"""Finds error handling that would pass a failure off as an answer."""

import ast
from collections.abc import Iterator

from toolkiln.toolcode.parsed import ParsedTool
from toolkiln.toolcode.syntax import called_name, is_number, literal
from toolkiln.verify.context import Context, checker
from toolkiln.verify.finding import Finding, error

# These also catch a mistake in the code, such as a wrong column name.
_BROAD = {"Exception", "BaseException", "KeyError", "LookupError", "AttributeError", "NameError"}


@checker("no swallowed exceptions")
def swallowed_exceptions(context: Context) -> Iterator[Finding] | None:
    guarded = any(isinstance(node, ast.Try | ast.With) for node in context.parsed.nodes)
    return _findings(context) if guarded or not context.sql else None


def _findings(context: Context) -> Iterator[Finding]:
    for node in context.parsed.nodes:
        if isinstance(node, ast.ExceptHandler) and _hides_errors(context, node):
            yield error(
                f"The except on line {node.lineno} hides errors. "
                "Remove try and except, or catch only the error that you expect and give NaN for it."
            )
        elif isinstance(node, ast.Try) and _holds(node.finalbody, ast.Return):
            yield error("A return inside finally hides errors. Remove try and finally.")
        elif called_name(node) == "suppress":
            yield error("suppress() hides errors. Remove it, and let them be raised.")


def _hides_errors(context: Context, handler: ast.ExceptHandler) -> bool:
    if _holds(handler.body, ast.Raise):
        return False
    gives_a_number = any(
        isinstance(step, ast.Return | ast.Assign) and is_number(literal(step.value)) for step in handler.body
    )
    if handler.type is not None and not _names([handler.type]) & _BROAD:
        return gives_a_number and not _is_for_one_cell(context.parsed, handler)
    silent = all(isinstance(step, ast.Pass | ast.Continue) for step in handler.body)
    return gives_a_number or silent or _catches_something(context, handler)


def _is_for_one_cell(parsed: ParsedTool, handler: ast.ExceptHandler) -> bool:
    repeated = any(
        isinstance(outer, ast.For | ast.FunctionDef) and outer is not parsed.run
        for outer in parsed.ancestors(handler)
    )
    return repeated and not _names(getattr(parsed.parents[handler], "body", [])) & parsed.tables.keys()


def _catches_something(context: Context, handler: ast.ExceptHandler) -> bool:
    """Whether the code fails once this handler raises again."""
    tree = ast.parse(context.parsed.code)
    for node in ast.walk(tree):
        if isinstance(node, ast.ExceptHandler) and node.lineno == handler.lineno:
            node.body = [ast.Raise()]
    return context.run(ast.unparse(tree), None).result is None


def _holds(body: list[ast.stmt], kind: type[ast.stmt]) -> bool:
    return any(isinstance(node, kind) for step in body for node in ast.walk(step))


def _names(nodes: list[ast.AST]) -> set[str]:
    return {node.id for outer in nodes for node in ast.walk(outer) if isinstance(node, ast.Name)}
