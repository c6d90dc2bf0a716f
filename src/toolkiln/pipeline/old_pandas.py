"""Mends code written for pandas 2, as most models write it. Under pandas 3 some of it is silently wrong."""

import ast
from collections.abc import Callable

from toolkiln.source.edits import Edits, render
from toolkiln.source.outline import Outline
from toolkiln.source.syntax import called_name, literal

_KEEP_EVERY_ROW = ("fillna", "replace", "clip", "ffill", "bfill", "interpolate", "where", "mask")
_FREQUENCIES = {"M": "ME", "Q": "QE", "Y": "YE", "A": "YE", "H": "h", "T": "min"}
_FILLS = {"ffill": "ffill", "pad": "ffill", "bfill": "bfill", "backfill": "bfill"}


def with_text_type(outline: Outline) -> str:
    """Text columns have the type "str", so a test for "object" finds none of them."""
    edits = Edits(outline)
    knows = any(value == "str" for _, value in outline.constants)
    for node in () if knows else outline.nodes:
        match node:
            case ast.Compare(left=left, ops=[ast.Eq() | ast.NotEq() as sign], comparators=[right]):
                if _is_object_type(outline, right, left):
                    either = '| ({} == "str")' if isinstance(sign, ast.Eq) else '& ({} != "str")'
                    edits.replace(node, f"(({ast.unparse(node)}) {either.format(ast.unparse(left))})")
            case ast.Compare(left=left, comparators=[ast.List(elts=items) | ast.Tuple(elts=items)]):
                if any(_is_object_type(outline, item, left) for item in items):
                    edits.replace(items[0], f'"str", {ast.unparse(items[0])}')
            case ast.Call(func=ast.Attribute(value=module, attr="is_object_dtype") as function):
                edits.replace(function, f"{ast.unparse(module)}.is_string_dtype")
    return edits.apply()


def _is_object_type(outline: Outline, node: ast.expr, compared: ast.expr) -> bool:
    if isinstance(compared, ast.Name):  # As in `for name, kind in df.dtypes.items()`.
        loops = [each for each in outline.nodes if isinstance(each, ast.For | ast.comprehension)]
        sources = [each.iter for each in loops if compared.id in _names(each.target)]
        sources += outline.assigned.get(compared.id, [])
    else:
        sources = [compared]
    attributes = {getattr(inner, "attr", None) for source in sources for inner in ast.walk(source)}
    spelled = ast.unparse(node) in ("object", "'object'", "'O'", "np.object_")
    return spelled and bool(attributes & {"dtype", "dtypes"}) and "kind" not in attributes


def _names(target: ast.expr) -> set[str]:
    return {inner.id for inner in ast.walk(target) if isinstance(inner, ast.Name)}


def with_assignments(outline: Outline) -> str:
    """`df["x"].fillna(0, inplace=True)` changes a copy that is then thrown away."""
    edits = Edits(outline)
    for node in outline.nodes:
        match node:
            case ast.Expr(value=ast.Call(func=ast.Attribute(value=column, attr=method) as function) as call):
                kept = [word for word in call.keywords if ast.unparse(word) != "inplace=True"]
                if method in _KEEP_EVERY_ROW and kept != call.keywords and _is_column(outline, column):
                    copied = ast.unparse(ast.Call(function, call.args, kept))
                    edits.replace(node, f"{edits.source(column)} = {copied}")
    return edits.apply()


def _is_column(outline: Outline, node: ast.expr) -> bool:
    named = isinstance(node, ast.Subscript) or outline.is_column_attribute(node)
    table = getattr(node, "value", None)
    return named and isinstance(table, ast.Name) and outline.is_frame(table)


def with_new_names(outline: Outline) -> str:
    edits = Edits(outline)
    periods = any(called_name(node) == "to_period" for node in outline.nodes)  # They keep the old letters.
    for node in outline.nodes:
        match node:
            case ast.Attribute(value=table, attr="applymap"):
                edits.replace(node, f"{edits.source(table)}.map")
            case ast.Subscript(
                value=ast.Call(func=ast.Attribute(attr="groupby")), slice=ast.Tuple() as names
            ):
                edits.replace(names, f"[{', '.join(map(edits.source, names.elts))}]")
            case ast.Call(
                func=ast.Attribute(value=table, attr="fillna"), args=[], keywords=[ast.keyword("method", how)]
            ) if fill := _FILLS.get(str(literal(how))):
                edits.replace(node, f"{edits.source(table)}.{fill}()")
            case ast.Call() if called_name(node) in ("resample", "Grouper", "date_range") and not periods:
                named = [word.value for word in node.keywords if word.arg in ("freq", "rule")]
                for period in named or (node.args[:1] if called_name(node) == "resample" else []):
                    if new := _FREQUENCIES.get(str(literal(period))):
                        edits.replace(period, render(new))
    return edits.apply()


MENDS: dict[Callable[[Outline], str], str] = {
    with_text_type: 'Made the test for the type "object" find text columns too, whose type is "str".',
    with_assignments: "Assigned the changed column, since inplace=True on a column has no effect.",
    with_new_names: "Used the current form of what pandas has renamed or removed.",
}
