"""Explains a failed run: what happened, and what might work."""

import re
from collections.abc import Iterable

from toolkiln.errors import nearest
from toolkiln.prompts.rendering import as_data
from toolkiln.question.words import squash
from toolkiln.toolcode.parsed import ParsedTool
from toolkiln.toolcode.sql_hints import missing_column, sql_advice
from toolkiln.tools.data import Profile
from toolkiln.tools.result import Fault
from toolkiln.tools.tool import MAIN_TABLE

_LISTED_COLUMNS = 40
_LOOKUP_ERRORS = ("KeyError", "AttributeError", "UndefinedVariableError", "ValueError", "ColumnError")
_ADVICE = (
    (
        r"truth value of an? \w+ is ambiguous",
        "To combine conditions on columns, use & and |, each in parentheses.",
    ),
    (
        r"could not convert|dtype 'str'|string dtype|non-numeric|with a dtype",
        "A text column may have got into a calculation.",
    ),
    (r"Can only use \.dt", "To get dates or durations, convert with pd.to_datetime or pd.to_timedelta."),
    (r"contains? NaN|non-boolean array containing NA", "dropna() for that step alone may help."),
    (r"name 'df' is not defined", "The table exists only inside run(df)."),
    (r"attribute (name )?\W+fetchone", "Use .fetchall()[0]."),
    (r"'DataFrame' object has no attribute 'sql'", "This tool is pandas. For SQL, send a SELECT as `code`."),
    (r"No module named", "pandas, numpy, scipy, statsmodels, sklearn, matplotlib and the kit are there."),
)


def fault_hint(fault: Fault, parsed: ParsedTool | None = None) -> str:
    if not fault.exception:
        return str(fault)
    where = f" on line {fault.line}" if fault.line else ""
    advice = next((advice for pattern, advice in _ADVICE if re.search(pattern, fault.message)), "")
    if parsed and parsed.language == "sql" and fault.exception.endswith("Exception"):  # As DuckDB's all do.
        where, advice = "", sql_advice(fault, parsed.code, parsed.profiles)
    # An error's text can quote a cell, so it is data too.
    return f"It failed{where} with {fault.exception}: {as_data(fault.message, 400)}. {advice}".strip()


def column_hint(fault: Fault, parsed: ParsedTool) -> str | None:
    """For code that failed on a name that is no column of the main table. Otherwise None."""
    in_sql = parsed.language == "sql"
    name = missing_column(fault) if in_sql else _missing_name(fault, parsed)
    main = parsed.profiles[MAIN_TABLE]
    if name is None or name in main.names:
        return None
    for table, profile in parsed.profiles.items():
        if name in profile.names:
            return f"{fault_hint(fault, parsed)} {_in_another_table(name, table, profile, main, in_sql)}"
    columns = [column for profile in parsed.profiles.values() for column in profile.columns]
    names = list(dict.fromkeys(column.name for column in columns))
    rest = f" and {len(names) - _LISTED_COLUMNS} more" if len(names) > _LISTED_COLUMNS else ""
    parts = [fault_hint(fault, parsed), f"There is no column {as_data(name)} in the data."]
    parts += [
        f"{as_data(cell)} is a value of the column {as_data(column.name)}."
        for column in columns
        for cell in column.values
        if isinstance(cell, str) and squash(cell) == squash(name)
    ][:1]
    if like := likely_column(name, names):
        parts.append(f"Use {as_data(like)} if that is the column meant.")
    return " ".join([*parts, f"The table holds {', '.join(map(as_data, names[:_LISTED_COLUMNS]))}{rest}."])


def likely_column(name: str, columns: Iterable[str]) -> str | None:
    """The column that `name` may be a misspelling of. "sales_2023" is none of "sales_2024"."""
    digits = re.findall(r"\d+", name)
    candidates = [column for column in columns if not digits or re.findall(r"\d+", column) == digits]
    respelt = (column for column in candidates if squash(column) == squash(name))
    return next(respelt, None) or nearest(name, candidates, cutoff=0.85)


def _missing_name(fault: Fault, parsed: ParsedTool) -> str | None:
    message = fault.message
    if fault.exception not in _LOOKUP_ERRORS or "This kit result has no" in message:
        return None
    if fault.exception == "ValueError" and "column" not in message.casefold():
        return None
    if fault.exception == "AttributeError":
        found = re.findall(r"'DataFrame(?:GroupBy)?' object has no attribute '(\w+)'", message)
        names = [name for name in found if f".{name}(" not in parsed.code]
    else:
        written = [*(value for _, value in parsed.constants), *parsed.defaults.values()]
        names = re.findall(r"name '(\w+)' is not defined", message)
        # pandas mostly quotes the name that it cannot find, but not after a groupby.
        names += [
            text
            for text in written
            if isinstance(text, str) and re.search(rf"(['\"]|^|: ){re.escape(text)}(['\"]|$|\.)", message)
        ]
    return next((name for name in names if name and name not in parsed.profiles[MAIN_TABLE].names), None)


def _in_another_table(name: str, table: str, profile: Profile, main: Profile, in_sql: bool) -> str:
    hint = f"The column {as_data(name)} is in the table {table}, not in {MAIN_TABLE}."
    shared = set(main.names) & set(profile.names)
    if len(shared) != 1:
        return hint
    key = as_data(shared.pop(), 120)
    join = (
        f"FROM {MAIN_TABLE} JOIN {table} USING ({key})"
        if in_sql
        else f"{MAIN_TABLE}.merge({table}, on={key})"
    )
    return f"{hint} If they need joining, try {join}."
