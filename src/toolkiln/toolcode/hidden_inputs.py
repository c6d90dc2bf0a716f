"""Detects what a result depends on besides the tool's files and arguments: the clock, the time zone, chance.

A batch reuses a cached result only if these allow it. When in doubt, a dependency is reported.
"""

import ast
import datetime
import json
import os
import re
import time
from dataclasses import dataclass
from typing import Any

from toolkiln.settings.sections import DATA_LIBRARIES
from toolkiln.toolcode.policy import STANDARD_MODULES
from toolkiln.wording import word_set

_KNOWN_MODULES = {*DATA_LIBRARIES, *STANDARD_MODULES, "toolkiln", "patsy", "dateutil", "mpl_toolkits"} - {
    "time"
}
_CLOCK = word_set(
    "now today utcnow current_date current_time current_timestamp current_localtime current_localtimestamp "
    "localtime localtimestamp get_current_time get_current_timestamp transaction_timestamp"
)
_AGE_TODAY = re.compile(r"\bage\s*\([^,]*\)")  # In SQL, age(x) counts up to today.
_RANDOM = word_set(
    "random sample shuffle rvs default_rng sklearn bootstrap permutation_test monte_carlo_test "
    "tablesample uuid uuidv4 uuidv7 gen_random_uuid"
)
_SEEDS = word_set("seed random_state")
# A time with no date, such as "10:30", is parsed as today's.
_DATE_PARSERS = word_set("to_datetime timestamp datetimeindex datetime64 dateutil date_range period")
_LOCAL_TIME = word_set("fromtimestamp astimezone tzlocal")


@dataclass(frozen=True)
class HiddenInputs:
    clock: bool
    date: bool
    time_zone: bool
    chance: bool


def hidden_inputs_of(source: str, arguments: dict[str, Any]) -> HiddenInputs:
    tree = ast.parse(source)
    # Names, and words in text too: pandas takes "today" for a date, and `query` takes code.
    words, modules, seeded = [json.dumps(arguments, default=str)], set(), False
    prose = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=names):
                modules |= {alias.name.partition(".")[0] for alias in names}
            case ast.ImportFrom(module=str() as module):
                modules.add(module.partition(".")[0])
                words.append(module)
            case ast.Name(id=word) | ast.Attribute(attr=word) | ast.alias(name=word):
                words.append(word)
            case ast.keyword(arg=str() as word) if word in _SEEDS:
                words.append(word)
            case ast.Constant(value=str() as word) if node not in prose:
                words.append(word)
            case ast.Call(func=ast.Attribute(attr="default_rng" | "RandomState" | "Random"), args=[_]):
                seeded = True
    text = " ".join(words).lower()
    used = set(re.findall(r"\w+", text))
    clock = bool(used & _CLOCK or _AGE_TODAY.search(text) or modules - _KNOWN_MODULES)
    return HiddenInputs(
        clock=clock,
        date=bool(used & _DATE_PARSERS),
        time_zone=clock or bool(used & _LOCAL_TIME),
        chance=bool(used & _RANDOM) and not (seeded or used & _SEEDS),
    )


def local_time(hidden: HiddenInputs) -> list[Any]:
    """The time zone, and the date if the code depends on it."""
    zone = [os.environ.get("TZ"), os.path.realpath("/etc/localtime"), *utc_offsets()]
    return [*zone, datetime.date.today() if hidden.date else None]


def utc_offsets() -> list[int]:
    """The local time zone's offsets in winter and in summer."""
    return [time.timezone, time.altzone]
