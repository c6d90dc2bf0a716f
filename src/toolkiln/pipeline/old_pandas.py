"""Gives calls that pandas 3 refuses under their old names the names that they have now."""

import ast
import re

from toolkiln.toolcode.edits import Edits, render
from toolkiln.toolcode.outline import Outline
from toolkiln.toolcode.syntax import called_name, literal
from toolkiln.tools.result import Fault

_REFUSED = re.compile(r"no attribute 'applymap'|fillna\(\) got an unexpected keyword|Invalid frequency")
_FREQUENCIES = {"M": "ME", "Q": "QE", "Y": "YE", "A": "YE", "H": "h", "T": "min"}
_FILLS = {"ffill": "ffill", "pad": "ffill", "bfill": "bfill", "backfill": "bfill"}


def with_new_name(outline: Outline, fault: Fault) -> tuple[str, list[str]]:
    """Renames one call on the line that failed for its sake, so code that gives a result is never touched."""
    if not fault.line or not _REFUSED.search(fault.message):
        return outline.code, []
    edits = Edits(outline)
    for node in outline.nodes:
        failed = isinstance(node, ast.Call) and node.lineno <= fault.line <= (node.end_lineno or 0)
        if failed and (renamed := _rename(node, edits, fault.message)):
            return edits.apply(), [f"Wrote {renamed}, as pandas now calls it."]
    return outline.code, []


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
