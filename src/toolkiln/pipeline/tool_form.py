"""Gives a model's reply the form of a tool: one `run` that is handed its tables, and no demonstration."""

import ast
import textwrap
from collections.abc import Collection

from toolkiln.source.syntax import called_name, parse

_DEFINITIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef)


def as_tool(code: str, tables: Collection[str]) -> str:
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
    tree.body = _without_demonstration(tree.body, {"df", *tables})
    run.body = [node for node in run.body if not _loads_a_table(node, ["df", *tables])] or run.body
    if not tables:
        _hand_over_the_table(run)
    taken = {argument.arg for argument in [*run.args.args, *run.args.kwonlyargs]}
    run.args.args[1:1] = [ast.arg(name, ast.Name("pd.DataFrame")) for name in tables if name not in taken]
    own = [node for node in run.body if not isinstance(node, ast.FunctionDef)]
    if not any(isinstance(node, ast.Return) for statement in own for node in ast.walk(statement)):
        _return_last_value(run)
    return code if ast.dump(tree) == before else ast.unparse(ast.fix_missing_locations(tree)) + "\n"


def _without_demonstration(body: list[ast.stmt], tables: set[str]) -> list[ast.stmt]:
    """Keeps the definitions, the constants that they need, and the constants that those need."""
    needed = {name for node in body if isinstance(node, _DEFINITIONS) for name in _names(node)} - tables
    kept = []
    for node in reversed(body):
        if _belongs_in_module(node, needed):
            kept.append(node)
            needed |= _names(node) - tables
    return kept[::-1]


def _belongs_in_module(node: ast.stmt, needed: set[str]) -> bool:
    if any(called_name(inner) == "run" for inner in ast.walk(node)) and not isinstance(node, _DEFINITIONS):
        return False
    if isinstance(node, ast.Assign):
        return any(_names(target) & needed for target in node.targets if not _names(target) & {"df"})
    if isinstance(node, ast.Expr):
        return isinstance(node.value, ast.Constant) or called_name(node.value) == "seed"
    return isinstance(node, (*_DEFINITIONS, ast.AnnAssign))


def _names(node: ast.AST) -> set[str]:
    return {inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name)}


def _loads_a_table(node: ast.stmt, tables: list[str]) -> bool:
    return (
        isinstance(node, ast.Assign)
        and getattr(node.targets[0], "id", None) in tables
        and called_name(node.value).startswith("read_")
    )


def _hand_over_the_table(run: ast.FunctionDef) -> None:
    """Code that reads one file under another name, and never touches `df`, means the table it was given."""
    loads = [
        node
        for node in run.body
        if isinstance(node, ast.Assign) and called_name(node.value).startswith("read_")
    ]
    if len(loads) == 1 and "df" not in _names(run):
        loads[0].value = ast.Name("df")


def _return_last_value(run: ast.FunctionDef) -> None:
    last = run.body[-1]
    prints = sum(called_name(node) == "print" for node in ast.walk(run))
    if isinstance(last, ast.Expr) and isinstance(last.value, ast.Call) and called_name(last.value) == "print":
        if prints == 1 and len(last.value.args) == 1:
            run.body[-1] = ast.Return(last.value.args[0])
    elif isinstance(last, ast.Expr) and called_name(last.value) != "show":
        run.body[-1] = ast.Return(last.value)
