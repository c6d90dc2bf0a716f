from contextlib import closing

import pytest

from tests.jobs.workers import end_worker_processes, wait_until
from toolkiln import Kiln
from toolkiln.jobs.job import JobSpec
from toolkiln.jobs.queue import JobQueue
from toolkiln.jobs.settings import ProcessSettings
from toolkiln.settings import load_settings
from toolkiln.sources.locate import open_inputs
from toolkiln.tools.reply import Request

CODE = """from datetime import datetime
def run(df):
    return datetime.fromtimestamp(1704067200).hour + df["age"].min()"""


@pytest.mark.slow
def test_a_job_keeps_its_askers_zone_when_another_process_starts_the_worker(home, people, monkeypatch):
    request = Request(query="The lowest age plus the hour", inputs=open_inputs(people), code=CODE)
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    with closing(JobQueue(Kiln(), lambda *_: None)) as asker:
        job_id = asker.submit(JobSpec(request=request)).id
    monkeypatch.setenv("TZ", "America/Lima")
    try:
        with closing(JobQueue(Kiln())) as other:
            wait_until(lambda: other.poll(job_id).finished)
            assert list(other.get(job_id).reply.result.values.values()) == [9 + 23]
    finally:
        end_worker_processes(home)


def test_another_zone_is_other_work_for_the_same_model_server(monkeypatch):
    settings = load_settings(overrides={"llm.api_key": "key-abcdefg"})
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    tokyo = ProcessSettings(settings)
    monkeypatch.setenv("TZ", "America/Lima")
    lima = ProcessSettings(settings)
    assert (
        tokyo.worker_name != lima.worker_name and tokyo.storable.fingerprint() != lima.storable.fingerprint()
    )
    assert lima.secrets_for(tokyo.storable) == {"llm.api_key": "key-abcdefg"}
