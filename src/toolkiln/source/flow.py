"""Follows a parameter from where it is read to where it takes effect."""

import ast
from collections.abc import Collection, Iterator
from functools import lru_cache

from toolkiln.source.outline import Outline
from toolkiln.source.syntax import SourceError, called_name


@lru_cache(maxsize=256)
def outline_of(source: str) -> Outline | None:
    """A stored tool without its tables, parsed once for all its calls."""
    try:
        return Outline(source, {})
    except SourceError:
        return None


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
