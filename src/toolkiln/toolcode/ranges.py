"""Infers the valid range of a numeric parameter from its uses.

pandas accepts most values outside it, with another meaning: `head(-1)` is all rows but the last.
"""

import ast
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from toolkiln.toolcode.parsed import ParsedTool, parse_stored
from toolkiln.toolcode.syntax import called_name, is_number, items_of, literal
from toolkiln.toolcode.uses import use_of
from toolkiln.wording import word_set


@dataclass(frozen=True)
class Range:
    low: float = -math.inf
    high: float = math.inf
    whole: bool = False

    def contains(self, value: Any) -> bool:
        return is_number(value) and self.low <= value <= self.high and not (self.whole and value % 1)

    def __str__(self) -> str:
        noun = "a whole number" if self.whole else "a number"
        if self.high < math.inf:
            return f"{noun} from {self.low:g} to {self.high:g}"
        return f"{noun} of at least {self.low:g}" if self.low > -math.inf else noun


_COUNT, _SKIPPED, _SHARE, _PERCENT = Range(1, whole=True), Range(0, whole=True), Range(0, 1), Range(0, 100)
_ROUNDING = word_set("ceil float floor int max min round")
_COUNTING = word_set("head tail nlargest nsmallest most_common sample rolling islice")
_NAMES = {
    re.compile(r"(top|bottom|first|last)_?[nk](_\d+)?|n_(top|largest|smallest)|window(_size)?"): _COUNT,
    re.compile(r"(\w+_)?(confidence|significance)(_level)?|(\w+_)?(frac|fraction|quantile)"): _SHARE,
    re.compile(r"(\w+_)?percentile"): _PERCENT,
}
_KEYWORDS = {
    **dict.fromkeys(("confidence", "confidence_level", "frac", "proportiontocut"), _SHARE),
    **dict.fromkeys(("ddof", "min_periods"), _SKIPPED),
}


@lru_cache(maxsize=256)
def ranges_of(source: str) -> dict[str, Range]:
    """Ranges by parameter. One that excludes the parameter's own default is dropped."""
    parsed = parse_stored(source)
    if parsed is None:
        return {}
    found = {}
    for name, default in parsed.defaults.items():
        used = list(parsed.trace(name, _ROUNDING))
        ranges = [limit for node in used for limit in _ranges_at(parsed, node)]
        # A category is named after its column, which may be called anything.
        if is_number(default) and all(use_of(parsed, node).kind != "category" for node in used):
            ranges += [limit for pattern, limit in _NAMES.items() if pattern.fullmatch(name)]
            ranges += [_SHARE] if name == "alpha" and "sklearn" not in source else []
        numbers = list(filter(is_number, items_of(default)))
        ranges = [limit for limit in ranges if all(map(limit.contains, numbers))]
        if ranges and not isinstance(default, str | bool):
            low = min([max(limit.low for limit in ranges), *_special_values(parsed, used)])
            high = min(limit.high for limit in ranges)
            found[name] = Range(low, high, any(limit.whole for limit in ranges))
    return found


def _ranges_at(parsed: ParsedTool, node: ast.expr) -> Iterator[Range]:
    parent, use = parsed.parents[node], use_of(parsed, node)
    match parent:
        case ast.Slice():
            if not _is_by_label(parsed, parent):
                yield from (_COUNT, _SKIPPED) if parent.upper is node else (_SKIPPED,)
        case ast.UnaryOp(op=ast.USub()) if _is_position(parsed, parent):
            yield _COUNT  # `values[-0:]` is all of them.
        case ast.BinOp(op=ast.Sub(), right=ast.Constant(value=1)) if _is_position(parsed, parent):
            yield _COUNT  # The 0th would be the last.
        case ast.BinOp(op=ast.Mult() | ast.Div()) if _ends_as_count(parsed, parent):
            yield from (_part_of_rows(parsed, parent), Range(0))
        case ast.keyword(arg=str() as keyword) if keyword in _KEYWORDS:
            yield _KEYWORDS[keyword]
        case _ if use.kind == "count" or (use.word in _COUNTING and use.kind == "other"):
            yield from () if use.word in ("bins", "cut", "qcut") else (_COUNT, _SKIPPED)
        case _ if use.word in ("quantile", "percentile"):
            yield _SHARE if use.word == "quantile" else _PERCENT
        case _ if use.kind in ("decimals", "threshold", "amount"):
            yield Range(whole=use.kind == "decimals")  # Any number, but not true or false.


def _is_by_label(parsed: ParsedTool, node: ast.AST) -> bool:
    subscript = next(outer for outer in parsed.ancestors(node) if isinstance(outer, ast.Subscript))
    return isinstance(subscript.value, ast.Attribute) and subscript.value.attr in ("loc", "at")


def _is_position(parsed: ParsedTool, node: ast.expr) -> bool:
    match parsed.parents[node]:
        case ast.Slice():
            return not _is_by_label(parsed, node)
        case ast.Subscript(value=ast.Attribute(attr="iloc" | "iat" | "index" | "values") | ast.Call()):
            return True
    return False


def _ends_as_count(parsed: ParsedTool, node: ast.expr) -> bool:
    """Whether a product is used as a count, as in `head(int(len(df) * share))`."""
    while isinstance(parent := parsed.parents[node], ast.BinOp | ast.Call):
        if isinstance(parent, ast.Call) and called_name(parent) not in _ROUNDING:
            break
        node = parent
    match parsed.parents[node]:
        case ast.Assign(targets=[ast.Name(id=alias)]):
            return any(use_of(parsed, place).kind == "count" for place in parsed.trace(alias, _ROUNDING))
    return use_of(parsed, node).kind == "count"


def _part_of_rows(parsed: ParsedTool, node: ast.expr) -> Range:
    products = [outer for outer in [node, *parsed.ancestors(node)[:1]] if isinstance(outer, ast.BinOp)]
    text = ast.unparse(products[-1])
    if not re.search(r"\blen\(|\.shape\[0]", text) or re.search(r"/ [a-z]", text):
        return Range(0)
    return _PERCENT if "/ 100" in text else _SHARE


def _special_values(parsed: ParsedTool, used: list[ast.expr]) -> Iterator[float]:
    """The values that the code treats specially, as `if top_n > 0` does 0 and all below it."""
    for node in used:
        match parsed.parents[node]:
            case ast.Compare(ops=[operator], comparators=[other]) if literal(other) in (-1, 0, 1):
                yield literal(other) if isinstance(operator, ast.Eq | ast.NotEq) else -math.inf
            case ast.If(test=test) | ast.IfExp(test=test) | ast.UnaryOp(op=ast.Not(), operand=test):
                yield from [0] if test is node else []
