"""A comparison is only fair if a peer's right answer counts, in whatever form it comes."""

import pandas as pd
import pytest

from benchmarks.peer_scoring import peer_is_right
from benchmarks.peer_worker import plain
from toolkiln.cli.evaluation.questions import Question

BY_SHOP = pd.Series({"east": 1250.5, "west": 3.25}, name="sales").rename_axis("shop")
FIGURES = {"numbers": [1250.5, 3.25], "texts": ["east"]}
NAMED = {"answers": [("mean_sales", "3.25"), ("best_shop", "east")]}
LISTED = {"answer": "['east', 'west']", "type": "list[category]"}


@pytest.mark.parametrize(
    ("known", "right", "wrong"),
    [
        (FIGURES, BY_SHOP, BY_SHOP * 2),
        (FIGURES, BY_SHOP.reset_index(), BY_SHOP.head(1)),
        (FIGURES, "East sold 1,250.5 and west 3.25.", "East sold 1,250.5."),
        (NAMED, "@mean_sales[3.25] @best_shop[east]", "@mean_sales[3.25] @best_shop[west]"),
        (NAMED, {"mean": 3.2501, "shop": "East"}, {"mean": 3.2, "shop": "East"}),
        (LISTED, BY_SHOP.index.to_numpy(), ["east"]),
        (LISTED, "The shops are: east and west.", "The shops are: east, north and west."),
        ({"answer": "east", "type": "category"}, "The best shop is east.", "The best shop is west."),
        ({"answer": "True", "type": "boolean"}, "Yes, there is one.", "No, there is none."),
        ({"answer": "12", "type": "number"}, "There are 12 shops.", "There are 120 shops."),
    ],
)
def test_any_form_of_the_answer_counts(known, right, wrong):
    question = Question(id=1, file="", question="", **known)
    assert peer_is_right(question, plain(right), chart=False)
    assert not peer_is_right(question, plain(wrong), chart=False)


def test_a_chart_has_to_be_drawn():
    question = Question(id=1, file="", question="", plot=True)
    assert peer_is_right(question, "chart.png", chart=True)
    assert not peer_is_right(question, "chart.png", chart=False)
