import random
import sys

import pytest

from tests.llm.stand_ins import Hub
from toolkiln.errors import SetupError
from toolkiln.llm.private.hub import HubModel, UnavailableError, download, remote_files

WEIGHTS = random.Random(0).randbytes(300_000)
MODEL = HubModel("m", "owner/model")


@pytest.fixture
def hub():
    with Hub({"owner/model": {"m-q4_k_m.gguf": WEIGHTS, "m-f16.gguf": b"other"}}) as server:
        yield server


@pytest.fixture
def fetch(hub, tmp_path):
    return lambda: download(*remote_files(MODEL, hub.url), tmp_path, lambda _: None, pause=0).read_bytes()


def interrupt(hub, fetch):
    hub.budget = 100_000
    with pytest.raises(SetupError, match="continues where it stopped"):
        fetch()
    hub.budget = sys.maxsize


def test_an_interrupted_download_fetches_no_byte_twice(hub, fetch):
    interrupt(hub, fetch)
    assert fetch() == fetch() == WEIGHTS
    assert hub.sent == len(WEIGHTS)


def test_a_mirror_without_ranges_starts_over(hub, fetch):
    interrupt(hub, fetch)
    hub.honours_ranges = False
    assert fetch() == WEIGHTS


def test_a_file_that_changed_meanwhile_starts_over(hub, fetch):
    interrupt(hub, fetch)
    hub.repositories["owner/model"]["m-q4_k_m.gguf"] = WEIGHTS[::-1]
    assert fetch() == WEIGHTS[::-1]


def test_a_damaged_download_is_deleted(hub, fetch):
    hub.corrupts = True
    with pytest.raises(SetupError, match="damaged"):
        fetch()
    hub.corrupts = False
    assert fetch() == WEIGHTS


def test_a_refusal_allows_a_fallback_but_a_network_fault_does_not(hub):
    with pytest.raises(UnavailableError, match="403"):
        remote_files(HubModel("m", "owner/other", "m.gguf"), hub.url)
    with pytest.raises(SetupError, match="Cannot reach") as raised:
        remote_files(MODEL, "http://127.0.0.1:0")
    assert not isinstance(raised.value, UnavailableError)
