import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolkiln.errors import InputError
from toolkiln.running.arguments import check_arguments
from toolkiln.tools.data import Column, Profile
from toolkiln.tools.tool import Candidate, NeededColumn, Parameter


def column(name, kind, *values):
    return Column(name=name, type=kind, missing=0, distinct=len(values) or 500, values=list(values))


COLUMNS = [
    column("age", "integer"),
    column("bmi", "number"),
    column("charges", "number"),
    column("region", "text", "north", "south", "east, far"),
    column("class", "integer", 1, 2, 3),
    column("zip", "text", "007", "12"),
    column("member", "boolean", True, False),
    column("name", "text"),
]
TOOL = Candidate(
    name="tool",
    description="",
    source="",
    question="",
    contract=[NeededColumn(name="age", type="number")],
    parameters=[
        Parameter(name="wanted", type="string", default="north", role="category", of_parameter="group"),
        Parameter(name="value", type="string", default="bmi", role="column", needs="number"),
        Parameter(name="group", type="string", default="region", role="column"),
        Parameter(name="limit", type="number", default=40),
        Parameter(name="top", type="integer", default=3, nullable=True),
        Parameter(name="ascending", type="boolean", default=False),
        Parameter(name="method", type="string", default="pearson", choices=["pearson", "spearman"]),
        Parameter(name="label", type="string", default=""),
        Parameter(name="extra", type="array", item_type="string", default=[], role="column"),
        Parameter(name="regions", type="array", default=[], role="category", of_column="region"),
        Parameter(name="prices", type="table", nullable=True),
    ],
)


def check(arguments=None, tool=TOOL, tables=(), **replaced):
    profile = Profile(rows=500, columns=[replaced.get(c.name, c) for c in COLUMNS])
    return check_arguments(tool, arguments, dict.fromkeys(["df", *tables], profile))


def refusal(*arguments, **options):
    with pytest.raises(InputError, match="tool was not run") as raised:
        check(*arguments, **options)
    return str(raised.value)


@pytest.mark.parametrize(
    ("name", "given", "taken"),
    [
        ("limit", "40", 40),
        ("limit", " -1.5e2 ", -150.0),
        ("limit", "9007199254740993", 9007199254740993),
        ("top", "5", 5),
        ("top", 5.0, 5),
        ("top", "9007199254740993.0", 9007199254740993),
        ("top", None, None),
        ("top", "null", None),
        ("ascending", "False", False),
        ("label", 2024, "2024"),
        ("label", "007", "007"),
        ("label", datetime.date(2024, 1, 2), "2024-01-02"),
        ("extra", "age, bmi", ["age", "bmi"]),
        ("extra", '["age"]', ["age"]),
        ("extra", ("age",), ["age"]),
        ("regions", "east, far", ["east, far"]),
    ],
)
def test_a_value_is_converted_where_nothing_is_lost(name, given, taken):
    assert repr(check({name: given}).values) == repr({name: taken})


@pytest.mark.parametrize(
    ("name", "given"),
    [
        *[
            ("limit", v)
            for v in ("forty", "1,000", "nan", "1e999", "1e-999", "1_0", True, None, [1], float("inf"))
        ],
        *[("top", v) for v in (2.5, "2.5", "2.0000000000000000001", True)],
        *[("ascending", v) for v in ("maybe", 2, "")],
        *[("label", v) for v in (1.10, True, {})],
        *[("extra", v) for v in ("[age", {"a": 1}, [None])],
    ],
)
def test_a_value_that_would_change_is_refused(name, given):
    assert f"'{name}' must be" in refusal({name: given})


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"limt": 1}, "no parameter 'limt'. Did you mean 'limit'?"),
        ({"value": "Charges"}, "does not have. Did you mean 'charges'?"),
        ({"extra": ["age", "chargs"]}, "Did you mean 'charges'?"),
        ({"value": "region"}, "must hold numbers but holds text, such as 'north'"),
        ({"method": "Spearmann"}, "Did you mean 'spearman'?"),
        ({"wanted": "South "}, "Did you mean 'south'?"),
        ({"wanted": "n"}, "Did you mean 'north'?"),
        ({"wanted": "' or 1 == 1"}, "Its values are 'north', 'south'"),
        ({"regions": ["north", "soth"]}, "Did you mean 'south'?"),
        ({"group": "class", "wanted": 4}, "The nearest is 3."),
        ({"group": "class"}, "'north', which the column 'class' does not hold"),
        ({"prices": "a.csv"}, "give its path in `tables`"),
    ],
)
def test_a_wrong_argument_gets_the_nearest_valid_choice(arguments, said):
    assert said in refusal(arguments)


def test_problems_are_reported_together():
    assert refusal({"limit": "x", "top": "y"}).count("must be") == 2


@pytest.mark.parametrize(
    ("group", "given", "taken"),
    [("class", "2", 2), ("zip", 12, "12"), ("zip", "007", "007"), ("member", "true", True)],
)
def test_a_category_takes_the_type_of_its_column(group, given, taken):
    assert repr(check({"wanted": given, "group": group}).values["wanted"]) == repr(taken)


def test_a_column_with_too_many_values_to_list_refuses_none():
    assert check({"group": "name", "wanted": "Zed"}).warnings == []


@pytest.mark.parametrize("arguments", [None, {"wanted": "north", "group": "region"}])
def test_a_default_category_that_a_later_file_lacks_is_a_warning(arguments):
    (warning,) = check(arguments, region=column("region", "text", "North", "South")).warnings
    assert "'north'" in warning and "Did you mean 'North'?" in warning


@pytest.mark.parametrize("renamed", ["Age", " age", "Age (years)", "patientAge", "ages"])
def test_a_renamed_column_is_named_with_its_likely_replacement(renamed):
    said = refusal(age=column(renamed, "number"))
    assert f"the column 'age', which the file does not have. Did you mean {renamed!r}?" in said


def test_the_only_spare_column_of_the_right_type_is_the_likely_replacement():
    tool = TOOL.model_copy(update={"parameters": TOOL.parameters[1:2]})
    columns = [column("age", "integer"), column("mass index", "number"), column("name", "text")]
    with pytest.raises(
        InputError, match=r"defaults to the column 'bmi'.*Did you mean 'mass index'.*Set 'value'"
    ):
        check_arguments(tool, None, {"df": Profile(rows=9, columns=columns)})


def test_integers_and_floats_are_one_type_but_text_is_not():
    assert check(age=column("age", "number")).values == {}
    assert "'age', which must hold numbers but holds text, such as 'n/a'." in refusal(
        age=column("age", "text", "31", "n/a")
    )
    assert "is empty in this file" in refusal(age=Column(name="age", type="text", missing=500))


def test_required_arguments_and_tables_are_asked_for():
    parameters = [
        Parameter(name="n", type="integer", required=True),
        Parameter(name="prices", type="table", required=True),
    ]
    tool = TOOL.model_copy(update={"parameters": parameters})
    said = refusal(tool=tool, tables=["price"])
    assert "argument 'n'" in said and "needs the table 'prices'" in said and "Did you mean 'prices'?" in said
    assert check('{"n": "2"}', tool, ["prices"]).values == {"n": 2}


@pytest.mark.parametrize(
    "arguments", ["{", "[1]", "[" * 9999, {"label": object()}, {"label": "\ud800"}, {"label": "x" * 2**20}]
)
def test_arguments_that_are_no_json_object_are_refused(arguments):
    with pytest.raises(InputError, match="arguments"):
        check(arguments)


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text()
    | st.sampled_from(["age", "class", "1"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=4,
)


@given(st.dictionaries(st.sampled_from([p.name for p in TOOL.parameters]), JSON, max_size=2))
def test_any_arguments_are_refused_or_settle_in_one_pass(arguments):
    try:
        values = check(arguments).values
    except InputError as error:
        assert len(str(error)) < 3000
    else:
        assert check(values).values == values


def test_a_needed_table_given_as_an_argument_is_told_where_it_goes_once():
    tool = TOOL.model_copy(update={"parameters": [Parameter(name="prices", type="table", required=True)]})
    assert refusal({"prices": "a.csv"}, tool=tool).count("give its path in `tables`") == 1
    assert "It needs the table 'prices'" in refusal(tool=tool)
