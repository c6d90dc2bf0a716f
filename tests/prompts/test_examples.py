import pytest

from toolkiln.prompts.examples import example_tables, find_examples, load_examples
from toolkiln.question.linking import link_question
from toolkiln.tools.data import Column, Profile

SALES = {"df": Profile(rows=9, columns=example_tables()["sales"])}


def first_and_second(question, profiles=SALES):
    linked = link_question(question, profiles)
    first = find_examples(linked, 3)
    return first, find_examples(linked, 2, [example.id for example in first])


@pytest.mark.parametrize(
    ("question", "topic"),
    [
        ("Do units differ by store? Use Kruskal-Wallis.", "kruskal"),
        ("Run a one-way ANOVA of price by store, with Tukey HSD post-hoc comparisons.", "anova-posthoc"),
        ("I would like a histogram of units", "histogram"),
        ("Pie chart of channel", "pie-chart"),
    ],
)
def test_each_solution_gets_its_own_example_of_the_method(question, topic):
    first, second = first_and_second(question)
    assert first[-1].topic == second[-1].topic == topic
    assert not {example.id for example in first} & {example.id for example in second}


def test_every_topic_has_an_example_for_the_second_solution():
    topics = [example.topic for example in load_examples()]
    assert [topic for topic in topics if topics.count(topic) < 2] == []


def test_the_names_and_cells_of_the_table_do_not_decide():
    def found(number, category, cell):
        columns = [
            Column(name=number, type="number", missing=0),
            Column(name=category, type="text", missing=0, values=[cell]),
        ]
        profiles = {"df": Profile(rows=9, columns=columns)}
        return first_and_second(f"Median {number} where {category} is {cell}", profiles)

    assert found("kurtosis", "plot", "Tukey") == found("mass", "owner", "Olga")


@pytest.mark.parametrize("question", ["Draw the mean price by store", "Chart total units for each channel"])
def test_a_kind_of_chart_that_was_not_named_is_not_the_closest(question):
    closest = first_and_second(question)[0][-1]
    assert "kit.bar_chart" in closest.code


def test_a_join_is_shown_only_with_further_tables():
    shops = Profile(rows=3, columns=example_tables()["shops"])
    assert first_and_second("Total units by manager", {**SALES, "shops": shops})[0][-1].joins
    assert not any(example.joins for example in first_and_second("Total units by manager")[0])


def test_a_question_that_shares_no_word_still_gets_examples():
    assert len(first_and_second("Сколько строк?")[1]) == 2
