import pytest

from tests.toolcode.tables import PEOPLE, PROFILES, profile_of
from toolkiln.toolcode.contract import needed_columns
from toolkiln.toolcode.signature import read_parameters
from toolkiln.toolcode.syntax import SourceError


def parameters(signature, body="return 1", profiles=PROFILES):
    return {item.name: item for item in read_parameters(f"def run({signature}):\n    {body}", profiles)}


def contract(body, used=(), profiles=PROFILES, signature="df"):
    code = f"def run({signature}):\n    {body}"
    found = needed_columns(code, read_parameters(code, profiles), profiles, used)
    return {
        column.name if column.table == "df" else f"{column.table}.{column.name}": column.type
        for column in found
    }


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("x: int = 3", {"type": "integer", "default": 3}),
        ("x=-1.5", {"type": "number", "default": -1.5}),
        ("x: int = 1.5", {"type": "number"}),
        ("x: bool", {"type": "boolean", "required": True}),
        ("x: str | None = None", {"type": "string", "nullable": True, "required": False}),
        ("x: 'Optional[float]' = 1", {"type": "number", "nullable": True}),
        ("*, x: tuple[int, ...] = (1, 2)", {"type": "array", "item_type": "integer", "default": [1, 2]}),
        ("x: Literal['a', 'b'] = 'a'", {"type": "string", "choices": ["a", "b"]}),
        ("x: pd.DataFrame", {"type": "table", "required": True}),
    ],
)
def test_types_come_from_annotations_and_defaults(written, expected):
    assert parameters(f"df, {written}")["x"].model_dump(include=set(expected)) == expected


def test_roles_come_from_use_and_descriptions_hold_no_data():
    found = parameters(
        'df, value="bmi", group="children", where="region", place="south", habit="yes", '
        'limit=40, title="age"',
        'rows = df[(df[where] == place) & (df["smoker"] == habit) & (df.age > limit)]; print(title)\n'
        "    return rows.groupby(group)[value].mean()",
    )

    assert [(item.role, item.needs) for item in found.values()] == [
        ("column", "number"), ("column", "any"), ("column", "any"), ("category", "any"), ("category", "any"),
        ("other", "any"), ("other", "any"),
    ]  # fmt: skip
    assert (found["place"].of_parameter, found["habit"].of_column) == ("where", "smoker")
    assert found["limit"].type == "number"
    for item in found.values():
        assert item.description and not {"bmi", "south", "smoker"} & set(item.description[:-1].split())


@pytest.mark.parametrize(
    ("code", "advice"),
    [
        ("def main(df): pass", "def run"),
        ("async def run(df): pass", "async"),
        ("def run(): pass", "first parameter"),
        ("def run(df, **more): pass", "kwargs"),
        ("def run(df, data_path='x'): pass", "taken"),
        ("def run(df, größe=1): pass", "ASCII"),
        ("def run(df, x=len('a')): pass", "default of `x`"),
        ("def run(df, x=1e999): pass", "finite"),
        ("def run(df):\n  return (", "line 2"),
        ("def run(df):\n  return " + "+".join(["1"] * 400), "nested"),
    ],
)
def test_a_bad_signature_says_what_to_write(code, advice):
    with pytest.raises(SourceError, match=advice):
        read_parameters(code, PROFILES)


def test_the_contract_lists_named_columns_with_the_types_their_use_needs():
    body = 'x = df[df.smoker == "yes"].groupby("children")["bmi"].mean(); '
    body += 'return x, df["name"].str.len(), df.age.nunique()'

    assert contract(body) == {
        "smoker": "text",
        "children": "any",
        "bmi": "number",
        "name": "text",
        "age": "any",
    }


def test_the_contract_reads_formulas_and_queries_but_not_their_values():
    body = "return ols('bmi ~ C(region)', df.query(\"`Total Charges` > @age and smoker == 'name'\"))"

    assert set(contract(body)) == {"bmi", "region", "Total Charges", "smoker"}


def test_the_contract_leaves_out_labels_created_columns_parameters_and_swept_columns():
    body = 'df["bmi"] = df[column] * 2; return {"name": df["bmi"].mean(), "all": df.describe()}'

    assert contract(body, PEOPLE.columns, signature='df, column="age"') == {}
    assert contract('df["bmi"] = df["bmi"] * 2; return df') == {"bmi": "number"}


def test_the_contract_knows_which_table_a_column_is_in():
    profiles = {**PROFILES, "rates": profile_of(PEOPLE[["region", "bmi"]])}
    found = contract('return rates["bmi"].sum() / df["age"].sum()', (), profiles, "df, rates: pd.DataFrame")

    assert found == {"rates.bmi": "number", "age": "number"}
