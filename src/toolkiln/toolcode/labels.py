"""The labels of a tool's result: its keys, new columns and titles.

`relabel` makes them follow the parameters, so that `mean_age` never heads the mean of another column.
`stale_labels` and `duplicate_labels` find the arguments for which a stored tool's labels would be wrong.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from itertools import combinations
from typing import Any

from toolkiln.question.tokens import singulars, split_words
from toolkiln.toolcode.parsed import ParsedTool, parse_stored
from toolkiln.toolcode.rewriting import Edits, render
from toolkiln.toolcode.syntax import NOT_LITERAL, called_name, is_number, literal
from toolkiln.toolcode.uses import use_of
from toolkiln.wording import word_set

# Words of a label that stay true whichever columns and values are used.
NEUTRAL_WORDS = word_set(
    "a above across all among and answer are at average avg bar below between bottom box by category chart "
    "chi coef coefficient column corr correlation count counts data density dev deviation df diff difference "
    "distribution dof each entries f false filtered for frequency from greater group groups high highest "
    "histogram in intercept iqr is items largest less line low lower lowest matching max maximum mean median "
    "min minimum missing mode more most n name no normal not null num number of on or outlier outliers "
    "over p "
    "pct pearson per percent percentage percentile plot proportion pvalue q quantile r range rank rate ratio "
    "records result results row rows scatter score share significant size skewness slope smallest spearman "
    "square squared standard stat statistic std sum summary t test than the to top total trend true under "
    "unique upper val value values var variance versus vs where with yes z"
)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_]+|\d+(?:\.\d+)?")
# Terms of statistics, which have nothing to do with a column called "value" or a limit of 2.
_TERM = re.compile(
    r"(?<![a-z])(?:[ptfz][ _-]?(?:value|score|stat\w*)|r[ _-]?squared|(?:r|q|f|chi|log)\d+)", re.IGNORECASE
)
_VERDICTS = word_set("yes no true false")
_TEXT_METHODS = word_set("capitalize casefold lower replace strip title upper")
_SPELLINGS: dict[str, Callable[[str], str]] = {
    "": str,
    ".lower()": str.lower,
    ".capitalize()": str.capitalize,
    ".upper()": str.upper,
    ".title()": str.title,
}


def label_nodes(parsed: ParsedTool) -> Iterator[tuple[ast.Constant | ast.keyword, str]]:
    """Each text that will head or describe part of the result."""
    for node in parsed.nodes:
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            relabelled = any(is_conditional_label(parsed, outer) for outer in parsed.ancestors(node)[:2])
            if use_of(parsed, node).kind in ("label", "created") and not relabelled:
                yield node, node.value
        elif isinstance(node, ast.keyword) and node.arg:
            function = called_name(parsed.parents[node])
            if function in ("assign", "dict") or (function == "agg" and node.arg not in ("func", "axis")):
                yield node, node.arg


def is_conditional_label(parsed: ParsedTool, node: ast.AST) -> bool:
    """Recognises `"temp" if column == "temperature" else column`, as written by `relabel`."""
    match node:
        case ast.IfExp(test=ast.Compare(left=ast.Name(id=name), ops=[ast.Eq()]), orelse=ast.Name(id=other)):
            return name == other and name in parsed.defaults and isinstance(node.body, ast.Constant)
    return False


def find_spelling(text: str, value: Any) -> tuple[int, int] | None:
    """The span of `text` that spells `value`: in any case, with any separator, plural or abbreviated."""
    wanted = split_words(str(value))
    terms = [term for term in _TERM.finditer(text) if split_words(term[0]) != wanted]
    words = [
        word for word in _WORD.finditer(text) if not any(t.start() <= word.start() < t.end() for t in terms)
    ]
    for first in range(len(words)) if wanted else ():
        for last in range(min(first + len(wanted), len(words)) - 1, first - 1, -1):
            spelled = "".join(word[0].lower() for word in words[first : last + 1])
            whole = "".join(wanted)
            shortened = len(spelled) > 2 and spelled not in NEUTRAL_WORDS and not spelled[0].isdigit() and (
                whole.startswith(spelled) or spelled in wanted or whole in singulars(spelled)
            )  # fmt: skip
            if spelled == whole or shortened:
                start = words[first].start()
                signed = is_number(value) and value < 0 and text[start - 1 : start] == "-"
                return start - signed, words[last].end()
    if isinstance(value, str) and value and not value.isascii() and value in text:
        return text.index(value), text.index(value) + len(value)
    return None


def relabel(parsed: ParsedTool, values: Mapping[str, Any]) -> str:
    """Turns each label that spells one of `values`, which are by parameter, into an f-string."""
    edits = Edits(parsed)
    attributes = {node.attr for node in parsed.nodes if isinstance(node, ast.Attribute)}
    formulas = " ".join(
        text
        for node, text in parsed.constants
        if isinstance(text, str) and use_of(parsed, node).kind == "formula"
    )
    labels = list(label_nodes(parsed))
    own = {text: read for text, read in _ambiguous_labels(parsed).items() if len(read) == 1}
    templates = {
        text: template
        for _, text in labels
        if text not in attributes
        and text not in formulas
        and (template := _fstring(text, {**values, **own.get(text, {})}))
    }
    for node, text in labels:
        if text in templates and isinstance(node, ast.keyword):
            edits.replace_keyword(node, templates[text])
    for constant, text in parsed.constants:
        kind = use_of(parsed, constant).kind
        if text not in templates or kind in ("option", "style", "category", "match"):
            continue
        if text.lower() in _VERDICTS and constant not in getattr(parsed.parents[constant], "keys", ()):
            continue  # The answer "yes" is not the category "yes".
        # A label that is also a column of the file may be read as that column elsewhere.
        if not parsed.find_column(text) or (kind == "label" and _only_a_label(parsed, text)):
            edits.replace(constant, templates[text])
    return edits.apply()


def _ambiguous_labels(parsed: ParsedTool) -> dict[str, dict[str, Any]]:
    """For parameters with equal defaults: each label that spells the value, and the one that it describes."""
    defaults = [value for value in parsed.defaults.values() if isinstance(value, str) or is_number(value)]
    equal = {name: value for name, value in parsed.defaults.items() if defaults.count(value) > 1}
    found: dict[str, dict[str, Any]] = {}
    for node, text in label_nodes(parsed) if equal else ():
        key = parsed.parents[node] if isinstance(parsed.parents[node], ast.JoinedStr) else node
        match parsed.parents[key]:
            case ast.Dict(keys=keys, values=parts) if key in keys:
                headed: ast.AST = next(part for name, part in zip(keys, parts, strict=True) if name is key)
            case ast.Subscript(ctx=ast.Store()) as target:
                headed = parsed.parents[target]
            case _:
                headed = key
        read = {name: equal[name] for name in parsed.parameters_in(headed) & equal.keys()}
        if len(read) == 1 and find_spelling(text, *read.values()):
            found.setdefault(text, {}).update(read)
    return found


def _only_a_label(parsed: ParsedTool, text: str) -> bool:
    return all(use_of(parsed, node).kind == "label" for node, value in parsed.constants if value == text)


def _fstring(text: str, values: Mapping[str, Any]) -> str | None:
    parts = _fstring_parts(text, sorted(values.items(), key=lambda item: -len(str(item[1]))))
    if len(parts) == 1:
        return None
    try:
        source = ast.unparse(ast.JoinedStr([part for part in parts if getattr(part, "value", None) != ""]))
    except ValueError:  # Python 3.11 allows no backslash inside an f-string's braces.
        return None
    return f'f"{source[2:-1]}"' if source[1] == "'" and '"' not in source and "\\" not in source else source


def _fstring_parts(text: str, values: list[tuple[str, Any]]) -> list[ast.expr]:
    found = [(span, name, value) for name, value in values if (span := find_spelling(text, value))]
    if not found:
        return [ast.Constant(text)]
    (start, end), name, value = max(found, key=lambda item: item[0][1] - item[0][0])
    field = ast.parse(_field_for(name, value, text[start:end]), mode="eval").body
    return [
        *_fstring_parts(text[:start], values),
        ast.FormattedValue(field, -1),
        *_fstring_parts(text[end:], values),
    ]


def _field_for(name: str, value: Any, wanted: str) -> str:
    """An expression that gives `wanted` at the default, and follows the parameter otherwise."""
    if not isinstance(value, str):
        return name if str(value) == wanted else f"{render(wanted)} if {name} == {value!r} else {name}"
    for swap, swapped in (
        ("", value),
        (".replace(' ', '_')", value.replace(" ", "_")),
        (".replace('_', ' ')", value.replace("_", " ")),
    ):
        for method, convert in _SPELLINGS.items():
            if convert(swapped) == wanted:
                return name + swap + method
    return f"{render(wanted)} if {name} == {render(value)} else {name}"


def duplicate_labels(source: str, values: Mapping[str, Any]) -> dict[str, list[str]]:
    """Each label that these arguments would give to two parts of the result, with its parameters."""
    parsed = parse_stored(source)
    if parsed is None or all(value == parsed.defaults.get(name) for name, value in values.items()):
        return {}
    used, found = parsed.defaults | dict(values), {}
    for pair in _key_pairs(source):
        first, second = (_key_value(parsed, key, used) for key in pair)
        before = [_key_value(parsed, key, parsed.defaults) for key in pair]
        if first == second and first is not NOT_LITERAL and (NOT_LITERAL in before or before[0] != before[1]):
            found[str(first)] = sorted({name for key in pair for name in parsed.parameters_in(key)})
    return found


@lru_cache(maxsize=256)
def stale_labels(source: str) -> dict[str, str]:
    """By parameter, a label that spells its default and would stay as it is for another value."""
    parsed = parse_stored(source)
    return {name: text for text, read in _ambiguous_labels(parsed).items() for name in read} if parsed else {}


@lru_cache(maxsize=256)
def _key_pairs(source: str) -> list[tuple[ast.expr, ast.expr]]:
    """Pairs of keys of one dict or table that could collide: one is written, and one reads a parameter."""
    parsed = parse_stored(source)
    assert parsed is not None
    written: dict[object, list[ast.expr]] = defaultdict(list)
    read: dict[object, list[ast.expr]] = defaultdict(list)
    for node in parsed.nodes:
        match node:
            case ast.Dict(keys=keys) if called_name(parsed.parents[node]) != "astype":
                written[_container(parsed, node)] += filter(None, keys)
            case ast.keyword(arg=str() as name) if called_name(parsed.parents[node]) in ("dict", "assign"):
                written[_container(parsed, parsed.parents[node])].append(ast.Constant(name))
            case ast.Subscript(value=ast.Name(id=container), slice=key, ctx=ast.Store()):
                # A column that is converted where it stands is still that column.
                change = parsed.parents[node]
                if isinstance(change, ast.Assign) and ast.unparse(node) not in ast.unparse(change.value):
                    written[container].append(key)
            case ast.Subscript(value=ast.Name(id=container), slice=key) if container in written:
                read[container].append(key)
    pairs = {
        (ast.dump(first), ast.dump(second)): (first, second)
        for container, keys in written.items()
        for first, second in [
            *combinations(keys, 2),
            *((key, other) for key in keys for other in read[container]),
        ]
        if ast.dump(first) != ast.dump(second)
        and (parsed.parameters_in(first) or parsed.parameters_in(second))
    }
    return list(pairs.values())


def _container(parsed: ParsedTool, node: ast.AST) -> object:
    """What receives the keys of `node`: a variable, the call that unpacks them, or `node` itself."""
    match parent := parsed.parents[node]:
        case ast.Assign(targets=[ast.Name(id=name)]):
            return name
        case ast.keyword(arg=None):
            return _container(parsed, parsed.parents[parent])
        case ast.Call(func=ast.Attribute(attr="update", value=ast.Name(id=name))):
            return name
        case ast.Dict(keys=keys, values=values) if node in values and keys[values.index(node)] is None:
            return _container(parsed, parent)
    return node


def _key_value(parsed: ParsedTool, key: ast.expr, values: Mapping[str, Any]) -> Any:
    try:
        return _evaluate(parsed, key, values)
    except (LookupError, TypeError, ValueError, RecursionError):
        return NOT_LITERAL


def _evaluate(parsed: ParsedTool, node: ast.expr, values: Mapping[str, Any]) -> Any:
    """Interprets the few forms that a label takes, since a tool's code may run only in the sandbox."""

    def of(part: ast.expr) -> Any:
        return _evaluate(parsed, part, values)

    match node:
        case ast.Name(id=name) if name not in values and len(parsed.assigned.get(name, [])) == 1:
            # One level only: variables that are built from each other could grow without end.
            (definition,) = parsed.assigned[name]
            if not any(getattr(part, "id", "") in parsed.assigned for part in ast.walk(definition)):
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
