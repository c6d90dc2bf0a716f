"""Mechanical repairs, made without a model where code has only one clear reading."""

import ast
import re

from toolkiln.pipeline.checks.slips import accidental_pattern
from toolkiln.source.edits import Edits, render
from toolkiln.source.outline import Outline
from toolkiln.source.syntax import called_name, literal, parse
from toolkiln.tools.result import Result

_IMPORTS = {
    "math": "import math",
    "re": "import re",
    "statistics": "import statistics",
    "plt": "import matplotlib.pyplot as plt",
    "np": "import numpy as np",
    "pd": "import pandas as pd",
    "scipy": "import scipy",
    "sns": "import seaborn as sns",
    "sm": "import statsmodels.api as sm",
    "smf": "import statsmodels.formula.api as smf",
    "stats": "from scipy import stats",
    "kit": "from toolkiln import kit",
}
_REDUCTIONS = ("mean", "median", "sum", "std", "var", "min", "max", "quantile", "skew", "sem")
_ROUNDING = re.compile(
    r"round|d[eé]cim|dezimal|nearest|digit|\d ?d\.?p\b|\bdp\b|precision|places\b|significant fig|\bcents?\b|"
    r"redond|arrondi|arrotond|runde|komma|округл|小数|四舍五入|四捨五入|반올림",
    re.IGNORECASE,
)


def with_imports(code: str) -> str:
    """The worked examples leave the usual imports out, because every token a model writes costs time."""
    tree = parse(code)
    nodes = list(ast.walk(tree))
    bound = {(node.asname or node.name).split(".")[0] for node in nodes if isinstance(node, ast.alias)}
    bound |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    bound |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    bound |= {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    read = {node.id for node in nodes if isinstance(node, ast.Name)} - bound
    added = [line for name, line in _IMPORTS.items() if name in read]
    if not added:
        return code
    preamble = [
        node
        for index, node in enumerate(tree.body)
        if (index == 0 and ast.get_docstring(tree) is not None) or getattr(node, "module", "") == "__future__"
    ]
    lines = re.split(r"\r\n?|\n", code)  # Not splitlines(), which also splits inside a string.
    split = (preamble[-1].end_lineno or 0) if preamble else 0
    rest = "\n".join(lines[split:]).strip("\n")
    gap = "\n" if rest.startswith(("import ", "from ")) else "\n\n\n"
    return "\n".join([*lines[:split], *added]) + gap + rest + "\n"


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
