"""What the server does for the result view. tests/clients/test_view.py drives the page itself."""

from tests.server.calls import APPS, answer, promote, refusal
from toolkiln.server.view import URI

MIME_TYPE = "text/html;profile=mcp-app"


async def test_every_tool_that_answers_names_the_view(connect, kiln):
    promote(kiln)
    async with connect() as client:
        tools = (await client.list_tools()).tools
        (page,) = (await client.read_resource(URI)).contents
    shown = {tool.name for tool in tools if (tool.meta or {}).get("ui") == {"resourceUri": URI}}
    assert shown >= {"generate_tool", "run_tool", "run_batch", "run_code", "get_job", "mean_of"}
    assert not shown & {"describe_data", "list_tools", "review_tool"}
    assert page.mime_type == MIME_TYPE
    assert page.text.startswith("<!doctype html>")
    assert "csp" not in page.meta["ui"]  # So its host allows it no address at all.


async def test_the_view_s_own_tool_is_listed_only_for_a_host_that_hides_it_from_its_model(connect):
    for mode in ("legacy", "auto"):
        async with connect(mode=mode) as plain, connect(mode=mode, extensions=APPS) as host:
            assert "review_in_view" not in [tool.name for tool in (await plain.list_tools()).tools]
            listed = {tool.name: tool for tool in (await host.list_tools()).tools}
        assert listed["review_in_view"].meta["ui"] == {"visibility": ["app"]}


async def test_an_old_view_cannot_judge_a_newer_version(connect, kiln):
    promote(kiln)
    promote(kiln, source="def run(df, column: str = 'age'):\n    return df[column].max()\n")
    async with connect(extensions=APPS) as client:
        refused = await refusal(client, "review_in_view", name="mean_of", version=1, verdict="right")
        assert "version 2 is now in service" in refused
        assert not kiln.get_tool("mean_of").review
        judged = await answer(client, "review_in_view", name="mean_of", version=2, verdict="right")
    assert judged["approved"]["via"] == "app"


async def test_integers_that_javascript_would_round_also_come_as_digits(connect):
    async with connect() as client:
        long = await client.call_tool("run_code", {"code": "{'a': [2**53 - 1, -2**53 - 1], 'b': 1e20}"})
        short = await client.call_tool("run_code", {"code": "{'a': 2**53 - 1, 'b': 1 / 3}"})
    assert long.meta["toolkiln/integers"] == [[["result", "values", "a", 1], "-9007199254740993"]]
    assert "toolkiln/integers" not in (short.meta or {})
