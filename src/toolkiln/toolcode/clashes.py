"""Finds arguments under which two parts of a result get one name, so that one would replace the other."""

import ast
from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache
from itertools import combinations
from typing import Any

from toolkiln.toolcode.flow import outline_of, parameters_in
from toolkiln.toolcode.labels import labels_of_twins
from toolkiln.toolcode.outline import Outline
from toolkiln.toolcode.syntax import NOT_LITERAL, called_name, literal
from toolkiln.wording import word_set

_TEXT_METHODS = word_set("capitalize casefold lower replace strip title upper")


def clashes(source: str, values: Mapping[str, Any]) -> dict[str, list[str]]:
    """Each name that two entries would share, though not at the defaults, and the parameters behind it."""
    outline = outline_of(source)
    if outline is None or all(value == outline.defaults.get(name) for name, value in values.items()):
        return {}
    used, found = outline.defaults | dict(values), {}
    for pair in _rivals(source):
        first, second = (_name(outline, key, used) for key in pair)
        before = [_name(outline, key, outline.defaults) for key in pair]
        if first == second and first is not NOT_LITERAL and (NOT_LITERAL in before or before[0] != before[1]):
            found[str(first)] = sorted({name for key in pair for name in parameters_in(outline, key)})
    return found


@lru_cache(maxsize=256)
def fixed_labels(source: str) -> dict[str, str]:
    """By parameter, a label that spells its default and would stay as it is for another value."""
    outline = outline_of(source)
    return {name: text for text, read in labels_of_twins(outline).items() for name in read} if outline else {}


@lru_cache(maxsize=256)
def _rivals(source: str) -> list[tuple[ast.expr, ast.expr]]:
    """Pairs of keys of one dict or table, of which at least one is written and one follows a parameter."""
    outline = outline_of(source)
    assert outline is not None
    written: dict[object, list[ast.expr]] = defaultdict(list)
    read: dict[object, list[ast.expr]] = defaultdict(list)
    for node in outline.nodes:
        match node:
            case ast.Dict(keys=keys) if called_name(outline.parents[node]) != "astype":
                written[_holder(outline, node)] += filter(None, keys)
            case ast.keyword(arg=str() as name) if called_name(outline.parents[node]) in ("dict", "assign"):
                written[_holder(outline, outline.parents[node])].append(ast.Constant(name))
            case ast.Subscript(value=ast.Name(id=holder), slice=key, ctx=ast.Store()):
                # A column that is converted where it stands is still that column.
                change = outline.parents[node]
                if isinstance(change, ast.Assign) and ast.unparse(node) not in ast.unparse(change.value):
                    written[holder].append(key)
            case ast.Subscript(value=ast.Name(id=holder), slice=key) if holder in written:
                read[holder].append(key)
    pairs = {
        (ast.dump(first), ast.dump(second)): (first, second)
        for holder, keys in written.items()
        for first, second in [
            *combinations(keys, 2),
            *((key, other) for key in keys for other in read[holder]),
        ]
        if ast.dump(first) != ast.dump(second)
        and (parameters_in(outline, first) or parameters_in(outline, second))
    }
    return list(pairs.values())


def _holder(outline: Outline, node: ast.AST) -> object:
    """What the keys of `node` end up in: a variable, the call that unpacks them, or `node` itself."""
    match parent := outline.parents[node]:
        case ast.Assign(targets=[ast.Name(id=name)]):
            return name
        case ast.keyword(arg=None):
            return _holder(outline, outline.parents[parent])
        case ast.Call(func=ast.Attribute(attr="update", value=ast.Name(id=name))):
            return name
        case ast.Dict(keys=keys, values=values) if node in values and keys[values.index(node)] is None:
            return _holder(outline, parent)
    return node


def _name(outline: Outline, key: ast.expr, values: Mapping[str, Any]) -> Any:
    try:
        return _evaluated(outline, key, values)
    except (LookupError, TypeError, ValueError, RecursionError):
        return NOT_LITERAL


def _evaluated(outline: Outline, node: ast.expr, values: Mapping[str, Any]) -> Any:
    """Knows the few forms that a label takes. A tool's code is never run outside the sandbox."""

    def of(part: ast.expr) -> Any:
        return _evaluated(outline, part, values)

    match node:
        case ast.Name(id=name) if name not in values and len(outline.assigned.get(name, [])) == 1:
            # Only a label of its own: variables that are built from each other could grow without end.
            (definition,) = outline.assigned[name]
            if not any(getattr(part, "id", "") in outline.assigned for part in ast.walk(definition)):
                return of(definition)
        case ast.Name(id=name) if values[name] is not NOT_LITERAL:
            return values[name]
        case ast.JoinedStr(values=parts):
            return "".join(str(of(part)) for part in parts)
        case (
            ast.FormattedValue(value=part, format_spec=None) | ast.Call(func=ast.Name(id="str"), args=[part])
        ):
            return str(of(part))
        case ast.BinOp(op=ast.Add(), left=left, right=right):
            return of(left) + of(right)
        case ast.IfExp(test=ast.Compare(left=left, ops=[ast.Eq()], comparators=[right])):
            return of(node.body if of(left) == of(right) else node.orelse)
        case ast.Call(func=ast.Attribute(attr=method, value=text), args=given) if method in _TEXT_METHODS:
            if all(isinstance(part := literal(item), str) and len(part) < 2 for item in given):
                return getattr(str, method)(of(text), *map(literal, given))
        case _ if literal(node) is not NOT_LITERAL:
            return literal(node)
    raise ValueError(node)
