import csv

import pandas as pd
import pytest


@pytest.mark.parametrize(
    ("code", "columns", "first"),
    [
        ("df.groupby('region').charges.mean()", ["region", "charges"], ["east", 250.0]),
        ("df.groupby('age').size()", ["age", "value"], [23, 1]),
        ("df[['age']].describe()", ["index", "age"], ["count", 6.0]),
        ("df[['name', 'age']]", ["name", "age"], ["Ada", 23]),
        ("df[df.age > 40][['name', 'age']]", ["name", "age"], ["Ben", 45]),
        ("df.age.nlargest(2)", ["age"], [61]),
        ("df.groupby('region').age.max().reset_index().nlargest(1, 'age')", ["region", "age"], ["south", 61]),
        ("df.groupby('region').age.nlargest(1)", ["region", "age"], ["east", 36]),
        ("df.loc[df.age.idxmax(), ['name', 'age']]", ["index", "value"], ["name", "Ed"]),
        ("pd.Series({2023: 5, 2024: 7})", ["index", "value"], [2023, 5]),
        ("pd.Series([0, 0, 1]).value_counts()", ["index", "count"], [0, 2]),
        ("df.groupby(np.array([0, 1] * 3)).age.max()", ["index", "age"], [0, 61]),
        ("df.groupby(['region', 'smoker']).age.max()", ["region", "smoker", "age"], ["east", "no", 36]),
        (
            "df.groupby('smoker').agg({'age': ['min', 'max']})",
            ["smoker", "age_min", "age_max"],
            ["no", 23, 61],
        ),
        ("pd.crosstab(df.region, df.smoker)", ["region", "no", "yes"], ["east", 2, 0]),
        ("df.groupby('region').region.count()", ["region", "region_2"], ["east", 2]),
        ("df.groupby(pd.cut(df.age, [0, 40, 99])).size()", ["age", "value"], ["(0, 40]", 3]),
        ("df.groupby(df.joined.dt.to_period('M')).size()", ["joined", "value"], ["2024-01", 2]),
        ("df.set_index('joined').age", ["joined", "age"], ["2024-01-30", 23]),
        ("df.groupby('smoker').age.agg(list)", ["smoker", "age"], ["no", [23, 36, 61, 29]]),
        ("pd.DataFrame({'id': [2**53 + 1], 'x': [0.5]})", ["id", "x"], [2**53 + 1, 0.5]),
        ("df[['name', 'age']].to_dict('records')", ["name", "age"], ["Ada", 23]),
        ("np.eye(2)", ["0", "1"], [1.0, 0.0]),
        ("df[['age']].style", ["age"], [23]),
        ("pd.Series(pd.date_range('2024', periods=2, freq='h'))", ["value"], ["2024-01-01T00:00:00"]),
    ],
)
def test_an_index_comes_first_where_it_means_something(result, code, columns, first):
    (table,) = result(code).tables
    assert (table.columns, table.rows[0], table.path) == (columns, first, None)


def read(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def test_a_long_table_is_cut_says_so_and_is_written_whole(result, tmp_path):
    got = result("pd.DataFrame({'n': range(25_000), 'third': np.arange(25_000) / 3})")
    (table,) = got.tables
    assert (len(table.rows), table.total_rows) == (200, 25_000)
    assert "first 200 of 25,000 rows" in got.warnings[0]
    rows = read(tmp_path / table.path)
    assert (len(rows), rows[0], rows[-2]) == (25_001, ["n", "third"], ["24998", repr(24_998 / 3)])


@pytest.mark.parametrize("dtype", ["str", "object", "category"])
def test_text_in_the_csv_cannot_become_a_formula(result, tmp_path, dtype):
    texts = ["=1+1", "+A1", "-A1", "@SUM(A1)", "\tx", " =1", "-5", "a=b", "two\nlines"]
    data = pd.DataFrame({"=head": pd.Series(texts * 30, dtype=dtype), "change": -1.5})
    (table,) = result("df", data=data).tables
    rows = read(tmp_path / table.path)
    assert rows[0] == ["'=head", "change"]
    assert [row[0] for row in rows[1:10]] == [f"'{text}" for text in texts[:6]] + texts[6:]
    assert rows[1][1] == "-1.5"
    assert table.rows[0][0] == "=1+1"


def test_a_long_list_is_cut_and_written_whole(result, tmp_path):
    got = result("{'ids': list(range(1000))}")
    assert got.values["ids"] == list(range(200))
    assert "first 200 of 1,000 items" in got.warnings[0]
    assert len(read(tmp_path / got.tables[0].path)) == 1001


def test_a_long_dict_is_a_table(result):
    (table,) = result("{f'k{n}': n for n in range(2000)}").tables
    assert (table.columns, table.rows[1], table.total_rows) == (["key", "value"], ["k1", 1], 2000)


def test_values_beyond_the_limit_are_written_to_a_file(result, tmp_path):
    got = result("{f'k{n}': {'a': n, 'b': n} for n in range(400)}")
    assert len(got.values) + len(read(tmp_path / got.tables[0].path)) - 1 == 800


@pytest.mark.parametrize(
    "code",
    [
        "pd.DataFrame(np.ones((3, 150)))",
        "pd.DataFrame([['x' * 900] * 20] * 150)",
        "pd.DataFrame({'text': ['x' * 2_000_000]})",
        "pd.DataFrame({'lists': [list(range(200_000))]})",
        "'x' * 2_000_000",
    ],
)
def test_nothing_is_cut_without_a_warning_and_a_file(result, tmp_path, code):
    got = result(code)
    assert len(got.model_dump_json()) < 300_000
    assert got.warnings
    assert (tmp_path / got.tables[0].path).exists()


def test_without_keep_files_nothing_is_written(result, tmp_path):
    got = result("df.age.plot()\npd.Series(range(500))", keep_files=False)
    assert got.tables[0].path and got.plots
    assert list(tmp_path.iterdir()) == []
