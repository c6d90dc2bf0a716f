"""Habits from pandas 2 that run without an error under pandas 3, and give a wrong answer."""

import ast
from collections.abc import Iterator

from toolkiln.toolcode.parsed import ParsedTool
from toolkiln.verify.context import Context, checker
from toolkiln.verify.finding import Finding, error
from toolkiln.verify.values import identical, labels_of
from toolkiln.wording import lost_assignment

_INDEXERS = ("loc", "iloc", "at", "iat")
_ABOUT_TYPES = {"dtype", "dtypes", "select_dtypes", "is_object_dtype"}
_OBJECT_TYPE = {"object", "O", "object_", "is_object_dtype"}
# Put after a tool's code, it hands the tool its text columns as pandas 2 held them.
_WITH_TEXT_AS_OBJECTS = """
def _with_text_as_objects(run):
    import functools, pandas

    def old(value):
        if not isinstance(value, pandas.DataFrame):
            return value
        return value.astype({name: object for name, kind in value.dtypes.items() if kind == "str"})

    return functools.wraps(run)(lambda df, /, **rest: run(old(df), **{k: old(v) for k, v in rest.items()}))

run = _with_text_as_objects(run)
"""


@checker("assignments take effect")
def lost_assignments(context: Context) -> Iterator[Finding] | None:
    """Finds chained assignments in the run and in the source, since code can silence or skip them."""
    parsed = context.parsed
    if context.sql and not any(_changed(parsed)) and not context.observations.lost_assignments:
        return None
    written = [lost_assignment(node.lineno) for node in _changed(parsed) if _is_selection(parsed, node)]
    return map(error, context.observations.lost_assignments or written)


def _changed(parsed: ParsedTool) -> Iterator[ast.expr]:
    for node in parsed.nodes:
        match node:
            case ast.Subscript(ctx=ast.Store(), value=target):
                indexed = isinstance(target, ast.Attribute) and target.attr in _INDEXERS
                yield getattr(target, "value", target) if indexed else target
            case ast.Expr(value=ast.Call(func=ast.Attribute(value=target), keywords=keywords)):
                if "inplace=True" in map(ast.unparse, keywords):
                    yield target


def _is_selection(parsed: ParsedTool, node: ast.expr) -> bool:
    selected = isinstance(node, ast.Subscript) and parsed.is_frame(node.value)
    return selected or parsed.is_column_attribute(node)


@checker("type tests find text")
def missed_text_columns(context: Context) -> list[Finding] | None:
    """Finds a test for the type "object" that misses the text columns, if that changes the answer."""
    words = {
        word
        for node in context.parsed.nodes
        for field in ("id", "attr", "value")
        if isinstance(word := getattr(node, field, None), str)
    }
    reports_types = "str" in labels_of(context.result)
    if context.sql or not words & _ABOUT_TYPES or not words & _OBJECT_TYPE or reports_types:
        return None
    code = context.parsed.code
    other, again = (context.run(source, None).result for source in (code + _WITH_TEXT_AS_OBJECTS, code))
    # A result that changes from run to run shows nothing here.
    if not other or not again or identical(other, context.result) or not identical(again, context.result):
        return []
    message = (
        "Text columns have the type `str`, so a test for `object` misses them, and that changes the answer. "
        "To find text, use pd.api.types.is_string_dtype(df[column])."
    )
    return [error(message)]
