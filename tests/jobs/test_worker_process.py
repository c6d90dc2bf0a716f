"""Real servers and real workers. Each start costs seconds, so each test shows several things."""

import asyncio
import shutil
import sys
import time
from contextlib import closing, suppress

import psutil
import pytest
from mcp import Client

from tests.jobs.workers import end_worker_processes, wait_until, worker_processes
from tests.server.calls import MEAN, MEAN_AGE, answer, stdio, the_value
from tests.support.scripted_ollama import Delay
from toolkiln.errors import SetupError
from toolkiln.jobs.detach import ends_its_members
from toolkiln.jobs.job import JobSpec
from toolkiln.jobs.launch import START_SECONDS, WorkerSlot, start_stop_lock
from toolkiln.jobs.queue import JobQueue
from toolkiln.jobs.settings import ProcessSettings, StoredSettings
from toolkiln.jobs.store import JobStore
from toolkiln.settings import load_settings
from toolkiln.sources.locate import open_inputs
from toolkiln.tools.reply import Request


@pytest.fixture(autouse=True)
def no_worker_is_left(home):
    yield
    end_worker_processes(home)


@pytest.mark.slow
@pytest.mark.parametrize("reason", ["idle", "home deleted"])
def test_a_worker_is_detached_and_leaves_by_itself(home, monkeypatch, reason):
    monkeypatch.setenv("TOOLKILN_SERVER__TOKEN", "token-abcdefg")
    me = ProcessSettings(load_settings(overrides={"jobs.idle_seconds": 1 if reason == "idle" else 600}))
    store = JobStore(home / "jobs")
    store.unfinished()
    store.close()
    slot = WorkerSlot(store.folder, me.worker_name)
    with start_stop_lock(slot.folder):
        slot.start(me.storable, me.secrets)
        assert slot.is_alive()
        (worker,) = worker_processes(home)
        assert psutil.Process() not in worker.parents()
        assert "token-abcdefg" not in str(worker.environ())
    if reason == "home deleted":
        shutil.rmtree(home)
    wait_until(lambda: not worker_processes(home), 30)
    assert home.exists() == (reason == "idle")


@pytest.mark.slow
def test_a_worker_starts_behind_a_program_that_keeps_its_pipes_open(home, tmp_path, monkeypatch):
    """As the python.exe of a virtual environment on Windows does, until the real one has ended."""
    redirector = tmp_path / "python"
    redirector.write_text(f'#!/bin/sh\n"{sys.executable}" "$@"\nexit $?\n')
    redirector.chmod(0o700)
    monkeypatch.setattr(sys, "executable", str(redirector))
    me = ProcessSettings(load_settings(overrides={"jobs.idle_seconds": 600}))
    with closing(JobStore(home / "jobs")) as store:
        store.unfinished()
    slot = WorkerSlot(store.folder, me.worker_name)
    began = time.monotonic()
    slot.start(me.storable, me.secrets)
    assert time.monotonic() - began < START_SECONDS
    assert (slot.is_alive(), slot.tie.exists(), len(worker_processes(home))) == (True, False, 2)


def test_a_worker_that_dies_at_its_start_is_reported(home):
    (home / "jobs").mkdir()
    slot = WorkerSlot(home / "jobs", "broken")
    with pytest.raises(SetupError, match="did not start"):
        slot.start(StoredSettings(settings={}), {})
    assert "KeyError" in slot.log.read_text()


@pytest.mark.parametrize(
    ("flags", "tied"),
    [(0x2000, True), (0x3000, False), (0x3C00, False), (0x2800, False), (0, False)],
    ids=["the MCP SDK for Python", "a virtual environment", "Node", "breakaway on request", "no limits"],
)
def test_which_job_objects_kill_a_worker(flags, tied):
    assert ends_its_members(flags) == tied


@pytest.mark.slow
async def test_a_job_outlives_its_server_and_its_worker_without_repeating_a_model_call(
    home, ollama, people, monkeypatch
):
    monkeypatch.chdir(people.parent)
    ollama.script(MEAN, Delay(300), "def run(df):\n    return df.age.sum() / len(df)")
    ask = {"query": "What is the mean age?", "data_path": str(people), "wait_seconds": 0}
    async with Client(stdio(), mode="legacy") as client:
        job_id = (await answer(client, "generate_tool", **ask))["job_id"]
        (server,) = (child for child in psutil.Process().children() if "serve" in child.cmdline())
        for process in [*server.children(recursive=True), server]:
            process.kill()
    await asyncio.to_thread(wait_until, lambda: len(ollama.code_requests) == 2)
    asked = list(ollama.requests)
    (worker,) = worker_processes(home)
    worker.kill()

    # Its own settings name no model that exists: the job brings them.
    async with Client(stdio(TOOLKILN_LLM__BASE_URL="http://127.0.0.1:0")) as client:
        reply = await answer(client, "get_job", job_id=job_id, wait_seconds=120)
        assert (reply["status"], reply["verification"]) == ("promoted", "confirmed")
        assert the_value(await answer(client, reply["tool"]["name"], data_path=str(people))) == pytest.approx(
            MEAN_AGE
        )
    assert ollama.requests == [*asked, asked[-1]]
    await asyncio.to_thread(wait_until, lambda: not list(home.glob("jobs/checkpoints/*")))


@pytest.mark.slow
def test_a_busy_worker_does_not_bring_a_deleted_home_back(home, kiln, ollama, people):
    ollama.script(Delay(300))
    with closing(JobQueue(kiln)) as jobs:
        jobs.submit(JobSpec(request=Request(query="What is the mean age?", inputs=open_inputs(people))))
    wait_until(lambda: ollama.code_requests)
    (worker,) = worker_processes(home)
    children = worker.children(recursive=True)
    shutil.rmtree(home)
    wait_until(lambda: not worker_processes(home) and not any(map(is_alive, children)), 30)
    assert not home.exists()


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False
