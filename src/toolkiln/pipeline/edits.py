"""The edits that cannot change a result that the code would have given.

Each returns the code and a sentence for every change. No line that takes part in the calculation is changed
or left out: code that would need that stays as it is, fails a check, and goes back to its author.
"""

import ast
import re
import symtable
from collections.abc import Collection, Iterator
from itertools import takewhile

from toolkiln.toolcode.parsed import ParsedTool
from toolkiln.toolcode.rewriting import Edits, render
from toolkiln.toolcode.syntax import SourceError, called_name, literal, parse
from toolkiln.tools.result import Fault
from toolkiln.wording import USUAL_IMPORTS

# Names that only one of the allowed libraries has, or that always mean that one.
_HOMES = {
    "scipy.stats": "chi2_contingency f_oneway fisher_exact kendalltau kruskal kstest kurtosis levene "
    "linregress mannwhitneyu normaltest pearsonr shapiro skew spearmanr ttest_1samp ttest_ind ttest_rel "
    "wilcoxon zscore",
    "sklearn.cluster": "KMeans",
    "sklearn.ensemble": "RandomForestClassifier RandomForestRegressor",
    "sklearn.linear_model": "LinearRegression LogisticRegression",
    "sklearn.metrics": "accuracy_score mean_absolute_error mean_squared_error r2_score",
    "sklearn.model_selection": "train_test_split",
    "sklearn.preprocessing": "LabelEncoder MinMaxScaler StandardScaler",
    "statsmodels.stats.multicomp": "pairwise_tukeyhsd",
    "collections": "Counter",
}
_IMPORT_LINES = USUAL_IMPORTS | {
    name: f"from {module} import {name}" for module, names in _HOMES.items() for name in names.split()
}
_REFUSED = re.compile(r"no attribute 'applymap'|fillna\(\) got an unexpected keyword|Invalid frequency")
_FREQUENCIES = {"M": "ME", "Q": "QE", "Y": "YE", "A": "YE", "H": "h", "T": "min"}
_FILLS = {"ffill": "ffill", "pad": "ffill", "bfill": "bfill", "backfill": "bfill"}
_IMPORTS = (ast.Import, ast.ImportFrom)
_SHOWING = ("print", "pprint", "display", "dumps", "to_string", "show")


def with_imports(code: str) -> tuple[str, list[str]]:
    """Adds missing imports. Only a name that is bound nowhere gets one."""
    tree = parse(code)
    nodes = list(ast.walk(tree))
    bound = {(node.asname or node.name).split(".")[0] for node in nodes if isinstance(node, ast.alias)}
    bound |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    bound |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    bound |= {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    read = {node.id for node in nodes if isinstance(node, ast.Name)} - bound
    added = [line for name, line in _IMPORT_LINES.items() if name in read]
    if not added:
        return code, []
    preamble = [
        node
        for index, node in enumerate(tree.body)
        if (index == 0 and ast.get_docstring(tree) is not None) or getattr(node, "module", "") == "__future__"
    ]
    lines = re.split(r"\r\n?|\n", code)  # Not splitlines(), which also splits inside a string.
    split = (preamble[-1].end_lineno or 0) if preamble else 0
    rest = "\n".join(lines[split:]).strip("\n")
    gap = "\n" if rest.startswith(("import ", "from ")) else "\n\n\n"
    edits = [f"Added the missing import of {_imported(line)}." for line in added]
    return "\n".join([*lines[:split], *added]) + gap + rest + "\n", edits


def _imported(line: str) -> str:
    words = line.split()
    return f"{words[1]}.{words[3]}" if words[0] == "from" else words[1]


def with_new_name(parsed: ParsedTool, fault: Fault) -> tuple[str, list[str]]:
    """Renames the call that failed to its pandas 3 name. Returns the code and a note of the edit."""
    if not fault.line or not _REFUSED.search(fault.message):
        return parsed.code, []
    edits = Edits(parsed)
    for node in parsed.nodes:
        failed = isinstance(node, ast.Call) and node.lineno <= fault.line <= (node.end_lineno or 0)
        if failed and (renamed := _rename(node, edits, fault.message)):
            return edits.apply(), [f"Wrote {renamed}, as pandas now calls it."]
    return parsed.code, []


def _rename(node: ast.AST, edits: Edits, message: str) -> str | None:
    match node:
        case ast.Call(func=ast.Attribute(value=table, attr="applymap") as method) if "applymap" in message:
            edits.replace(method, ast.unparse(ast.Attribute(table, "map")))
            return "applymap as map"
        case ast.Call(
            func=ast.Attribute(value=table, attr="fillna"), args=[], keywords=[ast.keyword("method", how)]
        ) if "fillna" in message and (fill := _FILLS.get(str(literal(how)))):
            edits.replace(node, ast.unparse(ast.Call(ast.Attribute(table, fill), [], [])))
            return f"fillna(method={ast.unparse(how)}) as {fill}()"
        case ast.Call() if called_name(node) in ("resample", "Grouper", "date_range"):
            named = [word.value for word in node.keywords if word.arg in ("freq", "rule")]
            for period in named or (node.args[:1] if called_name(node) == "resample" else []):
                old = str(literal(period))
                if old in _FREQUENCIES and re.search(rf"Invalid frequency: {old}\b", message):
                    edits.replace(period, render(_FREQUENCIES[old]))
                    return f"the frequency {render(old)} as {render(_FREQUENCIES[old])}"
    return None


def as_tool(code: str, tables: Collection[str]) -> tuple[str, list[str]]:
    """Turns a model's reply into one `run` function that takes its tables, without example calls."""
    tree = parse(code)
    try:
        edits = list(_reshape(tree, tables))
    except SyntaxError as error:  # Such as a misplaced `nonlocal`, which the parser lets through.
        raise SourceError(f"The code has a syntax error: {error.msg}.") from None
    return ast.unparse(ast.fix_missing_locations(tree)) + "\n" if edits else code, edits


def _reshape(tree: ast.Module, tables: Collection[str]) -> Iterator[str]:
    functions = [node for node in tree.body if isinstance(node, ast.FunctionDef)]
    run = next((node for node in reversed(functions) if node.name == "run"), None)
    if run is None and len(functions) == 1 and _is_the_whole_answer(functions[0], tree, tables):
        run = functions[0]
    if run is None:
        if (run := _wrap_script(tree)) is None:
            return
        yield "Made the script the function `run`."
    elif (kept := _without_demonstration(tree.body, run.name, tables)) != tree.body:
        tree.body = kept
        yield f"Left out the lines that only demonstrate `{run.name}`."
    if run.name != "run":
        yield f"Renamed the function `{run.name}` to `run`."
        run.name = "run"
    if not run.args.args:
        return
    yield from _hand_over_tables(run, tables)
    taken = _names(run.args) | {name for node in tree.body for name in _bound(node)}
    for name in reversed([name for name in tables if name not in taken]):
        run.args.args.insert(1, ast.arg(name, ast.Name("pd.DataFrame")))
        yield f"Added the table `{name}` to the parameters of `run`."
    yield from _return_last_value(run)


def _is_the_whole_answer(function: ast.FunctionDef, tree: ast.Module, tables: Collection[str]) -> bool:
    """Whether the function can become `run`: the other code only calls it and prints the result."""
    kept = _without_demonstration(tree.body, function.name, tables)
    used = {name for node in kept for name in _globals(node) - _bound(node)} | _names(function)
    scripted = not all(isinstance(node, (*_IMPORTS, ast.FunctionDef)) or _is_constant(node) for node in kept)
    takes_table = [argument.arg for argument in function.args.args[:1]] == ["df"]
    calls = sum(called_name(node) == function.name for node in ast.walk(tree))
    return takes_table and calls <= 1 and not scripted and not used & {function.name, "run"}


def _is_constant(node: ast.stmt) -> bool:
    return isinstance(node, ast.Assign | ast.AnnAssign | ast.Expr) and _is_data(node.value)


def _wrap_script(tree: ast.Module) -> ast.FunctionDef | None:
    """Wraps a script in `run`. Helpers go inside too, where they still see the script's variables."""
    body = [inner for node in tree.body for inner in _main_block(node) or [node]]
    imports = list(takewhile(lambda node: isinstance(node, _IMPORTS), body))
    script = body[len(imports) :]
    needs_module = "__name__" in set().union(*map(_names, script)) or any(
        isinstance(node, ast.Global) for node in ast.walk(tree)
    )
    if needs_module or all(isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) for node in script):
        return None
    (run,) = ast.parse("def run(df): pass").body
    assert isinstance(run, ast.FunctionDef)
    run.body, tree.body = script, [*imports, run]
    return run


def _main_block(node: ast.stmt) -> list[ast.stmt]:
    guarded = isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'"
    return node.body if isinstance(node, ast.If) and guarded and not node.orelse else []


def _without_demonstration(body: list[ast.stmt], function: str, tables: Collection[str]) -> list[ast.stmt]:
    """The body without its example call and prints. Unchanged if any of them may affect the answer."""
    lines = [inner for node in body for inner in _main_block(node) or [node]]
    shown = [node for node in lines if _only_shows(node, function, tables)]
    kept = [node for node in lines if node not in shown]
    while needed := [node for node in shown if _bound(node) & set().union(*map(_globals, kept))]:
        shown, kept = [node for node in shown if node not in needed], kept + needed
    acts = any(isinstance(inner, ast.Call) for node in shown for inner in ast.walk(node))
    guarded = {inner for node in body for inner in _main_block(node)}
    calls = any(function in _names(node) for node in kept if not isinstance(node, ast.FunctionDef))
    if not acts or calls or guarded.intersection(kept):
        return body
    return [node for node in body if node in kept]


def _only_shows(node: ast.AST, function: str, tables: Collection[str]) -> bool:
    match node:
        case ast.Assign(targets=[ast.Name()], value=value):
            return _is_data(value) or _is_plain_load(value) or _only_shows(value, function, tables)
        case ast.Expr(value=ast.Call() as value) | ast.FormattedValue(value=value):
            return _only_shows(value, function, tables)
        case ast.Call(func=ast.Name(id=name), args=parts, keywords=[]) if name == function:
            return len(parts) <= 1 + len(tables) and all(isinstance(part, ast.Name) for part in parts)
        case ast.Call(args=parts) if called_name(node) in _SHOWING:
            method = [node.func.value] if isinstance(node.func, ast.Attribute) else []
            return all(_is_data(part) or _only_shows(part, function, tables) for part in [*method, *parts])
        case ast.JoinedStr(values=parts):
            return all(_is_data(part) or _only_shows(part, function, tables) for part in parts)
        case ast.Call(func=ast.Attribute(attr="DataFrame"), args=[data], keywords=[]):
            return _is_data(data) or isinstance(data, ast.Name)
    return isinstance(node, ast.Name)


def _is_data(node: ast.expr | None) -> bool:
    return node is not None and not _names(node) and not any(map(called_name, ast.walk(node)))


def _is_plain_load(node: ast.expr) -> bool:
    """Whether this is `read_csv("name")` or the like, with no option that would change the table."""
    match node:
        case ast.Call(args=[ast.Constant(value=str())], keywords=[]):
            return called_name(node) in ("read_csv", "read_excel", "read_json", "read_parquet")
    return False


def _names(node: ast.AST) -> set[str]:
    found = (inner for inner in ast.walk(node) if isinstance(inner, ast.Name | ast.arg))
    return {inner.id if isinstance(inner, ast.Name) else inner.arg for inner in found}


def _scope(node: ast.stmt) -> symtable.SymbolTable:
    return symtable.symtable(ast.unparse(ast.fix_missing_locations(node)), "tool", "exec")


def _bound(node: ast.stmt) -> set[str]:
    return {symbol.get_name() for symbol in _scope(node).get_symbols() if symbol.is_local()}


def _globals(node: ast.stmt) -> set[str]:
    """The module's variables that a statement may use, also by name in a query or a formula."""
    scopes, found = [_scope(node)], set[str]()
    for scope in scopes:
        scopes += scope.get_children()
        found |= {symbol.get_name() for symbol in scope.get_symbols() if symbol.is_global()}
    docstrings = {inner.value for inner in ast.walk(node) if isinstance(inner, ast.Expr)}
    texts = [inner for inner in ast.walk(node) if isinstance(inner, ast.Constant) and inner not in docstrings]
    return found | {word for text in texts for word in re.findall(r"\w+", str(text.value)) if word != "df"}


def _hand_over_tables(run: ast.FunctionDef, tables: Collection[str]) -> Iterator[str]:
    """Replaces the first load of a table with the table passed in, since a tool can open no file."""
    main, seen = run.args.args[0].arg, set[str]()
    loads = sum(called_name(node).startswith("read_") for node in ast.walk(run))
    only_table = loads == 1 and not tables and not any(main in _names(node) for node in run.body)
    for node in run.body[:-1]:
        match node:
            case ast.Assign(targets=[ast.Name(id=name)], value=load) if _is_plain_load(load):
                if name in (main, *tables) and name not in seen:
                    run.body.remove(node)
                    yield f"Left out {ast.unparse(load)}, since `{name}` is handed to the tool."
                elif only_table:
                    node.value = ast.Name(main)
                    yield f"Put the table `{main}` in place of {ast.unparse(load)}."
        seen |= _names(node)


def _return_last_value(run: ast.FunctionDef) -> Iterator[str]:
    own = [node for line in run.body if not isinstance(line, ast.FunctionDef) for node in ast.walk(line)]
    last = run.body[-1]
    if not isinstance(last, ast.Expr) or any(isinstance(node, ast.Return) for node in own):
        return
    value = last.value
    if isinstance(value, ast.Call) and called_name(value) == "print":
        prints = sum(called_name(node) == "print" for node in ast.walk(run))
        if prints > 1 or len(value.args) != 1 or isinstance(value.args[0], ast.Starred):
            return
        value = value.args[0]
    elif _names(run) & {"plt", "sns"}:
        return  # The chart is the answer, and not what its last call happens to give back.
    run.body[-1] = ast.Return(value)
    yield "Returned the value of the last line."
