"""Turns a fault into what would work. Pasting an error back at a small model rarely helps."""

import re

from toolkiln.errors import nearest
from toolkiln.prompts.rendering import as_data
from toolkiln.question import Reading
from toolkiln.question.words import akin, squash, words_of
from toolkiln.toolcode.outline import Outline
from toolkiln.tools.result import Fault
from toolkiln.wording import word_set

_LISTED_COLUMNS = 40
_PERIODS = word_set("hourly daily weekly monthly quarterly yearly")
_ADVICE = (
    (r"truth value of an? \w+ is ambiguous", "Combine conditions with & and |, each in parentheses."),
    (
        r"could not convert|dtype 'str'|string dtype|non-numeric|with a dtype",
        "Use only number columns for arithmetic.",
    ),
    (r"does not support (operation|reduction)", "Pick the column first, and then calculate on it alone."),
    (
        r"Can only use \.dt",
        "That column is not a date. Use it as it is, or convert it with pd.to_datetime or pd.to_timedelta.",
    ),
    (r"Can only use \.str", "That column is not text. Compare it as a number."),
    (r"contains? NaN|non-boolean array containing NA", "Use dropna() for that step alone."),
    (
        r"'(numpy\.\w+|int|float|str|bool)' object has no attribute",
        "That is already a single value. Return it as it is.",
    ),
    (r"name 'df' is not defined", "Put every line that uses the table inside run(df)."),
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
    if "This kit result has no" in fault.message:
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
    blamed = [text for text in texts if blames(fault, text)]
    return next((text for text in blamed if text and text not in reading.columns), None)


def blames(fault: Fault, name: str) -> bool:
    """pandas mostly quotes the name that it cannot find, but not after a groupby."""
    return bool(re.search(rf"(?:['\"]|^|: ){re.escape(name)}(?:['\"]|$|\.)", fault.message))


def column_hint(name: str, reading: Reading) -> str:
    start = f"There is no column {as_data(name)}."
    for column in reading.columns.values():
        value = next(
            (cell for cell in column.values if isinstance(cell, str) and squash(cell) == squash(name)), None
        )
        if value is not None:
            return f"{start} {as_data(value)} is a value of the column {as_data(column.name)}."
    if like := likely_column(name, reading):
        return f"{start} Use {as_data(like)} if that is the column meant."
    pointed = sorted(reading.related, key=lambda column: -reading.related[column])[:4]
    if pointed:
        return f"{start} The question points to {', '.join(map(as_data, pointed))}."
    return f"{start} {holdings(reading)}"


def likely_column(name: str, reading: Reading) -> str | None:
    """The one column that a misspelling or a synonym stands for."""
    candidates = [column for column in reading.columns if not _is_of_another_period(name, column)]
    close = nearest(name, candidates, cutoff=0.8)
    if close and not _differs_by_a_word(name, close):
        return close
    wanted = words_of(name)
    kin = [
        column
        for column in candidates
        if wanted and all(any(akin(word, part) for part in words_of(column)) for word in wanted)
    ]
    return kin[0] if len(kin) == 1 else None


def _is_of_another_period(name: str, column: str) -> bool:
    """Neither is "sales_2023" a slip for "sales_2024", nor "weekly_pay" for "monthly_pay"."""
    numbers = re.findall(r"\d+", name)
    ours, theirs = (_PERIODS.intersection(words_of(one)) for one in (name, column))
    return bool(numbers and numbers != re.findall(r"\d+", column)) or bool(ours and theirs and ours != theirs)


def _differs_by_a_word(name: str, column: str) -> bool:
    """Most letters of "monthly_ticket_refunds" are in "monthly_ticket_revenue", which is another thing."""
    ours = [word for word in words_of(name) if word not in words_of(column)]
    theirs = [word for word in words_of(column) if word not in words_of(name)]
    related = any(akin(word, part) or akin(part, word) for word in ours for part in theirs)
    return bool(ours and theirs) and not related and not nearest("".join(ours), ["".join(theirs)], cutoff=0.7)


def holdings(reading: Reading) -> str:
    names = list(reading.columns)
    rest = f" and {len(names) - _LISTED_COLUMNS} more" if len(names) > _LISTED_COLUMNS else ""
    return f"The table holds {', '.join(map(as_data, names[:_LISTED_COLUMNS]))}{rest}."


def fault_hint(fault: Fault) -> str:
    # An error's text can quote a cell, so it is data too.
    where = f" on line {fault.line}" if fault.line else ""
    said = (
        f"It failed{where} with {fault.exception}: {as_data(fault.message, 400)}."
        if fault.exception
        else str(fault)
    )
    advice = next((advice for pattern, advice in _ADVICE if re.search(pattern, fault.message)), "")
    return f"{said} {advice}".strip()
