"""Rewrites query strings as ordinary masks.

`@name` can carry a value into a query but not a column. In a mask both are plain data, and an argument that
an f-string would have spliced into the query can no longer change its meaning.
"""

import ast
import re
from functools import reduce
from itertools import pairwise
from typing import Any

from toolkiln.toolcode.parsed import ParsedTool
from toolkiln.toolcode.rewriting import Edits
from toolkiln.toolcode.syntax import NOT_LITERAL, is_number, literal

_PART = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|@\w+|\0\d+\0|[&|]""")


class _Untranslatable(Exception):
    pass


def without_query_strings(parsed: ParsedTool) -> str:
    edits = Edits(parsed)
    for node in parsed.nodes:
        match node:
            case ast.Call(
                func=ast.Attribute(attr="query" | "eval" as method, value=table), args=[text], keywords=[]
            ):
                # Only the last query of a chain is rewritten in one pass; the caller repeats.
                named = isinstance(table, ast.Name)
                if not parsed.is_frame(table) or (method == "eval" and not named):
                    continue
                if any(isinstance(outer, ast.JoinedStr) for outer in parsed.ancestors(node)):
                    continue
                rows = ast.unparse(table) if named else "_rows"
                try:
                    mask = _Translator(parsed, rows).translate(text)
                except (_Untranslatable, SyntaxError, ValueError):
                    continue
                if method == "eval":
                    edits.replace(node, f"({mask})")
                elif named:
                    edits.replace(node, f"{rows}[{mask}]")
                else:
                    edits.replace(node, f"({edits.source(table)}).loc[lambda {rows}: {mask}]")
                return edits.apply()
    return parsed.code


class _Translator:
    def __init__(self, parsed: ParsedTool, rows: str) -> None:
        self._parsed = parsed
        self._rows = rows
        self._spliced: list[str] = []
        self._placeholders: dict[str, ast.expr] = {}

    def translate(self, text: ast.expr) -> str:
        query = "".join(map(self._flatten, text.values if isinstance(text, ast.JoinedStr) else [text]))
        return ast.unparse(
            self._convert(ast.parse(_PART.sub(self._placeholder, query).strip(), mode="eval").body)
        )

    def _flatten(self, part: ast.expr) -> str:
        match part:
            case ast.Constant(value=str() as text) if not re.search(r"[\0\\]", text):
                return text
            case ast.FormattedValue(value=ast.Name(id=name), conversion=conversion, format_spec=None):
                default = self._parsed.defaults.get(name)
                if self._parsed.times_assigned(name) or (
                    isinstance(default, str) and re.search(r"['\"`\\]", default)
                ):
                    raise _Untranslatable  # What the query would have read is not the plain value.
                self._spliced.append(name)
                marker = f"\0{len(self._spliced) - 1}\0"
                return f"'{marker}'" if conversion == ord("r") else marker
        raise _Untranslatable

    def _value(self, node: ast.expr) -> Any:
        """The value of a literal, of a parameter that is never reassigned, or of a constant variable."""
        if not isinstance(node, ast.Name):
            return literal(node)
        values = self._parsed.assigned.get(node.id, [])
        if node.id in self._parsed.defaults:
            return NOT_LITERAL if self._parsed.times_assigned(node.id) else self._parsed.defaults[node.id]
        return literal(values[0]) if len(values) == self._parsed.times_assigned(node.id) == 1 else NOT_LITERAL

    def _placeholder(self, match: re.Match[str]) -> str:
        part = match[0]
        if part in "&|":  # In a query these bind as loosely as `and` and `or`.
            return " and " if part == "&" else " or "
        node: ast.expr
        if spliced := re.fullmatch(r"""(['"`]?)\0(\d+)\0\1""", part):
            node = ast.Name(self._spliced[int(spliced[2])])
            default = self._parsed.value_of(node)
            if spliced[1] == "`" or (not spliced[1] and self._parsed.find_column(default)):
                node = ast.Subscript(ast.Name(self._rows), node)
            elif not (
                isinstance(default, str) if spliced[1] else is_number(default) or isinstance(default, list)
            ):
                raise _Untranslatable
        elif "\0" in part:
            raise _Untranslatable
        elif part[0] in "'\"":
            return part
        else:
            node = ast.Name(part[1:]) if part[0] == "@" else self._column(part[1:-1])
        name = f"_part{len(self._placeholders)}_"
        self._placeholders[name] = node
        return f" {name} "

    def _column(self, name: str) -> ast.expr:
        if not self._parsed.find_column(name):
            raise _Untranslatable
        return ast.Subscript(ast.Name(self._rows), ast.Constant(name))

    def _convert(self, node: ast.expr) -> ast.expr:
        match node:
            case ast.Constant():
                return node
            case ast.Name(id=name):
                return self._placeholders.get(name) or self._column(name)
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return ast.List([self._convert(item) for item in items])
            case ast.BoolOp(op=operator, values=values):
                return _joined([self._convert(value) for value in values], isinstance(operator, ast.And))
            case ast.UnaryOp(op=operator, operand=operand):
                return ast.UnaryOp(
                    ast.Invert() if isinstance(operator, ast.Not) else operator, self._convert(operand)
                )
            case ast.BinOp(left=left, op=operator, right=right):
                return ast.BinOp(self._convert(left), operator, self._convert(right))
            case ast.Attribute(value=value, attr=name):
                return ast.Attribute(self._convert(value), name)
            case ast.Call(func=ast.Attribute() as method, args=arguments, keywords=keywords):
                named = [ast.keyword(keyword.arg, self._convert(keyword.value)) for keyword in keywords]
                return ast.Call(self._convert(method), [self._convert(item) for item in arguments], named)
            case ast.Compare(left=left, ops=operators, comparators=rest):
                sides = pairwise(self._convert(side) for side in (left, *rest))
                return _joined(
                    [self._compare(*pair, op) for pair, op in zip(sides, operators, strict=True)], True
                )
        raise _Untranslatable

    def _compare(self, left: ast.expr, right: ast.expr, operator: ast.cmpop) -> ast.expr:
        if isinstance(operator, ast.Eq | ast.NotEq) and not self._has_plain_equality(left, right):
            raise _Untranslatable
        listed = isinstance(right, ast.List) or isinstance(self._value(right), list)
        if not (
            isinstance(operator, ast.In | ast.NotIn) or (listed and isinstance(operator, ast.Eq | ast.NotEq))
        ):
            return ast.Compare(left, [operator], [right])
        if not isinstance(left, ast.Subscript) or isinstance(right, ast.Constant):
            raise _Untranslatable
        member = ast.Call(ast.Attribute(left, "isin"), [right], [])
        return member if isinstance(operator, ast.In | ast.Eq) else ast.UnaryOp(ast.Invert(), member)

    def _has_plain_equality(self, left: ast.expr, right: ast.expr) -> bool:
        """Whether a query's `==` is plain. Beside a list or text it is `isin`, which reads no dates."""
        for side, other in ((left, right), (right, left)):
            value = self._value(side)
            if isinstance(side, ast.Name) and value is NOT_LITERAL:
                return False
            if isinstance(value, list) and side is left:
                return False
            if isinstance(value, str) and isinstance(other, ast.Subscript):
                found = self._parsed.find_column(self._value(other.slice))
                if not found or found[1].type != "text":
                    return False
        return True


def _joined(masks: list[ast.expr], every: bool) -> ast.expr:
    return reduce(lambda left, right: ast.BinOp(left, ast.BitAnd() if every else ast.BitOr(), right), masks)
