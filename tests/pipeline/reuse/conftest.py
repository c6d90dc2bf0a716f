from contextlib import closing

import pytest

from toolkiln.registry import Registry
from toolkiln.settings import load_settings


@pytest.fixture
def registry(home):
    with closing(Registry(load_settings(home))) as opened:
        yield opened
