"""Real servers and workers in Windows Python. `run.sh` runs this file under Wine; pytest never finds it."""

import asyncio
import os
import subprocess
import sys
import time
from contextlib import closing

import pytest
import win32job
from mcp import Client

from tests.jobs.workers import wait_until
from tests.server.calls import MEAN, MEAN_AGE, answer, refusal, stdio, the_value
from tests.support.scripted_ollama import Delay
from tests.windows.engine_bridge import pipe_to_engine
from toolkiln.jobs.launch import WorkerSlot
from toolkiln.jobs.store import JobStore
from toolkiln.sandbox.host.sandbox import NOT_ISOLATED

SQL_MEAN = "SELECT avg(age) FROM df"
CHART = "from toolkiln import kit\nkit.bar_chart(df, 'region', 'charges')"


@pytest.fixture(autouse=True)
def started_beside_the_tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TOOLKILN_DATA__ROOTS", str(tmp_path))
    monkeypatch.setenv("TOOLKILN_JOBS__IDLE_SECONDS", "1")
    monkeypatch.setenv("DOCKER_HOST", "npipe:////./pipe/toolkiln-test-no-engine")


@pytest.fixture
def engine(monkeypatch):
    if "ENGINE_BRIDGE" not in os.environ:
        pytest.skip("no Docker engine: run tests/windows/run.sh as root")
    monkeypatch.setenv("TOOLKILN_SANDBOX__DOCKER_BASE_IMAGE", os.environ["DOCKER_TEST_BASE_IMAGE"])
    with pipe_to_engine() as address:
        monkeypatch.setenv("DOCKER_HOST", address)
        yield


@pytest.fixture(params=["default", "unconfined"])
def mode(request, monkeypatch):
    if request.param == "default":
        request.getfixturevalue("engine")
    else:
        monkeypatch.setenv("TOOLKILN_SANDBOX__MODE", "unconfined")
    return request.param


@pytest.fixture
def either_mode(request, monkeypatch):
    if "ENGINE_BRIDGE" in os.environ:
        request.getfixturevalue("engine")
    else:
        monkeypatch.setenv("TOOLKILN_SANDBOX__MODE", "unconfined")


def toolkiln(*words):
    command = [sys.executable, "-m", "toolkiln", *words]
    return subprocess.run(command, input="", capture_output=True, text=True, timeout=600, check=False)


async def finished(client, reply):
    deadline = time.monotonic() + 1200
    while reply["status"] == "running":
        assert time.monotonic() < deadline, reply
        reply = await answer(client, "get_job", job_id=reply["job_id"], wait_seconds=30)
    return reply


def reports_job_limits():
    """Wine enforces a job object's limits, but says that it has none."""
    job, kind = win32job.CreateJobObject(None, ""), win32job.JobObjectExtendedLimitInformation
    limits = win32job.QueryInformationJobObject(job, kind)
    limits["BasicLimitInformation"]["LimitFlags"] = win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
    win32job.SetInformationJobObject(job, kind, limits)
    return bool(win32job.QueryInformationJobObject(job, kind)["BasicLimitInformation"]["LimitFlags"])


def has_worker(home):
    return any(WorkerSlot(home / "jobs", lock.stem).is_alive() for lock in home.glob("jobs/workers/*.lock"))


async def test_with_no_docker_no_code_runs_and_the_first_reply_says_what_to_install(people, tmp_path):
    code = f"import pathlib; pathlib.Path({str(tmp_path / 'ran')!r}).touch()"
    async with Client(stdio(TOOLKILN_SANDBOX__STATIC_POLICY="false")) as client:
        listed = await client.call_tool("list_data_files", {})
        assert "people.csv" in listed.content[0].text
        assert "Install Docker Desktop" in listed.content[-1].text
        assert "Install Docker Desktop" in await refusal(client, "run_code", code=code, data_path=str(people))
    assert not (tmp_path / "ran").exists()


def test_doctor_says_what_isolates_code(mode, ollama):
    ran = toolkiln("doctor")
    said = " ".join(ran.stdout.split())
    assert ran.returncode == 0, ran
    assert "Windows itself confines nothing" in said
    assert ("Landlock and seccomp; self-test passed" if mode == "default" else "NOT isolated") in said


async def test_from_a_question_to_a_tool(mode, ollama, people, tmp_path):
    """One server shows it all, since each start is slow under Wine."""
    later = tmp_path / "März ü" / "später.csv"
    later.parent.mkdir()
    later.write_bytes(b"name,age\r\nZo\xc3\xab,10\r\nAl,30\r\n")
    ollama.script(MEAN, SQL_MEAN)
    server = stdio(TOOLKILN_SANDBOX__TIMEOUT_SECONDS="30", TOOLKILN_SANDBOX__STATIC_POLICY="false")
    async with Client(server, mode="legacy") as client:
        described = await client.call_tool("describe_data", {"data_path": str(people)})
        assert not described.is_error and "charges" in described.content[0].text, described

        stopped = await refusal(client, "run_code", code="while True:\n    pass", data_path=str(people))
        assert "30 seconds" in stopped

        # In the container, this is an odd name for a file in the call's own folder.
        code = f"open({str(tmp_path / 'written')!r}, 'w').close()\ndf.age.sum()"
        ran = await answer(client, "run_code", code=code, data_path="people.csv")
        assert the_value(ran) == 514
        assert (tmp_path / "written").exists() == (mode == "unconfined")
        assert (NOT_ISOLATED in ran["result"]["warnings"]) == (mode == "unconfined")
        names = await answer(client, "run_code", code="SELECT max(name) FROM df", data_path=str(later))
        assert the_value(names) == "Zoë"
        drawn = await client.call_tool("run_code", {"code": CHART, "data_path": str(people)})
        assert "image" in [block.type for block in drawn.content], drawn

        ask = {"query": "What is the mean age?", "data_path": str(people), "name": "mean_age"}
        started = await answer(client, "generate_tool", **ask, wait_seconds=0)
        assert started["status"] == "running"
        made = await finished(client, started)
        assert (made["status"], made["verification"]) == ("promoted", "confirmed")
        assert the_value(made) == pytest.approx(MEAN_AGE)

        assert "mean_age" in [tool.name for tool in (await client.list_tools()).tools]
        assert the_value(await answer(client, "mean_age", data_path=str(later), accept_changes=True)) == 20
        saved = await answer(client, "run_tool", name="mean_age", data_path=str(people), save_as="xlsx")
        assert os.path.getsize(saved["result"]["files"][0]["path"])


async def test_a_job_finishes_although_the_client_kills_its_worker(either_mode, home, ollama, people):
    """The SDK's client, which is CodeAgent's, puts each server in a job object that nothing may leave."""
    ollama.script(Delay(600))
    ask = {"query": "What is the mean age?", "data_path": str(people), "wait_seconds": 0}
    async with Client(stdio()) as client:
        started = await client.call_tool("generate_tool", ask)
        assert ("toolkiln work" in started.content[0].text) == reports_job_limits()
        await asyncio.to_thread(wait_until, lambda: ollama.code_requests, 600)
    wait_until(lambda: not has_worker(home), 30)

    ollama.script(MEAN, SQL_MEAN)
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-m", "toolkiln", "work"], **pipes) as work:
        try:
            wait_until(lambda: has_worker(home), 300)
        finally:
            work.kill()
    # That worker was started outside any client, so it outlives the command.
    with closing(JobStore(home / "jobs")) as store:
        job_id = started.structured_content["job_id"]
        wait_until(lambda: store.get(job_id).finished, 600)
        job = store.get(job_id)
    assert job.error is None
    assert list(job.reply.result.values.values()) == [pytest.approx(MEAN_AGE)]


def test_a_container_can_be_closed_twice(engine):
    from toolkiln.sandbox.host.containers.container import Container, ContainerSpec
    from toolkiln.sandbox.host.containers.image import connect, ensure_image
    from toolkiln.settings import load_settings

    with closing(connect()) as api:
        container = Container(
            api, ContainerSpec(ensure_image(api, load_settings().sandbox, None), (), 2**30, 99)
        )
        container.disconnect()
        container.remove()
        container.remove()
        wait_until(lambda: not api.containers(all=True))
