import asyncio
import base64
import json
import re

import jsonschema
import pytest

from tests.server.calls import CHART, MEAN_AGE, answer, promote, refusal, the_value
from toolkiln.registry import names

BUILT_IN = names.BUILT_IN - {"review_in_view"}  # Only hosts of the view are offered that one.


async def test_the_tool_list_suits_strict_clients(connect, kiln):
    promote(kiln)
    async with connect() as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
    assert set(tools) == BUILT_IN | {"mean_of"}
    for tool in tools.values():
        assert tool.title and tool.annotations.open_world_hint is False
        assert 10 < len(tool.description) < 2000
        for schema in (tool.input_schema, tool.output_schema):
            jsonschema.Draft202012Validator.check_schema(schema)
            assert schema["type"] == "object"
            assert not {"oneOf", "anyOf", "allOf", "$schema"} & set(schema)
            assert "$ref" not in json.dumps(schema)
            assert all(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", key) for key in schema["properties"])
    generate = tools["generate_tool"].input_schema
    assert generate["required"] == ["query"]
    assert {name: part.get("default") for name, part in generate["properties"].items()} == {
        **dict.fromkeys(["query", "data_path", "name", "description", "code", "check", "expected"]),
        **dict.fromkeys(["follow_up", "read_options", "tables", "data"]),
        "reuse": True,
        "wait_seconds": 20,
    }


async def test_a_tool_runs_by_its_own_name_and_through_run_tool(connect, kiln, people):
    promote(kiln)
    async with connect() as client:
        direct = await answer(client, "mean_of", data_path=str(people))
        assert direct["status"] == "ok"
        assert the_value(direct) == pytest.approx(MEAN_AGE)
        assert await answer(client, "run_tool", **direct["run_again"]) == direct
        as_strings = await answer(
            client,
            "run_tool",
            name="mean_of",
            data_path=str(people),
            arguments='{"column": "bmi"}',
            read_options='{"delimiter": ","}',
            tables="",
            version=None,
        )
        assert the_value(as_strings) == pytest.approx(318.9 / 12)


async def test_bad_calls_name_their_cause_and_the_server_goes_on(connect, kiln, people, tmp_path):
    promote(kiln)
    (tmp_path / "empty.csv").touch()
    (tmp_path / "photo.csv").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(range(256)))
    path = str(people)
    async with connect() as client:
        for tool, arguments, cause in [
            ("describe_data", {"data_path": str(tmp_path / "peple.csv")}, "not found.*people.csv"),
            ("describe_data", {"data_path": str(tmp_path / "empty.csv")}, "is empty"),
            ("describe_data", {"data_path": str(tmp_path / "photo.csv")}, "photo.csv"),
            ("describe_data", {}, "'data_path'.*is missing"),
            ("describe_data", {"datapath": path}, "Did you mean 'data_path'"),
            ("describe_data", {"data_path": path, "read_options": "{"}, "not valid JSON"),
            ("run_tool", {"name": "mean_off", "data_path": path}, "Did you mean 'mean_of'"),
            ("run_tool", {"name": "mean_of", "data_path": path, "column": "bmi"}, "inside `arguments`"),
            ("run_tool", {"name": "mean_of", "data_path": path, "arguments": [1]}, "'arguments'.*not valid"),
            ("run_tool", {"name": "mean_of", "data_path": path, "version": 7}, "no version 7"),
            ("mean_of", {"data_path": path, "column": "agee"}, "age"),
            ("mean_of", {"data_path": path, "colum": "bmi"}, "column"),
            ("mean_off", {}, "Did you mean 'mean_of'"),
            ("list_tool", {}, "Did you mean 'list_tools'"),
            ("get_job", {"job_id": "nope"}, "no job 'nope'"),
            ("get_job", {"job_id": "nope", "wait_seconds": -1}, "wait_seconds"),
            ("cancel_job", {"job_id": "../x"}, "no job"),
            ("run_code", {"code": "1 / 0"}, "ZeroDivisionError"),
        ]:
            assert re.search(cause, await refusal(client, tool, **arguments), re.DOTALL), (tool, arguments)
        assert (await answer(client, "describe_data", data_path=path))["rows"] == 12


async def test_describe_data_and_run_code_say_it_all_in_text(connect, people):
    async with connect() as client:
        described = await client.call_tool("describe_data", {"data_path": str(people)})
        ran = await client.call_tool(
            "run_code", {"code": "print('hi')\ndf.age.max()", "data_path": str(people)}
        )
    age = described.structured_content["columns"][1]
    assert (age["name"], age["type"], age["missing"]) == ("age", "integer", 0)
    assert "12 rows" in described.content[0].text
    assert "north" in described.content[0].text
    assert the_value(ran.structured_content) == 64
    assert "64" in ran.content[0].text
    assert "hi" in ran.content[0].text


async def test_infinity_and_a_very_wide_table_can_be_described(connect, tmp_path):
    path = tmp_path / "wide.csv"
    path.write_text(
        ",".join(f"c{n}" for n in range(300)) + "\n" + "inf," * 299 + "1\n" + "2," * 299 + "-inf\n"
    )
    async with connect() as client:
        assert len((await answer(client, "describe_data", data_path=str(path)))["columns"]) == 300


async def test_the_protocol_list_is_capped_while_all_tools_are_found_and_run(connect, kiln, people):
    names = {promote(kiln, f"mean_{number}").name for number in range(5)}
    async with connect({"server.max_listed_tools": 2}) as client:
        listed = {tool.name for tool in (await client.list_tools()).tools} - BUILT_IN
        assert len(listed) == 2
        assert "mean_4" in listed
        assert (await answer(client, min(names - listed), data_path=str(people)))["status"] == "ok"
        first = await answer(client, "list_tools", limit=3)
        rest = await answer(client, "list_tools", limit=3, offset=first["next_offset"])
    assert first["total"] == 5
    assert "next_offset" not in rest
    assert sorted(tool["name"] for tool in first["tools"] + rest["tools"]) == sorted(names)


async def test_inspect_retire_and_roll_back(connect, kiln, people):
    promote(kiln)
    promote(kiln, source="def run(df):\n    return df['age'].max()\n")
    async with connect() as client:
        inspected = await answer(client, "inspect_tool", name="mean_of")
        assert ".max()" in inspected["source"]
        assert [version["version"] for version in inspected["versions"]] == [1, 2]
        assert (await answer(client, "rollback_tool", name="mean_of"))["tool"]["version"] == 1
        assert the_value(await answer(client, "mean_of", data_path=str(people))) == pytest.approx(MEAN_AGE)
        await answer(client, "retire_tool", name="mean_of")
        assert "retired" in await refusal(client, "mean_of", data_path=str(people))
        assert (await answer(client, "list_tools"))["total"] == 0
        assert (await answer(client, "inspect_tool", name="mean_of"))["retired"]


async def test_handshake_clients_hear_of_another_process_s_tool(connect, kiln):
    heard = asyncio.Event()

    async def listen(message):
        if getattr(message, "method", "") == "notifications/tools/list_changed":
            heard.set()

    async with connect(mode="legacy", message_handler=listen) as client:
        promote(kiln)
        await asyncio.wait_for(heard.wait(), 30)
        assert "mean_of" in [tool.name for tool in (await client.list_tools()).tools]


async def test_subscribed_clients_hear_of_another_process_s_tool(connect, kiln):
    async with connect() as client, client.listen(tools_list_changed=True) as changes:
        promote(kiln)
        await asyncio.wait_for(anext(aiter(changes)), 30)
        assert "mean_of" in [tool.name for tool in (await client.list_tools()).tools]


async def test_a_chart_comes_as_an_image_and_a_resource_unless_the_client_is_text_only(connect, kiln, people):
    promote(kiln, "bars", CHART)
    async with connect() as client:
        result = await client.call_tool("bars", {"data_path": str(people)})
        (uri,) = result.structured_content["resources"]
        assert uri in [str(resource.uri) for resource in (await client.list_resources()).resources]
        assert (await client.read_resource(uri)).contents[0].blob == result.content[1].data
        assert "bar_chart" in (await client.read_resource("toolkiln://tools/bars/source")).contents[0].text
    assert base64.b64decode(result.content[1].data).startswith(b"\x89PNG")
    async with connect({"server.images": False}) as client:
        (only,) = (await client.call_tool("bars", {"data_path": str(people)})).content
        assert ".png" in only.text


async def test_a_cut_table_can_be_read_whole(connect):
    async with connect() as client:
        reply = await answer(client, "run_code", code="import pandas as pd\npd.DataFrame({'n': range(5000)})")
        whole = (await client.read_resource(reply["resources"][0])).contents[0].text
    assert len(reply["result"]["tables"][0]["rows"]) < 5000
    assert whole.split() == ["n", *map(str, range(5000))]


async def test_the_prompt_and_the_guide(connect):
    async with connect() as client:
        prompt = await client.get_prompt("explore_data", {"data_path": "a {b}.csv", "goal": "why?"})
        guide = (await client.read_resource("toolkiln://guide")).contents[0].text
    assert '"a {b}.csv"' in prompt.messages[0].content.text
    assert "kit.anova" in guide


def test_the_guide_lists_the_kit_as_it_is():
    import inspect

    from toolkiln import kit
    from toolkiln.server.guide import KIT_CALLS

    assert {call.partition("(")[0] for call in KIT_CALLS} == set(kit.__all__) - {"KitResult", "fonts"}
    for call in KIT_CALLS:
        name, told = re.fullmatch(r"(\w+)\((.*)\)", call).groups()
        real = inspect.signature(getattr(kit, name)).parameters
        for place, (parameter, _, default) in enumerate(part.partition("=") for part in told.split(", ")):
            assert repr(real[parameter].default) == default if default else list(real)[place] == parameter, (
                call
            )


async def test_a_damaged_registry_leaves_the_built_in_tools_to_explain(connect, kiln, home):
    promote(kiln)
    kiln.close()
    for index in home.glob("*.sqlite3"):
        index.write_bytes(b"not a database" * 1000)
    async with connect() as client:
        assert {tool.name for tool in (await client.list_tools()).tools} == BUILT_IN
        assert "toolkiln rebuild" in await refusal(client, "list_tools")


async def test_a_definition_and_a_verdict_change_what_the_same_call_gives(connect, ollama, people):
    asked = {"query": "What is the mean load?", "data_path": str(people), "wait_seconds": 90}
    ollama.script("SELECT avg(age) FROM df")
    async with connect() as client:
        name = (await answer(client, "generate_tool", **asked))["tool"]["name"]
        defined = await answer(client, "define_terms", data_path=str(people), terms='{"load": "the bmi"}')
        assert defined["outdated"] == [name]
        assert (await answer(client, "describe_data", data_path=str(people)))["terms"] == {"load": "the bmi"}
        ollama.script("SELECT avg(bmi) FROM df")
        second = await answer(client, "generate_tool", **asked)
        assert (the_value(second), second["definitions"]) == (pytest.approx(26.575), {"load": "the bmi"})
        await answer(client, "review_tool", name=second["tool"]["name"], verdict="right")
        assert (await answer(client, "generate_tool", **asked))["approved"]["via"] == "client"
        await answer(client, "review_tool", name=second["tool"]["name"], verdict="wrong")
        assert (await client.call_tool("generate_tool", asked)).is_error


async def test_a_stored_tool_keeps_a_name_that_a_built_in_has_taken(connect, kiln, people, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr("toolkiln.registry.names.BUILT_IN", frozenset())
        promote(kiln, "review_tool")
    async with connect() as client:
        assert [tool.name for tool in (await client.list_tools()).tools].count("review_tool") == 1
        reply = await answer(client, "run_tool", name="review_tool", data_path=str(people))
    assert the_value(reply) == pytest.approx(MEAN_AGE)


async def test_a_tool_from_outside_the_roots_cannot_be_judged(connect, kiln):
    promote(kiln, checked_on="/elsewhere/books.csv")
    async with connect() as client:
        refused = await client.call_tool("review_tool", {"name": "mean_of", "verdict": "wrong"})
    assert (
        refused.is_error and "data roots" in refused.content[0].text and not kiln.get_tool("mean_of").review
    )


async def test_a_chart_in_another_format_is_a_file_and_a_resource(connect, people):
    code = "kit.histogram(df, 'age', format=['svg', 'pdf'])"
    async with connect() as client:
        reply = await client.call_tool("run_code", {"code": code, "data_path": str(people)})
        files = reply.structured_content["result"]["files"]
        assert [file["mime_type"] for file in files] == ["image/svg+xml", "application/pdf"]
        for file in files:
            (content,) = (await client.read_resource(file["uri"])).contents
            assert content.mime_type == file["mime_type"] and file["path"] in reply.content[0].text
        assert files[0]["uri"] in [str(each.uri) for each in (await client.list_resources()).resources]
