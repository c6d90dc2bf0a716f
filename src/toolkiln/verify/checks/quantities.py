"""Whether a number or date of the question is in the code, in any of the forms it can take there."""

import ast
import math
import re
from collections.abc import Iterator

from toolkiln.question.numbers import Number
from toolkiln.toolcode.syntax import is_number
from toolkiln.verify.checks.subject import Subject
from toolkiln.verify.facts import is_report

# Defaults of the usual methods, which a question may spell out and code need not.
_IMPLIED = {
    "outliers": (1.5, 25, 75, 1, 3, 0.25, 0.75),
    "percentile": (1, 3),
    "median": (50, 2),
    "share": (100,),
}
_TEST_LEVELS = (0.05, 5, 95, 0.95, 0)
_SMALLER_UNITS = {
    "dozen": (12,),
    "centur": (100,),
    "decade": (10,),
    "year": (12, 52, 365, 365.25),
    "month": (30,),
    "week": (7,),
    "day": (24, 86400),
    "hour": (60, 3600),
    "minute": (60,),
    "km": (1000,),
    "kg": (1000,),
}
_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_DATE = re.compile(
    r"(?P<year>\d{4})-\d\d-\d\d|\d\d?[/.]\d\d?[/.](?P<last>\d{4})|"
    rf"\b(?:[Ii]n|during|since|after|before|until) (?P<month>{'|'.join(_MONTHS)})\b"
)


def number_used(subject: Subject, number: Number) -> bool:
    value, reading = number.value, subject.reading
    implied = {value for concept in reading.concepts for value in _IMPLIED.get(concept, ())}
    if "outliers" in reading.concepts and not re.search(r"outliers|box", subject.operations):
        implied -= {1.5}  # Fences that are worked out by hand have no default.
    if is_report(subject.result) or re.search(
        r"p.?value|significan|alpha|confidence|% (\w+ )?(interval|CI\b)", reading.question, re.I
    ):
        implied |= set(_TEST_LEVELS)
    if value in implied or any(math.isclose(value, used, abs_tol=1e-12) for used in subject.numbers):
        return True
    if re.search(rf"(?<![\w.(]){re.escape(number.text)}\) \w", reading.wording) and "1)" in reading.wording:
        return True  # It numbers a part of the question.
    telling = [used for used in subject.numbers if used not in (0, 1)]
    if any(math.isclose(form, used) for form in _other_forms(number, reading.question) for used in telling):
        return True
    flag = value in (0, 1) and any(subject.table_columns[name].distinct == 2 for name in subject.columns)
    single = value == 1 and bool(re.search(r"max|min|mode|dupl|uniq", subject.operations))
    place = value - 1 in subject.numbers and re.search(rf"{value:.0f}(st|nd|rd|th) \w+st\b", reading.wording)
    five = value == 5 and any(
        isinstance(node, ast.Call)
        and not node.args
        and re.search(r"(head|tail|nlargest|nsmallest)$", ast.unparse(node.func))
        for node in subject.nodes
    )
    grouped = value in filter(is_number, subject.row_labels) and not number.comparison
    return flag or single or bool(place) or five or grouped


def _other_forms(number: Number, question: str) -> Iterator[float]:
    value, text = number.value, re.escape(number.text)
    yield from (-value, value / 100, 1 - value / 100, 1 + value / 100, 1 - value)
    if number.comparison and value % 1 == 0:
        yield from (value + 1, value - 1)  # More than 4 is at least 5.
    if re.search(rf"{text} ?(%|percent)", question):
        yield from (100 - value, (100 - value) / 200, (100 + value) / 200)  # The other tail, or half of it.
    if unit := re.search(rf"{text}[ -]?({'|'.join(_SMALLER_UNITS)})", question):
        yield from (value * factor for factor in _SMALLER_UNITS[unit[1]])
    for written in re.findall(r"\d[\d.,]{0,30}\d", question):
        # Much of the world writes 1.234,5 for 1,234.5.
        if number.text in (written, *written.split(",")) and written.count(",") < 2:
            grouped = re.fullmatch(r"\d+(\.\d{3})*(,\d+)?", written)
            yield from [float(written.replace(".", "").replace(",", "."))] if grouped else []


def unused_dates(subject: Subject) -> Iterator[str]:
    used = {abs(number) for number in subject.numbers}
    for date in _DATE.finditer(subject.reading.wording):
        month = date["month"]
        part = _MONTHS.index(month) + 1 if month else int(date["year"] or date["last"])
        named = month and any(month[:3].casefold() in text.casefold() for text in subject.texts)
        if not named and not {part - 1, part, part + 1} & used:
            yield month or date[0]


def names_a_date(subject: Subject) -> bool:
    return bool(_DATE.search(subject.reading.wording))
