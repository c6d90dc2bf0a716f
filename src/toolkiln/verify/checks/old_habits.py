"""Habits from pandas 2 that run without an error under pandas 3, and give a wrong answer."""

import ast
from collections.abc import Callable, Iterator

from toolkiln.toolcode.outline import Outline
from toolkiln.tools.result import Outcome
from toolkiln.verify.checks.subject import Subject
from toolkiln.verify.facts import identical, labels_of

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


def lost_assignments(subject: Subject) -> list[str]:
    """Also read from the source, since code can silence pandas' warning or skip the line on this file."""
    return subject.observations.lost_assignments or [
        f"An assignment (line {changed.lineno}) changes a temporary copy, so it has no effect on the table. "
        "Write df.loc[rows, column] = value, or df[column] = df[column].method(...)."
        for changed in _changed(subject.outline)
        if _is_selection(subject.outline, changed)
    ]


def _changed(outline: Outline) -> Iterator[ast.expr]:
    for node in outline.nodes:
        match node:
            case ast.Subscript(ctx=ast.Store(), value=target):
                indexed = isinstance(target, ast.Attribute) and target.attr in _INDEXERS
                yield getattr(target, "value", target) if indexed else target
            case ast.Expr(value=ast.Call(func=ast.Attribute(value=target), keywords=keywords)):
                if "inplace=True" in map(ast.unparse, keywords):
                    yield target


def _is_selection(outline: Outline, node: ast.expr) -> bool:
    selected = isinstance(node, ast.Subscript) and outline.is_frame(node.value)
    return selected or outline.is_column_attribute(node)


def missed_text_columns(subject: Subject, run: Callable[[str], Outcome]) -> list[str]:
    """A test for the type "object" is at fault only if finding the text columns would change the answer."""
    words = {
        word
        for node in subject.outline.nodes
        for field in ("id", "attr", "value")
        if isinstance(word := getattr(node, field, None), str)
    }
    reports_types = "str" in labels_of(subject.result)
    if not words & _ABOUT_TYPES or not words & _OBJECT_TYPE or reports_types:
        return []
    other = run(subject.outline.code + _WITH_TEXT_AS_OBJECTS).result
    if other is None or identical(other, subject.result):
        return []
    return [
        "Text columns have the type `str`, so a test for `object` misses them, and that changes the answer. "
        "To find text, use pd.api.types.is_string_dtype(df[column])."
    ]
