import pytest

from tests.sandbox.helpers import opened


@pytest.fixture(scope="session")
def tight_home(tmp_path_factory):
    return tmp_path_factory.mktemp("tight")


@pytest.fixture(scope="session")
def tight(tight_home):
    """A confined sandbox whose every limit is quick to reach."""
    limits = {"memory_limit_mb": 200, "output_limit_mb": 2, "output_limit_files": 10, "cache_limit_mb": 1}
    with opened(tight_home, max_workers=2, max_queue=1, **limits) as sandbox:
        yield sandbox


@pytest.fixture(scope="session")
def unconfined(tmp_path_factory):
    with opened(tmp_path_factory.mktemp("unconfined"), mode="unconfined") as sandbox:
        yield sandbox
