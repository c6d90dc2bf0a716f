"""Tells SQL from pandas, and makes a bare SELECT a tool. Only reading a tool's SQL loads sqlglot."""

import ast
import re
from collections.abc import Mapping
from contextlib import suppress

from toolkiln.toolcode.parsed import ParsedTool
from toolkiln.toolcode.rewriting import render
from toolkiln.toolcode.syntax import SourceError, arguments_of, find_run, literal, parse
from toolkiln.tools.data import Profile
from toolkiln.tools.tool import Language

_BEFORE = r"(?:[\s(\ufeff]|--[^\n]*|/\*.*?\*/)*+"
_NO_VARIABLE = r"\b(?!\[|\s*(?:[-+*/]?=|[,:]|\.(?!\d)))"
_QUERY = re.compile(
    rf"""{_BEFORE}(?:(?:select|pivot|unpivot|summarize|describe|values|table){_NO_VARIABLE}
    |from\b(?!\s+[\w.]+\s+import\b)
    |with\b{_BEFORE}[^:]+?\bas\s*(?:(?:not\s+)?materialized\s*)?\()""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_OTHER_STATEMENT = re.compile(
    rf"{_BEFORE}(?:alter|attach|call|copy|create|delete|drop|explain|export|insert|install|load|pragma|set"
    r"|show|update)\s+['\"(\w]",
    re.IGNORECASE | re.DOTALL,
)
# A DataFrame has none of these, so no working pandas tool calls one on its table.
_CONNECTION_METHODS = ("sql", "execute", "table", "view", "cursor", "from_query")
ONE_SELECT = "Give one SELECT. For several steps, use WITH name AS (SELECT ...)."
_LONGEST_INLINE = 80


def is_bare_sql(code: str) -> bool:
    """Whether this is a SQL statement. Whatever Python can parse is Python."""
    if not _QUERY.match(code) and not _OTHER_STATEMENT.match(code):
        return False
    try:
        # Without its other escapes, which Python would warn of in a pattern such as '\d'.
        ast.parse(re.sub(r"""(\\[\\'"\r\n])|\\""", r"\1", code))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return True
    return False


def language_of(code: str) -> Language:
    """SQL for a bare statement, or a `run` that uses its first parameter as a connection, by any name."""
    if is_bare_sql(code):
        return "sql"
    with suppress(SourceError):
        tree = parse(code)
        functions = {node.name: node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)}
        if _takes_connection(find_run(tree), 0, functions):
            return "sql"
    return "pandas"


def _takes_connection(function: ast.FunctionDef, place: int, others: dict[str, ast.FunctionDef]) -> bool:
    names = [argument.arg for argument, _ in arguments_of(function)][place : place + 1]
    others = {name: other for name, other in others.items() if other is not function}
    for node in ast.walk(function):
        match node:
            case ast.Call(func=ast.Attribute(value=ast.Name(id=name), attr=method), args=given) if (
                name in names
            ):
                selects = method == "query" and given and is_bare_sql(str(literal(given[0])))
                if method in _CONNECTION_METHODS or selects:
                    return True
            case ast.Call(func=ast.Name(id=helper), args=given) if helper in others:
                places = [at for at, part in enumerate(given) if getattr(part, "id", None) in names]
                if places and _takes_connection(others.pop(helper), places[0], others):
                    return True
    return False


def parse_tool(code: str, profiles: Mapping[str, Profile], language: Language | None = None) -> ParsedTool:
    """Without `language`, it is told from the code."""
    if (language or language_of(code)) == "pandas":
        return ParsedTool(code, profiles)
    from toolkiln.toolcode.sql import SqlTool

    return SqlTool(code, profiles)


def select_as_tool(select: str) -> str:
    """The source of a tool that runs exactly this query."""
    from toolkiln.toolcode.sql import statements_of

    if not _QUERY.match(select) or len(statements_of(select) or []) > 1:
        raise SourceError(ONE_SELECT)
    text = sql_literal(select.strip())
    if "\n" in text or len(text) > _LONGEST_INLINE:
        text = f"\n        {text},\n    "
    return f"def run(db):\n    return db.sql({text})\n"


def sql_literal(sql: str) -> str:
    """A Python literal for the text, with no escapes if any kind of quotes allows that."""
    raw = "r" * ("\\" in sql)
    if sql.replace("\n", "").replace("\t", "").isprintable():
        for quotes in ('"', '"""', "'''"):
            written = f"{raw}{quotes}{sql}{quotes}"
            with suppress(SyntaxError, ValueError):
                if quotes not in sql and ast.literal_eval(written) == sql:
                    return written
    return render(sql)
