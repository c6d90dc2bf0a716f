"""The sizes that a client's context pays for, through a real server."""

import json
import re

import pytest

from tests.server.calls import APPS, promote
from tests.support.in_process import sandbox as sandbox
from toolkiln.registry.names import BUILT_IN
from toolkiln.server.tool_list import BUILT_IN_TOOLS
from toolkiln.tools.data import ReadOptions

ASKED = {"query": "What is the mean bmi in the north region?", "wait_seconds": 120}
CODE = "SELECT avg(bmi) AS mean_bmi FROM df WHERE region = 'north'"
CHECK = "def run(df):\n    return df.groupby('region')['bmi'].mean()['north']"


def size(value):
    return len(json.dumps(value, separators=(",", ":")))


async def text_of(client, tool, /, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content[0].text
    return result.content[0].text


@pytest.fixture
def far(people, tmp_path):
    path = tmp_path / ("a folder with a long name " * 4).strip() / "people.csv"
    path.parent.mkdir()
    path.write_bytes(people.read_bytes())
    return str(path)


async def test_the_tool_list_is_small_and_has_every_argument(connect, kiln):
    promote(kiln)
    async with connect(extensions=APPS) as client:  # A host of the view is offered one more.
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
    listed = [
        {"name": name, "description": tools[name].description, "inputSchema": tools[name].input_schema}
        for name in BUILT_IN
    ]
    assert size(listed) <= 10_000
    for entry in BUILT_IN_TOOLS:
        properties = tools[entry.name].input_schema["properties"]
        assert properties.keys() == entry.arguments.model_fields.keys()
        assert all({"type", "anyOf"} & part.keys() for part in properties.values())
    options = tools["describe_data"].input_schema["properties"]["read_options"]["properties"]
    assert options.keys() == ReadOptions.model_fields.keys()
    assert options["header_rows"]["maximum"] == 20 and all(part["description"] for part in options.values())
    assert size(tools["mean_of"].model_dump(by_alias=True, exclude_none=True)) < 700


async def test_what_the_schemas_leave_out_is_said_where_it_is_needed(connect, people):
    async with connect() as client:
        assert "kaplan_meier" in await text_of(client, "describe_data", data_path=str(people))
        refused = await client.call_tool("run_tool", {"name": "a", "version": 0})
        for word in (
            "`check`",
            "follow_up",
            "`where`",
            "save_as",
            "combine_tools",
            "define_terms",
            "review_tool",
        ):
            assert word in client.instructions
    assert "Default: the one in service" in refused.content[0].text


@pytest.mark.parametrize("author", ["caller", "model"])
async def test_one_number_takes_500_characters_and_can_be_run_again(connect, ollama, people, far, author):
    ollama.script(CODE, CHECK)
    own = {"code": CODE, "check": CHECK} if author == "caller" else {}
    async with connect() as client:
        made = await text_of(client, "generate_tool", **ASKED, data_path=far, **own)
        reused = await text_of(client, "generate_tool", **ASKED, data_path=str(people))
        again = json.loads(re.search(r"`run_tool` with the same `data_path` and `(.*)`", made)[1])
        again["arguments"] = {
            name: value.replace("north", "south") for name, value in again["arguments"].items()
        }
        ran = await text_of(client, "run_tool", **again, data_path=far)
        once = await text_of(client, "run_code", code=CODE, data_path=far)
        inspected = await text_of(client, "inspect_tool", name=again["name"])
    for text in (made, reused, ran, once):
        assert len(text) <= 500 and "Steps: Read 12 rows" in text, text
    assert "Saved" in made and "Reused" in reused and "south" in ran
    assert "**confirmed**." in made and "another file" in reused and "other arguments" in ran
    assert all(part in inspected and part not in made for part in ("def run(", "Checks passed", far))


async def test_a_text_only_client_gets_all_of_a_table_in_pages_of_3000_characters(
    connect, far, home, share_results
):
    share_results(home)
    call = {"code": "pd.DataFrame({'n': range(230, 0, -1), 'text': 'word ' * 12})", "data_path": far}
    seen = []
    async with connect() as client:
        while call:
            text = await text_of(client, "run_code", **call)
            assert len(text) <= 3000
            seen += map(int, re.findall(r"^\| (\d+) \|", text, re.MULTILINE))
            rest = re.search(r"For the rest, call `run_code` with `(.*?)`", text)
            call = rest and json.loads(rest[1])
    assert seen == list(range(230, 0, -1))


async def test_reply_rows_limits_the_text_and_not_the_structured_reply(connect, people):
    async with connect({"server.reply_rows": 3}) as client:
        result = await client.call_tool("run_code", {"code": "df", "data_path": str(people)})
    assert "12 rows (the first 3 shown)" in result.content[0].text
    assert len(result.structured_content["result"]["tables"][0]["rows"]) == 12
