"""Catches code that runs and uses the right columns, but calculates something other than what was asked."""

import ast
import re
from collections.abc import Iterator

from toolkiln.question.concepts import BY_NAME, concepts_in
from toolkiln.question.words import fold, words_of
from toolkiln.toolcode.syntax import called_name
from toolkiln.verify.checks import conditions, shape, slips
from toolkiln.verify.checks.senses import asked_concepts, text_before
from toolkiln.verify.checks.subject import Subject
from toolkiln.verify.facts import all_atoms, is_report

_EXTREMES = {
    "highest": r"\b(idx|arg|nan|cum|a)?max\b|nlargest",
    "lowest": r"\b(idx|arg|nan|cum|a)?min\b|nsmallest",
}
_SIMPLE_STATISTICS = ("mean", "median", "sum", "standard deviation", "variance")
# What a small model calls in place of a calculation that it does not know.
_STAND_INS = r"\b(mean|median|corr|pearsonr)\b"


def wrong_method(subject: Subject) -> Iterator[str]:
    for check in (
        _calculations,
        _percentages,
        _extremes,
        conditions.wrong_comparisons,
        _sample_spread,
        slips.raw_contingency,
        slips.reversed_normality,
        slips.patterns,
        shape.wrong_shape,
        conditions.opposite_selections,
        slips.slips,
    ):
        yield from check(subject)


def unasked_columns(subject: Subject) -> Iterator[str]:
    yield from shape.invented_groups(subject)
    yield from conditions.invented_filters(subject)


def _calculations(subject: Subject) -> Iterator[str]:
    for name in asked_concepts(subject.reading):
        concept = BY_NAME[name]
        done = "sum|dot|pie_chart" if name == "sum" and _adds_up_a_column(subject) else concept.done
        if done is None or re.search(done.casefold(), subject.operations) or _done_otherwise(subject, name):
            continue
        advice = f" Use {concept.advice}." if concept.advice else ""
        yield f"The question asks for the {name}, which the code does not calculate.{advice}"


def _adds_up_a_column(subject: Subject) -> bool:
    """The total of a measurement is a sum, where the total of people or of ids may be a count."""
    return "nunique" not in subject.operations and _governs_a_measure(subject, "total|sum of")


def _governs_a_measure(subject: Subject, words: str) -> bool:
    reading = subject.reading
    for mention in reading.named:
        column = subject.table_columns[mention.columns[0]]
        # "Orders", for a column called "order", are its rows.
        things = reading.question[mention.end - 1] == "s" and not column.name.casefold().endswith("s")
        governed = re.search(rf"\b({words})( the)? \W?$", text_before(reading, mention.start), re.I)
        if governed and (column.type == "number" or (column.numeric and not things)):
            return True
    return False


def _done_otherwise(subject: Subject, name: str) -> bool:
    reading = subject.reading
    kinds = {type(node) for node in subject.nodes}
    if kinds & {ast.Pow, ast.For, ast.FloorDiv} or (name == "harmonic mean" and ast.Div in kinds):
        # A formula written out. Those of the spread and of the tests are built from means.
        replaceable = name in ("mean", "median", "sum") or name.endswith("'s correlation")
        if not (replaceable and re.search(_STAND_INS, subject.operations)):
            return True
    if name not in _SIMPLE_STATISTICS:
        return False
    charted = re.search(r"kit\.(bar_chart|line_chart|trend)", subject.operations)
    averaged = charted and (name == "median" or (name == "sum" and _adds_up_a_column(subject)))
    if (is_report(subject.result) and not averaged) or name not in concepts_in(
        _without_column_words(subject)
    ):
        return True  # A test compares means, and a column may be called "total".
    if name == "sum":
        per_row = re.search(r"(average|mean|median) total", reading.wording, re.I)
        summed_up = {"highest", "lowest", "mean", "median"} & set(reading.concepts) and not re.search(
            "groupby|pivot|resample", subject.operations
        )
        return bool((per_row and ast.Mult in kinds) or ((per_row or summed_up) and ast.Add in kinds))
    return name == "mean" and bool(
        ast.Div in kinds or {"standard error", "weighting"} & set(reading.concepts)
    )


def _without_column_words(subject: Subject) -> str:
    """The question without the words by which it points to a column in use that it does not name outright."""
    wording = fold(subject.reading.wording)
    named = {name for mention in subject.reading.named for name in mention.columns}
    for name in subject.columns:
        for word in words_of(name) if name not in named else ():
            wording = re.sub(rf"\b{re.escape(word)}s?\b", " ", wording)
        # An abbreviation in the name, as in "avg_price", stands for the whole word.
        for concept in concepts_in(" ".join(words_of(name))) if len(words_of(name)) > 1 else ():
            wording = re.sub(BY_NAME[concept].asked, " ", wording) if name not in named else wording
    return wording


def _percentages(subject: Subject) -> Iterator[str]:
    figures = [atom for atom in all_atoms(subject.result) if isinstance(atom, float)]
    fractions = figures and all(0 <= figure <= 1 for figure in figures) and any(figures)
    divided = re.search(r"mean|normalize=true|pct_change", subject.operations) or any(
        isinstance(node, ast.Div) for node in subject.nodes
    )
    already = re.search(r"percent|pct|%", " ".join(subject.columns), re.I) or 100 in subject.numbers
    wording = subject.reading.wording
    if is_report(subject.result) or not divided:
        return
    cut_off = re.search(r"(top|bottom) \d+ ?per ?cent", wording, re.I)
    if subject.reading.wants_percent and fractions and not already and not cut_off:
        yield "The question asks for a percentage, but the code gives a fraction. Multiply it by 100."
    wants_fraction = re.search(r"\b(what|the) (fraction|proportion)\b", wording, re.I)
    in_percent = re.search(r"percent|%|100", subject.reading.question, re.I)
    scaled = 100 in subject.numbers and figures and all(figure > 1 for figure in figures)
    if wants_fraction and scaled and not in_percent:
        yield "The question asks for a fraction, but the code gives a percentage. Do not multiply by 100."


def _extremes(subject: Subject) -> Iterator[str]:
    asked = [name for name in _EXTREMES if name in asked_concepts(subject.reading)]
    done = {name for name, pattern in _EXTREMES.items() if re.search(pattern, subject.operations)}
    done |= set(_sorted_ends(subject))
    # The oldest has the lowest birth date, and the best the lowest rank.
    ambiguous = re.search(r"oldest|youngest|best|worst|top\b", subject.reading.wording, re.I)
    backwards = re.search(r"date|birth|born|year|rank|position|time", " ".join(subject.columns), re.I)
    if len(asked) == 1 and len(done) == 1 and set(asked) != done and not (ambiguous and backwards):
        yield f"The question asks for the {asked[0]}, but the code finds the {done.pop()}."
    unranked = not done and not re.search(r"describe|summary|quantile|rank|sort|box", subject.operations)
    by_hand = any(isinstance(node, ast.For) for node in subject.nodes)
    measured = _governs_a_measure(subject, "highest|largest|maximum|lowest|smallest|minimum")
    if asked and unranked and measured and not by_hand and not is_report(subject.result):
        yield f"The question asks for the {asked[0]}, which the code does not find. Use max or min."


def _sorted_ends(subject: Subject) -> Iterator[str]:
    """Which end a sort keeps. Both, where that cannot be told."""
    for node in subject.nodes:
        if not isinstance(node, ast.Call) or called_name(node) not in ("sort_values", "sorted", "sort"):
            continue
        options = {keyword.arg: subject.value_of(keyword.value) for keyword in node.keywords}
        rising = options.get("ascending", True)
        end = getattr(subject.outline.parents[node], "attr", None)
        if end in ("head", "tail") and isinstance(rising, bool) and "key" not in options:
            yield "lowest" if rising == (end == "head") else "highest"
        else:
            yield from _EXTREMES


def _sample_spread(subject: Subject) -> Iterator[str]:
    question = subject.reading.question
    if (
        not {"standard deviation", "variance"} & set(subject.reading.concepts)
        or "outliers" in subject.reading.concepts
    ):
        return
    population = re.search(r"population (standard|std|variance)|ddof ?= ?0", question, re.I)
    words = [word for name in subject.columns for word in words_of(name)]
    if population and any(len(word) > 2 and "populations".startswith(word) for word in words):
        return  # The word may be what is measured, and say nothing of the divisor.
    for node in subject.nodes:
        if isinstance(node, ast.Call) and called_name(node) in ("std", "var", "nanstd", "nanvar"):
            if given := [
                subject.value_of(keyword.value) for keyword in node.keywords if keyword.arg == "ddof"
            ]:
                if given == [0] and not re.search(r"population|ddof|numpy|np\.|\bby n\b", question, re.I):
                    yield "ddof=0 divides by n, but a table is a sample. Remove it."
                elif given == [1] and population:
                    yield "This divides by n - 1. If the population's figure is asked for, pass ddof=0."
                continue
            numpy = bool(
                re.match(r"(np|numpy)\.\w+$|.*(\.values|to_numpy\(\))\.\w+$", ast.unparse(node.func))
            )
            if numpy and not population and not re.search(r"numpy|np\.", question, re.I):
                yield "NumPy divides by n, but a table is a sample. Use the column's own .std() or .var()."
            elif population and not numpy:
                yield "This divides by n - 1. If the population's figure is asked for, pass ddof=0."
