import pytest

from toolkiln.toolcode.language import is_bare_sql, language_of, select_as_tool
from toolkiln.tools.result import Result
from toolkiln.verify.comparison import Solution
from toolkiln.verify.copies import is_copy

MEAN = "def run(df):\n    return df[df['age'] > 40]['bmi'].mean()"
LOOP = "def run(df):\n    total = 0\n    for age in df.age:\n        total += age\n    return total"
NEW_COLUMN = "def run(df):\n    df['x'] = df.a * df.b\n    return df.x.sum()"
QUERY = "SELECT region, avg(bmi) AS m FROM df WHERE age > 40 GROUP BY region ORDER BY m DESC LIMIT 1"


def solution(code):
    return Solution(
        select_as_tool(code) if is_bare_sql(code) else code, language_of(code), Result(), [], None
    )


def body(*lines):
    return "def run(df):\n" + "".join(f"    {line}\n" for line in lines)


COPIES = [
    (
        MEAN,
        'import pandas as pd\n\ndef run(t: pd.DataFrame) -> float:\n    """Mean."""\n'
        "    return (t[t.age>40]  # Old.\n  .bmi.mean())",
    ),
    (MEAN, "def run(df, limit: int = 40, column='bmi'):\n    return df[df['age'] > limit][column].mean()"),
    (
        MEAN,
        "LIMIT = 40.0\n" + body("old = df.age.gt(LIMIT)", "rows = df.loc[old, 'bmi']", "return rows.mean()"),
    ),
    (MEAN, body("df = df.copy()", "df = df[40 < df.age]", "return {'mean': round(float(df.bmi.mean()), 2)}")),
    (
        MEAN,
        body(
            "n = len(df)",
            "print(n)",
            "df['spare'] = 1",
            "assert n",
            "return df[df.age > 40].bmi.mean().item()",
        ),
    ),
    (
        MEAN,
        "import numpy\n"
        + body("for _ in range(2): pass", "return numpy.round(df[df.age > 40].bmi.mean(), 3)"),
    ),
    (MEAN, "def mean(t):\n    return t[t.age > 40].bmi.mean()\n" + body("return mean(df)")),
    (LOOP, LOOP.replace("total", "s").replace("for age", "for a").replace("+= age", "+= a")),
    (NEW_COLUMN, NEW_COLUMN.replace("'x'", "'product'").replace("df.x", "df['product']")),
    (
        body("return df.a.map(lambda x: x + 1)"),
        body("return df.a.map(lambda y: y + 1).rename('b').to_dict()"),
    ),
    (
        body("return df.groupby('a').agg(m=('b', 'mean'))"),
        body("return df.groupby('a').agg(n=('b', 'mean')).reset_index()"),
    ),
    (
        QUERY,
        'select "Region",\n  AVG(BMI) mean -- The mean.\nfrom DF where (age>40) group by 1 '
        "order by 2 desc limit 1;",
    ),
    (
        QUERY,
        "SELECT t.region, round(avg(t.bmi), 2)::DOUBLE FROM df t WHERE t.age > 40 "
        "GROUP BY t.region ORDER BY avg(bmi) DESC LIMIT 1",
    ),
    (QUERY, f"WITH unused AS (SELECT 1) {QUERY}"),
    (QUERY, f"SELECT * FROM ({QUERY})"),
    (
        QUERY,
        f"def run(con, low=40):\n    q = {QUERY.replace('40', '$x')!r}\n"
        f"    return con.sql(q, params={{'x': low}}).df()",
    ),
    (
        "SELECT avg(bmi) FROM df WHERE age > 40",
        "WITH old AS (SELECT bmi AS b FROM df WHERE 40 < age) SELECT avg(b) FROM old",
    ),
    (
        "SELECT avg(bmi) FROM df WHERE age > 40",
        "WITH old AS (SELECT * FROM df WHERE age > 40) SELECT avg(bmi) FROM old",
    ),
    (MEAN, body("return df.query('age > 40').bmi.dropna().agg('mean') if len(df) else None")),
    (body("return df.groupby('a').b.sum()"), body("return df.groupby('a', as_index=False).b.sum()")),
    (
        "SELECT a, median(b) FROM df WHERE c = 'x' AND d > 1 GROUP BY a",
        "SELECT median(b), a FROM df WHERE 1 = 1 AND d > 1 AND c IN ('x') GROUP BY ALL ORDER BY a",
    ),
    ("SELECT median(b) FROM df", "SELECT median(b) FROM df WHERE b IS NOT NULL LIMIT 1"),
    ("SELECT max(b) FROM df", "def run(db):\n    return db.sql('SELECT max(b) FROM df').df().iloc[0, 0]"),
    ("SELECT avg(bmi) FROM df", "WITH m AS (SELECT avg(bmi) AS v FROM df) SELECT v FROM m"),
    (
        "SELECT count(*) FROM df",
        "def run(db):\n    return int(db.sql('select count(1) from df').fetchall()[0][0])",
    ),
]
OTHER_ROUTES = [
    (MEAN, "SELECT avg(bmi) FROM df WHERE age > 40"),
    (MEAN, body("old = df[df.age > 40]", "return old.bmi.sum() / old.bmi.count()")),
    (MEAN, body("return df.groupby(df.age > 40).bmi.mean()[True]")),
    (MEAN, MEAN.replace("40", "41")),
    (MEAN, MEAN.replace("bmi", "charges")),
    (LOOP, body("return df.age.sum()")),
    (LOOP, LOOP.replace("+=", "*=")),
    (NEW_COLUMN, body("return df.a.dot(df.b)")),
    (NEW_COLUMN, NEW_COLUMN.replace("*", "+")),
    (
        QUERY,
        "SELECT arg_max(region, m) FROM (SELECT region, avg(bmi) AS m FROM df WHERE age > 40 GROUP BY 1)",
    ),
    (QUERY, QUERY.replace("avg(bmi)", "sum(bmi) / count(bmi)")),
    ("SELECT max(a) FROM df", "SELECT a FROM df ORDER BY a DESC LIMIT 1"),
    ("SELECT count(*) FROM df WHERE a > 1", "SELECT sum((a > 1)::INT) FROM df"),
]


@pytest.mark.parametrize(("first", "second"), COPIES)
def test_a_restatement_is_a_copy(first, second):
    assert is_copy(solution(first), solution(second))


@pytest.mark.parametrize(("first", "second"), OTHER_ROUTES)
def test_another_route_is_no_copy(first, second):
    assert not is_copy(solution(first), solution(second))


def test_variables_that_double_with_each_line_are_not_written_out():
    code = body("x = df.a", *["x = x + x"] * 40, "return x")
    assert is_copy(solution(code), solution(code.replace("x", "y")))
