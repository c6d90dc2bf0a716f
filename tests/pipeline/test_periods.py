import pandas as pd
import pytest

CHECK = "periods are whole"
SQL = "SELECT max(sales) FROM df WHERE {}"
PANDAS = "def run(df):\n    return df[{}]['sales'].max()"


def table(tmp_path, every, periods):
    days = pd.date_range("2020-01-01", periods=periods, freq=every)
    pd.DataFrame({"day": days, "sales": range(periods)}).to_csv(path := tmp_path / "sales.csv", index=False)
    return path


@pytest.mark.parametrize(
    ("question", "code"),
    [
        ("Highest sales in 2021", SQL.format("day = '2021-01-01'")),
        ("Highest sales in 2021", SQL.format("day = DATE '2021-01-01'")),
        ("Highest sales in 2021", PANDAS.format("df['day'] == '2021'")),
        ("Highest sales in March 2021", PANDAS.format("df.day == pd.Timestamp('2021-03-01')")),
        ("Ventas máximas en enero de 2021", SQL.format("day IN ('2021-01-01')")),
    ],
)
def test_the_first_day_in_place_of_its_period_is_never_confirmed(kiln, ollama, tmp_path, question, code):
    ollama.script(*[code] * 8)
    reply = kiln.generate(question, table(tmp_path, "D", 800))
    assert [check.name for check in reply.checks if not check.passed] == [CHECK]
    assert reply.verification == "unconfirmed"


@pytest.mark.parametrize("months", [36, 240])
def test_a_year_of_a_monthly_table_is_repaired(kiln, ollama, tmp_path, months):
    ollama.script(SQL.format("day = '2021-01-01'"), SQL.format("year(day) = 2021"))
    reply = kiln.generate("Highest sales in 2021", table(tmp_path, "MS", months))
    assert list(reply.result.values.values()) == [23]


@pytest.mark.parametrize(
    ("question", "every", "periods", "condition"),
    [
        ("Highest sales on 1 January 2021", "D", 800, "day = '2021-01-01'"),
        ("Highest sales on the first day of 2021", "D", 800, "day = '2021-01-01'"),
        ("Highest sales since 2021", "D", 800, "day >= '2021-01-01'"),
        ("Highest sales in 2021", "D", 800, "date_trunc('year', day) = '2021-01-01'"),
        ("Highest sales in January 2021", "MS", 240, "day = '2021-01-01'"),
        ("Highest sales in March 2021", "MS", 36, "day = '2021-03-01'"),
        ("Highest sales in 2021", "YS", 5, "day = '2021-01-01'"),
    ],
)
def test_a_first_day_that_is_meant_passes(kiln, ollama, tmp_path, question, every, periods, condition):
    ollama.script(SQL.format(condition))
    reply = kiln.generate(question, table(tmp_path, every, periods))
    assert reply.result and all(check.passed for check in reply.checks)
