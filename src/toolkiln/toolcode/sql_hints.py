"""Says what would work after an error of DuckDB's. What is in double quotes here may come from the table."""

import re
from collections.abc import Mapping

from toolkiln.toolcode.rewriting import render
from toolkiln.tools.data import Profile, columns_by_name
from toolkiln.tools.result import Fault
from toolkiln.tools.tool import MAIN_TABLE
from toolkiln.wording import word_set

_MISSING_COLUMN = re.compile(
    r'(?:Referenced column|does not have a column named|Column) "(.+?)"(?: not found| does not exist|\s|$)'
)
_FUNCTIONS = {
    name: instead
    for names, instead in {
        "date_format to_char format_date": "strftime(day, format)",
        "str_to_date to_date parse_date": "strptime(text, format)",
        "getdate curdate sysdate": "current_date",
        "julianday timestampdiff unix_timestamp": "date_diff(part, start, end)",
        "dateadd adddate": "day + INTERVAL (n) DAY",
        "nvl isnull": "coalesce(x, y)",
        "iif": "if(condition, x, y)",
        "charindex locate": "strpos(text, part)",
        "substring_index": "split_part(text, separator, n)",
        "percentile percentile_approx approx_percentile": "quantile_cont(x, share)",
        "std stdev": "stddev_samp(x)",
        "var": "var_samp(x)",
        "average": "avg(x)",
        "correlation correl pearson": "corr(x, y)",
        "to_number convert safe_cast": "CAST(x AS DOUBLE)",
        "regexp_like rlike": "regexp_matches(text, pattern)",
        "explode": "unnest(list)",
    }.items()
    for name in names.split()
}
_RESERVED = word_set("array at check column default end group offset order primary show table to unique")
# By the error's text.
_ADVICE = (
    (r"Table with name .+ does not exist", f"The main table is {MAIN_TABLE}: write FROM {MAIN_TABLE}."),
    (
        r"Values were not provided for the following",
        "A $name needs a value. Write the value itself, or bind a parameter of `def run(db, name=...)` "
        "with db.sql(query, params=dict(name=name)).",
    ),
    (r"must appear in the GROUP BY", "Add it to GROUP BY, or aggregate it. For the top row, ORDER BY it."),
    (r"WHERE clause cannot contain aggregates", "Use HAVING, or compare with (SELECT ... FROM df)."),
    (r"WHERE clause cannot contain window", "Use QUALIFY."),
    (r"aggregate function calls cannot be nested", "Compute the inner one in a subquery."),
    (
        r"invalid (?:timestamp|date) field format",
        "Write a date as YYYY-MM-DD, or use strptime(text, format).",
    ),
    (r"~~\*?\((?!VARCHAR)", "LIKE takes text. For a date, use year(x), month(x) or a range."),
    (r"argument types .*VARCHAR|Cannot compare values of type .*VARCHAR", "A text column may need a CAST."),
    (
        r"Could not convert string",
        "Remove signs and units with replace() before a CAST; compare text with text.",
    ),
    (r"sum\(INTERVAL", "Add up seconds: sum(epoch(x))."),
    (r"Ambiguous reference", "Put the table's name before the column's."),
    (
        r"disabled by configuration|configuration has been locked",
        f"SQL reads only {MAIN_TABLE} and `tables`.",
    ),
)
# For a syntax error, by the query's text.
_SYNTAX_ADVICE = (
    (r"(?i)\bselect\s+(?:distinct\s+)?top\s+\d", "Write LIMIT n at the end, in place of TOP n."),
    (r"(?i)\blimit\s+\d+\s*,", "Write LIMIT n OFFSET m."),
    (r"(?i)(?:select|by|where|\()\s*\[[a-z_][\w ]*\]", "Put a column's name in double quotes, not brackets."),
    (r"(?i)[=<>] *[:@][a-z_]", "A parameter is written $name."),
    (r"\\'", "Write an apostrophe in text as two single quotes."),
)


def missing_column(fault: Fault) -> str | None:
    found = _MISSING_COLUMN.search(fault.message) if fault.exception == "BinderException" else None
    return found[1] if found else None


def sql_advice(fault: Fault, code: str, profiles: Mapping[str, Profile]) -> str:
    message = fault.message
    advice = [advice for pattern, advice in _ADVICE if re.search(pattern, message)][:1]
    function = re.search(r"Function with name (\w+) does not exist", message)
    if function and function[1].lower() in _FUNCTIONS:
        advice.append(f"In DuckDB, write {_FUNCTIONS[function[1].lower()]}.")
    if fault.exception == "ParserException":
        advice += [advice for pattern, advice in _SYNTAX_ADVICE if re.search(pattern, code)]
    if fault.exception in ("ParserException", "BinderException"):
        advice += [
            f"Write the column {render(name)} in double quotes."
            for name in columns_by_name(profiles)
            if _lacks_quotes(name, code)
        ][:3]
    if (name := missing_column(fault)) and re.search(
        rf"(?i)(?:[=<>]|\blike|\bin\s*\(|\bthen|\belse)\s*\\?\"{re.escape(name)}\\?\"", code
    ):
        advice.append("Text goes in single quotes; double quotes name a column.")
    return " ".join(advice)


def _lacks_quotes(name: str, code: str) -> bool:
    """Whether a name that is no plain word, or is a keyword, stands bare."""
    is_word = re.fullmatch(r"[^\W\d]\w*", name)
    if is_word and name.lower() not in _RESERVED:
        return False
    return not name.isdigit() and bool(
        re.search(rf"(?i)(?<![\w\"]){re.escape(name)}(?![\w\"]|\s+by\b)", code)
    )
