"""Reads a tool's parameters from its `run` function."""

import ast
import math
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from toolkiln.toolcode.annotations import Shape, accepts, shape_of_annotation, shape_of_value
from toolkiln.toolcode.columns import category_owner, needed_type
from toolkiln.toolcode.outline import Outline
from toolkiln.toolcode.patterns import is_meant_as_pattern
from toolkiln.toolcode.syntax import NOT_LITERAL, SourceError, arguments_of, items_of, literal
from toolkiln.toolcode.uses import use_of
from toolkiln.tools.data import Profile
from toolkiln.tools.tool import Parameter

# A promoted tool takes these beside its own parameters.
RESERVED_NAMES = ("data_path", "read_options", "tables")
MAX_PARAMETERS = 32
_CLIENT_SAFE = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,63}")
_TYPED_COLUMN = {"number": "numeric ", "any": ""}
_PURPOSES = {
    "threshold": "Limit to compare with.",
    "count": "How many to take.",
    "decimals": "Decimal places to round to.",
    "match": "Value to look for.",
    "amount": "Number used in the calculation.",
    "label": "Text for a label.",
}


def read_parameters(code: str, profiles: Mapping[str, Profile]) -> list[Parameter]:
    outline = Outline(code, profiles)
    _check_form(outline.run)
    return [_parameter(outline, argument, default) for argument, default in arguments_of(outline.run)[1:]]


def _check_form(run: ast.FunctionDef) -> None:
    spec = run.args
    if spec.vararg or spec.kwarg:
        raise SourceError("`run` cannot take *args or **kwargs. Name each parameter and give it a default.")
    if not spec.posonlyargs and not spec.args:
        raise SourceError("`run` must take the table as its first parameter. Write `def run(df):`.")
    if len(spec.posonlyargs) > 1:
        raise SourceError("Parameters of `run` are passed by name. Remove the `/` from its signature.")
    names = [argument.arg for argument, _ in arguments_of(run)]
    if len(names) > MAX_PARAMETERS + 1:
        raise SourceError(f"`run` has over {MAX_PARAMETERS} parameters. Pass related values as one list.")
    for index, name in enumerate(names[1:], start=1):
        if name in (*RESERVED_NAMES, "df", *names[:index]):
            raise SourceError(f"The parameter name `{name}` is taken. Give it another name.")
        if not _CLIENT_SAFE.fullmatch(name):
            raise SourceError(
                f"Some clients refuse the parameter name `{name[:70]}`. "
                "Use at most 64 ASCII letters, digits and underscores."
            )


def _parameter(outline: Outline, argument: ast.arg, default_node: ast.expr | None) -> Parameter:
    name = argument.arg
    default = None if default_node is None else literal(default_node)
    if default is NOT_LITERAL or not _finite(default):
        raise SourceError(
            f"The default of `{name}` must be plain text, a finite number, True, False, None, "
            "or a list or dict of these. Work anything else out inside `run`."
        )
    if name in outline.tables:
        return Parameter(
            name=name,
            type="table",
            required=default_node is None,
            nullable=default_node is not None,
            table=name,
            description="A further table.",
        )
    shape = shape_of(outline, argument, default)
    parameter = Parameter(
        name=name,
        type=shape.type,
        item_type=shape.item_type,
        required=default_node is None,
        nullable=shape.nullable or (default_node is not None and default is None),
        default=default,
        choices=shape.choices,
    )
    reads = outline.reads_of(name)
    if not _as_category(outline, parameter, reads) and not _as_column(outline, parameter, reads):
        kinds = [use_of(outline, read).kind for read in reads]
        fallback = name.replace("_", " ").strip().capitalize() + "."
        parameter.description = next((text for kind, text in _PURPOSES.items() if kind in kinds), fallback)
        if any(is_meant_as_pattern(outline, read) for read in reads):
            parameter.description = "Regular expression."
    return parameter


def _finite(value: Any) -> bool:
    if isinstance(value, list | dict):
        return all(map(_finite, value.values() if isinstance(value, dict) else value))
    return not isinstance(value, float) or math.isfinite(value)


def shape_of(outline: Outline, argument: ast.arg, default: Any) -> Shape:
    """The annotated type, or the default's where there is none or the two disagree."""
    shape = shape_of_annotation(argument.annotation)
    if shape.choices is not None and default is not None and default not in shape.choices:
        raise SourceError(f"The default of `{argument.arg}` is not one of the choices in its annotation.")
    if argument.annotation is not None and accepts(shape, default):
        return shape
    shape = shape_of_value(default)
    kinds = {use_of(outline, read).kind for read in outline.reads_of(argument.arg)} - {"label"}
    if shape.type == "integer" and "threshold" in kinds and kinds <= {"threshold", "amount"}:
        return replace(shape, type="number")  # A limit of 40 may as well be 40.5.
    return shape


def _as_category(outline: Outline, parameter: Parameter, reads: list[ast.Name]) -> bool:
    owners = [owner for read in reads if (owner := category_owner(outline, read)) is not None]
    if not owners or len({str(outline.value_of(owner)) for owner in owners}) > 1:
        return False
    owner = owners[0]
    found = outline.find_column(outline.value_of(owner), owner)
    if isinstance(owner, ast.Name) and (found or outline.value_of(owner) in (NOT_LITERAL, None)):
        parameter.of_parameter = owner.id
    elif found:
        parameter.of_column = found[1].name
    else:
        return False
    parameter.role = "category"
    parameter.table = found[0] if found else parameter.table
    where = f"the column that `{parameter.of_parameter}` names" if parameter.of_parameter else "its column"
    parameter.description = f"{'Values' if parameter.type == 'array' else 'Value'} to match in {where}."
    return True


def _as_column(outline: Outline, parameter: Parameter, reads: list[ast.Name]) -> bool:
    if parameter.type not in ("string", "array", "any"):
        return False
    kinds = {use_of(outline, read).kind for read in reads}
    names = [name for name in items_of(parameter.default) if name is not None]
    near = next((read for read in reads if use_of(outline, read).kind != "label"), None)
    columns = [found for name in names if (found := outline.find_column(name, near))]
    if len(columns) < len(names) or not kinds & {"column", "group", *(("lookup", "other") if names else ())}:
        return False
    parameter.role = "column"
    if columns:
        parameter.table = columns[0][0]
        needs = {needed_type(outline, column, reads) for _, column in columns}
        parameter.needs = needs.pop() if len(needs) == 1 else "any"
    if parameter.type == "any" and parameter.required:
        parameter.type = "any" if "group" in kinds else "string"
    noun = _TYPED_COLUMN.get(parameter.needs, f"{parameter.needs} ") + "column"
    purpose = " to group by" if "group" in kinds else ""
    many = parameter.type == "array"
    parameter.description = f"Names of the {noun}s{purpose}." if many else f"Name of the {noun}{purpose}."
    return True
