"""A question that builds on a tool."""

import json

import pytest

from tests.support.in_process import sandbox as sandbox
from toolkiln.errors import InputError
from toolkiln.question.follow_ups import with_other_values

NORTH = "What is the mean bmi in the north region?"
IN_NORTH = "SELECT avg(bmi) FROM df WHERE region = 'north'"
BY_SMOKER = "SELECT smoker, avg(bmi) FROM df WHERE region = 'north' GROUP BY 1 ORDER BY 1"


@pytest.mark.parametrize(
    ("earlier", "follow_up", "full"),
    [
        (NORTH, "Now only for the south", "What is the mean bmi in the south region?"),
        (NORTH, "and the east region?", "What is the mean bmi in the east region?"),
        (NORTH, "What about charges instead?", "What is the mean charges in the north region?"),
        ("Top 3 by charges", "and the top 5", "Top 5 by charges"),
        ("Top 3 with age over 40", "what about over 50?", "Top 3 with age over 50"),
        ("Mean bmi by region", "by smoker instead", "Mean bmi by smoker"),
        ("Mean bmi by region", "and by smoker", None),
        (NORTH, "and the south too", None),
        (NORTH, "without the south", None),
        (NORTH, "only for smoker yes", None),
        ("Mean bmi, not in the north", "only the south", None),
        ("What share of charges is in the north?", "now only for the south", None),
        ("Compare north and south", "and east", None),
        ("Top 3 with age over 40", "what about 50?", None),
        ("Top 3 by charges", "and in 2024", None),
        ("Count those who joined after 2020", "and in 2024", None),
        (NORTH, "again, please", None),
        ("Count those who joined from 2020", "and in 2024", None),
        ("Count those who joined in 2020", "and from 2024", None),
        ("Count those who joined from 2020", "and from 2024", "Count those who joined from 2024"),
        ("Count charges over 3 million", "what about 500?", None),
        ("Mean bmi, ignoring north", "and south", None),
    ],
)
def test_a_value_is_replaced_only_where_nothing_else_can_be_meant(kiln, people, earlier, follow_up, full):
    assert with_other_values(earlier, follow_up, {"df": kiln.describe(people)}) == full


def test_another_value_writes_no_code(kiln, ollama, people):
    name = kiln.generate(NORTH, people, code=IN_NORTH).tool.name
    reply = kiln.generate("Now only for the east", people, follow_up=name)
    assert (reply.status, reply.tool.name, reply.arguments["region"]) == ("reused", name, "east")
    assert list(reply.result.values.values()) == [pytest.approx(26.55)]
    assert (reply.question, ollama.code_requests) == (NORTH.replace("north", "east"), [])


def test_the_new_tool_stands_alone_under_its_full_question(kiln, ollama, people):
    kiln.generate(NORTH, people, code=IN_NORTH, name="north")
    kiln.generate("What is the highest age?", people, code="SELECT max(age) FROM df", name="oldest")
    ollama.script(IN_NORTH, BY_SMOKER)
    reply = kiln.generate("And by smoker", people, follow_up="north")
    first, repair, *witnesses = (json.dumps(request["messages"]) for request in ollama.code_requests)
    assert "avg(bmi)" in first and "may ignore the follow-up" in repair
    assert witnesses and not any("avg(bmi)" in prompt for prompt in witnesses)
    assert kiln.inspect(reply.tool.name).question == reply.question == f"{NORTH} Follow-up: And by smoker"

    assert kiln.generate("and by smoker?", people, follow_up="north").status == "reused"
    kiln.retire("north")
    assert kiln.run(reply.tool.name, people).result.tables[0].rows[1] == ["yes", 31.2]
    ollama.script("SELECT smoker, max(age) FROM df GROUP BY 1 ORDER BY 1")
    assert kiln.generate("And by smoker", people, follow_up="oldest").status == "promoted"
    kiln.review("oldest", "wrong")
    with pytest.raises(InputError, match="judged wrong"):
        kiln.generate("As a chart", people, follow_up="oldest")


def test_a_models_second_return_is_not_passed_over(kiln, ollama, people):
    median = "    return df['bmi'].median()\n"
    ollama.script("def run(df):\n    return df['bmi'].mean()\n" + median, "def run(df):\n" + median)
    assert list(kiln.generate("What is the median bmi?", people).result.values.values()) == [26.65]
