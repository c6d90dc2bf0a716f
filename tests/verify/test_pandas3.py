"""Habits from pandas 2, which run without an error under pandas 3 or no longer run at all."""

import pytest

from tests.support.in_process import sandbox as sandbox
from tests.verify.test_checks import failed, tool

TYPES, LOST = "type tests find text", "assignments take effect"
QUIET = "import warnings\nwarnings.simplefilter('ignore')\n"
SILENTLY_WRONG = [
    ("return [c for c in df.columns if df[c].dtype == 'object']", TYPES),
    ("return [c for c in df.columns if df[c].dtype != object]", TYPES),
    ("return [c for c, kind in df.dtypes.items() if kind == 'O']", TYPES),
    ("return [c for c in df if df[c].dtype.name in ('object', 'category')]", TYPES),
    ("return [c for c in df if pd.api.types.is_object_dtype(df[c])]", TYPES),
    ("return (df.dtypes == object).sum()", TYPES),
    ("return df.dtypes.astype(str).eq('object').sum()", TYPES),
    ("df['units'].fillna(0, inplace=True)\nreturn df['units'].mean()", LOST),
    ("df.units.replace(2, 8, inplace=True)\nreturn df.units.sum()", LOST),
    ("for c in ['units']:\n    df[c].fillna(df[c].max(), inplace=True)\nreturn df['units'].sum()", LOST),
    ("df['units'][df['units'].isna()] = 0\nreturn df['units'].mean()", LOST),
    ("df['units'].dropna(inplace=True)\nreturn len(df['units'])", LOST),
    (QUIET + "df['units'].fillna(0, inplace=True)\nreturn df['units'].mean()", LOST),
    (QUIET + "df['units'].iloc[1] = 0\nreturn df['units'].mean()", LOST),
    (QUIET + "df[df.shop == 'b']['units'] = 0\nreturn df['units'].mean()", LOST),
]
RENAMED = [
    ("return df['units'].fillna(method='ffill').sum()", 14),
    ("return df[['units']].applymap(abs).sum().sum()", 12),
    ("return list(df.resample('M', on='day')['units'].sum())", [2, 10]),
    ("return list(df.groupby(pd.Grouper(key='day', freq='Y'))['units'].sum())", [12]),
    ("n = df.day.dt.to_period('M').nunique()\nreturn n + len(df.resample('M', on='day').size())", 4),
]
RIGHT = [
    ("return (df['item'] == 'object').sum()", 1),
    ("return [c for c in df if df[c].dtype.kind == 'O']", ["item", "shop"]),
    ("return [c for c in df if (df[c].dtype == object) | (df[c].dtype == 'str')]", ["item", "shop"]),
    ("return list(df.select_dtypes(include=['object', 'string']))", ["item", "shop"]),
    ("return [str(kind) for kind in df.select_dtypes(['object', 'string']).dtypes]", ["str", "str"]),
    ("if df.units.dtype == object:\n    df['units'] = df.units.str.len()\nreturn df.units.sum()", 12),
    ("df.fillna({'units': 0}, inplace=True)\nreturn df['units'].mean()", 3),
    ("df.loc[df.units.isna(), 'units'] = 0\nreturn df['units'].mean()", 3),
    ("parts = {'all': df.copy()}\nparts['all']['units'] = 1\nreturn parts['all'].units.sum()", 4),
    ("units = df['units']\nunits.fillna(0, inplace=True)\nreturn units.mean()", 3),
    ("return df['day'].dt.to_period('M').nunique()", 2),
]


@pytest.fixture
def sales(tmp_path):
    path = tmp_path / "sales.csv"
    rows = ["2024-01-05,pen,a,2", "2024-01-20,object,b,", "2024-02-03,ink,a,4", "2024-02-09,pen,b,6"]
    path.write_text("\n".join(["day,item,shop,units", *rows]) + "\n")
    return path


@pytest.mark.parametrize(("body", "check"), SILENTLY_WRONG)
def test_code_that_is_silently_wrong_is_rejected(kiln, sales, body, check):
    reply = kiln.generate("Work it out", sales, code=tool(body))
    assert (reply.status, failed(reply)) == ("rejected", [check])


@pytest.mark.parametrize(("body", "right"), RENAMED + RIGHT)
def test_only_a_call_that_fails_under_its_old_name_is_renamed(kiln, sales, body, right):
    reply = kiln.generate("Work it out", sales, code=tool(body))
    assert (reply.result.values, failed(reply)) == ({"value": right}, [])
    assert sum("as pandas now calls it" in edit for edit in reply.edits) == ((body, right) in RENAMED)
    assert kiln.run(reply.tool.name, sales).result.values == {"value": right}


def test_a_type_test_on_a_further_table_is_caught_too(kiln, people, sales):
    code = "def run(df, sales: pd.DataFrame):\n    return (sales.dtypes == object).sum()"
    assert failed(kiln.generate("Work it out", people, code=code, tables={"sales": sales})) == [TYPES]


def test_a_lost_assignment_goes_back_to_the_model(kiln, ollama, sales):
    lost = tool("df['units'][df['units'].isna()] = 0\nreturn df['units'].mean()")
    ollama.script(lost, tool("return df['units'].fillna(0).mean()"))
    assert kiln.generate("Mean units, with 0 for the gaps", sales).result.values == {"value": 3}
    assert "df.loc[rows, column] = value" in ollama.code_requests[1]["messages"][-1]["content"]
