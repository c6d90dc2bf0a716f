"""A sandbox whose worker is the test's own process, for tables of cases about what is made of a result.

A confined call costs a fork, which is several times what a small table does. Here the same host, cache and
handlers run, with no confinement and no limits, so it is only for harmless code that writes no file.
A test file opts in by importing `sandbox`, which then hides the fixture of that name in conftest.py.
"""

import json
import os
import shutil
import tempfile
import threading
import time
import warnings
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from pathlib import Path
from unittest.mock import patch

import pytest

from toolkiln.sandbox import wire
from toolkiln.sandbox.host.sandbox import HostSandbox
from toolkiln.sandbox.host.task import WorkerOutput
from toolkiln.sandbox.worker import handlers
from toolkiln.sandbox.worker.sql import connection
from toolkiln.sandbox.worker.warming import warm_up
from toolkiln.settings import load_settings


class InProcess:
    description = "in the test's process: NOT isolated"
    shares_files = True

    def __init__(self, scratch):
        self._scratch = scratch
        scratch.mkdir(parents=True, exist_ok=True)
        self._one_at_a_time = threading.Lock()  # The watchers belong to the whole process.
        self._database = cache(connection.connect)
        warm_up()

    @contextmanager
    def perform(self, task, cancel):
        request = json.loads(
            wire.request_frame({**task.request, "limits": vars(task.limits)})[wire.HEADER.size :]
        )
        with tempfile.TemporaryDirectory(dir=self._scratch) as name:
            folder = Path(name, "work")
            folder.mkdir()
            inputs = [_path_of(given, Path(name, str(number))) for number, given in enumerate(task.inputs)]
            with (
                self._one_at_a_time,
                self._databases_reused(),
                _time_zone_restored(),
                warnings.catch_warnings(),
            ):
                reply = handlers.handle(request, inputs, folder)
            yield WorkerOutput(reply, files={path.name: path for path in folder.iterdir()})

    def close(self):
        self._database.cache_clear()

    @contextmanager
    def _databases_reused(self):
        """Opening one takes longer than a query. A call's views are temporary, and go with its cursor."""

        def connect(*options):
            cursor = cursors.enter_context(self._database(*options).cursor())
            cursor.execute(connection.WHOLE_DIVISION).fetchall()
            return cursor

        with ExitStack() as cursors, patch.object(connection, "connect", connect):
            yield


def _path_of(given, copy):
    if given.key:
        return Path(given.file.name)
    given.file.seek(0)
    with copy.open("wb") as sink:
        shutil.copyfileobj(given.file, sink)
    return copy


@contextmanager
def _time_zone_restored():
    zone = os.environ.get("TZ")
    try:
        yield
    finally:
        os.environ.pop("TZ", None)
        if zone is not None:
            os.environ["TZ"] = zone
        time.tzset()


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    settings = load_settings(tmp_path_factory.mktemp("sandbox-home"))
    with closing(HostSandbox(settings, lambda *_: InProcess(settings.sandbox_workspace / "calls"))) as opened:
        yield opened
