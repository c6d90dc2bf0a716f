"""Integers neither wrap around nor get rounded."""

import csv
import json

import numpy as np
import pandas as pd
import pytest

from toolkiln.errors import ToolFailedError

ID = 1234567890123456789
IDS = [ID, ID + 1, ID + 2]


def amounts(v, w):
    return pd.DataFrame({"v": [v, v, 5], "w": [w, w, 5], "g": ["a", "a", "b"], "x": [0.5, 1.5, 2.5]})


def cells(result):
    return [result.values, [table.rows for table in result.tables]]


# The square of `v` overflows, and so does the sum of two `w`.
CALCULATIONS = """
(df.v ** 2).sum()
df.v * df.v
df.w + df.w
-df.w - df.w
3 * df.w
2 ** df.v
df.v.pow(2)
df.v.mul(df.v, fill_value=1)
df[['v', 'x']] ** 2
df[['v']].mul(df.v, axis=0)
df.v *= df.v; df.v
df[['v']].mul(df[['v']], fill_value=1)
df.w.add(df.w)
df.assign(u=df.w + 0)[['w', 'u']].sum(axis=1)
df.assign(u=df.v + 0)[['v', 'u']].prod(axis=1)
df[['w', 'w']].astype('Int64').sum(axis=1)
df.groupby([2, 2, 1]).w.sum()
df.groupby('g')[['w', 'x']].sum()
df.eval('v * v')
df.query('v * v > 0')
df.set_index('v').index ** 2
df.w.sum()
df[['w', 'x']].sum()
df[['w', 'w']].sum(axis=1)
df[['w', 'w']].sum(axis=None)
df.w.agg(['sum', 'min'])
df.v.prod()
df[['v', 'v']].prod(axis=1)
df.w.cumsum()
df[['w', 'w']].cumsum(axis=1)
df.v.cumprod()
df.v.dot(df.v)
df.v @ df.v
df.v.values @ df.v
df[['v']].T @ df[['v']]
pd.Series([df.w[0], -df.w[0]]).diff()
df.groupby('g').w.sum()
df.groupby('g').w.sum(min_count=2)
df.groupby('g').v.prod()
df.groupby('g').w.cumsum()
df.groupby('g').v.cumprod()
df.groupby('g').w.transform('sum')
df.groupby('g').agg(total=('w', 'sum'))
df.groupby('g').w.agg(lambda part: part.sum())
df.pivot_table('w', 'g', aggfunc='sum')
pd.crosstab(df.g, df.g, df.w, aggfunc='sum').fillna(0)
df.set_axis(pd.date_range('2024', periods=3)).w.resample('YS').sum()
df.v.astype('Int64') ** 2
df.w.astype('Int64').sum()
df.w.astype('Int64').cumsum()
df.v.astype('Int64').prod()
df.astype({'w': 'Int64'}).groupby('g').w.sum()
np.square(df.v)
np.square(df[['v', 'x']])
df.v.apply(np.square)
np.power(df.v, 2)
np.multiply(df.v, df.v)
np.sum(df.w)
np.dot(df.v, df.v)
np.outer(df.v, df.v)
df.v.values ** 2
df.v.to_numpy() * df.v.to_numpy()
df.v.values * df.v.tolist()
df.w.values.sum()
df[['w', 'w']].values.sum(1)
df.w.values.cumsum()
df.v.values.prod()
df.v.values.dot(df.v.values)
df.v.values @ df.v.values
np.prod(df.v.tolist())
np.multiply.reduce(df.v.values)
np.einsum('i,i', df.v.values, df.v.values)
from numpy import square; square(df.v.values)
a = df.v.to_numpy(copy=True); a *= a; a
totals = {'a': df.w[0]}; totals['a'] += df.w[1]; totals
df.v.max() ** 2
pow(df.v.max(), 2)
df.v[0] * df.v[1]
sum(df.w.values)
sum(w for w in df.w.values)
import math; math.prod(df.v.values)
df[['v']].apply(lambda row: row.v * row.v, axis=1)
(part.sum() for part in [df.w])
df.v.astype('int32')
df.astype({'v': 'int16'})
df.v.astype('Int64').astype('Int8')
df.v.values.astype('int32')
df.v.to_numpy(dtype='int32')
np.array(df.v, dtype='int32')
np.int32(df.v.max())
(df.w * 2.0).astype(int)
""".strip().splitlines()


@pytest.mark.parametrize("code", CALCULATIONS)
def test_overflow_is_refused_and_ordinary_numbers_are_untouched(run, result, code):
    fault = run(code, data=amounts(3_100_000_000, 5 * 10**18)).fault
    assert (fault.exception, fault.line) == ("OverflowError", 1)
    assert "overflow" in fault.message and "float" in fault.message

    *steps, last = code.split("; ")
    plain = {"df": amounts(7, 9), "pd": pd, "np": np}
    exec("\n".join(steps), plain)
    expected = result("answer", arguments={"answer": eval(last, plain)})
    assert json.dumps(cells(result(code, data=amounts(7, 9)))) == json.dumps(cells(expected))


@pytest.mark.parametrize(
    "code",
    [
        "df.joined.dt.year * 10_000_000",
        "df.region.astype('category').cat.codes * 100",
        "df.age.astype('int8') * df.age.astype('int8')",
        "df.age.astype('uint32') - df.age.astype('uint32').max()",
        "df.age.astype('uint8').diff()",
        "-df.age.astype('uint64')",
        "-df.age.values.astype('uint8')",
        "(-df.age).astype('uint64')",
    ],
)
def test_narrow_and_unsigned_types_do_not_wrap_either(run, code):
    fault = run(code).fault
    assert fault.exception == "OverflowError" and "int64" in fault.message


def test_a_constant_that_is_too_long_gets_the_same_advice(run):
    assert ".astype(object)" in run("df.age * 10**19").fault.message


def test_a_gap_is_not_cast_to_an_integer(run):
    assert "Drop or fill" in run("df.bmi.values.astype(int)").fault.message


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("(df.v.astype(object) ** 2).sum()", 2 * 3_100_000_000**2 + 25),
        ("(df.v.astype(float) ** 2).sum()", 2 * 3.1e9**2),
        ("int(df.v.max()) ** 2", 3_100_000_000**2),
        ("sum(df.w)", 10**19 + 5),
        ("df.w.mean()", 1e19 / 3),
        ("(df.w - df.w + 1).sum()", 3),
        ("(df.w + 1).max()", 5 * 10**18 + 1),
        ("pd.Series([2**63 - 2, 1]).sum()", 2**63 - 1),
        ("(pd.Series([-(2**62)]) * 2).min()", -(2**63)),
        ("pd.Series([2**62, 2**62, -(2**62)]).sum()", 2**62),
        ("pd.Series([2**62] * 40 + [0]).prod()", 0),
        ("(pd.Series([3037000499]) ** 2).sum()", 3037000499**2),
        ("pd.Series([127] * 3, dtype='int8').sum()", 381),
        ("pd.Series([127] * 3, dtype='int8').groupby([0] * 3).sum().max()", 381),
        ("pd.Series([127.9, -128.9]).astype('int8').tolist()", [127, -128]),
        ("df.w.astype('Int64').where(df.w < 9).astype('Int8').sum()", 5),
        ("(df.w.astype('Int64').where(df.w < 9) * 3).sum()", 15),
        ("df.w.astype('Int64').where(df.w < 9).cumsum().max()", 5),
        ("df.x.where(df.x > 1).round().astype('Int64').sum()", 4),
        ("pd.util.hash_pandas_object(df).nunique()", 3),
        ("np.bitwise_xor.reduce(df.w.values)", 5),
        ("a = b = np.arange(2)\na += 1\nb", [1, 2]),
        ("a = [1]\na += np.arange(2)\na", [1, 2]),
        ("keys, a = [0, 1], [5, 5]\na[keys.pop()] += 1\n[a, keys]", [[5, 6], [0]]),
        ("class A:\n    n = 1\n    n += 2 * 3\nA.n", 7),
        ("sum([[1], [2]], [])", [1, 2]),
    ],
)
def test_what_fits_is_exact(result, code, expected):
    value = result(code, data=amounts(3_100_000_000, 5 * 10**18)).values["value"]
    assert (value, type(value)) == (expected, type(expected))


def orders(ids):
    return pd.DataFrame({"id": ids, "x": [0.5, 9.5, 2.5], "k": [1, 2, 4]})


MIXING = """
df.loc[df.x.idxmax()]
df.iloc[1]
df.iloc[1]['id']
int(df.sort_values('x').iloc[-1].id)
df.loc[1, ['id', 'x']].to_dict()
df.xs(1)
df.iloc[[1]].squeeze()
df.astype({'id': 'Int64'}).iloc[1]
[row['id'] for _, row in df.iterrows()]
(row['id'] for _, row in df.iterrows())
df.apply(lambda row: row['id'], axis=1)
df.apply(lambda row: row, axis=1)
df.apply(lambda row: row['id'] if row.x > 1 else None, axis=1)
df.T
df.values
df.to_numpy().tolist()
df.stack()
df.melt()
df.head(2).max()
df.head(2).agg(['min', 'max'])
df.head(2).agg({'id': 'max', 'x': 'mean'})
df.id.shift()
df.shift()
df.groupby(df.k > 1).id.shift()
df.id.shift().fillna(0).astype('int64')
df.id.shift().map(lambda cell: cell)
df.reindex([1, 7])
df[['id']].reindex(index=[1, 7], columns=['id', 'other'])
df.id.where(df.x > 1)
df.id.mask(df.x < 1, 0.5)
df.x.where(df.x < 1, df.id)
df.loc[0, 'id'] = None; df
df.loc[0, 'x'] = df.id[1]; df.x
df.at[0, 'x'] = df.id[1]; df.x
df.x.where(df.x < 1).fillna(df.id)
df.groupby([None, 'a', 'b'])[['id', 'k']].cummax()
df.groupby([None, 'a', 'b']).id.idxmax().map(df.id)
df.assign(none=np.nan).groupby('k').first().iloc[1]
df.set_index('id').reindex([df.id[1], 5]).reset_index()
df.set_index('id').x.idxmax(), df.set_index(['id', 'k']).x.unstack()
pd.concat([df.id.astype('uint64'), -df.k])
pd.concat([df[['id']].astype('uint64'), -df[['id']]])
df.loc[3] = [0, 0.5, 1]; df
df.loc[df.x > 1, 'copy'] = df.id; df['copy']
df.assign(late=df.id[1:]).late
pd.DataFrame({'k': [2, 3]}).merge(df, how='left')
pd.DataFrame({'k': [2, 3]}).merge(df, how='outer')
df[:1].merge(df[1:], on='id', how='outer')
pd.DataFrame({'k': [2, 3]}).merge(df, how='left')[['id']].merge(df)
pd.DataFrame(index=[1, 7]).join(df)
pd.merge_asof(pd.DataFrame({'k': [0, 3]}), df, on='k')
pd.Series([2, 3]).map(df.set_index('k').id)
pd.Series([2, 3]).map(dict(zip(df.k, df.id)))
pd.concat([df, df[['x']]])
pd.concat([df.id, df.x])
pd.concat([df.id[1:], df.x], axis=1)
df[1:].combine_first(df[['x']])
df.pivot(index='k', columns='x', values='id')
df.pivot_table('id', 'k', 'x', aggfunc='first')
df.set_axis(pd.to_datetime(['2024-01-01', '2024-01-03', '2024-01-04'])).resample('D').id.first()
df.groupby(pd.cut(df.x, [0, 1, 2, 3, 10]), observed=False).id.max()
df.groupby([None, 'a', 'b']).id.transform('max')
df.groupby('k').apply(lambda part: part.iloc[0])
df.groupby('k').apply(lambda part: pd.Series({'id': part.id.max(), 'x': part.x.mean()}))
pd.Series({'id': df.id[1], 'x': 0.5})
pd.DataFrame([{'id': df.id[1]}, {'id': None}])
pd.DataFrame([df.iloc[1], df.iloc[2]])
pd.to_numeric(df.id.astype(str).where(df.x > 1))
df.id.astype('category').shift()
""".strip().splitlines()


@pytest.mark.parametrize("code", MIXING)
def test_a_long_id_keeps_every_digit_beside_floats_and_gaps(result, code):
    shown = json.dumps(cells(result(code, data=orders(IDS))))
    assert str(ID + 1) in shown and "e+18" not in shown


@pytest.mark.parametrize("code", ["df.iloc[1]", "df.values", "df.id.shift()", "pd.Series([df.id[1], 0.5])"])
def test_short_integers_become_floats_as_usual(result, code):
    assert result(f"({code}).dtype", data=orders([1, 2, 2**53 - 1])).values == {"value": "float64"}


@pytest.mark.parametrize("code", ["np.where(df.x > 1, df.id, np.nan)", "np.array([df.id[0], 0.5])"])
def test_numpy_may_not_round_a_long_id(run, code):
    assert ".astype(object)" in run(code, data=orders(IDS)).fault.message
    assert run(code, data=orders([1, 2, 3])).fault is None


@pytest.mark.parametrize(
    "code",
    [
        "df.describe()",
        "df.corr()",
        "df.mean()",
        "df.to_numpy(float)",
        "np.asarray(df.id, float)",
        "(df.id - df.id.shift()).max()",
        "import statsmodels.api as sm\nsm.OLS(df.k, df[['id', 'x']]).fit().params",
    ],
)
def test_statistics_still_take_long_integers(result, code):
    assert result(code, data=orders(IDS)).summary


def test_a_long_id_is_whole_in_the_summary_and_the_csv(result, tmp_path):
    assert f"id = {ID + 1}" in result("df.iloc[1]", data=orders(IDS)).summary
    (table,) = result("df.reindex(range(300))", data=orders(IDS)).tables
    with (tmp_path / table.path).open(encoding="utf-8-sig") as file:
        assert [row["id"] for row in csv.DictReader(file)][:4] == [*map(str, IDS), ""]


def test_a_parquet_file_keeps_its_integers_through_the_sandbox(kiln, tmp_path):
    path = tmp_path / "narrow.parquet"
    narrow = {"small": np.int8([100, 100, 100]), "count": np.uint32([3_100_000_000, 5, 5])}
    orders(IDS).assign(**narrow).to_parquet(path)
    code = "[(df.small * df.small).sum(), (df.small - df['count']).min(), df.loc[df.x.idxmax()]['id']]"
    assert kiln.run_code(code, path).result.values == {"value": [30_000, 100 - 3_100_000_000, ID + 1]}
    with pytest.raises(ToolFailedError, match="Integer overflow"):
        kiln.run_code("(df['count'] ** 2).sum()", path)
