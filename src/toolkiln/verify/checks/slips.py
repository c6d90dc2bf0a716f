"""Slips in pandas that run without an error and give a plausible number."""

import ast
import re
from collections.abc import Iterator

from toolkiln.prompts.rendering import as_data
from toolkiln.toolcode.syntax import called_name, literal
from toolkiln.verify.checks.senses import in_english
from toolkiln.verify.checks.subject import Subject
from toolkiln.verify.facts import all_atoms

_PART_OF_THE_ROWS = re.compile(r"first|top|head|sample|preview|few|some|start|begin|earliest|\d", re.I)
_FIRST_VALUES = re.compile(r"\bfirst\b[^.?]{1,40}\b(?:different|distinct|unique)\b", re.I)
_IS_NORMAL = re.compile(r"(is_?)?normal(ity|ly[_ ]distributed|[_ ]distribution)?", re.I)
_EXPECTS_BAD_CELLS = re.compile(
    r"non-?numeric|not (a )?(numeric|numbers?)|valid|pars(e|able)|coerc|malformed", re.I
)
_STATISTIC = re.compile(r"\b(?:\w+est|max(?:imum)?|min(?:imum)?|means?|medians?|averages?)\b")


def slips(subject: Subject) -> Iterator[str]:
    outline, question = subject.outline, subject.reading.question
    for node in subject.nodes:
        match node:
            case (
                ast.Call(func=ast.Name(id="len"), args=[ast.Compare()])
                | ast.Attribute(value=ast.Compare(), attr="count" | "size")
            ) if not re.search(r"percent|share|fraction|proportion|rate", question, re.I):
                yield "That counts every row, whether the condition is true or not. Use (condition).sum()."
            case (
                ast.Subscript(value=ast.Call(func=ast.Attribute(value=ast.Name(id=name), attr="head")))
                | ast.Attribute(value=ast.Call(func=ast.Attribute(value=ast.Name(id=name), attr="head")))
            ) if name in outline.tables and name not in outline.assigned and _is_reduced(subject, node):
                if in_english(subject.reading) and not _PART_OF_THE_ROWS.search(question):
                    yield "head() leaves out most rows. Use the whole table."
            case ast.Attribute(
                value=ast.Call(func=ast.Attribute(attr="value_counts")), attr="head" | "index"
            ):
                if _FIRST_VALUES.search(question) and not re.search("common|frequen|popular|most", question):
                    yield "value_counts() puts the commonest first. Use .dropna().unique()."
            case ast.Assign(
                targets=[ast.Subscript(slice=target)], value=ast.Subscript(value=table, slice=source)
            ):
                names = [name for name in (literal(target), literal(source)) if outline.find_column(name)]
                asked = re.search(r"cop(y|ie)|replac|overwrit|\bset\b", question, re.I)
                if len(set(names)) == 2 and outline.is_frame(table) and not asked:
                    old, new = as_data(names[0]), as_data(names[1])
                    yield f"The code overwrites {old} with {new}. Use it as it is."
            case ast.Call(func=ast.Attribute(value=cells, attr="sum")) if words := _text_column(
                subject, cells
            ):
                yield f"{as_data(words)} holds text, so sum() joins its words. Add up a number column."
            case ast.Subscript(value=matrix, slice=ast.Tuple(elts=[row, column])) if _is_diagonal(
                subject, matrix, row, column
            ):
                yield "That is a column's correlation with itself, always 1. Use df[a].corr(df[b])."
            case ast.BinOp(
                op=ast.BitOr() | ast.BitAnd(),
                left=ast.Compare() | ast.BinOp(right=ast.Compare()),
                right=ast.Call(func=ast.Attribute(value=ast.Compare(), attr="sum" | "mean" as total)),
            ):
                yield f"{total}() covers only the last condition. To cover all, put them in parentheses."
            case ast.BinOp(
                op=ast.Div(),
                left=ast.Call(
                    func=ast.Attribute(value=above, attr="max" | "min" | "mean" | "median" as statistic)
                ),
                right=ast.Call(func=ast.Attribute(value=below, attr=other)),
            ) if other == statistic and _asks_for_a_statistic_of_ratios(subject):
                ratios = ast.unparse(ast.BinOp(above, ast.Div(), below))
                yield f"The question is about the ratio in each row. Use ({ratios}).{statistic}()."


def _is_diagonal(subject: Subject, matrix: ast.expr, row: ast.expr, column: ast.expr) -> bool:
    source = matrix.value if isinstance(matrix, ast.Attribute) else matrix
    made = subject.outline.assigned.get(source.id, []) if isinstance(source, ast.Name) else [source]
    same = isinstance(row, ast.Constant) and ast.dump(row) == ast.dump(column)
    return same and any(called_name(node) in ("corr", "corrcoef") for node in made)


def _text_column(subject: Subject, cells: ast.expr) -> str | None:
    """The name of the column, if `cells` are still its text."""
    key, unaltered = subject.outline.column_behind(cells)
    found = subject.outline.find_column(subject.value_of(key), key) if key and unaltered else None
    joined = any(isinstance(atom, str) for atom in all_atoms(subject.result)[-1:])
    converted = any(isinstance(node, ast.Assign) for node in subject.nodes)
    return found[1].name if found and found[1].type == "text" and (joined or not converted) else None


def _asks_for_a_statistic_of_ratios(subject: Subject) -> bool:
    """True of the median debt-to-income ratio, but not of the ratio of median debt to median income."""
    before, ratio, after = subject.reading.wording.casefold().partition(" ratio")
    return bool(ratio) and len(_STATISTIC.findall(before)) == 1 and not _STATISTIC.search(after)


def _is_reduced(subject: Subject, node: ast.AST) -> bool:
    reductions = ("mean", "median", "sum", "std", "max", "min")
    return any(called_name(outer) in reductions for outer in subject.outline.ancestors(node))


def lost_figures(subject: Subject) -> Iterator[str]:
    if not _EXPECTS_BAD_CELLS.search(subject.reading.question):
        lost = subject.observations.lost_figures
        yield from (lost[name] for name in subject.columns if name in lost)


def reversed_normality(subject: Subject) -> Iterator[str]:
    """Most tests find something when p is small. A test of normality finds that the data are not normal."""
    if "normality" not in subject.reading.concepts:
        return
    for node in subject.nodes:
        match node:
            case ast.Compare(ops=[ast.Lt() | ast.LtE()], comparators=[level]):
                small = subject.value_of(level) in (0.001, 0.01, 0.05, 0.1)
                if small and _IS_NORMAL.fullmatch(_name_when_true(subject, node)):
                    yield "A small p-value means that the data are not normal. Normal is p > the level."


def _name_when_true(subject: Subject, node: ast.AST) -> str:
    match subject.outline.parents[node]:
        case ast.IfExp(body=ast.Constant(value=said)) as choice:
            affirms = str(said).casefold() in ("yes", "true")
            return _name_when_true(subject, choice) if affirms else str(said)
        case ast.Assign(targets=[ast.Name(id=name)]):
            return name
        case ast.Dict(keys=keys, values=values) if node in values:
            return str(getattr(keys[values.index(node)], "value", ""))
    return ""


def raw_contingency(subject: Subject) -> Iterator[str]:
    tested = any(called_name(node) in ("chi2_contingency", "fisher_exact") for node in subject.nodes)
    if tested and not re.search(r"crosstab|pivot|unstack|size|count|sum|len\(", subject.operations):
        yield "That test takes a table of counts, not the rows themselves. Pass it pd.crosstab(a, b)."


def patterns(subject: Subject) -> Iterator[str]:
    for node in subject.nodes:
        if text := _accidental_pattern(node, subject.reading.question):
            yield f"str.contains reads {as_data(text)} as a pattern. If it is plain text, pass regex=False."


def _accidental_pattern(node: ast.AST, question: str) -> str | None:
    """Text copied from the question into `str.contains`, where its punctuation would be read as a pattern."""
    if (
        not isinstance(node, ast.Call)
        or called_name(node) != "contains"
        or re.search("regex|regular expression|pattern", question, re.I)
    ):
        return None
    if len(node.args) != 1 or any(keyword.arg == "regex" for keyword in node.keywords):
        return None
    text = getattr(node.args[0], "value", None)
    copied = isinstance(text, str) and text.casefold() in question.casefold()
    deliberate = re.search(r"^\^|\w\|\w|\.[*+]|\\[dwsb.]|\[\w-\w", str(text))
    return text if copied and not deliberate and re.search(r"[.+*?^$()\[\]]", str(text)) else None
