"""Keeps a text parameter from being read as a regular expression, or as part of a query string."""

import ast
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from toolkiln.toolcode.parsed import ParsedTool, parse_stored
from toolkiln.toolcode.rewriting import Edits
from toolkiln.toolcode.syntax import NOT_LITERAL, arguments_of, called_name, items_of, literal
from toolkiln.wording import word_set

_SPECIAL = re.compile(r"[.^$*+?{}\[\]\\|()]")
_SEARCH = r"\.str\.(?:contains|count|match|fullmatch)\(\s*"
_NAMED_A_PATTERN = re.compile(r"pattern|regex|(?:^|_)(?:pat|re|rx|expr|expression)(?:_|$)", re.IGNORECASE)
_OF_PANDAS = word_set("contains count extract extractall findall fullmatch match split")
_OF_RE = word_set("compile findall finditer fullmatch match search split sub subn")
_CASE_AND_STRIP = word_set("capitalize casefold lower lstrip rstrip strip title upper")


def has_special(value: Any) -> bool:
    return any(isinstance(item, str) and _SPECIAL.search(item) for item in items_of(value))


def _pattern_of(call: ast.AST) -> ast.expr | None:
    """The argument that this call reads as a regular expression."""
    match call:
        case ast.Call(func=ast.Attribute(attr=method, value=owner), args=arguments):
            keywords = {keyword.arg: keyword.value for keyword in call.keywords}
            regex = literal(keywords.get("regex"))
            on_text = isinstance(owner, ast.Attribute) and owner.attr == "str"
            if (
                (on_text and method in _OF_PANDAS and regex is not False)
                or (method == "replace" and regex is True)
                or (isinstance(owner, ast.Name) and owner.id == "re" and method in _OF_RE)
            ):
                return arguments[0] if arguments else keywords.get("pat") or keywords.get("pattern")
    return None


def is_meant_as_pattern(parsed: ParsedTool, node: ast.expr) -> bool:
    """Whether a literal, or a parameter at its default, is passed as a regular expression on purpose."""
    parent = parsed.parents[node]
    call = parsed.parents[parent] if isinstance(parent, ast.keyword) else parent
    return _pattern_of(call) is node and (_asks_for_regex(call) or _is_pattern(parsed.value_of(node), call))


def _asks_for_regex(call: Any) -> bool:
    return any(keyword.arg == "regex" for keyword in call.keywords)


def _is_pattern(value: Any, call: ast.AST) -> bool:
    one_separator = called_name(call) == "split" and isinstance(value, str) and len(value) == 1
    return has_special(value) and not (one_separator and ".str.split(" in ast.unparse(call))


def escape_parameters(parsed: ParsedTool) -> str:
    """The source with `regex=False` or `re.escape` wherever a text parameter is used as a pattern."""
    edits, imports = Edits(parsed), False
    module = "_re" if "re" in (*parsed.assigned, *parsed.defaults) else "re"
    for call, node, name in _searches(parsed):
        if _is_pattern(parsed.defaults[name], call):
            continue
        simple = called_name(call) == "contains" and len(call.args) == 1 and call.args[0] is node
        if simple and all(keyword.arg in ("na", "case") for keyword in call.keywords):
            edits.add_keyword(call, ast.keyword("regex", ast.Constant(False)))
            continue
        many = called_name(parsed.parents[node]) == "join"
        text = ast.unparse(node)
        edits.replace(node, f"map({module}.escape, {text})" if many else f"{module}.escape({text})")
        imports = True
    if imports and not any(ast.unparse(line) == f"import {module}" for line in parsed.tree.body):
        edits.before_run("import re\n\n\n" if module == "re" else "import re as _re\n\n\n")
    return edits.apply()


@lru_cache(maxsize=256)
def escaped_source(source: str) -> str:
    """`escape_parameters` for a stored tool, which may have been written without it."""
    parsed = parse_stored(source)
    return escape_parameters(parsed) if parsed else source


@lru_cache(maxsize=256)
def unescaped_uses(source: str, name: str) -> tuple[bool, bool]:
    """What escaping cannot fix: whether the parameter is read as a pattern, and is spliced into a query."""
    parsed = parse_stored(source)
    if parsed is None:
        return False, False
    calls = [node for node in parsed.nodes if isinstance(node, ast.Call)]
    given = [part for call in calls if called_name(call) in ("query", "eval") for part in call.args[:1]]
    given += [value for part in given for value in parsed.assigned.get(getattr(part, "id", ""), [])]
    queries = " ".join(map(ast.unparse, given))
    plain = not has_special(parsed.defaults.get(name)) and "regex=" not in queries
    searched = plain and re.search(rf"{_SEARCH}(?:@{name}\b|\\?['\"]?\{{{name}\b)", queries)
    # A default such as "St." may have been meant as text or as a pattern, so it is not escaped.
    dotted = any(
        _is_pattern(default := parsed.defaults[name], call)
        and not has_special("".join(map(str, items_of(default))).replace(".", ""))
        for call, _, parameter in _searches(parsed)
        if parameter == name
    )
    return bool(searched) or dotted, bool(re.search(rf"['\"`]\{{{name}\}}", queries))


def _searches(parsed: ParsedTool) -> Iterator[tuple[ast.Call, ast.expr, str]]:
    """Each text parameter inside a regular expression, unless the code marks it as a pattern."""
    for call in parsed.nodes:
        if isinstance(call, ast.Call) and (pattern := _pattern_of(call)):
            for node, name in _text_parameters(parsed, pattern):
                if not _NAMED_A_PATTERN.search(name) and not (node is pattern and _asks_for_regex(call)):
                    yield call, node, name


def _text_parameters(parsed: ParsedTool, node: ast.expr, depth: int = 0) -> Iterator[tuple[ast.expr, str]]:
    if name := _parameter_behind(parsed, node):
        yield node, name
        return
    parts: list[ast.expr] = []
    match node:
        case ast.JoinedStr(values=parts) | ast.List(elts=parts) | ast.Tuple(elts=parts):
            pass
        case ast.FormattedValue(value=part) | ast.GeneratorExp(elt=part) | ast.ListComp(elt=part):
            parts = [part]
        case ast.BinOp(op=ast.Add() | ast.Mod(), left=left, right=right):
            parts = [left, right]
        case ast.Call(func=ast.Attribute(attr="join" | "format"), args=parts):
            pass
        case ast.Name(id=variable):
            parts = parsed.assigned.get(variable, [])
    for part in parts if depth < 10 else ():
        yield from _text_parameters(parsed, part, depth + 1)


def _parameter_behind(parsed: ParsedTool, node: ast.expr, depth: int = 0) -> str | None:
    """The parameter whose text `node` holds, perhaps in another case, or as an item of a list."""
    match node:
        case ast.Call(func=ast.Attribute(attr=method, value=text)) if method in _CASE_AND_STRIP:
            return _parameter_behind(parsed, text, depth)
        case ast.Name(id=name) if name in parsed.defaults:
            return name if _is_text(parsed, name) and not _was_reassigned(parsed, node) else None
        case ast.Name(id=name) if depth < 5:
            sources = parsed.assigned.get(name) or [
                loop.iter
                for loop in parsed.nodes
                if isinstance(loop, ast.For | ast.comprehension) and getattr(loop.target, "id", "") == name
            ]
            names = {_parameter_behind(parsed, source, depth + 1) for source in sources}
            return names.pop() if len(names) == 1 else None
    return None


def _is_text(parsed: ParsedTool, name: str) -> bool:
    default = parsed.defaults[name]
    if default is None or default is NOT_LITERAL:
        annotation = next(given.annotation for given, _ in arguments_of(parsed.run) if given.arg == name)
        return annotation is not None and "str" in ast.unparse(annotation)
    return all(isinstance(item, str) for item in items_of(default))


def _was_reassigned(parsed: ParsedTool, read: ast.Name) -> bool:
    """Whether the name no longer holds the argument, as after `words = "|".join(words)`."""
    changes = [
        node.value
        for node in parsed.nodes
        if isinstance(node, ast.Assign | ast.AugAssign)
        and getattr(node.targets[0] if isinstance(node, ast.Assign) else node.target, "id", "") == read.id
        and called_name(node.value) not in _CASE_AND_STRIP
    ]
    return bool(changes) and changes[0] not in parsed.ancestors(read)
