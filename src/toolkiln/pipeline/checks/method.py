"""Catches code that runs and uses the right columns, but calculates something other than what was asked."""

import ast
import re
from collections.abc import Iterator

from toolkiln.pipeline.checks.subject import Subject
from toolkiln.pipeline.facts import all_atoms, is_number, is_report
from toolkiln.prompts.rendering import quoted
from toolkiln.question.concepts import BY_NAME
from toolkiln.question.things import unplaced_things
from toolkiln.question.words import fold, squash
from toolkiln.source.syntax import called_name, items_of

_SIGNS = {ast.Gt: ">", ast.GtE: ">=", ast.Lt: "<", ast.LtE: "<="}
_MIRRORED = {">": "<", ">=": "<=", "<": ">", "<=": ">="}
_EXTREMES = {"highest": r"max|nlargest", "lowest": r"min(?!us|ute)|nsmallest"}
_SIMPLE_STATISTICS = ("mean", "median", "sum", "standard deviation", "variance")
_NEGATION = re.compile(
    r"\b(not|no|never|none|exclud\w*|except|without|remov\w*|drop\w*|otherwise|outside)\b|n't", re.I
)


def wrong_method(subject: Subject) -> Iterator[str]:
    for check in (
        _calculations,
        _percentages,
        _extremes,
        _comparisons,
        _sample_spread,
        _contingency,
        _patterns,
        _shape,
        _invented_groups,
        _invented_filters,
    ):
        yield from check(subject)


def _calculations(subject: Subject) -> Iterator[str]:
    operations, concepts = subject.operations, subject.reading.concepts
    own_formula = any(isinstance(node, ast.Pow | ast.For | ast.FloorDiv) for node in subject.nodes)
    divides = any(isinstance(node, ast.Div) for node in subject.nodes)
    column_words = fold(" ".join(subject.columns))
    for name in concepts:
        concept = BY_NAME[name]
        if concept.done is None or re.search(concept.done.casefold(), operations) or own_formula:
            continue
        if name in _SIMPLE_STATISTICS and (
            is_report(subject.result) or re.search(concept.asked, column_words)
        ):
            continue  # A test compares means, and a column may be called "total_bill".
        if name == "mean" and (divides or {"standard error", "weighting"} & set(concepts)):
            continue
        advice = f" Use {concept.advice}." if concept.advice else ""
        yield f"The question asks for the {name}, which the code does not calculate.{advice}"


def _percentages(subject: Subject) -> Iterator[str]:
    figures = [atom for atom in all_atoms(subject.result) if isinstance(atom, float)]
    fractions = figures and all(0 <= figure <= 1 for figure in figures) and any(figures)
    divided = re.search(r"mean|normalize=true|pct_change", subject.operations) or any(
        isinstance(node, ast.Div) for node in subject.nodes
    )
    already = re.search(r"percent|pct|%", " ".join(subject.columns), re.I) or 100 in subject.numbers
    if (
        subject.reading.wants_percent
        and fractions
        and divided
        and not already
        and not is_report(subject.result)
    ):
        yield "The question asks for a percentage, but the code gives a fraction. Multiply it by 100."


def _extremes(subject: Subject) -> Iterator[str]:
    asked = [name for name in _EXTREMES if name in subject.reading.concepts]
    done = [name for name, pattern in _EXTREMES.items() if re.search(pattern, subject.operations)]
    # The oldest has the lowest birth date, and the best the lowest rank.
    ambiguous = re.search(r"oldest|youngest|best|worst|top\b", subject.reading.wording, re.I)
    backwards = re.search(r"date|birth|born|year|rank|position|time", " ".join(subject.columns), re.I)
    if len(asked) == 1 and len(done) == 1 and asked != done and not (ambiguous and backwards):
        yield f"The question asks for the {asked[0]}, but the code finds the {done[0]}."


def _comparisons(subject: Subject) -> Iterator[str]:
    inverted = any(isinstance(node, ast.Invert | ast.Not | ast.IfExp | ast.If) for node in subject.nodes)
    if inverted or _NEGATION.search(re.sub(r"\bnot? (more|less|fewer) than", "", subject.reading.question)):
        return
    for number in subject.reading.numbers:
        signs = set()
        for node in subject.nodes:
            if isinstance(node, ast.Compare) and len(node.ops) == 1 and type(node.ops[0]) in _SIGNS:
                sign = _SIGNS[type(node.ops[0])]
                if subject.outline.value_of(node.comparators[0]) == number.value:
                    signs.add(sign)
                elif subject.outline.value_of(node.left) == number.value:
                    signs.add(_MIRRORED[sign])
        if number.comparison and signs and number.comparison not in signs:
            meant, written = (f"{sign} {number.text}" for sign in (number.comparison, signs.pop()))
            yield f"The question means {meant}, but the code has {written}."


def _sample_spread(subject: Subject) -> Iterator[str]:
    question = subject.reading.question
    if (
        not {"standard deviation", "variance"} & set(subject.reading.concepts)
        or "outliers" in subject.reading.concepts
    ):
        return
    population = re.search(r"population (standard|std|variance)|ddof ?= ?0", question, re.I)
    for node in subject.nodes:
        if isinstance(node, ast.Call) and called_name(node) in ("std", "var", "nanstd", "nanvar"):
            if any(keyword.arg == "ddof" for keyword in node.keywords):
                continue
            numpy = bool(
                re.match(r"(np|numpy)\.\w+$|.*(\.values|to_numpy\(\))\.\w+$", ast.unparse(node.func))
            )
            if numpy and not population and not re.search(r"numpy|np\.", question, re.I):
                yield "NumPy divides by n, but a table is a sample. Use the column's own .std() or .var()."
            elif population and not numpy:
                yield "The question asks for the population figure. Pass ddof=0."


def _contingency(subject: Subject) -> Iterator[str]:
    tested = any(called_name(node) in ("chi2_contingency", "fisher_exact") for node in subject.nodes)
    if tested and not re.search(r"crosstab|pivot|unstack|size|count|sum|len\(", subject.operations):
        yield "That test takes a table of counts, not the rows themselves. Pass it pd.crosstab(a, b)."


def _patterns(subject: Subject) -> Iterator[str]:
    for node in subject.nodes:
        if text := accidental_pattern(node, subject.reading.question):
            yield f"str.contains reads {quoted(text)} as a regular expression. Pass regex=False."


def accidental_pattern(node: ast.AST, question: str) -> str | None:
    """Text copied from the question into `str.contains`, where its punctuation would be read as a pattern."""
    if (
        not isinstance(node, ast.Call)
        or called_name(node) != "contains"
        or re.search("regex|pattern", question, re.I)
    ):
        return None
    if len(node.args) != 1 or any(keyword.arg == "regex" for keyword in node.keywords):
        return None
    text = getattr(node.args[0], "value", None)
    copied = isinstance(text, str) and text.casefold() in question.casefold()
    return text if copied and re.search(r"[.+*?^$()\[\]]", str(text)) else None


def _shape(subject: Subject) -> Iterator[str]:
    reading, result = subject.reading, subject.result
    atoms = all_atoms(result)
    if is_report(result) or result.plots or reading.keys:
        return
    one_question = len(re.findall(r"[.?!](?:\s|$)| or ", reading.question)) <= 1
    if reading.yes_or_no and one_question and len(atoms) == 1 and is_number(atoms[0]):
        if "correlation" not in reading.concepts and not reading.wants_test:
            yield "The question asks yes or no. Return True or False."
    elif (
        len(atoms) == 1
        and isinstance(atoms[0], bool)
        and re.match(r"(how|what|which|list)\b", reading.question, re.I)
    ):
        yield "The question does not ask yes or no. Return the value it asks for."
    if (
        len(atoms) != 1
        or not is_number(atoms[0])
        or {"highest", "lowest", "weighting"} & set(reading.concepts)
    ):
        return
    for mention in reading.named:
        column = reading.columns[mention.columns[0]]
        split = re.search(
            r"\b(each|every|(?<!divided )(?<!multiplied )by) \W?$", reading.question[: mention.start], re.I
        )
        if split and 1 < (column.distinct or 0) <= 30 and "groupby" not in subject.operations:
            yield f"The question asks for one answer for each {quoted(column.name)}. Use groupby."


def _invented_groups(subject: Subject) -> Iterator[str]:
    """More columns to group by than the question has words for."""
    reading = subject.reading
    if not reading.question.isascii() or reading.group_choices:
        return
    for node in subject.nodes:
        if isinstance(node, ast.Call) and called_name(node) == "groupby" and node.args:
            keys = items_of(subject.outline.value_of(node.args[0]))
            unasked = [
                key
                for key in keys
                if isinstance(key, str) and key in reading.columns.keys() - reading.related
            ]
            if len(keys) > 1 and len(unasked) > len(unplaced_things(reading)):
                yield "The code groups by more columns than the question asks for. Group by fewer."


def _invented_filters(subject: Subject) -> Iterator[str]:
    """A condition on a column that no word of the question points to."""
    reading, outline = subject.reading, subject.outline
    if not reading.question.isascii() or not reading.mentions:
        return
    compared = [node for node in subject.nodes if isinstance(node, ast.Compare) and len(node.ops) == 1]
    for node in compared:
        key, _ = outline.column_behind(node.left)
        name, value = outline.value_of(key) if key else None, outline.value_of(node.comparators[0])
        if (
            not isinstance(name, str)
            or name not in reading.columns
            or not is_number(value)
            or value in (0, 1)
        ):
            continue
        asked = any(number.value in (value, value * 100, value - 1, value + 1) for number in reading.numbers)
        if not asked and name not in reading.related and squash(str(value)) not in squash(reading.question):
            yield f"The question sets no condition on {quoted(name)}. Remove it."
