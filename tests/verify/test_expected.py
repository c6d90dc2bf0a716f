"""`expected` is compared with the answer, and not with whatever else the result holds."""

import math

import pytest

from tests.toolcode.tables import PEOPLE, profile_of
from toolkiln.tools.result import Result, Table
from toolkiln.verify.expected import expected_findings

PROFILES = {"df": profile_of(PEOPLE.assign(year=[2020, 2021, 2022, 2023] * 2, id=range(8)))}


def values(**named):
    return Result(values=named, rows_read=8)


def table(columns, *rows, total=None, **named):
    shown = Table(name="result", columns=columns.split(), rows=list(rows), total_rows=total or len(rows))
    return Result(values=named, tables=[shown], rows_read=8)


BY_REGION = table("region bmi", ["east", 23.45], ["north", 28.567], ["south", 27.5])
WITH_COUNTS = table("region mean count", ["east", 23.45, 2], ["north", 28.567, 3], ["south", 27.5, 3])
RANKED = table("region bmi", ["north", 28.567], ["south", 27.5], ["east", 23.45])
TOP = table("name age bmi", ["Ed", 61, 29.4], ["Cy", 52, 31.2])
CORRELATION = values(r=0.8123, p_value=0.0143, n=8, ci_low=0.25, significant=True, rows_dropped=0)
TEST = values(statistic=4.51, p_value=0.0431, dof=2, n=8, significant=True, method="ANOVA")
FIT = values(r_squared=0.61, statistic=9.4, p_value=0.022, intercept=17.3, slope=0.35, n=8)
ROW = table("index value", ["year", 2022], ["name", "Ed"], ["age", 61])

# The question, the result, what confirms it, and what the result holds without its clearly being the answer.
CASES = [
    ("Total age", values(total=70, n=7), [70, "70", {"total": 70}, {"sum": 70}, [70]], [7, {"n": 7}]),
    ("Total age", values(x=70, rows=7), [70], [7]),
    ("Total age", values(x=70, everyone=8), [70], [8]),
    ("Total age", values(answer=70, age=7), [70], [7]),
    ("Total age", values(a=70, b=7), [{"a": 70}, [70, 7]], [70, 7]),
    ("Average age", values(mean_age=41.75, max_age=61), [{"mean": 41.75}], [41.75, 61, [61]]),
    ("Mean age", values(mean_age=41.75, max_age=61), [41.75, 41.8], [61]),
    ("Mean age of smokers", values(m=45.67, smokers=3), [{"m": 45.67}], [3]),
    ("Mean and median age", values(mean=41.75, median=42.5), [[41.75, 42.5], {"median": 42.5}], [42.5]),
    ("How many are over 40?", values(count=4, percent=50.0, threshold=40), [{"count": 4}], [4, 50, 40]),
    ("How many are over 40?", values(count=4, threshold=40), [], [{"threshold": 40}]),
    ("How many are over 40?", values(n=4, total=8), [4, {"n": 4}], [8]),
    ("How many are over 40?", values(matching=4, n=8), [4], [8]),
    ("How many rows are over 40?", values(count=4, rows=7), [{"count": 4}], [4, 7]),
    ("How many are over 40?", values(total=7, n=4), [[7, 4]], [7, 4]),
    ("How many people are there?", values(count=8, columns=12), [[8, 12]], [8, 12]),
    ("How many columns are there?", values(count=8, columns=12), [{"columns": 12}], [8]),
    ("Share of smokers", values(share=0.375, smokers=3), [{"share": 0.375}, {"share": "37.5%"}], [0.375, 3]),
    ("Which region has the highest mean bmi?", values(region="north", mean=28.5), ["North"], [28.5]),
    ("Which year has the highest total age?", values(year=2022, total=100), [{"year": 2022}], [2022, 100]),
    ("Who has the highest age?", table("name age bmi", ["Ed", 61, 29.4]), ["Ed", {"name": "Ed"}], [29.4]),
    ("Highest age in north", values(region="north", max_age=52), [{"max_age": 52}], [52]),
    ("Which region has the highest mean bmi?", RANKED, [{"north": 28.57}], ["south", "north", "bmi"]),
    ("Rank each region by mean bmi", RANKED, [["north", "south", "east"]], [["east", "south", "north"]]),
    ("Rank each region by bmi", values(value=["north", "south", "east"]), [], [["east", "south", "north"]]),
    ("List the regions", values(value=["north", "south", "east"]), [["north", "south", "east"]], ["east"]),
    (
        "Mean bmi by region",
        BY_REGION,
        [
            {"north": 28.57, "south": 27.5, "east": 23.45},
            '{"north": 28.6}',
            {"bmi": {"south": 27.5}},
            [23.45, 28.57, 27.5],
            [["north", 28.57], ["east", 23.45], ["south", 27.5]],
            [{"region": name, "bmi": bmi} for name, bmi in BY_REGION.tables[0].rows],
        ],
        [27.5, "south", ["east", "north", "south"], [23.45, 27.5], {"bmi": 27.5}, {"other": 27.5}],
    ),
    (
        "Mean bmi by region",
        WITH_COUNTS,
        [{"north": 28.57}, {"north": {"mean": 28.57}}, [23.45, 28.57, 27.5]],
        [3, {"north": 3}, [2, 3, 3]],
    ),
    ("Count by year", table("year count", [2020, 2], [2021, 3]), [{2021: 3}, [2, 3]], [3, 2020]),
    ("Mean bmi by region", table("region bmi", ["a", 1.5], ["b", 2.5], groups=2), [[1.5, 2.5]], [2]),
    ("The 2 oldest people", TOP, [["Ed", "Cy"], ["Cy", "Ed"]], ["Ed", ["Ed"], 61]),
    ("List each age", table("age", [1], [2], total=300), [], [[1, 2]]),
    ("Correlation of age and bmi", CORRELATION, [0.81, {"p_value": 0.014}, True], [8, 0.25, 0]),
    ("Does bmi differ by region?", TEST, [0.043, 4.51, "yes"], [2, 8]),
    ("What is the p-value for bmi by region?", TEST, [0.043], [4.51]),
    ("What is the R-squared of bmi on age?", FIT, [0.61], [0.35, 9.4]),
    ("What is the intercept of the regression of bmi on age?", FIT, [17.3], [0.35, 9.4]),
    ("What is the slope of bmi by year?", FIT, [0.35], [0.61, 9.4]),
    ("Regression of bmi on age", FIT, [0.35, 0.022], [8]),
    ("What is the p-value of the correlation of age and bmi?", CORRELATION, [{"p_value": 0.014}], [0.81]),
    ("Difference in mean age of north from the rest", values(north_mean=45.5, difference=3.2), [], [45.5]),
    ("Who has the highest age?", ROW, ["Ed", {"name": "Ed"}], [2022, "name"]),
    ("Which year has the highest age?", ROW, [{"year": 2022}], [2022, 61]),
    ("Which id has the highest age?", table("index value", ["id", 5], ["age", 61]), [{"id": 5}], [5, 61]),
    ("Missing values in each column", table("index value", ["age", 3], ["bmi", 0]), [[3, 0]], [3, 0]),
]  # fmt: skip


def severities(question, result, expected):
    return [found.severity for found in expected_findings(result, expected, question, PROFILES)]


@pytest.mark.parametrize(("question", "result", "right", "by_chance"), CASES)
def test_only_the_answer_confirms(question, result, right, by_chance):
    assert [given for given in right if severities(question, result, given)] == []
    assert [given for given in by_chance if severities(question, result, given) != ["doubt"]] == []


@pytest.mark.parametrize("expected", [99.9, "west", {"north": 27.5}, [], {}])
def test_what_the_result_contradicts_is_an_error(expected):
    assert severities("Mean bmi by region", BY_REGION, expected) == ["error"]


@pytest.mark.parametrize(
    "number", [math.comb(500, 12), math.factorial(200), math.factorial(500)], ids=int.bit_length
)
def test_a_long_integer_matches_to_its_last_digit(number):
    result = values(value=number if number.bit_length() < 3000 else str(number))
    for form in (int, str):
        assert not severities("Ways", result, form(number))
        assert severities("Ways", result, form(number + 1)) == ["error"]


def test_an_integer_too_long_to_print_is_compared():
    result = values(value="1" + "0" * 5000)
    assert (severities("Ways", result, 10**5000), severities("Ways", result, 10**5000 + 1)) == ([], ["error"])
