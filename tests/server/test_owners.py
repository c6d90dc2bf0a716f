"""What one HTTP client makes is its own, and to any other it is as if it did not exist."""

import asyncio
from contextlib import asynccontextmanager

import fastmcp
import pytest
from fastmcp_tasks import ToolTask, call_tool_task
from mcp.shared.exceptions import MCPError

from tests.release.test_home import JOBS, root  # noqa: F401
from tests.release.write_home import MEAN_PRICE
from tests.server.calls import CHART, MEAN, MEAN_AGE, answer, promote, refusal, the_value
from tests.server.test_http import JWT, TOKEN, connected, serving, signed, state_with  # noqa: F401
from tests.support.live_files import stored_bytes
from tests.support.scripted_ollama import Delay

pytestmark = pytest.mark.slow

BOTH = {"server.token": TOKEN, "server.jwt": JWT}
NO_JOB = "job-0123456789abcdef"
LONG_TABLE = "import pandas as pd\npd.DataFrame({'n': range(5000)})"


@pytest.fixture
def server(state_with, ollama):  # noqa: F811
    return lambda settings=None: serving(state_with(BOTH | (settings or {})))


async def listed(client):
    uris = [str(resource.uri) for resource in (await client.list_resources()).resources]
    return [uri for uri in uris if uri.startswith(("toolkiln://plots", "toolkiln://tables"))]


async def error_of(request, name):
    with pytest.raises(MCPError) as caught:
        await request
    assert caught.value.code == -32602
    return caught.value.error.model_dump_json().replace(name, "NAME")


async def assert_unknown_job(client, job_id):
    for tool in ("get_job", "cancel_job"):
        absent = await refusal(client, tool, job_id=NO_JOB)
        assert await refusal(client, tool, job_id=job_id) == absent.replace(NO_JOB, job_id)


async def assert_unknown_resource(client, uri):
    folder, _, name = uri.rpartition("/")
    other = name[:5] + "zz" + name[5:]
    absent = await error_of(client.read_resource(f"{folder}/{other}"), other)
    assert await error_of(client.read_resource(uri), name) == absent


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_a_running_job_is_followed_joined_and_cancelled_by_its_owner_alone(
    server, ollama, people, mode
):
    ollama.script(Delay(120, MEAN))
    ask = {"query": "What is the oldest age?", "data_path": str(people), "wait_seconds": 0}
    async with (
        server() as url,
        connected(url, signed(), mode=mode) as ada,
        connected(url, signed(sub="bob"), mode=mode) as bob,
        connected(url, signed(jti="refreshed"), mode=mode) as ada_later,
    ):
        job_id = (await answer(ada, "generate_tool", **ask))["job_id"]
        await assert_unknown_job(bob, job_id)
        bobs = (await answer(bob, "generate_tool", **ask))["job_id"]
        assert bobs != job_id
        assert (await answer(bob, "cancel_job", job_id=bobs))["status"] == "cancelled"
        assert (await answer(ada, "get_job", job_id=job_id, wait_seconds=0))["status"] == "running"
        assert (await answer(ada_later, "generate_tool", **ask))["job_id"] == job_id
        assert (await answer(ada_later, "cancel_job", job_id=job_id))["status"] == "cancelled"


async def test_answers_records_tables_and_charts_stay_their_owner_s_across_a_restart(
    server, connect, kiln, people, home, tmp_path
):
    promote(kiln, "bars", CHART)
    ask = {"query": "What is the mean age?", "data_path": str(people), "wait_seconds": 90}
    async with server() as url, connected(url) as maker:
        replies = [
            await answer(maker, "generate_tool", **ask, code=MEAN),
            await answer(maker, "generate_tool", **ask),
            await answer(maker, "run_batch", name="bars", data_paths=[str(people)], wait_seconds=90),
            await answer(maker, "bars", data_path=str(people)),
            await answer(maker, "run_code", code=LONG_TABLE),
        ]
        files = await listed(maker)
    assert [reply["status"] for reply in replies[:2]] == ["promoted", "reused"]
    jobs = [reply["job_id"] for reply in replies[:3]]
    uris = [uri for reply in replies for uri in reply.get("resources", ())]
    assert {uri.split("/")[2] for uri in uris} == {"records", "tables", "plots"}
    assert files == [uri for uri in uris if "//records/" not in uri]

    async def assert_sees_nothing(client):
        assert await listed(client) == []
        for job_id in jobs:
            await assert_unknown_job(client, job_id)
        for uri in uris:
            await assert_unknown_resource(client, uri)

    async with server() as url, connected(url) as maker, connected(url, signed()) as other:
        await assert_sees_nothing(other)
        assert await listed(maker) == files
        for uri in uris:
            assert (await maker.read_resource(uri)).contents
        for job_id, reply in zip(jobs, replies, strict=False):
            assert (await answer(maker, "get_job", job_id=job_id))["result"] == reply["result"]
        # The tool is for everyone; the job that made it is not.
        again = await answer(other, "generate_tool", **ask)
        assert (the_value(again), again["job_id"] in jobs) == (pytest.approx(MEAN_AGE), False)
    async with server({"server.token": "another-token"}) as url, connected(url, "another-token") as other:
        await assert_sees_nothing(other)
    async with connect() as on_stdio:
        await assert_sees_nothing(on_stdio)
    (tmp_path / "narrow").mkdir()
    async with server({"data.roots": [tmp_path / "narrow"]}) as url, connected(url) as maker:
        await assert_unknown_resource(maker, files[0])
    assert TOKEN.encode() not in stored_bytes(home)


async def test_a_jwt_s_owner_is_its_issuer_with_its_subject_or_else_its_client(server):
    nobody = signed(sub=None)
    owners = [
        [signed(), signed(jti="2"), signed(azp="web"), signed(client_id="cli")],
        [signed(iss="elsewhere"), signed(iss="elsewhere", jti="2")],
        [signed(sub="bob", azp="web")],
        [signed(sub=None, client_id="ada"), signed(sub=None, azp="ada")],
        [signed(sub=None, client_id="server.token")],
        [TOKEN],
        [nobody, nobody],
        [signed(sub=None, jti="2")],
    ]
    async with server() as url:
        made = []
        for first, *_ in owners:
            async with connected(url, first) as client:
                made.append((await answer(client, "run_code", code=LONG_TABLE))["resources"])
        for tokens, own in zip(owners, made, strict=True):
            for token in tokens:
                async with connected(url, token) as client:
                    assert await listed(client) == own


async def test_a_task_is_its_owner_s(server, ollama, people):
    ollama.script(Delay(120, MEAN))
    ask = {"query": "What is the oldest age?", "data_path": str(people)}
    async with (
        server() as url,
        fastmcp.Client(url, auth=signed()) as ada,
        fastmcp.Client(url, auth=signed(sub="bob")) as bob,
    ):
        task, bobs = [await call_tool_task(client, "generate_tool", ask) for client in (ada, bob)]
        assert task.task_id != bobs.task_id
        await bobs.cancel()
        for method in ("status", "cancel"):
            errors = set()
            for task_id in (task.task_id, NO_JOB):
                named = ToolTask(
                    bob, "generate_tool", task.create_result.model_copy(update={"task_id": task_id})
                )
                errors.add(await error_of(getattr(named, method)(), task_id))
            assert len(errors) == 1
        assert (await task.status()).status == "working"
        await task.cancel()
        assert (await task.status()).status == "cancelled"


async def test_a_job_that_was_stored_with_no_owner_is_for_whoever_has_its_id(root, server, ollama):  # noqa: F811
    ollama.script(MEAN_PRICE)
    async with (
        server({"data.roots": [root / "data"]}) as url,
        connected(url, signed()) as client,
        connected(url) as other,
    ):
        assert the_value(await answer(client, "get_job", job_id=JOBS["running"], wait_seconds=180)) == 4.25
        for uri in (await answer(client, "get_job", job_id=JOBS["chart"]))["resources"]:
            assert (await client.read_resource(uri)).contents
        assert (len(await listed(client)), await listed(other)) == (1, [])


async def test_a_root_that_holds_the_home_opens_neither_the_token_nor_what_others_made(state_with, home):  # noqa: F811
    (home / "output" / "tables").mkdir(parents=True)
    (home / "output" / "tables" / "theirs.csv").write_text("a\n1\n")
    async with (
        serving(state_with({"data.roots": [home]})) as url,
        connected(url, (home / ".http-token").read_text()) as client,
    ):
        for path, cause in [(".http-token", "hidden"), ("output/tables/theirs.csv", "own home")]:
            assert cause in await refusal(client, "describe_data", data_path=path)
        assert "theirs.csv" not in str(await answer(client, "list_data_files"))


@asynccontextmanager
async def hearing(url, token, mode):
    """A client, and a queue of the names of the changes that it hears of."""
    heard = asyncio.Queue()

    async def handle(message):
        if getattr(message, "method", "").endswith("/list_changed"):
            heard.put_nowait(message.method.split("/")[1])

    async with connected(url, token, mode=mode, message_handler=handle) as client:
        if mode == "legacy":
            await client.list_tools()
            yield client, heard
        else:
            async with client.listen(tools_list_changed=True, resources_list_changed=True):
                yield client, heard


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_a_new_chart_is_announced_to_its_owner_alone(server, kiln, people, mode):
    promote(kiln, "bars", CHART)

    async def next_of(heard):
        return await asyncio.wait_for(heard.get(), 30)

    async with (
        server() as url,
        hearing(url, signed(), mode) as (ada, ada_heard),
        hearing(url, signed(jti="2"), mode) as (_, ada_heard_elsewhere),
        hearing(url, signed(sub="bob"), mode) as (bob, bob_heard),
    ):
        await answer(bob, "run_code", code="1 + 1")
        await answer(ada, "bars", data_path=str(people))
        assert [await next_of(ada_heard), await next_of(ada_heard_elsewhere)] == ["resources"] * 2
        # Events come in order, so whatever else was sent comes before this one.
        await answer(bob, "retire_tool", name="bars")
        assert [await next_of(ada_heard), await next_of(bob_heard)] == ["tools"] * 2
