import pytest

from toolkiln.question.linking import link_question
from toolkiln.tools.data import Column, Profile


def column(name, kind="number", values=()):
    return Column(name=name, type=kind, missing=0, distinct=len(values) or 50, values=list(values))


TABLE = Profile(
    rows=50,
    columns=[
        column("price"),
        column("UnitPrice"),
        column("count", "integer"),
        column("birth_date", "date"),
        column("city", "text", ["New York", "York", "Other"]),
        column("sex", "text", ["F", "M"]),
        column("销量"),
    ],
)


def link(question, **tables):
    return link_question(question, {"df": TABLE, **tables})


@pytest.mark.parametrize(
    ("question", "columns", "cells"),
    [
        ("mean unit prices", ["UnitPrice"], []),
        ("price in new york", ["price"], [("city", "New York")]),
        ("count the other rows", [], []),
        ("Other than that, count the rows", [], []),
        ("Count those of sex F today", ["sex"], [("sex", "F")]),
        ("sum of 'count'", ["count"], []),
        ("每个city的平均销量", ["city", "销量"], []),
    ],
)
def test_mentions(question, columns, cells):
    linked = link(question)
    assert (linked.named_columns, linked.named_cells) == (columns, cells)


def test_relevance_is_the_share_of_a_name_that_the_question_has():
    assert link("Latest date of birth, in units").relevance() == {"birth_date": 1, "UnitPrice": 0.5}


def test_a_column_is_unnamed_unless_its_words_or_a_cell_are_in_the_question_or_it_joins_tables():
    used = ["birth_date", "city", "sex", "UnitPrice"]
    assert link("Date of birth in York").unnamed(used) == ["sex", "UnitPrice"]
    other = Profile(rows=2, columns=[column("sex", "text")])
    assert link("Date of birth in York", other=other).unnamed(used) == ["UnitPrice"]
