"""SQL is told from Python, and a bare SELECT becomes a tool with its text unchanged."""

import ast
import random

import pytest

from toolkiln.toolcode.hidden_inputs import hidden_inputs_of
from toolkiln.toolcode.language import is_bare_sql, language_of, select_as_tool, sql_literal
from toolkiln.toolcode.parsed import ParsedTool
from toolkiln.toolcode.signature import read_parameters
from toolkiln.toolcode.splicing import spliced_parameters
from toolkiln.toolcode.syntax import SourceError


@pytest.mark.parametrize(
    "code",
    [
        "select avg(age) from df",
        "SELECT 1",
        "SELECT .5 * max(age) FROM df",
        "-- oldest\n/* of all */ SELECT max(age) FROM df; -- done",
        "WITH t(a) AS (SELECT 1) FROM t",
        "with recursive t as materialized (select 1) select * from t",
        "(SELECT 1) UNION (SELECT 2)",
        "FROM df",
        "from df select age",
        "PIVOT df ON region USING avg(bmi)",
        "SUMMARIZE df",
        "DROP VIEW df",
        "def run(db):\n    return db.sql('FROM df')",
        "def run(df):\n    return df.execute('FROM df').df()",
        "def run(con):\n    return con.query('SELECT 1')",
        "def ask(q, c):\n    return c.sql(q)\ndef run(db):\n    return ask('FROM df', db)",
    ],
)
def test_sql(code):
    assert language_of(code) == "sql"


@pytest.mark.parametrize(
    "code",
    [
        "def run(db):\n    return db['x'].mean()",
        "def run(db):\n    return db.query('age > 3').sql.mean()",
        "select = df.age\nselect.mean()",
        "select = (",
        "select(1)",
        "values - 1",
        "table[0] = (",
        "values += (",
        "from math import (",
        "with open('x') as f:\n  print(f",
        "'SELECT 1'",
    ],
)
def test_python(code):
    assert language_of(code) == "pandas" and not is_bare_sql(code)


def test_any_text_survives_as_a_literal():
    chance = random.Random(0)
    parts = ['"', "'", '"""', "'''", "\\", "\n", "\r\n", "\t", "a", "é", "\0", "{x}", "\\N", "\u2028"]
    for _ in range(500):
        text = "".join(chance.choices(parts, k=chance.randrange(1, 7)))
        assert ast.literal_eval(sql_literal(text)) == text


@pytest.mark.parametrize("code", ["SELECT 1; SELECT 2", "COPY df TO 'x.csv'"])
def test_only_one_select(code):
    with pytest.raises(SourceError, match="one SELECT"):
        select_as_tool(code)


@pytest.mark.parametrize(
    ("body", "spliced"),
    [
        ("return db.sql(f\"FROM df WHERE a = '{x}'\")", True),
        ("q = 'FROM df WHERE a = '\n    q += x.strip()\n    return db.sql(q)", True),
        ("return db.execute('FROM df WHERE a = {}'.format(x))", True),
        ("parts = []\n    parts.append(x)\n    return db.sql(query=' '.join(parts))", True),
        ("rows = db.sql('FROM df')\n    return rows.filter(f'a = {x}')", True),
        ("def ask(text):\n        return db.sql(text)\n    return ask('FROM ' + x)", True),
        ("return db.sql('FROM df WHERE a = $x', params={'x': x})", False),
        ("return db.sql('FROM df ORDER BY a ' + ('DESC' if x == 'a' else ''))", False),
        ("return db.sql(f'SELECT {dict(a=1)[x]}')", False),
        ("return db.sql(f'SELECT {column} FROM df')", False),
        ("return db.sql('SELECT ' + ', '.join('?' for _ in x), params=list(x))", False),
        ("return db.sql('FROM df').df().filter(x)", False),
    ],
)
def test_parameters_that_would_become_sql(body, spliced):
    code = f"def run(db, x='a', column: Literal['a', 'b'] = 'a'):\n    {body}"
    assert list(spliced_parameters(ParsedTool(code, {}), read_parameters(code, {}))) == ["x"] * spliced


@pytest.mark.parametrize(
    ("value", "clock"),
    [("current_date", True), ("age(born)", True), ("age(a, b)", False), ("avg(age)", False)],
)
def test_a_query_that_reads_the_clock_is_known(value, clock):
    assert hidden_inputs_of(select_as_tool(f"SELECT {value} FROM df"), {}).clock is clock
