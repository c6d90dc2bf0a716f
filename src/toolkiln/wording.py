"""Small pieces of text that every layer needs."""

import os
import re
import shlex
import subprocess
from collections.abc import Iterable

CLOCK_TIME = re.compile(r"\d+:\d\d:\d\d(?:\.\d+)?")
_FORMULA_START = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
# Control characters other than tab and newline, the marks that reorder text, and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

USUAL_IMPORTS = {
    "math": "import math",
    "re": "import re",
    "statistics": "import statistics",
    "plt": "import matplotlib.pyplot as plt",
    "np": "import numpy as np",
    "pd": "import pandas as pd",
    "scipy": "import scipy",
    "sns": "import seaborn as sns",
    "sm": "import statsmodels.api as sm",
    "smf": "import statsmodels.formula.api as smf",
    "stats": "from scipy import stats",
    "kit": "from toolkiln import kit",
}


def command_line(words: list[str]) -> str:
    """As a user of this system's terminal would type it."""
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def quoted(value: object, limit: int = 80) -> str:
    """A user's name or value for a message, cut to `limit` characters. Text is quoted, on one line."""
    text = shortened(str(value), limit)
    return repr(text) if isinstance(value, str) else text


def listed(values: Iterable[object], limit: int = 12) -> str:
    """The first `limit` values, quoted, and a count of the rest."""
    every = list(values)
    shown = ", ".join(map(quoted, every[:limit])) or "none"
    return shown if len(every) <= limit else f"{shown} and {len(every) - limit:,} more"


def lost_assignment(line: int | None) -> str:
    where = f" (line {line})" if line else ""
    return (
        f"An assignment{where} changed a temporary copy, so it had no effect on the table. "
        "Write df.loc[rows, column] = value, or df[column] = df[column].method(...)."
    )


def printable(text: str) -> str:
    """Escapes the characters that could control a terminal."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def is_page(value: object) -> bool:
    """Whether it is text laid out in lines, such as a model's summary, which one line would garble."""
    return isinstance(value, str) and len(value) > 120 and value.strip().count("\n") > 1


def inert(text: str) -> str:
    """Text for a CSV cell, with an apostrophe first if a spreadsheet would run it as a formula."""
    return f"'{text}" if _FORMULA_START.match(text) else text


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())
