"""Mends the keywords that a small model makes up for a kit call."""

import ast
import re
from collections.abc import Iterator

from toolkiln.pipeline.checks.senses import seems_foreign
from toolkiln.question import Reading
from toolkiln.question.things import unplaced_things
from toolkiln.question.words import akin, words_of
from toolkiln.source.edits import Edits
from toolkiln.source.outline import Outline
from toolkiln.source.syntax import NOT_LITERAL, called_name, literal
from toolkiln.tools.result import Fault

# What the kit does or reports anyway, and what has no bearing on the figures.
_NEEDLESS = re.compile(
    r"(drop|skip|ignore|omit)_?(nan?s?|nulls?|missing)|fill_value|round\w*|decimals|figsize|colou?r|legend|grid|show|"
    r"palette|cmap|(edge|face)_?colou?r|line(width|style)|marker|font_?size|rotation|dpi|hue_order|"
    r"plot|(return_|include_)?(r_?2|r_?squared|coef\w*|summary|stat\w*)"
)
_REFUSED = re.compile(r"(?:no argument|given twice, once as) '(\w+)'")
_SPLITS = re.compile(r"colou?r|split|separate|compar|differ|among|between|highlight|hue|group", re.IGNORECASE)


def without_refused_keyword(outline: Outline, reading: Reading, fault: Fault) -> str:
    """Never one that may carry something of the question: a repair has to find its proper form."""
    if not (refused := _REFUSED.search(fault.message)) or seems_foreign(reading):
        return outline.code
    for call in _kit_calls(outline):
        for keyword in call.keywords:
            # A function that takes no groups is the wrong one for a question about groups.
            misplaced = "no argument" in refused[0] and _may_want_groups(reading)
            stray = _is_stray_column(keyword, reading) and not misplaced
            if keyword.arg == refused[1] and (stray or _adds_nothing(keyword, reading)):
                return _without(outline, call, keyword)
    return outline.code


def with_rows_selected_first(outline: Outline) -> str:
    """`kit.f(df, "x", subset=mask)` is `kit.f(df[mask], "x")`, provided that nothing else holds rows."""
    for call in _kit_calls(outline):
        masks = [word for word in call.keywords if word.arg in ("subset", "where", "mask", "filter")]
        if len(masks) != 1 or not call.args or not isinstance(masks[0].value, ast.Compare | ast.BinOp):
            continue
        table, keywords = call.args[0], [word for word in call.keywords if word is not masks[0]]
        values = [*call.args[1:], *(word.value for word in keywords)]
        if isinstance(table, ast.Name) and all(literal(value) is not NOT_LITERAL for value in values):
            edits = Edits(outline)
            kept = [f"{table.id}[{edits.source(masks[0].value)}]", *map(edits.source, call.args[1:])]
            kept += map(edits.source, keywords)
            edits.replace(call, f"{edits.source(call.func)}({', '.join(kept)})")
            return edits.apply()
    return outline.code


def without_unasked_group(outline: Outline, reading: Reading) -> str:
    """Where groups are optional and no word asks for any. They would also drop the rows that lack one."""
    for call in () if _may_want_groups(reading) or seems_foreign(reading) else _kit_calls(outline):
        one_sample = called_name(call) == "ttest" and any(word.arg == "mean" for word in call.keywords)
        for keyword in call.keywords if one_sample or called_name(call) in ("scatter", "histogram") else ():
            if keyword.arg in ("group", "hue") and _is_stray_column(keyword, reading):
                return _without(outline, call, keyword)
    return outline.code


def _may_want_groups(reading: Reading) -> bool:
    return bool("each" in reading.concepts or _SPLITS.search(reading.wording) or unplaced_things(reading))


def _kit_calls(outline: Outline) -> Iterator[ast.Call]:
    for node in outline.nodes:
        match node:
            case ast.Call(func=ast.Attribute(value=ast.Name(id="kit"))):
                yield node


def _adds_nothing(keyword: ast.keyword, reading: Reading) -> bool:
    name = keyword.arg or ""
    asked = any(akin(word, part) for word in words_of(reading.wording) for part in words_of(name))
    return bool(_NEEDLESS.fullmatch(name)) or (literal(keyword.value) is True and not asked)


def _is_stray_column(keyword: ast.keyword, reading: Reading) -> bool:
    name = literal(keyword.value)
    return isinstance(name, str) and name in reading.columns and name not in reading.related


def _without(outline: Outline, call: ast.Call, keyword: ast.keyword) -> str:
    edits = Edits(outline)
    kept = [edits.source(part) for part in [*call.args, *call.keywords] if part is not keyword]
    edits.replace(call, f"{edits.source(call.func)}({', '.join(kept)})")
    return edits.apply()
