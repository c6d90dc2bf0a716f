"""A query string becomes a mask only where the two pick the same rows of any table."""

import pandas as pd
import pytest

from toolkiln.toolcode.parsed import ParsedTool
from toolkiln.toolcode.queries import without_query_strings
from toolkiln.tools.data import Column, Profile

TYPES = {"age": "number", "shop": "text", "day": "date"}
PROFILES = {"df": Profile(rows=3, columns=[Column(name=n, type=t, missing=1) for n, t in TYPES.items()])}
TABLE = pd.DataFrame(
    {"age": [1, 2, None], "shop": ["a' & 'b", "b", None], "day": pd.to_datetime(["2024-01-01", None, None])}
)


@pytest.mark.parametrize(
    ("setup", "query", "rewritten"),
    [
        ("pass", "\"shop != 'b' | age > 1\"", True),
        ("pass", "'not age > 1'", True),
        ("pass", "\"day >= '2024-01-01'\"", True),
        ("pass", "f\"shop == '{name}'\"", True),
        ("ages = [2, 1, 0]", "'age == @ages'", True),
        ("age = 2", "'age == @age'", True),
        ("ages = list(range(3))", "'age == @ages'", False),
        ("name = ['b', 'c', 'd']", "'shop == @name'", False),
        ("pass", "'[2, 1, 0] == age'", False),
        ("pass", "\"day == '2024-01-01'\"", False),
        ("pass", "r\"shop == 'a\\' & \\'b'\"", False),
        ("name = \"b' or shop != 'b\"", "f\"shop == '{name}'\"", False),
    ],
)
def test_the_rows_stay_the_same(setup, query, rewritten):
    code = f"def run(df, name='b'):\n    {setup}\n    return list(df.query({query}).index)\n"
    mask = without_query_strings(ParsedTool(code, PROFILES))
    before, after = {}, {}
    exec(code, before)
    exec(mask, after)
    assert after["run"](TABLE) == before["run"](TABLE)
    assert (mask != code) == rewritten
