import sys
import time
from contextlib import closing

import psutil
import pytest

from tests.support.live_files import matching
from toolkiln.sandbox.host.sandbox import HostSandbox
from toolkiln.sandbox.protocol import Call
from toolkiln.settings import load_settings
from toolkiln.tools.data import DataSource

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="tests Linux's confinement")

# Leaves a file, so that a test can tell that the code has begun.
ENDLESS = "open('begun', 'w').close()\nwhile True: __import__('time').sleep(0.01)"


def settings_for(home, **options):
    return load_settings(home, {f"sandbox.{key}": value for key, value in options.items()})


def opened(home, **options):
    return closing(HostSandbox(settings_for(home, **options)))


def run(sandbox, code, path=None, *, seconds=None, cancel=None, **names):
    data = DataSource(path=path) if path else None
    return sandbox.run(Call(code, "snippet", data=data, arguments=names, timeout_seconds=seconds), cancel)


def run_sql(sandbox, code, path=None, **options):
    kind = "tool" if "def run(" in code else "snippet"
    return sandbox.run(Call(code, kind, "sql", DataSource(path=path) if path else None, **options))


def value(sandbox, code, path=None, **names):
    outcome = run(sandbox, code, path, **names)
    assert outcome.fault is None
    return outcome.result.values["value"]


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return found


def begun(home):
    return matching(home, "sandbox/calls/*/*/begun")


def fork_server(sandbox):
    return psutil.Process(value(sandbox, "import os; os.getppid()"))


def gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
