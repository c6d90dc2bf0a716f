"""Turns a fault into what would work. Pasting an error back at a small model rarely helps."""

import re

from toolkiln.errors import nearest
from toolkiln.prompts.rendering import quoted
from toolkiln.question import Reading
from toolkiln.question.words import akin, squash, words_of
from toolkiln.source.outline import Outline
from toolkiln.tools.result import Fault

_LISTED_COLUMNS = 40
_ADVICE = (
    (r"truth value of an? \w+ is ambiguous", "Combine conditions with & and |, each in parentheses."),
    (
        r"could not convert|dtype 'str'|string dtype|non-numeric|with a dtype",
        "Use only number columns for arithmetic.",
    ),
    (r"Can only use \.dt", "That column is not a date. Use it as it is, or convert it with pd.to_datetime."),
    (r"Can only use \.str", "That column is not text. Compare it as a number."),
    (r"contains? NaN|non-boolean array containing NA", "Remove missing values first, with dropna()."),
    (
        r"'(numpy\.\w+|int|float|str|bool)' object has no attribute",
        "That is already a single value. Return it as it is.",
    ),
    (r"tuple indices must be integers", "Read a test's result with .statistic and .pvalue."),
    (r"cannot use method 'n(largest|smallest)'", "That column is text. Use value_counts() or sort_values()."),
    (r"No module named", "Use only pandas, numpy, scipy, statsmodels, sklearn, matplotlib and the kit."),
)


def unknown_column(fault: Fault, outline: Outline, reading: Reading) -> str | None:
    """The name that the code took for a column, if that is why it failed."""
    if fault.exception not in (
        "KeyError",
        "AttributeError",
        "UndefinedVariableError",
        "ValueError",
        "ColumnError",
    ):
        return None
    if fault.exception == "AttributeError":
        found = re.search(r"'DataFrame(?:GroupBy)?' object has no attribute '(\w+)'", fault.message)
        return found[1] if found and not re.search(rf"\.{found[1]}\(", outline.code) else None
    if found := re.search(r"name '(\w+)' is not defined", fault.message):
        return found[1]
    if fault.exception == "ValueError" and "column" not in fault.message.casefold():
        return None
    texts = [value for _, value in outline.constants if isinstance(value, str)]
    texts += [value for value in outline.defaults.values() if isinstance(value, str)]
    blamed = [
        text for text in texts if re.search(rf"(?:['\"]|^|: ){re.escape(text)}(?:['\"]|$|\.)", fault.message)
    ]
    return next((text for text in blamed if text and text not in reading.columns), None)


def column_hint(name: str, reading: Reading) -> str:
    start = f"There is no column {quoted(name)}."
    for column in reading.columns.values():
        value = next(
            (cell for cell in column.values if isinstance(cell, str) and squash(cell) == squash(name)), None
        )
        if value is not None:
            return f"{start} {quoted(value)} is a value of the column {quoted(column.name)}."
    if like := likely_column(name, reading):
        return f"{start} Use {quoted(like)}."
    pointed = sorted(reading.related, key=lambda column: -reading.related[column])[:4]
    if pointed:
        return f"{start} The question points to {', '.join(map(quoted, pointed))}."
    return f"{start} {holdings(reading)}"


def likely_column(name: str, reading: Reading) -> str | None:
    """The one column that a misspelling or a synonym stands for."""
    digits = re.findall(r"\d+", name)  # "sales_2023" is another column than "sales_2024", not a slip for it.
    numbered_alike = [column for column in reading.columns if re.findall(r"\d+", column) == digits]
    if close := nearest(name, numbered_alike if digits else reading.columns, cutoff=0.8):
        return close
    wanted = words_of(name)
    kin = [
        column
        for column in reading.columns
        if wanted and all(any(akin(word, part) for part in words_of(column)) for word in wanted)
    ]
    return kin[0] if len(kin) == 1 else None


def holdings(reading: Reading) -> str:
    names = list(reading.columns)
    rest = f" and {len(names) - _LISTED_COLUMNS} more" if len(names) > _LISTED_COLUMNS else ""
    return f"The table holds {', '.join(map(quoted, names[:_LISTED_COLUMNS]))}{rest}."


def fault_hint(fault: Fault) -> str:
    # An error's text can quote a cell, so it is data too.
    where = f" on line {fault.line}" if fault.line else ""
    said = (
        f"It failed{where} with {fault.exception}: {quoted(fault.message, 400)}."
        if fault.exception
        else str(fault)
    )
    advice = next((advice for pattern, advice in _ADVICE if re.search(pattern, fault.message)), "")
    return f"{said} {advice}".strip()
