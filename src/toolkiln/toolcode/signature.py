"""Reads a tool's parameters from its `run` function."""

import ast
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, cast

from toolkiln.question.tokens import ISO_DATE
from toolkiln.toolcode.contract import category_column_node, needed_type
from toolkiln.toolcode.language import parse_tool
from toolkiln.toolcode.parsed import ParsedTool
from toolkiln.toolcode.patterns import is_meant_as_pattern
from toolkiln.toolcode.syntax import NOT_LITERAL, SourceError, arguments_of, items_of, literal
from toolkiln.toolcode.uses import kinds_of, use_of, uses_of
from toolkiln.tools.data import Profile
from toolkiln.tools.tool import MAIN_TABLE, Language, Parameter, ValueType

if TYPE_CHECKING:
    from toolkiln.toolcode.sql import SqlTool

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
_TYPES: dict[str, ValueType] = {
    "str": "string", "int": "integer", "float": "number", "bool": "boolean", "dict": "object",
    "mapping": "object", "list": "array", "tuple": "array", "sequence": "array", "iterable": "array",
    "dataframe": "table",
}  # fmt: skip


@dataclass(frozen=True)
class JsonType:
    """The JSON type of a parameter."""

    type: ValueType = "any"
    item_type: ValueType | None = None
    nullable: bool = False
    choices: list[Any] | None = None


def read_parameters(
    code: str, profiles: Mapping[str, Profile], language: Language | None = None
) -> list[Parameter]:
    parsed = parse_tool(code, profiles, language)
    _check_form(parsed.run)
    own = [_parameter(parsed, argument, default) for argument, default in arguments_of(parsed.run)[1:]]
    return _with_sql_roles(cast("SqlTool", parsed), own) if parsed.language == "sql" else own


def _with_sql_roles(parsed: "SqlTool", own: list[Parameter]) -> list[Parameter]:
    """Marks the categories and dates that queries bind, and adds the tables, which `run` does not list."""
    further = [name for name in dict.fromkeys([*parsed.profiles, *parsed.tables_read]) if name != MAIN_TABLE]
    for parameter in own:
        if parameter.type == "table" or parameter.name in further:
            raise SourceError(
                f"A SQL tool reads the table `{parameter.name}` by name, as in FROM {parameter.name}. "
                "Remove or rename that parameter of `run`."
            )
        bound = [item for item in parsed.sql_values if item.parameter == parameter.name]
        held = [item.column for item in bound if item.column and item.use.kind == "category"]
        if parameter.role == "other" and len({(table, column.name) for table, column in held}) == 1:
            parameter.table, parameter.of_column = held[0][0], held[0][1].name
            _describe_category(parameter)
        is_day = ISO_DATE.fullmatch(str(parameter.default)) and any(i.use.kind == "threshold" for i in bound)
        if is_day or any(map(parsed.is_date, bound)):
            parameter.needs = "date"
    return own + [_table(name, required=name in parsed.tables_read) for name in further]


def _table(name: str, required: bool) -> Parameter:
    return Parameter(
        name=name,
        type="table",
        required=required,
        nullable=not required,
        table=name,
        description="A further table.",
    )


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


def _parameter(parsed: ParsedTool, argument: ast.arg, default_node: ast.expr | None) -> Parameter:
    name = argument.arg
    default = None if default_node is None else literal(default_node)
    if default is NOT_LITERAL or not _finite(default):
        raise SourceError(
            f"The default of `{name}` must be plain text, a finite number, True, False, None, "
            "or a list or dict of these. Work anything else out inside `run`."
        )
    if name in parsed.tables:
        return _table(name, required=default_node is None)
    declared = parameter_type(parsed, argument, default)
    parameter = Parameter(
        name=name,
        type=declared.type,
        item_type=declared.item_type,
        required=default_node is None,
        nullable=declared.nullable or (default_node is not None and default is None),
        default=default,
        choices=declared.choices,
    )
    reads = parsed.reads_of(name)
    if not _mark_category(parsed, parameter, reads) and not _mark_column(parsed, parameter, reads):
        kinds = {use.kind for use in uses_of(parsed, name)}
        fallback = name.replace("_", " ").strip().capitalize() + "."
        parameter.description = next((text for kind, text in _PURPOSES.items() if kind in kinds), fallback)
        if any(is_meant_as_pattern(parsed, read) for read in reads):
            parameter.description = "Regular expression."
    return parameter


def _finite(value: Any) -> bool:
    if isinstance(value, list | dict):
        return all(map(_finite, value.values() if isinstance(value, dict) else value))
    return not isinstance(value, float) or math.isfinite(value)


def parameter_type(parsed: ParsedTool, argument: ast.arg, default: Any) -> JsonType:
    """The annotated type, or the default's where there is none or the two disagree."""
    declared = _type_of_annotation(argument.annotation)
    if declared.choices is not None and default is not None and default not in declared.choices:
        raise SourceError(f"The default of `{argument.arg}` is not one of the choices in its annotation.")
    actual = type_of_value(default)
    agrees = declared.type in ("any", actual.type) or (declared.type, actual.type) == ("number", "integer")
    if argument.annotation is not None and (default is None or agrees):
        return declared
    kinds = kinds_of(parsed, argument.arg)
    if actual.type == "integer" and "threshold" in kinds and kinds <= {"threshold", "amount"}:
        return replace(actual, type="number")  # A limit of 40 may as well be 40.5.
    return actual


def type_of_value(value: Any) -> JsonType:
    if isinstance(value, list):
        return JsonType("array", _union([type_of_value(item) for item in value]).type)
    return JsonType(_TYPES.get(type(value).__name__, "any"), nullable=value is None)


def _type_of_annotation(node: ast.expr | None) -> JsonType:
    match node:
        case ast.Constant(value=None):
            return JsonType(nullable=True)
        case ast.Constant(value=str() as text):
            try:
                return _type_of_annotation(ast.parse(text, mode="eval").body)
            except (SyntaxError, ValueError):
                return JsonType()
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return JsonType(_TYPES.get(name.lower(), "any"))
        case ast.BinOp(op=ast.BitOr(), left=left, right=right):
            return _union([_type_of_annotation(left), _type_of_annotation(right)])
        case ast.Subscript(value=ast.Name(id=name) | ast.Attribute(attr=name), slice=inner):
            return _generic(name.lower(), inner)
    return JsonType()


def _generic(name: str, inner: ast.expr) -> JsonType:
    if name == "literal" and literal(inner) is not NOT_LITERAL:
        choices = items_of(literal(inner))
        union = _union([type_of_value(choice) for choice in choices])
        return replace(union, choices=[choice for choice in choices if choice is not None])
    parts = inner.elts if isinstance(inner, ast.Tuple) else [inner]
    members = [_type_of_annotation(part) for part in parts if getattr(part, "value", None) is not ...]
    if name == "annotated" and members:
        return members[0]
    union = _union(members)
    if name in ("optional", "union"):
        return replace(union, nullable=union.nullable or name == "optional")
    outer = _TYPES.get(name, "any")
    return JsonType(outer, union.type if outer == "array" else None)


def _union(members: list[JsonType]) -> JsonType:
    nullable = any(member.nullable for member in members)
    real = [member for member in members if member != JsonType(nullable=True)]
    if real and all(member == real[0] for member in real):
        return replace(real[0], nullable=nullable)
    numeric = {member.type for member in real} == {"integer", "number"}
    return JsonType("number" if numeric else "any", nullable=nullable)


def _mark_category(parsed: ParsedTool, parameter: Parameter, reads: list[ast.Name]) -> bool:
    """Marks the parameter as a value of one column, if it is used as one."""
    owners = [owner for read in reads if (owner := category_column_node(parsed, read)) is not None]
    if not owners or len({str(parsed.value_of(owner)) for owner in owners}) > 1:
        return False
    owner = owners[0]
    found = parsed.find_column(parsed.value_of(owner), owner)
    if isinstance(owner, ast.Name) and (found or parsed.value_of(owner) in (NOT_LITERAL, None)):
        parameter.of_parameter = owner.id
    elif found:
        parameter.of_column = found[1].name
    else:
        return False
    parameter.table = found[0] if found else parameter.table
    _describe_category(parameter)
    return True


def _describe_category(parameter: Parameter) -> None:
    parameter.role = "category"
    where = f"the column that `{parameter.of_parameter}` names" if parameter.of_parameter else "its column"
    parameter.description = f"{'Values' if parameter.type == 'array' else 'Value'} to match in {where}."


def _mark_column(parsed: ParsedTool, parameter: Parameter, reads: list[ast.Name]) -> bool:
    """Marks the parameter as the name of a column, if it is used as one."""
    if parameter.type not in ("string", "array", "any"):
        return False
    kinds = {use_of(parsed, read).kind for read in reads}
    names = [name for name in items_of(parameter.default) if name is not None]
    near = next((read for read in reads if use_of(parsed, read).kind != "label"), None)
    columns = [found for name in names if (found := parsed.find_column(name, near))]
    if len(columns) < len(names) or not kinds & {"column", "group", *(("lookup", "other") if names else ())}:
        return False
    parameter.role = "column"
    if columns:
        parameter.table = columns[0][0]
        needs = {needed_type(parsed, column, reads) for _, column in columns}
        parameter.needs = needs.pop() if len(needs) == 1 else "any"
    if parameter.type == "any" and parameter.required:
        parameter.type = "any" if "group" in kinds else "string"
    noun = _TYPED_COLUMN.get(parameter.needs, f"{parameter.needs} ") + "column"
    purpose = " to group by" if "group" in kinds else ""
    many = parameter.type == "array"
    parameter.description = f"Names of the {noun}s{purpose}." if many else f"Name of the {noun}{purpose}."
    return True
