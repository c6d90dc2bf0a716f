import random
from functools import cache

import pytest

from tests.support.in_process import sandbox as sandbox
from toolkiln.sandbox.protocol import Call
from toolkiln.toolcode.language import is_bare_sql, language_of, select_as_tool
from toolkiln.tools.data import DataSource
from toolkiln.verify.comparison import Solution, compare

COLUMNS = ["name", "age", "bmi", "region", "smoker", "charges", "team", "day", "year"]


@pytest.fixture(scope="module")
def members(tmp_path_factory):
    """Nobody is 41 or over 64. One is 64, and many are 63. Some have no team."""
    draw = random.Random(1)
    ages = [age for age in range(18, 64) if age != 41] + [63] * 6
    lines = [",".join(COLUMNS)]
    for row in range(300):
        cells = [
            f"P{row:03}",
            64 if row == 150 else draw.choice(ages),
            round(draw.uniform(18, 40), 2),
            draw.choice(["north", "north", "south", "east", "west"]),
            draw.choice(["yes", "no", "no"]),
            round(draw.uniform(1000, 9000), 2),
            draw.choice(["red", "green", "blue", ""]),
            f"2024-{draw.randint(1, 6):02}-{draw.randint(1, 28):02}",
            draw.choice([2020, 2021, 2022]),
        ]
        lines.append(",".join(map(str, cells)))
    path = tmp_path_factory.mktemp("comparison") / "members.csv"
    path.write_text("\n".join(lines) + "\n")
    return path


@pytest.fixture
def verdict(sandbox, members):
    @cache
    def solution(text):
        language = language_of(text)
        code = select_as_tool(text) if is_bare_sql(text) else text
        if "def run" not in code:
            *steps, last = text.split("; ")
            body = "".join(f"    {line}\n" for line in [*steps, f"return {last}"])
            code = f"import numpy as np\nimport pandas as pd\nfrom toolkiln import kit\ndef run(df):\n{body}"

        @cache
        def run(code, perturbation):
            data = DataSource(path=members)
            return sandbox.run(
                Call(code=code, language=language, data=data, perturbation=perturbation, keep_files=False)
            )

        outcome = run(code, None)
        assert outcome.result, outcome.fault
        return Solution(code, language, outcome.result, [name for name in COLUMNS if name in text], run)

    return lambda first, second: compare(solution(first), solution(second))


SAME_ANSWER = [
    (
        "df.groupby('region').bmi.mean().idxmax()",
        "SELECT region, avg(bmi) FROM df GROUP BY 1 ORDER BY 2 DESC LIMIT 1",
    ),
    (
        "df.groupby('year').bmi.mean().idxmax()",
        "SELECT year, avg(bmi) FROM df GROUP BY 1 ORDER BY 2 DESC LIMIT 1",
    ),
    (
        "df.groupby('region').size().to_dict()",
        "SELECT count(*)::DOUBLE AS n, region AS area FROM df GROUP BY 2",
    ),
    (
        "df.groupby('region').bmi.mean()",
        "SELECT region, round(avg(bmi), 2), count(*) FROM df GROUP BY 1 ORDER BY 2",
    ),
    ("df.nlargest(3, 'charges').name.tolist()", "SELECT name, charges FROM df ORDER BY charges DESC LIMIT 3"),
    ("df.nlargest(3, 'charges')[['name', 'charges']]", "SELECT * FROM df ORDER BY charges DESC LIMIT 3"),
    ("sorted(df.region.unique())", "SELECT DISTINCT region FROM df"),
    ("{'lowest': df.bmi.min(), 'highest': df.bmi.max()}", "SELECT max(bmi), min(bmi) FROM df"),
    ("df.bmi.agg(['min', 'max'])", "SELECT max(bmi), min(bmi) FROM df"),
    ("df.bmi.min(), df.bmi.max()", "SELECT min(bmi), max(bmi) FROM df"),
    ("df.day[df.bmi.idxmax()]", "SELECT arg_max(day, bmi)::DATE FROM df"),
    (
        "df.groupby(df.day.dt.to_period('M')).bmi.sum()",
        "SELECT date_trunc('month', day), sum(bmi) FROM df GROUP BY 1",
    ),
    ("pd.crosstab(df.region, df.year)", "SELECT year, region, count(*) FROM df GROUP BY ALL"),
    (
        "df.bmi[df.region == 'east'].mean()",
        "SELECT region, avg(bmi) FROM df WHERE region = 'east' GROUP BY 1",
    ),
    ("df.groupby('smoker').bmi.mean()", "SELECT smoker, avg(bmi) FROM df GROUP BY 1"),
    ("df.groupby(df.age > 40).bmi.mean()", "SELECT age > 40, avg(bmi) FROM df GROUP BY 1"),
    ("kit.correlation(df, 'age', 'bmi')", "SELECT corr(age, bmi) FROM df"),
    (
        "df.groupby(['region', 'year']).bmi.max().sort_index(ascending=[False, True])",
        "SELECT region, year, max(bmi) FROM df GROUP BY ALL ORDER BY 1, 2",
    ),
    ("100 * (df.smoker == 'no').mean()", "SELECT round(100 * avg((smoker = 'no')::INT), 1) FROM df"),
    ("df.groupby('team').bmi.mean().round(1)", "SELECT team, avg(bmi) FROM df GROUP BY 1"),
    ("df.bmi[df.age >= 41].sum()", "SELECT sum(bmi) FROM df WHERE age > 40"),
    ("df.groupby(df.bmi // 10).age.max()", "SELECT bmi // 10, max(age) FROM df GROUP BY 1"),
    # The group of missing teams.
    ("df.groupby('team').bmi.mean()", "SELECT team, avg(bmi) FROM df GROUP BY team"),
    ("df.groupby('team').bmi.mean().idxmin()", "SELECT team FROM df GROUP BY 1 ORDER BY avg(bmi) LIMIT 1"),
    # Ties, on copies that lack the one who is 64.
    ("df.name[df.age.idxmax()]", "SELECT name FROM df ORDER BY age DESC, name DESC LIMIT 1"),
    ("df.name[df.age == df.age.max()].tolist()", "SELECT arg_max(name, age) FROM df"),
    # More rows than a result shows, in another order.
    ("df.groupby('name').bmi.sum()", "SELECT name AS who, sum(bmi) FROM df GROUP BY 1 ORDER BY 2"),
    # Nothing matches, but the conditions are shown to be the same.
    ("(df.age > 200).sum()", "SELECT count(*) FROM df WHERE age > 200"),
    ("df.name[df.region == 'mars'].tolist()", "SELECT name FROM df WHERE region = 'mars'"),
]

SAME_VERDICT = [
    ("df.bmi.mean() > 20", "SELECT CASE WHEN avg(bmi) <= 20 THEN 'No' ELSE 'Yes' END FROM df"),
    ("m = df.bmi.mean(); {'mean': m, 'high': bool(m > 20)}", "SELECT 20 < avg(bmi) FROM df"),
    ("m = df.bmi.mean(); {'mean': m, 'high': m > 20}", "SELECT avg(bmi), avg(bmi) > 20 AS over FROM df"),
    ("'yes' if (df.age > 60).any() else 'no'", "SELECT bool_or(age > 60) FROM df"),
    ("df.age.max() > 100", "SELECT EXISTS (SELECT 1 FROM df WHERE age > 100 LIMIT 1)"),
    ("(df.age > 100).any()", "SELECT (SELECT max(age) FROM df) > 100"),
    ("(df.age >= 18).all()", "SELECT count(*) = 0 FROM df WHERE age < 18"),
    ("df.bmi.min() > 10", "SELECT bool_and(bmi > 10) FROM df"),
    ("not df.query('age > 50').empty", "SELECT count(*) >= 1 FROM df WHERE age >= 51"),
    ("bool(len(df[df.age > 50]))", "SELECT count(*) > 0 FROM df WHERE age > 50"),
    ("'mars' in df.region.unique()", "SELECT 'mars' IN (SELECT DISTINCT region FROM df)"),
    ("df.bmi.isna().any()", "SELECT count(bmi) < count(*) FROM df"),
    ("df.name.is_unique", "SELECT count(DISTINCT name) = count(*) FROM df"),
    ("(df.day > '2030-01-01').any()", "SELECT max(day) > DATE '2030-01-01' FROM df"),
    ("(df.smoker == 'no').mean() > 0.5", "SELECT 100 * avg((smoker = 'no')::INT) > 50 FROM df"),
    ("df.bmi.mean() - df.age.mean() > 0", "SELECT avg(age) < avg(bmi) FROM df"),
    ("(df.age > 50).sum() >= 10", "SELECT count(*) > 9 FROM df WHERE age > 50"),
    ("df.bmi.mean() > 50 and df.age.mean() > 20", "SELECT avg(age) > 20 AND avg(bmi) > 50 FROM df"),
    (
        "df.region.mode()[0] == 'north'",
        "SELECT region = 'north' FROM df GROUP BY region ORDER BY count(*) DESC LIMIT 1",
    ),
    ("df.groupby('region').bmi.mean() > 29", "SELECT region, avg(bmi) > 29 FROM df GROUP BY 1"),
    ("(df.age > 60).groupby(df.region).any()", "SELECT region, bool_or(age > 60) FROM df GROUP BY 1"),
    (
        "def run(df, limit=20):\n    if df.bmi.mean() > limit:\n        return 'yes'\n    return 'no'",
        "def run(db, n=20):\n    return db.sql('SELECT avg(bmi) > $n FROM df', params={'n': n})",
    ),
]


@pytest.mark.parametrize(("pandas", "sql"), SAME_ANSWER + SAME_VERDICT)
def test_right_solutions_agree(verdict, pandas, sql):
    assert (verdict(pandas, sql).reason, verdict(sql, pandas).reason) == ("", "")


DIFFERENT_ANSWERS = [
    ("m = df.groupby('smoker').bmi.mean(); m['yes'] - m['no']", "SELECT smoker, avg(bmi) FROM df GROUP BY 1"),
    ("df.groupby('region').size()", "SELECT region, smoker, count(*) FROM df GROUP BY ALL"),
    ("df.groupby('region').size()", "SELECT region, count(*), sum(charges) FROM df GROUP BY 1"),
    (
        "df.groupby('region').bmi.mean().max()",
        "SELECT region, avg(bmi) FROM df GROUP BY 1 ORDER BY 2 DESC LIMIT 1",
    ),
    ("df.groupby('region').bmi.mean().idxmax()", "SELECT region, avg(bmi) FROM df GROUP BY 1"),
    ("df.region[df.bmi.idxmax()]", "SELECT * FROM df ORDER BY bmi DESC LIMIT 1"),
    (
        "df.groupby('smoker').bmi.mean()",
        "SELECT if(smoker = 'no', 'yes', 'no'), avg(bmi) FROM df GROUP BY smoker",
    ),
    ("{'min_bmi': df.bmi.max(), 'max_bmi': df.bmi.min()}", "SELECT max(bmi), min(bmi) FROM df"),
    ("df.bmi.min(), df.bmi.max()", "SELECT max(bmi), min(bmi) FROM df"),
    ("df.bmi.min(), df.bmi.max()", "df.bmi.max(), df.bmi.min()"),
    ("df.nlargest(3, 'bmi').name.tolist()[::-1]", "SELECT name FROM df ORDER BY bmi DESC LIMIT 3"),
    (
        "df.groupby('region').charges.mean().sort_values()",
        "SELECT region, avg(charges) FROM df GROUP BY 1 ORDER BY 2 DESC",
    ),
    ("df.name[(df.index < 250) | (df.age > 20)].head(280)", "SELECT name FROM df LIMIT 280"),
    ("df.bmi.where(df.index != 290, 1).tolist()", "SELECT bmi FROM df"),
    (
        "df.team.value_counts().head(2)",
        "SELECT team, count(*) FROM df GROUP BY 1 ORDER BY team IS NULL DESC, 2 DESC LIMIT 3",
    ),
    ("kit.ttest(df, 'bmi', 'smoker')", "SELECT smoker, avg(bmi) FROM df GROUP BY 1"),
    ("df.bmi.mean() > 20", "SELECT avg(bmi) > 50 FROM df"),
    ("(df.charges * 1000 - 0.5).sum()", "SELECT sum(charges * 1000) FROM df"),
    (
        "SELECT team, avg(bmi) FROM df WHERE team IS NOT NULL GROUP BY 1",
        "SELECT team, avg(bmi) FROM df GROUP BY 1",
    ),
]


@pytest.mark.parametrize(("pandas", "sql"), DIFFERENT_ANSWERS)
def test_different_answers_differ(verdict, pandas, sql):
    assert (verdict(pandas, sql).outcome, verdict(sql, pandas).outcome) == ("differ", "differ")


NO_EVIDENCE = [
    ("df.bmi.mean() > 20", "SELECT median(bmi) > 20 FROM df", "different quantities"),
    ("df.bmi.mean() > 10", "SELECT avg(bmi) > 11 FROM df", "different quantities"),
    ("df.bmi.mean() > 10", "SELECT avg(bmi) <> 10 FROM df", "different quantities"),
    ("(df.age > 50).sum() > 5", "SELECT count(*) <> 5 FROM df WHERE age > 50", "different quantities"),
    ("(df.age > 50).sum() > 5", "SELECT count(*) >= 5 FROM df WHERE age > 50", "different quantities"),
    ("(df.age > 40).any()", "SELECT count(*) > 0 FROM df WHERE age > 41", "different quantities"),
    ("(df.age > 100).any()", "SELECT bool_or(age > 200) FROM df", "different quantities"),
    ("(df.age > 100).any()", "SELECT max(age) >= 100 FROM df", "different quantities"),
    ("(df.age > 100).any()", "SELECT bool_or(bmi > 100) FROM df", "different quantities"),
    ("(df.age > 100).any()", "SELECT bool_or(age > 100 AND region = 'east') FROM df", "different quantities"),
    ("(df.age > 10).any()", "SELECT bool_and(age > 10) FROM df", "different quantities"),
    (
        "df.age.max() > 30",
        "SELECT max(age) > 30 FROM df WHERE name <> 'P001' AND bmi > 18.5",
        "different quantities",
    ),
    ("df.age.isna().any()", "SELECT bool_or(bmi IS NULL) FROM df", "different quantities"),
    ("'mars' in df.region.values", "SELECT bool_or(region = 'venus') FROM df", "different quantities"),
    (
        "df.bmi.mean() > 9 or df.age.mean() > 9",
        "SELECT avg(age) > 9 AND avg(bmi) > 9 FROM df",
        "different quantities",
    ),
    (
        "{'sum': df.bmi.sum(), 'ok': df.age.mean() > 9}",
        "SELECT sum(bmi), max(age) > 9 FROM df",
        "different quantities",
    ),
    (
        "'high' if df.bmi.mean() > 9 else 'low'",
        "SELECT if(min(bmi) > 9, 'high', 'low') FROM df",
        "different quantities",
    ),
    (
        "df.groupby('region').bmi.mean() > 9",
        "SELECT region, avg(bmi) > 8 FROM df GROUP BY 1",
        "different quantities",
    ),
    (
        "(df.groupby('region').charges.sum() > 1e9).any()",
        "SELECT EXISTS (SELECT 1 FROM df GROUP BY region HAVING max(charges) > 1e9)",
        "next to nothing",
    ),
    ("unused = df.bmi.mean() > 9; True", "SELECT avg(bmi) > 9 FROM df", "was not found"),
    ("np.isclose(df.bmi.mean(), 29, atol=9)", "SELECT avg(bmi) > 9 FROM df", "was not found"),
    ("(df.age > 100).sum()", "SELECT count(*) FROM df WHERE age > 200", "altered copy"),
    ("df.name[df.age > 100].tolist()", "SELECT name FROM df WHERE region = 'mars'", "altered copy"),
    ("df.region.value_counts().idxmax()", "SELECT 'north'", "altered copy"),
    ("df.name[150]", "SELECT name FROM df ORDER BY age DESC LIMIT 1", "altered copy"),
    ("len(df)", "SELECT count(*) FROM df WHERE age > 1", "number of all rows"),
    ("df.groupby('region').bmi.mean()", "SELECT DISTINCT region FROM df", "a bare list"),
    ("df.groupby('smoker').bmi.mean().tolist()", "df.groupby('smoker').bmi.mean().to_dict()", "a bare list"),
    ("df.region.nunique()", "SELECT count(DISTINCT region) FROM df WHERE smoker = 'yes'", "altered copy"),
    ("kit.scatter(df, 'bmi', 'age', group='smoker')", "kit.scatter(df, 'bmi', 'age')", "uses 'smoker'"),
    ("(df.charges > 5000).sum()", "SELECT count(*) FROM df WHERE charges >= 5000", "altered copy"),
    (
        "df.groupby('region').bmi.mean().idxmax()",
        "SELECT region, median(bmi) FROM df GROUP BY 1 ORDER BY avg(bmi) DESC LIMIT 1",
        "figures beside them",
    ),
    ("df.groupby('region').bmi.sum()", "SELECT region FROM df GROUP BY 1", "figures beside them"),
    (
        "df.groupby('smoker').bmi.mean().pipe(lambda m: {'no': m['no'], 'yes': m['yes']})",
        "SELECT avg(bmi) FILTER (smoker = 'no') AS smokers, avg(bmi) FILTER (smoker = 'yes') AS rest FROM df",
        "which is which",
    ),
    ("df.bmi.plot.hist()", "df.bmi.hist()", "only a chart"),
]


@pytest.mark.parametrize(("pandas", "sql", "reason"), NO_EVIDENCE)
def test_the_same_answer_may_be_no_evidence(verdict, pandas, sql, reason):
    for found in (verdict(pandas, sql), verdict(sql, pandas)):
        assert (found.outcome, reason in found.reason) == ("inconclusive", True), found


@pytest.mark.parametrize(
    ("fuller", "bare"),
    [
        ("kit.summary(df, 'bmi')", "SELECT stddev(bmi) FROM df"),
        ("kit.bar_chart(df, 'region', 'bmi')", "SELECT region, avg(bmi) FROM df GROUP BY 1"),
    ],
)
def test_a_part_supports_the_whole_but_not_the_other_way_round(verdict, fuller, bare):
    assert (verdict(fuller, bare).outcome, verdict(bare, fuller).outcome) == ("agree", "inconclusive")
