"""Turns the literals that came from a question into parameters of `run`."""

import ast
import builtins
import keyword
import re
from collections.abc import Iterable, Mapping
from itertools import chain, count
from typing import Any

from toolkiln.question.tokens import Piece, read_question
from toolkiln.toolcode.annotations import shape_of_value
from toolkiln.toolcode.edits import Edits, render
from toolkiln.toolcode.labels import relabel
from toolkiln.toolcode.liftable import is_asked, liftables
from toolkiln.toolcode.outline import Outline
from toolkiln.toolcode.patterns import with_plain_text
from toolkiln.toolcode.queries import without_query_strings
from toolkiln.toolcode.signature import MAX_PARAMETERS, RESERVED_NAMES, read_parameters, shape_of
from toolkiln.toolcode.syntax import NOT_LITERAL, SourceError, arguments_of, is_number, items_of, literal
from toolkiln.toolcode.uses import use_of
from toolkiln.tools.data import Profile

_ANNOTATIONS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool"}
_LONGEST_SIGNATURE = 100


def lift_parameters(code: str, question: str, profiles: Mapping[str, Profile]) -> str:
    """Source that does the same at its defaults. Code that cannot be rewritten comes back as it is."""
    pieces = read_question(question, profiles)
    try:
        read_parameters(code, profiles)
        lifted = _promote_variables(Outline(code, profiles), pieces)
        while (rewritten := without_query_strings(Outline(lifted, profiles))) != lifted:
            lifted = rewritten
        lifted = _lift_literals(Outline(lifted, profiles), pieces)
        lifted = with_plain_text(Outline(lifted, profiles))
        lifted = relabel(outline := Outline(lifted, profiles), _followed_by_labels(outline))
        lifted = _annotate(Outline(lifted, profiles))
        read_parameters(lifted, profiles)
    except (SourceError, SyntaxError, ValueError):
        return code
    return lifted


def _promote_variables(outline: Outline, question: list[Piece]) -> str:
    """`limit = 40` at the top level of `run` is a parameter in all but place, and already has a name."""
    edits, added = Edits(outline), []
    stored = [
        node.id for node in outline.nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    ]
    for statement in outline.run.body[:-1]:
        match statement:
            case ast.Assign(
                targets=[ast.Name(id=name)], value=ast.Constant() | ast.UnaryOp() | ast.List() as node
            ):
                items = items_of(literal(node))
                free = stored.count(name) == 1 and name not in outline.defaults and _is_usable(name)
                alone = not any(
                    value in items
                    for other, value in outline.constants
                    if statement not in outline.ancestors(other)
                    and isinstance(value, str)
                    and use_of(outline, other).kind != "label"
                )
                if (
                    free
                    and alone
                    and items
                    and all(outline.find_column(item) or is_asked(question, item) for item in items)
                ):
                    edits.remove_statement(statement)
                    added.append(f"{name}={render(literal(node))}")
    return _with_parameters(outline, edits, added)


def _lift_literals(outline: Outline, question: list[Piece]) -> str:
    edits, added = Edits(outline), []
    taken = set(outline.modules)
    for node in ast.walk(outline.tree):
        taken |= {name for field in ("id", "name") if isinstance(name := getattr(node, field, None), str)}
        taken |= {node.arg} if isinstance(node, ast.arg) else set()
    for item in liftables(outline, question)[: MAX_PARAMETERS - len(outline.defaults) - len(outline.tables)]:
        name = _free_name(item.names, taken)
        taken.add(name)
        added.append(f"{name}: {_annotation(item.value, item.whole_number)} = {render(item.value)}")
        for node in item.nodes:
            if isinstance(node, ast.Attribute):
                edits.replace_attribute(node, name)
            else:
                edits.replace(node, name)
    return _with_parameters(outline, edits, added)


def _is_usable(name: str) -> bool:
    plain = re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,63}", name) and not keyword.iskeyword(name)
    return bool(plain) and name not in (*RESERVED_NAMES, "df") and not hasattr(builtins, name)


def _free_name(preferred: list[str], taken: set[str]) -> str:
    usable = [name for name in preferred if _is_usable(name)] or ["value"]
    numbered = (f"{usable[0]}_{number}" for number in count(2))
    return next(name for name in chain(usable, numbered) if name not in taken)


def _annotation(value: Any, whole_number: bool) -> str:
    if isinstance(value, list):
        inner = {_annotation(item, whole_number) for item in value}
        return f"list[{inner.pop()}]" if len(inner) == 1 else "list"
    return "float" if is_number(value) and not whole_number else _ANNOTATIONS[shape_of_value(value).type]


def _with_parameters(outline: Outline, edits: Edits, added: Iterable[str]) -> str:
    last, default = arguments_of(outline.run)[-1]
    texts = list(added)
    if outline.run.args.posonlyargs and texts:
        return outline.code
    wide = len(", ".join([ast.unparse(outline.run.args), *texts])) > _LONGEST_SIGNATURE
    separator = ",\n" + " " * len("def run(") if wide else ", "
    edits.insert_after(default or last, "".join(separator + text for text in texts))
    return edits.apply()


def _followed_by_labels(outline: Outline) -> dict[str, Any]:
    """Parameters whose value, met in a label, can only mean that parameter."""
    fixed = [
        value
        for node, value in outline.constants
        if use_of(outline, node).kind in ("column", "group", "category", "threshold")
    ]
    fixed += [
        node.attr
        for node in outline.nodes
        if isinstance(node, ast.Attribute) and outline.is_column_attribute(node)
    ]
    values = {}
    for name, default in outline.defaults.items():
        kinds = {use_of(outline, read).kind for read in outline.reads_of(name)}
        if (isinstance(default, str) or is_number(default)) and kinds - {"label", "style", "decimals"}:
            values[name] = default
    defaults = list(values.values())
    return {
        name: value for name, value in values.items() if defaults.count(value) == 1 and value not in fixed
    }


def _annotate(outline: Outline) -> str:
    edits = Edits(outline)
    for argument, default in arguments_of(outline.run)[1:]:
        value = literal(default)
        if argument.annotation is None and default is not None and value is not NOT_LITERAL:
            shape = shape_of(outline, argument, value)
            if shape.type in _ANNOTATIONS:
                edits.replace_argument(argument, default, _ANNOTATIONS[shape.type])
            elif isinstance(default, ast.List) and shape.item_type in _ANNOTATIONS:
                edits.replace_argument(argument, default, f"list[{_ANNOTATIONS[shape.item_type]}]")
    return edits.apply()
