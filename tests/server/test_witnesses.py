"""A client that brings its own solutions, in SQL and pandas."""

import json

import pytest

from tests.server.calls import answer, refusal, the_value
from tests.support.in_process import sandbox as sandbox
from tests.test_docs import blocks

(NORTH,) = map(json.loads, blocks("docs/mcp.md", "json"))
MEAN_BMI = "def run(df):\n    return df['bmi'].mean()"
IN_NORTH, IN_SOUTH = 109.6 / 4, 103.1 / 4


@pytest.fixture
def asked(people):
    return NORTH | {"wait_seconds": 120}


def heard(language, agreed):
    return [{"kind": "solution", "language": language, "by": "caller", "agreed": agreed}]


async def test_sql_is_confirmed_by_pandas_with_no_model_and_then_takes_an_argument(connect, ollama, asked):
    ollama.stop()
    async with connect() as client:
        result = await client.call_tool("generate_tool", asked)
        made = result.structured_content
        assert (made["verification"], made["witnesses"]) == ("confirmed", heard("pandas", True))
        assert the_value(made) == pytest.approx(IN_NORTH)
        assert "Verification: **confirmed**" in result.content[0].text
        inspected = await client.call_tool("inspect_tool", {"name": made["tool"]["name"]})
        assert "a pandas solution by the caller agreed" in inspected.content[0].text
        (parameter,) = (name for name, value in made["arguments"].items() if value == "north")
        south = await answer(client, "run_tool", **made["run_again"] | {"arguments": {parameter: "south"}})
    assert the_value(south) == pytest.approx(IN_SOUTH)


async def test_a_check_that_disagrees_is_shown_with_its_answer(connect, ollama, asked):
    async with connect() as client:
        result = await client.call_tool("generate_tool", asked | {"check": MEAN_BMI})
    made, text = result.structured_content, result.content[0].text
    assert (made["verification"], made["witnesses"]) == ("unconfirmed", heard("pandas", False))
    assert the_value(made) == pytest.approx(IN_NORTH)
    assert "26.57" in made["alternatives"][0]["summary"]
    assert "26.57" in text and "did not agree" in text
    assert ollama.requests == []


@pytest.mark.parametrize(
    ("check", "why"),
    [
        (NORTH["code"], "copy"),
        ("SELECT avg(bmy) FROM df WHERE region = 'north'", "bmy"),
        (NORTH["check"] + "\n#" * 60_000, "the limit is 100,000"),
    ],
    ids=["a copy", "a fault", "too long"],
)
async def test_a_check_that_is_no_witness_earns_nothing_and_the_text_says_why(connect, asked, check, why):
    async with connect() as client:
        result = await client.call_tool("generate_tool", asked | {"check": check})
    assert result.structured_content["verification"] == "unconfirmed"
    assert not any(witness["agreed"] for witness in result.structured_content["witnesses"])
    assert why in result.content[0].text


async def test_a_check_alone_is_heard_on_the_models_solution_and_not_bypassed_by_reuse(
    connect, ollama, asked
):
    ollama.script(NORTH["check"])
    question = {name: asked[name] for name in ("query", "data_path", "wait_seconds")}
    async with connect() as client:
        await answer(client, "generate_tool", **asked)
        assert (await answer(client, "generate_tool", **question))["status"] == "reused"
        made = await answer(client, "generate_tool", **question, check=NORTH["code"])
    assert (made["status"], made["verification"]) == ("promoted", "confirmed")
    assert heard("sql", True)[0] in made["witnesses"] and ollama.code_requests


async def test_the_expected_answer_is_a_witness_with_no_language(connect, asked):
    async with connect() as client:
        made = await answer(client, "generate_tool", **asked | {"check": None, "expected": IN_NORTH})
    assert made["witnesses"] == [{"kind": "expected", "by": "caller", "agreed": True}]


async def test_a_blank_check_is_refused_before_a_job_starts(connect, asked, workers):
    async with connect() as client:
        assert "`check` is empty" in await refusal(client, "generate_tool", **asked | {"check": " \n"})
    assert not workers.started


async def test_run_code_takes_a_select(connect, people):
    code = "SELECT smoker, count(*) AS people FROM df GROUP BY smoker ORDER BY smoker"
    async with connect() as client:
        reply = await answer(client, "run_code", code=code, data_path=str(people))
    (table,) = reply["result"]["tables"]
    assert (table["columns"], table["rows"]) == (["smoker", "people"], [["no", 8], ["yes", 4]])
