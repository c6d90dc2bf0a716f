import asyncio
import json
import shutil
import threading

import pytest

from tests.jobs.workers import wait_until
from tests.server.calls import MEAN, MEAN_AGE, answer, refusal, the_value
from tests.support.live_files import stored_bytes
from tests.support.scripted_ollama import Delay, HttpStatus

QUESTION = "What is the mean age?"
QUICK = {"validation.confirm": False, "llm.max_retries": 0}


async def until(condition):
    await asyncio.to_thread(wait_until, condition)


async def test_a_question_becomes_a_tool_and_is_then_answered_without_a_worker(
    connect, ollama, people, workers
):
    ollama.script(MEAN)
    heard = []

    async def on_progress(count, total, message):
        heard.append((count, message.partition(":")[0]))

    ask = {"query": QUESTION, "data_path": str(people), "wait_seconds": 90}
    async with connect(QUICK | {"jobs.idle_seconds": 0}) as client:
        result = await client.call_tool("generate_tool", ask, progress_callback=on_progress)
        built = result.structured_content
        assert built["status"] == "promoted"
        assert the_value(built) == pytest.approx(MEAN_AGE)
        assert "42.83" in result.content[0].text
        assert [count for count, _ in heard] == list(range(1, len(heard) + 1))
        assert {"code", "validate", "promote"} <= {stage for _, stage in heard}
        assert built["tool"]["name"] in [tool.name for tool in (await client.list_tools()).tools]
        record = await client.read_resource(f"toolkiln://records/{built['job_id']}")
        assert QUESTION in json.dumps(json.loads(record.contents[0].text))
        late = await answer(client, "cancel_job", job_id=built["job_id"])
        assert late["status"] == "promoted"
        await until(lambda: not workers.alive)

    calls = len(ollama.requests)
    async with connect(QUICK) as client:
        reused = await answer(client, "generate_tool", **ask)
        assert (reused["status"], the_value(reused)) == ("reused", the_value(built))
        assert await answer(client, "get_job", job_id=reused["job_id"]) == reused
    assert (len(ollama.requests), len(workers.started)) == (calls, 1)


async def test_a_slow_job_is_joined_overtaken_by_code_and_cancelled_from_another_server(
    connect, ollama, people, tmp_path
):
    ollama.script(Delay(120, MEAN))
    ask = {"query": "What is the oldest age?", "data_path": str(people), "wait_seconds": 0}
    async with connect(QUICK) as client, connect(QUICK) as other:
        result = await client.call_tool("generate_tool", ask)
        job_id = result.structured_content["job_id"]
        assert result.structured_content["status"] == "running"
        assert result.structured_content["next_call"] == {"tool": "get_job", "arguments": {"job_id": job_id}}
        assert job_id in result.content[0].text
        await until(lambda: ollama.code_requests)
        copy = ask | {"data_path": str(shutil.copy(people, tmp_path / "copy.csv"))}
        joined = await answer(other, "generate_tool", **copy)
        assert (joined["job_id"], joined["stage"]) == (job_id, "code")

        own = await answer(
            client, "generate_tool", query=QUESTION, data_path=str(people), code=MEAN, wait_seconds=90
        )
        assert own["status"] == "promoted"
        assert (await answer(client, "run_tool", **own["run_again"]))["status"] == "ok"

        assert (await answer(other, "cancel_job", job_id=job_id))["status"] == "cancelled"
        assert (await answer(client, "get_job", job_id=job_id))["status"] == "cancelled"
        await until(lambda: ollama.hang_ups)
        assert (await answer(client, "generate_tool", **ask))["job_id"] != job_id


async def test_the_provisional_answer_is_shown_while_it_waits_for_confirmation(connect, ollama, people):
    release, heard = threading.Event(), []

    async def on_progress(count, total, message):
        heard.append(message.partition(":")[0])

    ollama.script(MEAN, lambda body: release.wait(90) and "def run(df):\n    return df.age.sum() / len(df)")
    async with connect() as client:
        job_id = (
            await answer(client, "generate_tool", query=QUESTION, data_path=str(people), wait_seconds=0)
        )["job_id"]
        await until(lambda: len(ollama.code_requests) > 1)
        asked = {"job_id": job_id, "wait_seconds": 0}
        waiting = await client.call_tool("get_job", asked, progress_callback=on_progress)
        release.set()
        assert heard == ["confirm"]  # Where it stands, and not each stage again.
        assert waiting.structured_content["status"] == "running"
        assert the_value(waiting.structured_content) == pytest.approx(MEAN_AGE)
        assert "Provisional" in waiting.content[0].text
        assert (await answer(client, "get_job", job_id=job_id, wait_seconds=90))[
            "verification"
        ] == "confirmed"


async def test_a_finished_job_is_joined_only_while_its_answer_stands(connect, people):
    ask = {"query": QUESTION, "data_path": str(people), "code": MEAN, "wait_seconds": 90}
    async with connect() as client:
        first = await answer(client, "generate_tool", **ask)
        assert (await answer(client, "generate_tool", **ask))["job_id"] == first["job_id"]
        await answer(client, "retire_tool", name=first["tool"]["name"])
        again = await answer(client, "generate_tool", **ask)
        assert again["job_id"] != first["job_id"]
        assert (await answer(client, "run_tool", **again["run_again"]))["status"] == "ok"


async def test_a_rejection_and_a_set_up_fault_are_errors_and_are_not_joined(connect, ollama, people, home):
    secret = "sk-never-shown-123"
    ollama.script(HttpStatus(401, f"bad key {secret}"))
    ask = {"query": QUESTION, "data_path": str(people), "wait_seconds": 90}
    async with connect(QUICK | {"llm.api_key": secret}) as client:
        bad = ask | {"code": "import socket\ndef run(df):\n    return 1"}
        one, two = [await client.call_tool("generate_tool", bad) for _ in range(2)]
        assert one.is_error
        assert one.structured_content["status"] == "rejected"
        assert "socket" in one.content[0].text
        assert one.structured_content["job_id"] != two.structured_content["job_id"]

        fault = await refusal(client, "generate_tool", **ask)
        assert "llm.api_key" in fault
        assert secret not in fault
        ollama.script(MEAN)
        assert (await answer(client, "generate_tool", **ask))["status"] == "promoted"
        assert ollama.headers[-1]["Authorization"] == f"Bearer {secret}"
        stored = stored_bytes(home)
        assert QUESTION.encode() in stored
        assert secret.encode() not in stored


async def test_bad_input_is_refused_before_any_worker_starts(connect, people, workers, tmp_path):
    ask = {"query": QUESTION, "data_path": str(people)}
    empty, photo = tmp_path / "empty.csv", tmp_path / "photo.csv"
    empty.touch()
    photo.write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(range(256)))
    async with connect() as client:
        assert "question" in await refusal(client, "generate_tool", **ask | {"query": "  "})
        assert "not found" in await refusal(client, "generate_tool", **ask | {"data_path": "absent.csv"})
        assert "cannot name" in await refusal(client, "generate_tool", **ask, name="a b")
        assert "built-in" in await refusal(client, "generate_tool", **ask, name="run_tool", code=MEAN)
        assert "is empty" in await refusal(client, "generate_tool", **ask | {"data_path": str(empty)})
        assert not workers.started
        assert "photo.csv" in await refusal(client, "generate_tool", **ask | {"data_path": str(photo)})


async def test_a_client_that_asks_for_tasks_gets_a_job_as_one(kiln, ollama, people, workers):
    from fastmcp import Client
    from fastmcp_tasks import call_tool_task

    from toolkiln.server.build import build_server

    ollama.script(Delay(120, MEAN))
    ask = {"query": QUESTION, "data_path": str(people)}
    async with Client(build_server(kiln, workers.queue(kiln))) as client:
        slow = await call_tool_task(client, "generate_tool", ask)
        assert (await slow.status()).status == "working"
        result = await (await call_tool_task(client, "generate_tool", ask | {"code": MEAN})).result()
        assert the_value(result.structured_content) == pytest.approx(MEAN_AGE)
        await slow.cancel()
        assert (await slow.status()).status == "cancelled"
    async with Client(build_server(kiln, workers.queue(kiln))) as client:
        later = await client.call_tool("get_job", {"job_id": slow.task_id})
        assert later.structured_content["status"] == "cancelled"
