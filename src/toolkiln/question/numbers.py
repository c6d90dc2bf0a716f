"""The numbers in a question that its code has to use, and how each is compared."""

import re
from dataclasses import dataclass

_SPELLED = dict(zip("two three four five six seven eight nine ten".split(), range(2, 11), strict=True))  # noqa: SIM905
_NUMERAL = r"(?<![A-Za-z\d_.])(?:(?<![\w)])-)?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?"
_RANKING = r"top|bottom|first|last|highest|lowest|largest|smallest|than|least|most|exactly|over|under"
_NUMBER = re.compile(
    rf"(?P<numeral>{_NUMERAL})(?:\s?(?P<scale>k|thousand|million|billion)\b)?"
    rf"|\b(?:{_RANKING}) (?P<after>{'|'.join(_SPELLED)})\b"
    rf"|\bthe (?P<before>{'|'.join(_SPELLED)}) (?=most|least|\w+est\b)",
    re.IGNORECASE,
)
_SCALES = {"k": 1e3, "thousand": 1e3, "million": 1e6, "billion": 1e9}
_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?[/.]\d\d?[/.]\d{4}")
# Numbers about the form of the answer, not about the data.
_PRESENTATION = re.compile(
    r"(?<!\d)\d+[ -](?:decimal|digit|dp\b|significant|way\b|sample t|sided|tailed)|"
    r"(?:^|\n|[.:] )\(?\d[.)] |\(\d\)|"
    r"(?:number|value|float|integer) (?:between|from) -?\d+ (?:and|to) \d+|"
    r"(?:e\.g\.|for example|such as)[^.\n]*|"
    r"\b[ijk] ?= ?[01] to\b|(?:\^|\*\* ?|chi-?|\bR-?)2|(?<!\d)\d+ ?位小数",
    re.IGNORECASE,
)
_BEFORE = (
    (
        "<=",
        r"(?:at most|no more than|not more than|up to|(?:less|lower|smaller) than or equal to|"
        r"at or below|<=|≤)",
    ),
    (
        ">=",
        r"(?:at least|no less than|no fewer than|(?:greater|more|higher) than or equal to|at or above|>=|≥)",
    ),
    (
        ">",
        r"(?:(?:more|greater|higher|larger|bigger|older|longer|taller|heavier) than|"
        r"over|above|exceed\w*|after|>)",
    ),
    ("<", r"(?:(?:less|fewer|lower|smaller|younger|shorter|lighter|cheaper) than|under|below|before|<)"),
)
_AFTER = (
    (">=", r"(?:or|and) (?:more|above|over|older|higher|greater|later|up)\b"),
    ("<=", r"(?:or|and) (?:less|fewer|below|under|younger|lower|earlier)\b"),
)


@dataclass(frozen=True)
class Number:
    text: str
    value: float
    comparison: str | None = None  # ">", ">=", "<" or "<=", where the words say so.


def numbers_in(text: str) -> list[Number]:
    text = _PRESENTATION.sub(" ", _DATE.sub(" ", text))
    numbers = []
    for match in _NUMBER.finditer(text):
        group = next(name for name in ("numeral", "after", "before") if match[name])
        written = match[group]
        value = _SPELLED.get(written.lower()) or float(written.replace(",", ""))
        value *= _SCALES.get((match["scale"] or "").lower(), 1)
        numbers.append(Number(written, value, _comparison(text[: match.start(group)], text[match.end() :])))
    return numbers


def _comparison(before: str, after: str) -> str | None:
    for sign, phrase in _AFTER:
        if re.match(rf"%? (?:\w+ )?{phrase}(?! than| \d)", after, re.IGNORECASE):
            return sign
    for sign, phrase in _BEFORE:
        if re.search(rf"(?<![a-z]){phrase} ?[$€£]?$", before[-40:], re.IGNORECASE):
            return sign
    return None
