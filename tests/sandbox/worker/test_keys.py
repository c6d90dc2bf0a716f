"""An index of keys is shown, and one of leftover row numbers is not."""

import numpy as np
import pandas as pd
import pytest

KEYED = [
    ("pd.Series({0: 50, 1: 7, 2: 9}).sort_values()", [1, 2, 0]),
    ("pd.Series({0: 50, 1: 7, 2: 9})", [0, 1, 2]),
    ("pd.Series({1: 'b', 0: 'a'}, name='region')", [1, 0]),
    ("pd.Series([50, 7], index=[1, 0], name='age')", [1, 0]),
    ("pd.Series(np.bincount([0, 0, 1, 2, 2, 2])).nlargest(2)", [2, 0]),
    ("pd.Series([50, 7, 9]).nlargest(1)", [0]),
    ("pd.DataFrame(np.array([[1, 9], [2, 3]])).sum().sort_values(ascending=False)", [1, 0]),
    ("pd.DataFrame({'age': {1: 5, 0: 6}, 'name': {1: 'a', 0: 'b'}})", [1, 0]),
    ("pd.DataFrame.from_dict({3: ['a', 1], 2: ['b', 2]}, orient='index')", [3, 2]),
    ("df.groupby(df.age // 40).age.max().rename_axis(None)", [0, 1]),
    ("df.set_index('age').rename_axis(None).head(2)", [23, 45]),
    ("df.groupby(df.index // 3).age.max()", [0, 1]),
    ("top = df.nlargest(2, 'age').reset_index(drop=True)\ntop.index += 1\ntop", [1, 2]),
    ("df.groupby(df.age // 40).size().reindex(range(3), fill_value=0).rename_axis(None)", [0, 1, 2]),
    ("pd.concat([df.age[:1], pd.Series({2024: 5})])", [0, 2024]),
    ("df.reindex([7, 9])", [7, 9]),
    ("t = pd.DataFrame(columns=['mean'])\nfor key in (0, 1): t.loc[key] = [2.5]\nt", [0, 1]),
    ("t = pd.DataFrame({'a': 'x'}, index=[0, 1])\nt.loc[2] = ['y']\nt", [0, 1, 2]),
    ("pd.concat([pd.DataFrame({'mean': 2.5}, index=[key]) for key in (0, 1)])", [0, 1]),
]


@pytest.mark.parametrize(("code", "keys"), KEYED)
def test_keys_are_kept(result, code, keys):
    (table,) = result(code).tables
    assert (table.columns[0], [row[0] for row in table.rows]) == ("index", keys)


@pytest.mark.parametrize("first", [0, 2021])
@pytest.mark.parametrize(
    ("code", "keys"),
    [
        ("pd.concat([a, b], axis=1)", [0, 1, 2]),
        ("pd.concat([a, b])", [0, 1, 1, 2]),
        ("a.add(b, fill_value=0)", [0, 1, 2]),
        ("pd.DataFrame({'amount': a, 'name': df.groupby('closed').name.first()})", [0, 1, 2]),
        ("pd.concat({'in': a, 'out': b}, names=['side'])", [0, 1, 1, 2]),
    ],
)
def test_years_under_different_names_are_kept(result, code, keys, first):
    opened = np.arange(3000) % 2 + first
    data = pd.DataFrame({"opened": opened, "closed": opened + 1, "amount": 1.5, "name": "x"})
    sums = "a, b = df.groupby('opened').amount.sum(), df.groupby('closed').amount.sum()\n"
    (table,) = result(sums + code, data=data).tables
    assert [row[int("side" in code)] - first for row in table.rows] == keys


NUMBERED = """
df
df.copy().tail(3)
df[::-2]
df.sort_values('charges')
df.sort_values('age').sort_index(ascending=False)
df[df.age > 30][['age', 'charges']]
df.query('age > 30').age
df.loc[[4, 1, 2]]
df.loc[df.age > 30, 'age']
df.iloc[[4, 1, 2], :2]
df.loc[df.groupby('region').age.idxmax()]
df.loc[df.age.nlargest(3).index]
df.nlargest(3, ['age', 'charges'])
df.nsmallest(3, 'age', keep='all')
df.sample(3, random_state=1)
df.dropna().drop(index=2)
df.drop_duplicates('region')
df.assign(z=df.age * 2)[['z']].sort_values('z')
(df.age * df.charges).nlargest(3)
df.age[1:] + df.charges[:4]
df.apply(lambda row: row.age, axis=1)
df.apply(lambda row: pd.Series({'a': row.age}), axis=1)
df.name.str.extract('(.)')
df.name.map(list).explode()
df.age.rolling(2).mean().dropna()
df.age.mode()
df[['age', 'region']].mode()
pd.get_dummies(df.region)
df.melt('name', ['age', 'bmi']).dropna()
df.merge(df[['name', 'bmi']], on='name').sort_values('age')
df[df.age > 30].join(df[['age']], rsuffix='_2')
df[df.age > 30].merge(df[['age']], left_index=True, right_index=True)
pd.merge_asof(df.sort_values('age'), df[['age']].sort_values('age'), on='age')
pd.concat([df.nlargest(2, 'age'), df.nsmallest(2, 'age')])
pd.concat([df, df], ignore_index=True)
pd.concat([pd.DataFrame(), df[df.age > 30]])
pd.concat([df.age[df.age > 30], df.bmi.dropna()], axis=1)
pd.DataFrame({'a': df.age[df.age > 30], 'b': df.bmi.dropna()})
df.groupby('age', as_index=False).charges.sum().sort_values('charges')
df.groupby('age', as_index=False).size()
df.groupby('region', as_index=False).agg(n=('age', 'size'))
df.groupby('region', as_index=False).smoker.value_counts()
df.groupby('age').charges.sum().reset_index().nlargest(2, 'charges')
df.groupby('region').head(1)
df.groupby('region').nth(1)
df.groupby('region').filter(lambda part: part.age.max() > 40)
df.groupby('region').age.transform('max')
df.groupby('region').age.transform(lambda part: part - part.min())
df.groupby('region').cumcount()
df.groupby('region').age.nlargest(1)
df.groupby('region').age.rolling(2).mean()
df.groupby('region').apply(lambda part: part.nlargest(1, 'age'))
df.groupby('region').apply(lambda part: part.nlargest(1, 'age')).droplevel(0)
df.groupby('region').apply(lambda part: part.reset_index(drop=True))
df.groupby('region', group_keys=False).apply(lambda part: part.nlargest(1, 'age'))
df.groupby('region', group_keys=False).apply(lambda part: part[['age']] * 2)
pd.DataFrame({'year': [2024, 2023], 'total': [1, 2]}).sort_values('year')
pd.DataFrame([{'a': 2}, {'a': 1}]).sort_values('a')
pd.DataFrame([('a', 2), ('b', 1)]).sort_values(1)
pd.DataFrame(df[['age', 'charges']].values).head(2)
pd.Series([50, 7, 9])
pd.Series(df.region.unique()).sort_values()
pd.Series({1: 2}).reset_index(drop=True)
df.columns.to_frame(index=False)
df.T.T
df.reindex(df.age.abs().sort_values().index)
t = df.groupby('region', as_index=False).age.sum(); t.loc[len(t)] = ['all', t.age.sum()]; t
pd.DataFrame({'mean': df.age.mean(), 'sd': df.age.std()}, index=[0])
df[df.age > 99]
import copy; copy.deepcopy(df)
""".strip().splitlines()


@pytest.mark.parametrize("code", NUMBERED)
def test_row_numbers_are_not_shown(result, code):
    (table,) = result(code).tables
    assert not {"index", "level_1"} & set(table.columns)


def test_each_table_of_a_result_is_judged_on_its_own(result):
    keyed, numbered = result("df.groupby(np.arange(6) % 2).age.max(), df.age.nlargest(2)").tables
    assert (keyed.columns, numbered.columns) == (["index", "age"], ["age"])
