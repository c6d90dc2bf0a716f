"""Mechanical repairs, made without a model where code has only one clear reading."""

import ast
import re

from toolkiln.pipeline.checks.slips import accidental_pattern
from toolkiln.source.columns import column_mentions
from toolkiln.source.edits import Edits, render
from toolkiln.source.outline import Outline
from toolkiln.source.syntax import called_name, chain, is_number, literal
from toolkiln.tools.result import Result
from toolkiln.tools.tool import MAIN_TABLE

_REDUCTIONS = ("mean", "median", "sum", "std", "var", "min", "max", "quantile", "skew", "sem")
# Not an interval or a point. A profile cuts a long cell short.
_LIST_CELL = re.compile(r"\[(?![-\d.]+, [-\d.]+\])(?:[^\[\]]*\]|[^\[\]]{78,})")
_ITEMS = """.str.strip("[]").str.split(",").explode().str.strip(" '\\"").replace("", None).dropna()"""
_WHOLE_CELLS = re.compile(r"combination|\bsets? of|\blists\b|together", re.IGNORECASE)
_ROUNDING = re.compile(
    r"round|d[eé]cim|dezimal|nearest|digit|\d ?d\.?p\b|\bdp\b|precision|places\b|significant fig|\bcents?\b|"
    r"redond|arrondi|arrotond|runde|komma|округл|小数|四舍五入|四捨五入|반올림",
    re.IGNORECASE,
)


def respelled(outline: Outline, wrong: str, right: str) -> str:
    edits = Edits(outline)
    keys = {
        key
        for node in ast.walk(outline.tree)
        if isinstance(node, ast.Return)
        for key in getattr(node.value, "keys", ())
    }
    for node in ast.walk(outline.tree):
        if isinstance(node, ast.Constant) and node.value == wrong and node not in keys:
            edits.replace(node, render(right))
        elif isinstance(node, ast.Attribute) and node.attr == wrong and outline.is_frame(node.value):
            edits.replace_attribute(node, render(right))
    return edits.apply()


def with_literal_search(outline: Outline, question: str) -> str:
    edits = Edits(outline)
    for node in outline.nodes:
        if isinstance(node, ast.Call) and accidental_pattern(node, question):
            edits.insert_after(node.args[0], ", regex=False")
    return edits.apply()


def with_column_first(outline: Outline) -> str:
    """`df.mean()["age"]` fails on text columns that it then discards; `df["age"].mean()` does not."""
    edits = Edits(outline)
    for node in outline.nodes:
        match node:
            case ast.Subscript(value=ast.Call(func=ast.Attribute(value=table, attr=name)) as call, slice=key):
                if name in _REDUCTIONS and outline.is_frame(table) and outline.find_column(literal(key)):
                    start, whole = edits.source(table), edits.source(call)
                    if whole.startswith(start):
                        edits.replace(node, f"{start}[{edits.source(key)}]{whole[len(start) :]}")
            case ast.Call(func=ast.Attribute(value=table, attr="corr"), args=[], keywords=[]):
                if outline.is_frame(table):
                    edits.replace(node, f"{edits.source(table)}.corr(numeric_only=True)")
    return edits.apply()


def with_whole_condition(outline: Outline) -> str:
    """In `(a > 1) | (b > 2).sum()` the sum was meant for both conditions."""
    edits = Edits(outline)
    for node in outline.nodes:
        match node:
            case ast.BinOp(
                op=ast.BitOr() | ast.BitAnd(),
                left=ast.Compare() | ast.BinOp(right=ast.Compare()),
                right=ast.Call(func=ast.Attribute(value=ast.Compare(), attr="sum" | "mean" as name)),
            ) if edits.source(node).endswith(call := f".{name}()"):
                edits.replace(node, f"({edits.source(node).removesuffix(call)}){call}")
    return edits.apply()


def unrounded(outline: Outline, question: str) -> str:
    """Digits that nobody asked to lose are kept."""
    if _ROUNDING.search(question):
        return outline.code
    edits = Edits(outline)
    for node in outline.nodes:
        if not isinstance(node, ast.Call) or called_name(node) != "round" or not node.args:
            continue
        digits = literal(node.args[-1])
        if not isinstance(digits, int) or digits < 1 or not _is_returned(outline, node):
            continue
        if len(node.args) == 2:
            edits.replace(node, edits.source(node.args[0]))
        elif isinstance(node.func, ast.Attribute):
            edits.replace(node, edits.source(node.func.value))
    return edits.apply()


def _is_returned(outline: Outline, node: ast.AST) -> bool:
    """False for a value that goes on into a calculation, as a helper's or a new column's may."""
    parent = outline.parents[node]
    if isinstance(parent, ast.Dict):
        return _is_returned(outline, parent)
    if isinstance(parent, ast.Assign) and isinstance(node, ast.Dict):
        reads = outline.reads_of(getattr(parent.targets[0], "id", ""))
        return bool(reads) and all(isinstance(outline.parents[read], ast.Return) for read in reads)
    functions = (outer for outer in outline.ancestors(node) if isinstance(outer, ast.FunctionDef))
    return isinstance(parent, ast.Return) and next(functions, None) is outline.run


def with_list_items(outline: Outline, question: str) -> str:
    """Where cells are written as "[a, b]", the commonest value is an item and not a whole list."""
    edits = Edits(outline)
    for node in () if _WHOLE_CELLS.search(question) else outline.nodes:
        match node:
            case ast.Attribute(
                value=ast.Subscript(value=table, slice=key) as cells,
                attr="value_counts" | "mode" | "nunique" | "unique",
            ) if called_name(table) != "groupby" and (found := outline.find_column(literal(key))):
                values = found[1].values if found[1].type == "text" else []
                if values and all(_LIST_CELL.fullmatch(str(value)) for value in values[:10]):
                    edits.insert_after(cells, _ITEMS)
    return edits.apply()


def with_asked_divisor(outline: Outline, question: str) -> str:
    """pandas divides a spread by n - 1, unless told that the question wants the population's."""
    edits = Edits(outline)
    wanted = re.search(r"population (standard dev|std\b|variance)", question, re.IGNORECASE)
    also_sample = re.search(
        r"sample (standard dev|std\b|variance)|\bnot (\w+ ){0,2}population", question, re.I
    )
    for node in outline.nodes if wanted and not also_sample else ():
        match node:
            case ast.Call(func=ast.Attribute(attr="std" | "var") as method, args=[], keywords=[]):
                edits.replace(node, f"{edits.source(method)}(ddof=0)")
    return edits.apply()


def without_gaps(outline: Outline) -> str:
    """scipy and NumPy give NaN, and scikit-learn refuses, when a single cell is missing."""
    found = [outline.find_column(name) for name in column_mentions(outline)]
    gappy = [column.name for table, column in filter(None, found) if table == MAIN_TABLE and column.missing]
    about_gaps = any(called_name(node) in ("isna", "isnull", "fillna") for node in outline.nodes)
    edits, frame = Edits(outline), next(iter(outline.tables))
    if gappy and not about_gaps:
        edits.begin_with([f"{frame} = {frame}.dropna(subset={render(gappy)})"])
    return edits.apply()


def with_labels(outline: Outline, result: Result) -> str:
    """A figure for each group says little once `.tolist()` has thrown the groups' names away."""
    edits, figures = Edits(outline), result.values.get("value")
    match getattr(outline.run.body[-1], "value", None):
        case (
            ast.Call(func=ast.Attribute(value=series, attr="tolist" | "to_list"))
            | ast.Call(func=ast.Name(id="list"), args=[series])
        ) as listing if isinstance(figures, list) and all(map(is_number, figures)):
            series = series.value if isinstance(series, ast.Attribute) and series.attr == "values" else series
            steps = {link.attr for link in chain(series) if isinstance(link, ast.Attribute)}
            if steps & {"groupby", "value_counts"} and not steps & {"index", "keys", "unique", "reset_index"}:
                edits.replace(listing, edits.source(series))
    return edits.apply()


def under_key(outline: Outline, key: str) -> str:
    """Gives a single value the one name that the question asks for."""
    edits = Edits(outline)
    returned = outline.run.body[-1]
    if isinstance(returned, ast.Return) and returned.value:
        value = returned.value
        if isinstance(value, ast.Dict) and len(value.keys) == 1 and value.keys[0]:
            edits.replace(value.keys[0], render(key))
        elif not isinstance(value, ast.Dict | ast.Tuple):
            edits.replace(value, f"{{{render(key)}: {edits.source(value)}}}")
    return edits.apply()


def in_words(outline: Outline, question: str, result: Result) -> str:
    """Says yes or no in place of True or False, where the question spells the answer that way."""
    words = re.search(r"""["'](yes)["'].{0,200}["'](no)["']""", question, re.IGNORECASE | re.DOTALL)
    returned = getattr(outline.run.body[-1], "value", None)
    if not words or re.search("True|False|[Bb]oolean", question) or not isinstance(returned, ast.Dict):
        return outline.code
    edits = Edits(outline)
    for key, value in zip(returned.keys, returned.values, strict=True):
        if isinstance(result.values.get(getattr(key, "value", "")), bool):
            edits.replace(value, f"{render(words[1])} if ({edits.source(value)}) else {render(words[2])}")
    return edits.apply()
