import pytest

from toolkiln.question import read_question
from toolkiln.question.numbers import numbers_in
from toolkiln.question.things import unplaced_things
from toolkiln.tools.data import Column, Profile


def column(name, kind="number", values=()):
    return Column(name=name, type=kind, missing=0, distinct=len(values) or 50, values=list(values))


TABLE = Profile(
    rows=50,
    columns=[
        column("price"),
        column("UnitPrice"),
        column("count", "integer"),
        column("deck", "integer", [1, 2, 3]),
        column("city", "text", ["New York", "York", "Other"]),
        column("sex", "text", ["F", "M"]),
        column("销量"),
    ],
)


def read(question):
    return read_question(question, {"df": TABLE})


@pytest.mark.parametrize(
    ("question", "found"),
    [
        ("mean unit prices", [("UnitPrice", None)]),
        ("price in new york", [("price", None), ("city", "New York")]),
        ("count the other rows", []),
        ("Give the F statistic, or the F-value", []),
        ("Count those of sex F today", [("sex", None), ("sex", "F")]),
        ("sum of 'count'", [("count", None)]),
        ("rows on the third deck", [("deck", 3), ("deck", None)]),
        ("每个city的平均销量", [("city", None), ("销量", None)]),
        ("Give the answer as\n@mean_price[price]", []),
    ],
)
def test_mentions(question, found):
    assert [(mention.columns[0], mention.value) for mention in read(question).mentions] == found


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("over $1,200.50 and at most -3", [(1200.5, ">"), (-3, "<=")]),
        ("aged 18 or older", [(18, ">=")]),
        ("from 10-20", [(10, None), (20, None)]),
        ("top three, under 5k", [(3, None), (5000, "<")]),
        ("1. Round Q3 to 2 decimal places on 2024-01-05", []),
    ],
)
def test_numbers(text, found):
    assert [(number.value, number.comparison) for number in numbers_in(text)] == found


@pytest.mark.parametrize(
    ("question", "keys"),
    [
        ("Mean price. @mean_price[x], @n[y]", ["mean_price", "n"]),
        ("Mean and top price; return them as mean_price and top_price", ["mean_price", "top_price"]),
        ("Give a dict with keys 'low', 'high'", ["low", "high"]),
        ("Report the price as a percentage", []),
    ],
)
def test_names_asked_for(question, keys):
    assert read(question).keys == keys


@pytest.mark.parametrize(
    ("question", "chart"),
    [
        ("Distribution of price", True),
        ("画出销量的直方图", True),
        ("Does price have a normal distribution?", False),
    ],
)
def test_charts_asked_for(question, chart):
    assert read(question).wants_chart == chart


def test_things_that_no_column_accounts_for():
    assert unplaced_things(read("Median blood pressure by town")) == ["blood pressure"]
    assert unplaced_things(read("Median price for each kind of deck")) == []
    assert unplaced_things(read("Median price for each type of cabin")) == ["cabin"]


def test_a_name_is_found_with_its_words_turned_round():
    columns = [Column(name=name, type="text", missing=0) for name in ("Study", "StudyField", "birth_date")]
    reading = read_question(
        "Latest date of birth in each field of study", {"df": Profile(rows=9, columns=columns)}
    )
    assert [mention.columns for mention in reading.named] == [("birth_date",), ("StudyField",)]
    numbered = {"df": Profile(rows=9, columns=[Column(name="order_number", type="text", missing=0)])}
    assert not read_question("Number of orders", numbered).named


def test_the_rank_sum_test_is_not_the_signed_rank_test():
    assert read_question("Wilcoxon rank-sum test", {}).concepts == ["Mann-Whitney test"]
