"""Finds parameters whose text a SQL tool writes into a query, where an argument could become SQL."""

import ast
from collections.abc import Iterator, Sequence

from toolkiln.toolcode.parsed import ParsedTool
from toolkiln.toolcode.syntax import arguments_of, called_name, chain
from toolkiln.tools.tool import Parameter
from toolkiln.wording import word_set

QUERY_METHODS = word_set("sql execute executemany query from_query")
# A relation's methods take pieces of SQL.
_RELATION_METHODS = word_set("aggregate filter join order project select")
_TO_PANDAS = word_set("df fetchdf to_df fetch_df")


def spliced_parameters(parsed: ParsedTool, parameters: Sequence[Parameter]) -> Iterator[str]:
    """A `Literal[...]` is left alone: its argument can only be one of the author's own texts."""
    nodes = list(ast.walk(parsed.tree))
    texts = [text for node in nodes if isinstance(node, ast.Call) for text in _sql_given(parsed, node)]
    flows = [flow for node in nodes for flow in _flows(node, nodes)]
    for parameter in parameters:
        carriers = {parameter.name} if parameter.choices is None and parameter.type != "table" else set()
        while more := {name for name, value in flows if name not in carriers and _carries(value, carriers)}:
            carriers |= more
        if any(_carries(text, carriers) for text in texts):
            yield parameter.name


def _sql_given(parsed: ParsedTool, call: ast.Call) -> list[ast.expr]:
    links = chain(call)
    links += [
        link for value in parsed.assigned.get(getattr(links[-1], "id", ""), []) for link in chain(value)
    ]
    if _TO_PANDAS.intersection(map(called_name, links)) or not isinstance(call.func, ast.Attribute):
        return []
    if call.func.attr in QUERY_METHODS:
        return call.args[:1] + [keyword.value for keyword in call.keywords if keyword.arg == "query"]
    on_relation = any(getattr(link, "id", None) in parsed.tables for link in links)
    return call.args if on_relation and call.func.attr in _RELATION_METHODS else []


def _flows(node: ast.AST, nodes: list[ast.AST]) -> Iterator[tuple[str, ast.AST]]:
    """Each name that this node gives a value to, with that value."""
    targets: list[ast.expr] = []
    match node:
        case ast.Assign(targets=targets, value=value):
            pass
        case (
            ast.AugAssign(target=target, value=value)
            | ast.AnnAssign(target=target, value=ast.expr() as value)
            | ast.NamedExpr(target=target, value=value)
            | ast.For(target=target, iter=value)
            | ast.comprehension(target=target, iter=value)
            | ast.Call(
                func=ast.Attribute(value=target, attr="append" | "extend" | "insert"), args=[*_, value]
            )
        ):
            targets = [target]
        case ast.Call(func=ast.Name(id=name), args=given, keywords=keywords):
            for function in nodes:
                if isinstance(function, ast.FunctionDef) and function.name == name:
                    yield from zip((one.arg for one, _ in arguments_of(function)), given, strict=False)
                    yield from ((keyword.arg, keyword.value) for keyword in keywords if keyword.arg)
    for target in targets:
        names = [chain(target)[-1]] if isinstance(target, ast.Subscript) else ast.walk(target)
        yield from ((name.id, value) for name in names if isinstance(name, ast.Name))


def _carries(node: ast.AST, carriers: set[str]) -> bool:
    """Whether the value can hold a carrier's text. One that a carrier only picks or counts cannot."""
    match node:
        case ast.Name(id=name):
            return name in carriers
        case ast.IfExp(body=first, orelse=second):
            return _carries(first, carriers) or _carries(second, carriers)
        case ast.Subscript(value=part) | ast.GeneratorExp(elt=part) | ast.ListComp(elt=part):
            return _carries(part, carriers)
        case ast.Compare():
            return False
        case ast.Call() if called_name(node) in ("len", *QUERY_METHODS):
            return False
    return any(_carries(child, carriers) for child in ast.iter_child_nodes(node))
