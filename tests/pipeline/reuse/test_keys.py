"""Stored tools are found by keys made of a question's tokens. These keys were computed by the release."""

import pytest

from toolkiln.pipeline.reuse.keys import question_keys
from toolkiln.tools.data import Column, Profile

TABLE = Profile(
    rows=50,
    columns=[
        Column(name="UnitPrice", type="number", missing=0),
        Column(name="city", type="text", missing=0, distinct=2, values=["New York", "York"]),
    ],
)
KEYS = {
    "Mean unit prices in new york over 1,200.50?": [
        'same1:[["df"],"mean unit prices in new york over 1,200.50",["unitprice"]]',
        'shape1:[["df"],"mean ⟨s⟩ in ⟨⟩ over ⟨⟩"]',
        'meaning1:[["df"],"MEAN ⟨s⟩ IN ⟨⟩ OVER ⟨⟩"]',
    ],
    "¿Top three 'York' cities since 2024-01-05…": [
        'same1:[["df"],"top three \\"York\\" cities since 2024-01-05",["city"]]',
        'shape1:[["df"],"top three ⟨⟩ ⟨s⟩ since ⟨⟩"]',
        'meaning1:[["df"],"top three ⟨⟩ ⟨s⟩ since ⟨⟩"]',
    ],
    "每个city的 1.500": [
        'same1:[["df"],"每 个 city 的 1.500",["city"]]',
        'shape1:[["df"],"每 个 ⟨⟩ 的 1.500"]',
        'meaning1:[["df"],"每 个 ⟨⟩ 的 1.500"]',
    ],
}


@pytest.mark.parametrize("question", KEYS)
def test_a_question_has_the_keys_that_were_stored_for_it(question):
    assert question_keys(question, [], {"df": TABLE})[:3] == KEYS[question]
