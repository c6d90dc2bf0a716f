"""Makes output labels follow the parameters, so that `mean_age` never heads the mean of another column."""

import ast
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from toolkiln.question.tokens import singulars, split_words
from toolkiln.toolcode.edits import Edits, render
from toolkiln.toolcode.flow import parameters_in
from toolkiln.toolcode.outline import Outline
from toolkiln.toolcode.syntax import called_name, is_number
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
_SPELLINGS: dict[str, Callable[[str], str]] = {
    "": str,
    ".lower()": str.lower,
    ".capitalize()": str.capitalize,
    ".upper()": str.upper,
    ".title()": str.title,
}


def label_nodes(outline: Outline) -> Iterator[tuple[ast.Constant | ast.keyword, str]]:
    """Each text that will head or describe part of the result."""
    for node in outline.nodes:
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            if use_of(outline, node).kind in ("label", "created") and not _is_kept_wording(outline, node):
                yield node, node.value
        elif isinstance(node, ast.keyword) and node.arg:
            function = called_name(outline.parents[node])
            if function in ("assign", "dict") or (function == "agg" and node.arg not in ("func", "axis")):
                yield node, node.arg


def _is_kept_wording(outline: Outline, node: ast.AST) -> bool:
    return any(is_wording_choice(outline, outer) for outer in outline.ancestors(node)[:2])


def is_wording_choice(outline: Outline, node: ast.AST) -> bool:
    """Recognises `"temp" if column == "temperature" else column`, as written by `relabel`."""
    match node:
        case ast.IfExp(test=ast.Compare(left=ast.Name(id=name), ops=[ast.Eq()]), orelse=ast.Name(id=other)):
            return name == other and name in outline.defaults and isinstance(node.body, ast.Constant)
    return False


def find_spelling(text: str, value: Any) -> tuple[int, int] | None:
    """Where `text` refers to `value`: in any case or word separator, in the plural, or abbreviated."""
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


def relabel(outline: Outline, values: Mapping[str, Any]) -> str:
    """`values` maps each expression that labels should follow, such as `column`, to its present value."""
    edits = Edits(outline)
    attributes = {node.attr for node in outline.nodes if isinstance(node, ast.Attribute)}
    formulas = " ".join(
        text
        for node, text in outline.constants
        if isinstance(text, str) and use_of(outline, node).kind == "formula"
    )
    labels = list(label_nodes(outline))
    own = {text: read for text, read in labels_of_twins(outline).items() if len(read) == 1}
    templates = {
        text: template
        for _, text in labels
        if text not in attributes
        and text not in formulas
        and (template := _template(text, {**values, **own.get(text, {})}))
    }
    for node, text in labels:
        if text in templates and isinstance(node, ast.keyword):
            edits.replace_keyword(node, templates[text])
    for constant, text in outline.constants:
        kind = use_of(outline, constant).kind
        if text not in templates or kind in ("option", "style", "category", "match"):
            continue
        if text.lower() in _VERDICTS and constant not in getattr(outline.parents[constant], "keys", ()):
            continue  # The answer "yes" is not the category "yes".
        # A label that is also a column of the file may be read as that column elsewhere.
        if not outline.find_column(text) or (kind == "label" and _only_a_label(outline, text)):
            edits.replace(constant, templates[text])
    return edits.apply()


def labels_of_twins(outline: Outline) -> dict[str, dict[str, Any]]:
    """Where two parameters have one value: each fixed label that spells it, and which of them it heads."""
    defaults = [value for value in outline.defaults.values() if isinstance(value, str) or is_number(value)]
    twins = {name: value for name, value in outline.defaults.items() if defaults.count(value) > 1}
    found: dict[str, dict[str, Any]] = {}
    for node, text in label_nodes(outline) if twins else ():
        key = outline.parents[node] if isinstance(outline.parents[node], ast.JoinedStr) else node
        match outline.parents[key]:
            case ast.Dict(keys=keys, values=parts) if key in keys:
                headed: ast.AST = next(part for name, part in zip(keys, parts, strict=True) if name is key)
            case ast.Subscript(ctx=ast.Store()) as target:
                headed = outline.parents[target]
            case _:
                headed = key
        read = {name: twins[name] for name in parameters_in(outline, headed) & twins.keys()}
        if len(read) == 1 and find_spelling(text, *read.values()):
            found.setdefault(text, {}).update(read)
    return found


def _only_a_label(outline: Outline, text: str) -> bool:
    return all(use_of(outline, node).kind == "label" for node, value in outline.constants if value == text)


def _template(text: str, values: Mapping[str, Any]) -> str | None:
    parts = _parts(text, sorted(values.items(), key=lambda item: -len(str(item[1]))))
    if len(parts) == 1:
        return None
    try:
        source = ast.unparse(ast.JoinedStr([part for part in parts if getattr(part, "value", None) != ""]))
    except ValueError:  # Python 3.11 allows no backslash inside an f-string's braces.
        return None
    return f'f"{source[2:-1]}"' if source[1] == "'" and '"' not in source and "\\" not in source else source


def _parts(text: str, values: list[tuple[str, Any]]) -> list[ast.expr]:
    found = [(span, name, value) for name, value in values if (span := find_spelling(text, value))]
    if not found:
        return [ast.Constant(text)]
    (start, end), name, value = max(found, key=lambda item: item[0][1] - item[0][0])
    field = ast.parse(_spelled(name, value, text[start:end]), mode="eval").body
    return [*_parts(text[:start], values), ast.FormattedValue(field, -1), *_parts(text[end:], values)]


def _spelled(name: str, value: Any, wanted: str) -> str:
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
