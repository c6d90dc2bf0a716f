"""The queue's rules, with the test in the place of the worker."""

import os
import shutil
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pytest

from tests.cli.running import toolkiln
from tests.support.live_files import stored_bytes
from toolkiln import Kiln
from toolkiln.errors import BusyError, InputError, SettingsError, SetupError, StorageError
from toolkiln.jobs.job import JobSpec
from toolkiln.jobs.queue import JobQueue
from toolkiln.jobs.store import JobStore
from toolkiln.settings import load_settings
from toolkiln.settings.secrets import Scrubber
from toolkiln.sources.locate import open_inputs
from toolkiln.tools.reply import Progress, Reply, Request


class Launches:
    """Holds each slot as a worker would, and does no work."""

    def __init__(self):
        self.slots, self.secrets, self.settings = [], [], []

    def __call__(self, slot, settings, secrets):
        slot.lock.acquire(blocking=False)
        self.slots.append(slot)
        self.secrets.append(secrets)
        self.settings.append(settings.with_secrets(secrets))

    def kill(self):
        for slot in self.slots:
            slot.lock.release()


@pytest.fixture
def launches():
    launched = Launches()
    yield launched
    launched.kill()


@pytest.fixture
def queue_with(launches):
    return lambda settings=None: JobQueue(Kiln(settings=load_settings(overrides=settings)), launches)


@pytest.fixture
def store(home):
    with closing(JobStore(home / "jobs")) as opened:
        yield opened


def ask(path, query="Mean age?", read_options=None, **fields):
    return JobSpec(request=Request(query=query, inputs=open_inputs(path, read_options), **fields))


def test_only_the_same_work_joins(queue_with, people, tmp_path, launches):
    queue = queue_with()
    first = queue.submit(ask(people)).id
    assert queue_with().submit(ask(shutil.copy(people, tmp_path / "copy.csv"), " Mean age? ")).id == first
    assert len(launches.slots) == 1
    others = [
        queue.submit(ask(people, "Median age?")),
        queue.submit(ask(people, read_options={"header_row": 2})),
        queue.submit(ask(people, name="mine")),
        queue.submit(ask(people, expected=3)),
        queue.submit(ask(people, check="SELECT avg(age) FROM df")),
        queue.submit(ask(people, check="SELECT sum(age) / count(age) FROM df")),
        queue.submit(ask(people, reuse=False)),
        queue.submit(ask(shutil.copy(people, tmp_path / "copy.tsv"))),
        queue_with({"validation.confirm": False}).submit(ask(people)),
        queue_with({"data.roots": [tmp_path]}).submit(ask(people)),
    ]
    assert len({first, *(job.id for job in others)}) == len(others) + 1


@pytest.mark.parametrize(("day", "joined"), [("'2024-01-01'", True), ("'today'", False)])
def test_a_finished_job_is_not_joined_if_it_read_the_clock(queue_with, people, store, kiln, day, joined):
    code = f"import pandas as pd\ndef run(df):\n    return pd.Timestamp({day}).year - df['age'].mean()\n"
    queue = queue_with()
    first = queue.submit(ask(people)).id
    store.finish(first, kiln.generate("Work it out", people, code=code))

    assert queue.get(first).state == "done"
    assert (queue.submit(ask(people)).id == first) is joined


def test_a_job_whose_file_has_changed_is_joined_by_neither_content(queue_with, people, tmp_path):
    queue, copy = queue_with(), shutil.copy(people, tmp_path / "copy.csv")
    first = queue.submit(ask(people)).id
    people.write_text("age\n1\n")
    assert len({first, queue.submit(ask(people)).id, queue.submit(ask(copy)).id}) == 3


def test_servers_that_ask_at_once_share_one_job_and_one_worker(queue_with, people, launches):
    with ThreadPoolExecutor(6) as pool:
        jobs = list(pool.map(lambda queue: queue.submit(ask(people)).id, [queue_with() for _ in range(6)]))
    assert (len(set(jobs)), len(launches.slots)) == (1, 1)


def test_each_lane_of_the_queue_is_bounded(queue_with, people):
    queue = queue_with({"jobs.max_queued": 2})
    first, second = queue.submit(ask(people, "a")), queue.submit(ask(people, "b"))
    assert (queue.ahead_of(first), queue.ahead_of(second)) == (0, 1)
    with pytest.raises(BusyError, match="cancel_job"):
        queue.submit(ask(people, "c"))
    assert queue.submit(ask(people, "a")).id == first.id
    assert queue.submit(ask(people, "c", code="x")).state == "queued"
    queue.cancel(first.id)
    assert queue.submit(ask(people, "c")).state == "queued"


def test_a_job_resumes_with_its_own_settings_whoever_looks(queue_with, people, launches, store, tmp_path):
    job = queue_with({"data.roots": [tmp_path], "llm.models.coding": "mine"}).submit(ask(people))
    store.claim(job.id)
    launches.kill()
    assert queue_with({"llm.api_key": "another's key"}).poll(job.id).state == "queued"
    assert launches.settings[1] == launches.settings[0]
    assert (launches.settings[1].data.roots, launches.secrets[1]) == ([tmp_path], {})


def test_a_job_that_keeps_killing_its_worker_is_given_up_unless_it_gets_further(
    queue_with, people, launches, store
):
    queue = queue_with()
    job = queue.submit(ask(people))
    states = []
    for stage in ("intent", "intent", "code", "code", "code"):
        store.claim(job.id)
        store.report(job.id, Progress(stage=stage, message=""))
        launches.kill()
        states.append(queue.poll(job.id).state)
    assert states == ["queued"] * 4 + ["failed"]
    assert "died 3 times" in queue.get(job.id).error
    assert queue.submit(ask(people)).id != job.id


def test_a_worker_that_a_client_killed_with_its_server_has_not_crashed(queue_with, people, launches, store):
    with subprocess.Popen([sys.executable, "-S", "-c", ""]) as ended_server:
        pass
    job = queue_with().submit(ask(people))
    assert not queue_with().caveat(job)

    def after_a_death(server):
        store.claim(job.id)
        launches.slots[-1].tie.write_text(str(server))
        assert "`toolkiln work`" in queue_with().caveat(store.get(job.id))
        launches.kill()
        queue = queue_with()
        queue.clean()  # As each new server does.
        return queue.poll(job.id).state

    assert [after_a_death(ended_server.pid) for _ in range(5)] == ["queued"] * 5
    assert [after_a_death(os.getpid()) for _ in range(3)] == ["queued", "queued", "failed"]
    queue_with().clean()
    assert not list(store.folder.glob("workers/*"))


def test_work_restarts_jobs_and_says_once_which_it_cannot(queue_with, people, launches, store, monkeypatch):
    mine = queue_with().submit(ask(people))
    queue_with({"llm.api_key": "key-1234567"}).submit(ask(people))
    store.claim(mine.id)
    launches.kill()
    looks = iter([None, None])

    def sleep(seconds):
        if next(looks, "enough"):
            raise KeyboardInterrupt

    monkeypatch.setattr("toolkiln.cli.work.time", SimpleNamespace(sleep=sleep))
    monkeypatch.setattr("toolkiln.jobs.queue.JobQueue", lambda kiln: JobQueue(kiln, launches))
    ran = toolkiln("work")
    assert (ran.code, ran.err.count("needs a secret")) == (0, 1)
    assert [slot.name for slot in launches.slots[2:]] == [mine.id]


def test_secrets_are_not_stored_and_go_only_to_their_own_server(queue_with, people, launches, store, home):
    mine = {"llm.api_key": "key-1234567", "llm.base_url": "http://me:pass-7654321@127.0.0.1:0"}
    job = queue_with(mine | {"server.token": "token-abcdefg"}).submit(ask(people))
    stored = stored_bytes(home)
    assert b"Mean age?" in stored
    assert not [secret for secret in (b"key-1234567", b"pass-7654321", b"token-abcdefg") if secret in stored]
    assert launches.secrets == [mine]
    store.claim(job.id)
    launches.kill()
    for other in ({}, mine | {"llm.base_url": "http://me:other@localhost:0"}):
        with pytest.raises(SettingsError, match="needs a secret"):
            queue_with(other).poll(job.id)
    queue_with(mine).poll(job.id)
    assert launches.secrets == [mine, mine]


def test_every_kind_of_secret_is_scrubbed_and_no_placeholder():
    settings = {
        "llm.base_url": "http://me:p@ss-1@127.0.0.1:0",
        "llm.api_key": "ollama",
        "server.jwt.key": "k3y!",
    }
    scrub = Scrubber(load_settings(overrides=settings | {"server.token": "t0ken"}))
    assert scrub("ollama me p@ss-1 k3y! t0ken") == "ollama me *** *** ***"


def test_a_worker_that_cannot_start_fails_the_job(people):
    def refuse(*_):
        raise SetupError("It did not start.")

    job = JobQueue(Kiln(), refuse).submit(ask(people))
    assert (job.state, job.error) == ("failed", "It did not start.")


def test_a_promotion_that_beat_the_cancellation_is_reported(queue_with, people, store):
    queue = queue_with()
    for status, state in [("rejected", "cancelled"), ("promoted", "done")]:
        job = queue.submit(ask(people))
        store.claim(job.id)
        queue.cancel(job.id)
        assert not store.report(job.id, Progress(stage="code", message=""))
        store.finish(job.id, Reply(status=status))
        assert queue.get(job.id).state == state


def test_old_jobs_and_unneeded_checkpoints_are_cleaned(queue_with, people, store):
    queue = queue_with()
    old, cancelled, live = (queue.submit(ask(people, query)).id for query in "abc")
    queue.cancel(cancelled)
    store.checkpoint_path(old).parent.mkdir()
    for job_id in (old, cancelled, live):
        store.checkpoint_path(job_id).touch()
    with closing(sqlite3.connect(store.path)) as database, database:
        database.execute("UPDATE jobs SET updated = ? WHERE id = ?", (time.time() - 8 * 86400, old))
    assert queue.clean() == 1
    assert list(store.folder.glob("checkpoints/*")) == [store.checkpoint_path(live)]
    assert queue.get(cancelled).state == "cancelled"
    with pytest.raises(InputError, match="kept for 7 days"):
        queue.get(old)
    assert [queue.clean(0, dry_run=True), queue.clean(0), queue.clean(0)] == [1, 1, 0]
    assert queue.get(live).state == "queued"


def test_a_server_goes_on_after_its_jobs_are_deleted(queue_with, people, store):
    queue = queue_with()
    queue.submit(ask(people))
    shutil.rmtree(store.folder)
    job = queue.submit(ask(people))
    assert store.unfinished() == [job]


def test_a_newer_or_damaged_store_is_refused_and_left_alone(queue_with, people, store):
    store.folder.mkdir()
    with closing(sqlite3.connect(store.path)) as database:
        database.execute("PRAGMA user_version = 99")
    for content, cause in [(store.path.read_bytes(), "newer Toolkiln"), (b"junk" * 999, "delete it")]:
        store.path.write_bytes(content)
        with pytest.raises(StorageError, match=cause):
            queue_with().submit(ask(people))
        assert store.path.read_bytes() == content
