from contextlib import closing

import pytest

from toolkiln.registry import Registry
from toolkiln.settings import load_settings


@pytest.fixture
def settings(home):
    return load_settings(home)


@pytest.fixture
def registry(settings):
    with closing(Registry(settings)) as opened:
        yield opened
