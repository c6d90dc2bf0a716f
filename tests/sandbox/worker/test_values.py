import pytest


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("1 + 1", 2),
        ("df.age.max()", 61),
        ("1 / 3", 1 / 3),
        ("df.age.max() > 60", True),
        ("np.float32(0.5)", 0.5),
        ("np.array(7)", 7),
        ("2**70 + 1", 2**70 + 1),
        ("np.uint64(2**64 - 1)", 2**64 - 1),
        ("10**5000", "1" + "0" * 5000),
        ("df.joined.min()", "2024-01-30"),
        ("pd.Timestamp('2024-01-30 08:15', tz='UTC')", "2024-01-30T08:15:00+00:00"),
        ("np.datetime64('2024-01-30T08:15:00.000000001')", "2024-01-30T08:15:00.000000001"),
        ("df.joined.max().date()", "2024-02-04"),
        ("df.joined.max() - df.joined.min()", "5 days 00:00:00"),
        ("np.timedelta64(90, 'm')", "0 days 01:30:00"),
        ("pd.Period('2024-03')", "2024-03"),
        ("pd.Interval(0, 5)", "(0, 5]"),
        ("from decimal import Decimal\nDecimal('12.30')", 12.3),
        ("from decimal import Decimal\nDecimal('12345678901234567890.12')", "12345678901234567890.12"),
        ("from fractions import Fraction\nFraction(1, 4)", 0.25),
        ("df.age.dtype", "int64"),
        ("'a\\ud800'", "a?"),
        ("df.region.unique()", ["north", "south", "east"]),
        ("set(df.region)", ["east", "north", "south"]),
        ("df.columns[:2]", ["name", "age"]),
        ("df.age.to_numpy()[:2]", [23, 45]),
        ("df.joined.to_numpy()[:1]", ["2024-01-30"]),
        ("pd.Categorical(['a', 'b'])", ["a", "b"]),
        ("pd.cut(df.age, [0, 40, 99]).cat.categories", ["(0, 40]", "(40, 99]"]),
        ("df.shape", [6, 8]),
        ("[(1, 'a'), (2, 'b')]", [[1, "a"], [2, "b"]]),
        ("(n * n for n in range(3))", [0, 1, 4]),
        ("{'a': 1}.keys()", ["a"]),
        ("[]", []),
    ],
    ids=lambda given: str(given)[:40],
)
def test_a_bare_scalar_or_list_is_named_value(result, code, expected):
    got = result(code)
    assert got.values == {"value": expected}
    assert type(got.values["value"]) is type(expected)
    assert got.warnings == []


def test_flat_entries_keep_their_names_and_nested_ones_get_a_path(result):
    got = result("{'by': {'a': 1, 2: [3]}, 'by.a': 5, 'Mean age': 41.0, ('x', 1): 0, 'rows': df[['age']]}")
    assert got.values == {"by.a": 5, "Mean age": 41.0, "x, 1": 0, "by.a_2": 1, "by.2": [3]}
    assert [table.name for table in got.tables] == ["rows"]


def test_keys_that_read_alike_do_not_overwrite_each_other(result):
    assert result("{1: 'number', '1': 'text'}").values == {"1": "number", "1_2": "text"}


def test_a_tuple_of_different_things_is_taken_apart(result):
    got = result("df.age.min(), df.age.max(), df.region.value_counts()")
    assert got.values == {"value_1": 23, "value_2": 61}
    assert got.tables[0].columns == ["region", "count"]


def test_a_dataclass_gives_its_fields(result):
    code = (
        "from __future__ import annotations\nfrom dataclasses import dataclass\n"
        "@dataclass\nclass Range:\n    low: int\n    high: int\n"
    )
    assert result(code + "Range(1, 2)").values == {"low": 1, "high": 2}
    assert result(code + "def run(df):\n    return Range(1, 2)").values == {"low": 1, "high": 2}


@pytest.mark.parametrize(
    ("code", "value", "word"),
    [
        ("float('nan')", None, "NaN"),
        ("pd.NaT", None, "missing"),
        ("-np.inf", None, "-inf"),
        ("[1.0, np.inf]", [1.0, None], "1 infinite value"),
        ("pd.array([1, None])", [1, None], "1 undefined or missing value"),
        ("np.ma.array([1, 2], mask=[0, 1])", [1, None], "1 undefined or missing value"),
    ],
)
def test_what_json_cannot_hold_is_null_with_a_warning(result, code, value, word):
    got = result(code)
    assert got.values == {"value": value}
    assert word in got.warnings[0]


def test_scipy_results_are_named(result):
    test = result("from scipy import stats\nstats.ttest_1samp([1, 2, 3], 0)").values
    assert test == pytest.approx({"statistic": 12**0.5, "pvalue": 0.0741799, "df": 2})
    line = result("from scipy import stats\n{'fit': stats.linregress([1, 2, 3], [3, 5, 7.5])}").values
    assert line["fit.slope"] == pytest.approx(2.25)
    assert result("from scipy import stats\nstats.binomtest(3, 3)").values["pvalue"] == pytest.approx(0.25)
    table = result("from scipy import stats\nstats.chi2_contingency([[10, 10], [10, 10]])")
    assert table.values == {"statistic": 0, "pvalue": 1, "dof": 1}
    assert table.tables[0].name == "expected_freq"


def test_a_test_for_each_group_is_named_after_the_group(result):
    code = "from scipy import stats\ndf.groupby('smoker').age.apply(lambda ages: stats.ttest_1samp(ages, 0))"
    assert {"no.pvalue", "yes.pvalue"} <= set(result(code).values)


def test_a_statsmodels_fit_gives_its_statistics_and_coefficients(result, frame):
    got = result("import statsmodels.formula.api as smf\nsmf.ols('charges ~ age', df).fit()")
    assert got.values["r_squared"] == pytest.approx(frame.age.corr(frame.charges) ** 2)
    (table,) = got.tables
    assert table.columns == ["term", "coefficient", "std_error", "statistic", "p_value", "ci_low", "ci_high"]
    assert table.rows[1][:2] == ["age", pytest.approx(frame.age.cov(frame.charges) / frame.age.var())]


def test_tukeys_comparisons_name_their_groups(result):
    code = "from statsmodels.stats.multicomp import pairwise_tukeyhsd as hsd\nhsd(df.charges, df.region)"
    assert [row[:3] for row in result(code).tables[0].rows] == [
        ["east", "north", 250.0],
        ["east", "south", 500.0],
        ["north", "south", 250.0],
    ]


def test_a_fitted_estimator_gives_what_it_learnt(result):
    code = "from sklearn.linear_model import LinearRegression\nLinearRegression().fit([[0], [1]], [1, 3])"
    values = result(code).values
    assert (values["coef"], values["intercept"]) == (pytest.approx([2]), pytest.approx(1))


def test_a_kit_result_keeps_its_values_tables_and_summary(result, frame):
    from toolkiln import kit

    expected = kit.anova(frame, "charges", "region")
    got = result("kit.anova(df, 'charges', 'region')")
    assert got.values["p_value"] == expected.values["p_value"]
    assert [table.name for table in got.tables] == list(expected.tables)
    assert got.summary == expected.summary


@pytest.mark.parametrize(
    ("code", "summary"),
    [
        ("1 / 3", "The result is 0.333333."),
        ("1234567.891", "The result is 1234567.89."),
        ("1.5e-9", "The result is 1.5e-09."),
        ("{'mean': 41.0, 'top': 'a\\nb'}", "mean = 41, top = a b."),
        ("list(range(900))", "The result is [0, 1, 2, 3, 4, 5 and 894 more]."),
        ("df.groupby('smoker').age.min()", "age by smoker: no = 23, yes = 45."),
        ("df[['name', 'age', 'region']]", "A table of 6 rows (name, age, region)."),
        ("{}", "The result is empty."),
    ],
)
def test_the_summary_is_built_from_the_values(result, code, summary):
    assert result(code).summary == summary


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("Decimal('1.123456789012345678')", "1.123456789012345678"),
        ("Decimal('1e-400')", "0." + "0" * 399 + "1"),
        ("Decimal(1) / 3", 1 / 3),
        ("Decimal(0.1)", 0.1),
        ("Decimal(0)", 0.0),
        ("Fraction(1, 10**400)", "1E-400"),
        ("Fraction(10**400, 3)", "3.333333333333333333333333333E+399"),
        ("5e-324", 5e-324),
        ("1.7976931348623157e308", 1.7976931348623157e308),
        ("pd.Timedelta(1)", "0 days 00:00:00.000000001"),
        (
            "pd.Series(pd.to_datetime([1])).dt.tz_localize('Asia/Tokyo').array",
            ["1970-01-01T00:00:00.000000001+09:00"],
        ),
    ],
    ids=lambda given: str(given)[:40],
)
def test_no_digit_that_was_written_is_lost(result, code, expected):
    imports = "from decimal import Decimal\nfrom fractions import Fraction\n"
    assert result(imports + code).values == {"value": expected}


@pytest.mark.parametrize(
    ("code", "columns", "row"),
    [
        ("[{1: 'a', '1': 'b'}]", ["1", "1_2"], ["a", "b"]),
        ("df[['age', 'age']]", ["age", "age_2"], [23, 23]),
        ("pd.DataFrame({'c': [{1: 'a', '1': 'b'}]})", ["c"], [{"1": "a", "1_2": "b"}]),
        ("pd.DataFrame({'c': [[pd.Series({2024: 5})]]})", ["c"], [[{"2024": 5}]]),
        ("pd.DataFrame({'c': [[df.age[:2]]]})", ["c"], [[[23, 45]]]),
        ("pd.DataFrame({'c': [[df[['age']][:2]]]})", ["c"], [[{"age": [23, 45]}]]),
    ],
)
def test_a_table_loses_no_name_or_key(result, code, columns, row):
    (table,) = result(code).tables
    assert (table.columns, table.rows[0]) == (columns, row)


def test_results_under_one_key_are_all_kept(result):
    code = "from scipy import stats\npd.Series([stats.binomtest(3, 3), stats.binomtest(2, 2)], ['a', 'a'])"
    values = result(code).values
    assert (values["a.pvalue"], values["a.pvalue_2"]) == pytest.approx((0.25, 0.5))


def test_a_none_in_a_tuple_does_not_renumber_the_other_parts(result):
    assert result("None, 5, 7, df.age").values == {"value_2": 5, "value_3": 7}
