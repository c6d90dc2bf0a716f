"""Habits from pandas 2, which run without an error under pandas 3 or no longer run at all."""

import pytest

from tests.pipeline.test_checks import tool

HABITS = [
    ("return [c for c in df.columns if df[c].dtype == 'object']", ["item", "shop"]),
    ("return [c for c in df.columns if df[c].dtype != object]", ["day", "units"]),
    ("return [c for c, kind in df.dtypes.items() if kind == 'O']", ["item", "shop"]),
    ("return [c for c in df if df[c].dtype.name in ('object', 'category')]", ["item", "shop"]),
    ("return [c for c in df if pd.api.types.is_object_dtype(df[c])]", ["item", "shop"]),
    ("return (df.dtypes == object).sum()", 2),
    ("df['units'].fillna(0, inplace=True)\nreturn df['units'].mean()", 3),
    ("df.units.replace(2, 8, inplace=True)\nreturn df.units.sum()", 18),
    ("for c in ['units']:\n    df[c].fillna(df[c].max(), inplace=True)\nreturn df['units'].sum()", 18),
    ("return df['units'].fillna(method='ffill').sum()", 14),
    ("return df.groupby('shop')['units', 'item'].count().sum().sum()", 7),
    ("return df[['units']].applymap(abs).sum().sum()", 12),
    ("return list(df.resample('M', on='day')['units'].sum())", [2, 10]),
    ("return list(df.groupby(pd.Grouper(key='day', freq='Y'))['units'].sum())", [12]),
]
UNTOUCHED = [
    ("return (df['item'] == 'object').sum()", 1),
    ("return [c for c in df if df[c].dtype.kind == 'O']", ["item", "shop"]),
    ("df.fillna({'units': 0}, inplace=True)\nreturn df['units'].mean()", 3),
    ("return df['day'].dt.to_period('M').nunique()", 2),
]


@pytest.fixture
def sales(tmp_path):
    path = tmp_path / "sales.csv"
    rows = ["2024-01-05,pen,a,2", "2024-01-20,object,b,", "2024-02-03,ink,a,4", "2024-02-09,pen,b,6"]
    path.write_text("\n".join(["day,item,shop,units", *rows]) + "\n")
    return path


@pytest.mark.parametrize(("body", "right"), HABITS + UNTOUCHED)
def test_code_gives_what_it_gave_under_pandas_2(kiln, sales, body, right):
    reply = kiln.generate("Work it out", sales, code=tool(body))
    assert reply.result.values == {"value": right}
    assert all(check.passed for check in reply.checks)
    said = [warning for warning in reply.result.warnings if "missing value" not in warning]
    assert len(said) == ((body, right) in HABITS)
    assert kiln.run(reply.tool.name, sales).result.values == {"value": right}


def test_a_lost_assignment_is_never_confirmed(kiln, ollama, sales):
    ollama.script(tool("df['units'][df['units'].isna()] = 0\nreturn df['units'].mean()"))
    reply = kiln.generate("Mean units, with 0 for the gaps", sales)
    assert reply.verification == "unconfirmed"
    assert [check.name for check in reply.checks if not check.passed] == ["assignments take effect"]
    assert "df.loc[rows, column] = value" in ollama.code_requests[1]["messages"][-1]["content"]
