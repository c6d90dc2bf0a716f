"""The queue, cancellation, and what happens when either end dies."""

import subprocess
import sys
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait

import psutil
import pytest

from tests.sandbox.helpers import (
    ENDLESS,
    begun,
    eventually,
    fork_server,
    gone,
    linux_only,
    opened,
    run,
    value,
)
from toolkiln.errors import BusyError, CancelledError, SandboxError, StorageError
from toolkiln.tools.cancel import Cancel

pytestmark = linux_only


def test_busy_past_the_bound_and_cancellation_kills(tight, tight_home):
    server, cancel = fork_server(tight), Cancel()
    with ThreadPoolExecutor(4) as pool:
        calls = [pool.submit(run, tight, ENDLESS, cancel=cancel) for _ in range(4)]
        try:
            (refused,), admitted = wait(calls, 60, FIRST_COMPLETED)
            assert isinstance(refused.exception(), BusyError)
            eventually(lambda: len(begun(tight_home)) == 2)
            folders = {str(file.parent) for file in begun(tight_home)}
            workers = [child for child in server.children() if not gone(child) and child.cwd() in folders]
        finally:
            cancel.request()
    assert [type(call.exception()) for call in admitted] == [CancelledError] * 3
    assert len(workers) == 2
    eventually(lambda: all(map(gone, workers)) and not begun(tight_home))
    assert value(tight, "1 + 1") == 2


def test_concurrent_calls_get_their_own_answers(sandbox, people):
    with ThreadPoolExecutor(12) as pool:
        answers = list(pool.map(lambda n: value(sandbox, "len(df) + n", people, n=n), range(24)))
    assert answers == list(range(12, 36))


@pytest.mark.slow
def test_a_dead_fork_server_is_replaced_without_failing_the_call(tight, tight_home, people):
    server = fork_server(tight)
    code = "import os, time\nopen('begun', 'w').close()\nif os.getppid() == doomed: time.sleep(600)\nlen(df)"
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(value, tight, code, people, doomed=server.pid)
        eventually(lambda: begun(tight_home))
        workers = server.children()
        server.kill()
        assert call.result() == 12
    eventually(lambda: all(map(gone, workers)))
    assert len(list(tight_home.glob("sandbox/calls/*"))) == 1


def test_a_killed_spare_does_not_fail_the_next_call(tight):
    server = fork_server(tight)
    used = value(tight, "import os; os.getpid()")
    eventually(lambda: not psutil.pid_exists(used) and len(server.children()) == 2)
    for spare in server.children():
        spare.kill()
    eventually(lambda: not server.children())
    assert value(tight, "1 + 1") == 2


@pytest.mark.slow
def test_libraries_load_on_demand_and_outside_the_limits(tight, people):
    fork_server(tight).kill()
    loaded = "import sys; 'scipy' in sys.modules"
    assert value(tight, loaded, people) is False
    code = (
        "print('once')\ntry:\n    import seaborn\nexcept BaseException:\n    pass\nlen(bytearray(170 << 20))"
    )
    result = run(tight, code, people, seconds=1).result
    assert (result.stdout, result.values) == ("once\n", {"value": 170 << 20})
    assert value(tight, loaded) is True
    assert fork_server(tight).num_threads() == 1


def test_a_worker_has_loaded_nothing_of_the_host(tight, people):
    code = "import sys\nkit.KitResult\n[name for name in names if name in sys.modules]"
    own = ["toolkiln.sandbox.worker.execution", "toolkiln.tables.reading", "toolkiln.kit"]
    # A submodule cannot be loaded without its package.
    hosts = ["toolkiln.sandbox.host", "toolkiln.settings", "toolkiln.llm", "toolkiln.registry", "fastmcp"]
    assert value(tight, code, people, names=own + hosts) == own


@pytest.mark.slow
def test_nothing_starts_before_a_call_or_stays_after_close(home):
    before = set(psutil.Process().children())
    with opened(home) as sandbox, ThreadPoolExecutor(1) as pool:
        assert set(psutil.Process().children()) == before
        assert not (home / "sandbox").exists()
        cancelled = Cancel()
        waiting = pool.submit(run, sandbox, "1", cancel=cancelled)
        eventually(lambda: list(home.glob("sandbox/calls/*")))
        cancelled.request()
        assert isinstance(waiting.exception(), CancelledError)

        server = fork_server(sandbox)  # Started by a thread that has ended since.
        call = pool.submit(run, sandbox, ENDLESS)
        eventually(lambda: begun(home))
        processes = [server, *server.children()]
        sandbox.close()
        assert isinstance(call.exception(), SandboxError)
    assert all(map(gone, processes))
    assert not list(home.glob("sandbox/calls/*"))


@pytest.mark.parametrize("victims", ["host", pytest.param("host and server", marks=pytest.mark.slow)])
def test_nothing_outlives_a_killed_host(home, victims):
    script = f"""
import sys
from toolkiln.sandbox.host.sandbox import HostSandbox
from toolkiln.sandbox.protocol import Call
from toolkiln.settings import load_settings
sandbox = HostSandbox(load_settings())
sandbox.describe()
assert not {{"pandas", "numpy", "pyarrow"}} & set(sys.modules)
sandbox.run(Call({ENDLESS!r}, "snippet"))
"""
    with subprocess.Popen([sys.executable, "-c", script]) as host:
        try:
            eventually(lambda: begun(home) or host.poll() is not None)
            processes = psutil.Process(host.pid).children(recursive=True)
            if victims != "host":
                host.send_signal(19)
                processes[0].kill()
        finally:
            host.kill()
    assert len(processes) >= 2
    eventually(lambda: all(map(gone, processes)))
    if victims != "host":
        with opened(home) as next_host:
            next_host.describe()
    assert not list(home.glob("sandbox/calls/*"))


def test_an_unusable_workspace_is_named(home):
    (home / "sandbox").write_text("in the way")
    with opened(home) as sandbox, pytest.raises(StorageError, match=str(home / "sandbox")):
        run(sandbox, "1")
