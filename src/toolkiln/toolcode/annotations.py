"""Turns a parameter's annotation, or failing that its default, into a JSON type."""

import ast
from dataclasses import dataclass, replace
from typing import Any

from toolkiln.toolcode.syntax import NOT_LITERAL, items_of, literal
from toolkiln.tools.tool import ValueType

_TYPES: dict[str, ValueType] = {
    "str": "string", "int": "integer", "float": "number", "bool": "boolean", "dict": "object",
    "mapping": "object", "list": "array", "tuple": "array", "sequence": "array", "iterable": "array",
    "dataframe": "table",
}  # fmt: skip


@dataclass(frozen=True)
class Shape:
    type: ValueType = "any"
    item_type: ValueType | None = None
    nullable: bool = False
    choices: list[Any] | None = None


def shape_of_value(value: Any) -> Shape:
    if isinstance(value, list):
        return Shape("array", _common([shape_of_value(item) for item in value]).type)
    return Shape(_TYPES.get(type(value).__name__, "any"), nullable=value is None)


def shape_of_annotation(node: ast.expr | None) -> Shape:
    match node:
        case ast.Constant(value=None):
            return Shape(nullable=True)
        case ast.Constant(value=str() as text):
            try:
                return shape_of_annotation(ast.parse(text, mode="eval").body)
            except (SyntaxError, ValueError):
                return Shape()
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return Shape(_TYPES.get(name.lower(), "any"))
        case ast.BinOp(op=ast.BitOr(), left=left, right=right):
            return _common([shape_of_annotation(left), shape_of_annotation(right)])
        case ast.Subscript(value=ast.Name(id=name) | ast.Attribute(attr=name), slice=inner):
            return _generic(name.lower(), inner)
    return Shape()


def _generic(name: str, inner: ast.expr) -> Shape:
    if name == "literal" and literal(inner) is not NOT_LITERAL:
        choices = items_of(literal(inner))
        shape = _common([shape_of_value(choice) for choice in choices])
        return replace(shape, choices=[choice for choice in choices if choice is not None])
    parts = inner.elts if isinstance(inner, ast.Tuple) else [inner]
    shapes = [shape_of_annotation(part) for part in parts if getattr(part, "value", None) is not ...]
    if name == "annotated" and shapes:
        return shapes[0]
    if name in ("optional", "union"):
        shape = _common(shapes)
        return replace(shape, nullable=shape.nullable or name == "optional")
    outer = _TYPES.get(name, "any")
    return Shape(outer, _common(shapes).type if outer == "array" else None)


def _common(shapes: list[Shape]) -> Shape:
    nullable = any(shape.nullable for shape in shapes)
    real = [shape for shape in shapes if shape != Shape(nullable=True)]
    if real and all(shape == real[0] for shape in real):
        return replace(real[0], nullable=nullable)
    numeric = {shape.type for shape in real} == {"integer", "number"}
    return Shape("number" if numeric else "any", nullable=nullable)


def accepts(shape: Shape, value: Any) -> bool:
    actual = shape_of_value(value).type
    return value is None or shape.type in ("any", actual) or (shape.type, actual) == ("number", "integer")
