"""Classifies what a literal or a parameter is used for, from its place in the syntax tree."""

import ast
from dataclasses import dataclass
from typing import Literal

from toolkiln.toolcode.parsed import ParsedTool
from toolkiln.toolcode.syntax import called_name, chain
from toolkiln.wording import word_set

Kind = Literal[
    "column",  # df[x], sort_values(x)
    "group",  # groupby(x): a column of any type
    "created",  # df[x] = ...
    "category",  # df.region == x
    "match",  # Compared for equality with altered cells, or searched for: df.date.dt.year == x
    "threshold",  # df.age > x
    "count",  # head(x)
    "decimals",  # round(..., x)
    "amount",  # quantile(x), df.price * x
    "label",  # A key of the result, or a chart's title
    "lookup",  # something[x], where something is not known to be a table
    "option",  # agg(x), kind=x: a keyword of the library
    "style",  # figsize, axis: no bearing on the question
    "formula",  # query(x), ols(x)
    "other",
]


@dataclass(frozen=True)
class Use:
    kind: Kind
    against: ast.expr | None = None  # For a comparison: the node that names its column.
    word: str = ""  # The keyword or function that receives the value.


_KIT_ARGUMENTS = {
    "anova": "value group", "ttest": "value group", "mann_whitney": "value group groups",
    "wilcoxon": "value other", "kruskal": "value group", "chi_square": "row column", "fisher": "row column",
    "correlation": "x y", "linear_regression": "y x", "logistic_regression": "y x", "normality": "value",
    "equal_variances": "value group", "outliers": "value method threshold", "summary": "value group",
    "trend": "time value", "histogram": "value bins group", "bar_chart": "group value",
    "line_chart": "x y agg group", "scatter": "x y group", "box_plot": "value group",
    "pie_chart": "group value", "heatmap": "columns",
}  # fmt: skip
_POSITIONAL: dict[str, tuple[Kind, ...]] = {
    "groupby": ("group",), "value_counts": ("group",), "sort_values": ("column",), "set_index": ("column",),
    "drop_duplicates": ("column",), "duplicated": ("column",), "explode": ("column",),
    "nlargest": ("count", "column"), "nsmallest": ("count", "column"),
    "pivot_table": ("column", "group", "group"),
    "head": ("count",), "tail": ("count",), "rolling": ("count",), "most_common": ("count",),
    "quantile": ("amount",), "percentile": ("other", "amount"), "cut": ("other", "count"),
    "qcut": ("other", "count"), "ttest_1samp": ("other", "amount"), "get": ("lookup",),
    "get_group": ("lookup",), "query": ("formula",), "eval": ("formula",), "agg": ("option",),
    "aggregate": ("option",), "transform": ("option",), "astype": ("option",), "resample": ("option",),
    "to_period": ("option",), "strftime": ("option",), "select_dtypes": ("option",),
}  # fmt: skip
_KEYWORDS: dict[Kind, frozenset[str]] = {
    "column": word_set("by column columns left_on on other right_on subset time value values x y"),
    "group": word_set("group hue index row"),
    "count": word_set("bins k n n_clusters window"),
    "decimals": word_set("decimals ndigits"),
    "amount": word_set("mean popmean q threshold"),
    "label": word_set("label name title value_name var_name xlabel ylabel"),
    "lookup": word_set("groups"),
    "formula": word_set("expr formula"),
    "option": word_set(
        "agg aggfunc alternative dtype errors format freq how include keep kind method period posthoc stat"
    ),
    "style": word_set(
        "alpha autopct axis cmap color ddof dpi edgecolor figsize fmt fontsize ha linestyle linewidth loc "
        "marker palette random_state rotation s startangle va"
    ),
}
_MODEL_FUNCTIONS = word_set("dmatrices from_formula glm logit ols poisson probit wls")
_LABELLERS = word_set("print rename set_title set_xlabel set_ylabel suptitle title to_frame xlabel ylabel")
_COMPARING: dict[str, Kind] = {
    **dict.fromkeys(("eq", "ne", "isin"), "category"),
    **dict.fromkeys(("gt", "ge", "lt", "le", "between"), "threshold"),
    **dict.fromkeys(("contains", "startswith", "endswith"), "match"),
}


def use_of(parsed: ParsedTool, node: ast.expr) -> Use:
    if parsed.is_column_attribute(node):
        return Use("created" if isinstance(getattr(node, "ctx", None), ast.Store) else "column")
    parent = parsed.parents[node]
    match parent:
        case ast.List() | ast.Set():
            return use_of(parsed, parent)
        case ast.Tuple():
            return _in_tuple(parsed, node, parent)
        case ast.Subscript() if parent.slice is node:
            return _in_subscript(parsed, parent)
        case ast.Slice(lower=None, step=None):
            return Use("count", word="head")
        case ast.Compare():
            return _in_comparison(parsed, node, parent)
        case ast.keyword():
            call = parsed.parents[parent]
            return _in_call(parsed, call, parent.arg or "") if isinstance(call, ast.Call) else Use("other")
        case ast.Call() if node in parent.args:
            return _in_call(parsed, parent, parent.args.index(node))
        case ast.Dict():
            return _in_dict(parsed, node, parent)
        case ast.FormattedValue():
            return use_of(parsed, parent) if parent.value is node else Use("style")
        case ast.JoinedStr():
            outer = use_of(parsed, parent)
            return outer if outer.kind in ("formula", "style") else Use("label")
        case ast.Return() | ast.Assign(targets=[ast.Attribute(attr="columns" | "name")]):
            return Use("label")
        case ast.IfExp() if parent.test is not node:
            return use_of(parsed, parent)
        case ast.BinOp():
            return Use("amount")
    return Use("other")


def uses_of(parsed: ParsedTool, parameter: str) -> list[Use]:
    bound = [item.use for item in parsed.sql_values if item.parameter == parameter]
    return [use_of(parsed, read) for read in parsed.reads_of(parameter)] + bound


def kinds_of(parsed: ParsedTool, parameter: str) -> set[Kind]:
    """What a parameter is used for, other than in labels."""
    return {use.kind for use in uses_of(parsed, parameter) if use.kind != "label"}


def comparisons(parsed: ParsedTool) -> list[tuple[ast.expr, Use]]:
    """Each literal or parameter that a column is compared with."""
    nodes = [node for node, _ in parsed.constants]
    nodes += [node for name in parsed.defaults for node in parsed.reads_of(name)]
    return [(node, use) for node in nodes if (use := use_of(parsed, node)).against is not None]


def _in_tuple(parsed: ParsedTool, node: ast.expr, parent: ast.Tuple) -> Use:
    outer = parsed.parents[parent]
    holder = parsed.parents[outer] if isinstance(outer, ast.Dict) else outer
    if isinstance(holder, ast.keyword) and called_name(parsed.parents[holder]) in ("agg", "aggregate"):
        return Use("column" if parent.elts[0] is node else "option")
    if isinstance(outer, ast.Subscript) and isinstance(outer.value, ast.Attribute):
        if outer.value.attr in ("loc", "at") and parent.elts[-1] is node:
            if isinstance(outer.ctx, ast.Store):
                return Use("created")
            return Use("column" if parsed.is_frame(outer.value.value) else "lookup")
        return Use("lookup")
    return use_of(parsed, parent)


def _in_subscript(parsed: ParsedTool, subscript: ast.Subscript) -> Use:
    if not parsed.is_frame(subscript.value):
        return Use("label" if isinstance(subscript.ctx, ast.Store) else "lookup")
    return Use("created" if isinstance(subscript.ctx, ast.Store) else "column")


def _in_comparison(parsed: ParsedTool, node: ast.expr, comparison: ast.Compare) -> Use:
    sides = [comparison.left, *comparison.comparators]
    index = sides.index(node)
    other, operator = sides[index - 1 if index else 1], comparison.ops[max(index - 1, 0)]
    if isinstance(other, ast.Name) and other.id in parsed.defaults and isinstance(node, ast.Constant):
        return Use("other")
    if isinstance(node, ast.Name) and isinstance(other, ast.Constant):
        # The test in a label that `relabel` wrote: `"temp" if column == "temperature" else column`.
        outer = parsed.parents[comparison]
        return use_of(parsed, outer) if isinstance(outer, ast.IfExp) else Use("other")
    if isinstance(operator, ast.In | ast.NotIn) and not index:
        return Use("other")
    against, unaltered = parsed.column_behind(other)
    if isinstance(operator, ast.Lt | ast.LtE | ast.Gt | ast.GtE):
        return Use("threshold", against)
    return Use("category" if unaltered else "match", against)


def _in_dict(parsed: ParsedTool, node: ast.expr, parent: ast.Dict) -> Use:
    outer = parsed.parents[parent]
    function = called_name(parsed.parents[outer] if isinstance(outer, ast.keyword) else outer)
    is_key = node in parent.keys
    if isinstance(outer, ast.keyword) and outer.arg is None:
        return Use("label" if is_key else "other")
    if function in ("agg", "aggregate", "astype"):
        return Use("column" if is_key else "option")
    if function == "rename":
        return Use("lookup" if is_key else "label")
    if function in ("map", "replace", "fillna"):
        return Use("other", word=function)
    return Use("label")


def _in_call(parsed: ParsedTool, call: ast.Call, argument: int | str) -> Use:
    function = called_name(call)
    start = chain(call)[-1]
    on_module = isinstance(start, ast.Name) and (start.id in parsed.modules or start is call.func)
    if function in _KIT_ARGUMENTS and on_module and call.args and parsed.is_frame(call.args[0]):
        names = ["df", *_KIT_ARGUMENTS[function].split()]
        if isinstance(argument, int):
            argument = names[argument] if argument < len(names) else "method"
    elif function in _COMPARING and isinstance(call.func, ast.Attribute) and isinstance(argument, int):
        against, unaltered = parsed.column_behind(call.func.value)
        kind = _COMPARING[function]
        word = f"between{argument}" if function == "between" else function
        return Use("match" if kind == "category" and not unaltered else kind, against, word)
    if isinstance(argument, str):
        return _by_keyword(function, argument)
    if function == "round":
        return Use("decimals" if argument or not on_module else "other")
    if function in _LABELLERS:
        return Use("label")
    if function in ("Timestamp", "to_datetime") and not argument:
        return use_of(parsed, call)
    if function in _MODEL_FUNCTIONS and not argument:
        return Use("formula")
    kinds = _POSITIONAL.get(function, ())
    return Use(kinds[argument] if argument < len(kinds) else "other", word=function)


def _by_keyword(function: str, keyword: str) -> Use:
    if (function, keyword) in (("groupby", "by"), ("pivot_table", "columns"), ("chi_square", "column")):
        return Use("group")
    if function in ("DataFrame", "Series") and keyword in ("columns", "index"):
        return Use("label")
    if function in ("fillna", "replace"):
        return Use("other", word=function)
    word = function if keyword == "n" else keyword
    return Use(next((kind for kind, words in _KEYWORDS.items() if keyword in words), "other"), word=word)
