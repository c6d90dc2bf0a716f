"""Follows a parameter from where it is read to where it takes effect."""

import ast
from collections.abc import Collection, Iterator
from functools import lru_cache

from toolkiln.toolcode.outline import Outline
from toolkiln.toolcode.syntax import SourceError, called_name


@lru_cache(maxsize=256)
def outline_of(source: str) -> Outline | None:
    """A stored tool without its tables, parsed once for all its calls."""
    try:
        return Outline(source, {})
    except SourceError:
        return None


def parameters_in(outline: Outline, node: ast.AST, depth: int = 0) -> set[str]:
    """The parameters that an expression reads, itself or through variables."""
    names = {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}
    sources = [value for name in names for value in outline.assigned.get(name, [])] if depth < 3 else []
    return (names & outline.defaults.keys()).union(*(parameters_in(outline, v, depth + 1) for v in sources))


def places(outline: Outline, name: str, through: Collection[str] = (), depth: int = 0) -> Iterator[ast.expr]:
    """Each expression that holds the value of `name`: in variables too, and `through` the calls so named."""
    for read in outline.reads_of(name):
        node: ast.expr = read
        while True:
            parent = outline.parents[node]
            call = outline.parents[parent] if isinstance(parent, ast.Attribute) else parent
            if not isinstance(call, ast.Call) or called_name(call) not in through:
                break
            node = call
        match parent:
            case ast.Assign(targets=[ast.Name(id=alias)]) if alias != name and depth < 5:
                yield from places(outline, alias, through, depth + 1)
            case _:
                yield node
