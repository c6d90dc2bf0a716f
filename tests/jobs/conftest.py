import pytest

from tests.jobs.workers import ThreadWorkers


@pytest.fixture
def workers(sandbox):
    threads = ThreadWorkers(sandbox)
    yield threads
    threads.stop()
