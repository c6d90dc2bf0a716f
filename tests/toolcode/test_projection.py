import pytest

from toolkiln.toolcode.language import language_of
from toolkiln.toolcode.projection import columns_needed
from toolkiln.tools.data import Column, Profile

PROFILES = {
    "df": Profile(rows=1, columns=[Column(name=name, type="number", missing=0) for name in ("a", "b", "sum")])
}


def needed(code, **arguments):
    return columns_needed(code, language_of(code), arguments, PROFILES).get("df")


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("len(df)", []),
        ("df['a'].mean() / df.shape[0]", ["a"]),
        ("df.groupby('a')['b'].mean()", ["a", "b"]),
        ("df.groupby('a').agg(top=('a', 'max'))", ["a"]),
        ("some = df[(df.a > 1) & ~df['a'].isna()]\nlen(some.dropna(subset=['a']))", ["a"]),
        ("df.loc[df['a'].idxmax(), 'a']", ["a"]),
        ("df.nlargest(3, 'b')[['b']]", ["b"]),
        ("def run(t, value: str = 'b'):\n    return t[value].max()", ["b"]),
        ("SELECT count(*), avg(A) FROM df", ["a"]),
    ],
)
def test_code_that_keeps_to_named_columns(code, expected):
    assert needed(code) == expected


def test_an_argument_names_a_column_too():
    assert "a" in needed("def run(df, value: str = 'b'):\n    return df[value].max()", value="a")


@pytest.mark.parametrize(
    "code",
    [
        "df",
        "len(df.dropna())",
        "df.drop_duplicates()['a']",
        "df.dropna(how='all', axis=0)['a']",
        "df.groupby('a').max()",
        "df.groupby('a').agg('max')",
        "df.sum()",
        "f = df.sum\nf()",
        "df.shape[1]",
        "df[df.columns[1]]",
        "df.iloc[:, 1]",
        "df.loc[:, 'a':'sum']",
        "df.loc[lambda t: t.notna().all(axis=1), 'a']",
        "df[df.notna().all(axis=1)]['a']",
        "df[df['a'] > 1]",
        "name = 'su' + 'm'\ndf[name]",
        "rest = df[df['a'] > 1]\nrest.mean()",
        "df.sort_values('a', key=abs)['a']",
        "df.query('b > 1')['a']",
        "df['a'].to_frame().query('a > @df.b')",
        "df.merge(df)['a']",
        "def run(df, value: str = 'a'):\n    value = chr(98)\n    return df[value]",
        "def run(df):\n    return df",
        "SELECT * FROM df",
        "FROM df",
        "SELECT max(COLUMNS('.')) FROM df",
        "SELECT t FROM df t",
        "SELECT x FROM df t(w, x)",
        "SELECT a FROM df NATURAL JOIN df other",
        "SELECT a, #2 FROM df",
        "SUMMARIZE df",
        "PIVOT df ON a",
        "def run(db):\n    db.sql('SELECT a FROM df')\n    return db.table('df')",
    ],
)
def test_code_that_may_see_any_column(code):
    assert needed(code) is None
