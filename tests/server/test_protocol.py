"""Errors and notifications that MCP's specification prescribes."""

import asyncio
import logging
from contextlib import closing
from pathlib import Path

import pytest
from mcp.shared.exceptions import MCPError

from tests.server.calls import CHART, answer, promote
from toolkiln.jobs.queue import JobQueue

BOTH_MODES = pytest.mark.parametrize("mode", ["auto", "legacy"])


@BOTH_MODES
async def test_every_list_refuses_a_cursor_that_it_never_gave(connect, mode):
    async with connect(mode=mode) as client:
        lists = (
            client.list_tools,
            client.list_resources,
            client.list_resource_templates,
            client.list_prompts,
        )
        for listing in lists:
            assert (await listing()).next_cursor is None
            for cursor in ("junk", "0", "eyJvIjogMX0="):
                with pytest.raises(MCPError, match="cursor") as caught:
                    await listing(cursor=cursor)
                assert caught.value.code == -32602


@BOTH_MODES
async def test_a_missing_resource_is_invalid_params_with_its_uri(connect, kiln, people, mode, caplog):
    promote(kiln, "bars", CHART)
    async with connect(mode=mode) as client:
        reply = await answer(client, "bars", data_path=str(people))
        Path(reply["result"]["plots"][0]["path"]).unlink()
        batch = await answer(client, "run_batch", name="bars", data_paths=[str(people)], wait_seconds=90)
        missing = ["plots/no.png", "plots/no", "tables/no.csv", "records/job-0", "tools/no/source", "no"]
        missing += [f"records/{batch['job_id']}", f"plots/{'x' * 300}.png"]
        for uri in [*(f"toolkiln://{name}" for name in missing), *reply["resources"]]:
            with pytest.raises(MCPError) as caught:
                await client.read_resource(uri)
            assert (caught.value.code, caught.value.data) == (-32602, {"uri": uri})
        assert reply["resources"][0] not in [str(r.uri) for r in (await client.list_resources()).resources]
    assert not [record for record in caplog.records if record.levelno >= logging.ERROR]


async def test_a_damaged_job_store_costs_a_chart_its_link_and_is_no_missing_resource(
    connect, kiln, people, home
):
    promote(kiln, "bars", CHART)
    (home / "jobs").mkdir()
    (home / "jobs" / "jobs.sqlite").write_bytes(b"junk" * 999)
    async with connect() as client:
        result = await client.call_tool("bars", {"data_path": str(people)})
        assert result.content[1].type == "image"
        assert "resources" not in result.structured_content
        assert (await client.list_resources()).resources
        with pytest.raises(MCPError, match="delete it") as caught:
            await client.read_resource("toolkiln://records/job-0")
        assert caught.value.code == -32603


async def test_a_handshake_client_hears_of_a_new_chart_or_table_once(connect, kiln, people):
    promote(kiln, "bars", CHART)
    heard = []

    async def listen(message):
        heard.append(getattr(message, "method", "").removeprefix("notifications/"))

    async with connect(mode="legacy", message_handler=listen) as client:
        await answer(client, "run_code", code="1 + 1")
        await answer(client, "bars", data_path=str(people))
        batch = await answer(client, "run_batch", name="bars", data_paths=[str(people)], wait_seconds=90)
        await answer(client, "get_job", job_id=batch["job_id"])
        await client.list_tools()
    assert heard == ["resources/list_changed"] * 2


async def test_a_subscribed_client_hears_of_a_new_chart(connect, kiln, people):
    promote(kiln, "bars", CHART)
    async with connect() as client, client.listen(resources_list_changed=True) as changes:
        (uri,) = (await answer(client, "bars", data_path=str(people)))["resources"]
        await asyncio.wait_for(anext(aiter(changes)), 30)
        assert uri in [str(resource.uri) for resource in (await client.list_resources()).resources]


def test_cleaning_forgets_only_the_files_that_are_gone(kiln, people, tmp_path):
    files = {"here": people, "gone": tmp_path / "gone.png"}
    with closing(JobQueue(kiln)) as jobs:
        jobs.grant("ada", files)
        jobs.clean(dry_run=True)
        assert jobs.granted("ada", limit=5) == files
        jobs.clean()
        assert jobs.granted("ada", limit=5) == {"here": people}
