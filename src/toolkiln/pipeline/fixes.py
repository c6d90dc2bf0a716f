"""Mechanical repairs, made without a model where code has only one clear reading."""

import ast
import re
import textwrap
from collections.abc import Collection

from toolkiln.pipeline.checks.method import accidental_pattern
from toolkiln.source.edits import Edits, render
from toolkiln.source.outline import Outline
from toolkiln.source.syntax import called_name, is_number, literal, parse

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
_DEFINITIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef)


def with_imports(code: str) -> str:
    """The worked examples leave the usual imports out, because every token a model writes costs time."""
    tree = parse(code)
    nodes = list(ast.walk(tree))
    bound = {(node.asname or node.name).split(".")[0] for node in nodes if isinstance(node, ast.alias)}
    bound |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    bound |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    read = {node.id for node in nodes if isinstance(node, ast.Name)} - bound
    added = [line for name, line in _IMPORTS.items() if name in read]
    if not added:
        return code
    preamble = [
        node
        for index, node in enumerate(tree.body)
        if (index == 0 and ast.get_docstring(tree) is not None) or getattr(node, "module", "") == "__future__"
    ]
    lines = code.splitlines()
    split = (preamble[-1].end_lineno or 0) if preamble else 0
    rest = "\n".join(lines[split:]).strip("\n")
    gap = "\n" if rest.startswith(("import ", "from ")) else "\n\n\n"
    return "\n".join([*lines[:split], *added]) + gap + rest + "\n"


def as_tool(code: str, tables: Collection[str]) -> str:
    """Gives a model's reply the form of a tool: one `run` that is handed its tables, and no demonstration."""
    tree = parse(code)
    before = ast.dump(tree)
    functions = [node for node in tree.body if isinstance(node, ast.FunctionDef)]
    if len(functions) == 1 and functions[0].args.args and functions[0].args.args[0].arg == "df":
        functions[0].name = "run"
    run = next((node for node in reversed(functions) if node.name == "run"), None)
    if run is None:
        imports = [node for node in tree.body if isinstance(node, _DEFINITIONS)]
        body = [node for node in tree.body if node not in imports]
        if not body:
            return code
        script = textwrap.indent("\n".join(map(ast.unparse, body)), "    ")
        return as_tool("\n".join([*map(ast.unparse, imports), "def run(df):", script]) + "\n", tables)
    needed = {node.id for function in functions for node in ast.walk(function) if isinstance(node, ast.Name)}
    tree.body = [node for node in tree.body if _belongs_in_module(node, needed - {"df", *tables})]
    run.body = [node for node in run.body if not _loads_a_table(node, ["df", *tables])] or run.body
    taken = {argument.arg for argument in [*run.args.args, *run.args.kwonlyargs]}
    run.args.args[1:1] = [ast.arg(name, ast.Name("pd.DataFrame")) for name in tables if name not in taken]
    if not any(isinstance(node, ast.Return) for node in ast.walk(run)):
        _return_last_value(run)
    return code if ast.dump(tree) == before else ast.unparse(ast.fix_missing_locations(tree)) + "\n"


def _belongs_in_module(node: ast.stmt, needed: set[str]) -> bool:
    if isinstance(node, ast.Assign):
        calls_run = any(called_name(inner) == "run" for inner in ast.walk(node))
        return not calls_run and any(getattr(target, "id", None) in needed for target in node.targets)
    docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return docstring or isinstance(node, (*_DEFINITIONS, ast.AnnAssign))


def _loads_a_table(node: ast.stmt, tables: list[str]) -> bool:
    return (
        isinstance(node, ast.Assign)
        and getattr(node.targets[0], "id", None) in tables
        and called_name(node.value).startswith("read_")
    )


def _return_last_value(run: ast.FunctionDef) -> None:
    last = run.body[-1]
    prints = sum(called_name(node) == "print" for node in ast.walk(run))
    if isinstance(last, ast.Expr) and isinstance(last.value, ast.Call) and called_name(last.value) == "print":
        if prints == 1 and len(last.value.args) == 1:
            run.body[-1] = ast.Return(last.value.args[0])
    elif isinstance(last, ast.Expr) and called_name(last.value) != "show":
        run.body[-1] = ast.Return(last.value)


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
    """`df.mean()["age"]` fails on the text columns that it is about to discard; `df["age"].mean()` does not."""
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


def unrounded(outline: Outline, question: str) -> str:
    """Digits that nobody asked to lose are kept."""
    if re.search(r"round|decimal|nearest|digit|\bdp\b|precision|redonde|arrondi|runde|小数", question, re.I):
        return outline.code
    edits = Edits(outline)
    for node in outline.nodes:
        if not isinstance(node, ast.Call) or called_name(node) != "round" or not node.args:
            continue
        digits = literal(node.args[-1])
        feeds_a_calculation = not isinstance(outline.parents[node], ast.Return | ast.Dict)
        if not is_number(digits) or digits < 1 or feeds_a_calculation:
            continue
        if len(node.args) == 2:
            edits.replace(node, edits.source(node.args[0]))
        elif isinstance(node.func, ast.Attribute):
            edits.replace(node, edits.source(node.func.value))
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
