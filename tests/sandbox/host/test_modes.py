"""Choosing a mode, and the launchers of other platforms as far as Linux can run them."""

import os
import subprocess
import sys
from contextlib import closing

import pytest

from tests.sandbox.helpers import linux_only, opened, run, run_sql, settings_for, value
from toolkiln.sandbox.host.launchers.forked import ForkedWorkers
from toolkiln.sandbox.host.launchers.local import LocalLauncher
from toolkiln.sandbox.host.launchers.piped import PipedWorkers
from toolkiln.sandbox.host.launchers.processes import WorkerSetup
from toolkiln.sandbox.host.sandbox import HostSandbox
from toolkiln.sandbox.host.selftest import run_self_test
from toolkiln.tools.cancel import Cancel

pytestmark = linux_only

# Makes this process's kernel look like one without Landlock.
WITHOUT_LANDLOCK = """
import ctypes, struct
code = b"".join(struct.pack("HBBI", *step) for step in
    [(0x20, 0, 0, 0), (0x15, 0, 1, 444), (6, 0, 0, 0x50000 | 38), (6, 0, 0, 0x7FFF0000)])
steps = ctypes.create_string_buffer(code)
libc = ctypes.CDLL(None)
assert libc.prctl(38, 1, 0, 0, 0) == 0
assert libc.prctl(22, 2, struct.pack("HP", 4, ctypes.addressof(steps)), 0, 0) == 0
"""
DESCRIBE = """
from toolkiln.errors import SandboxError
from toolkiln.sandbox.host.sandbox import HostSandbox
from toolkiln.settings import load_settings
sandbox = HostSandbox(load_settings())
try:
    print(sandbox.describe())
except SandboxError as error:
    print(error)
sandbox.close()
"""


def printed_by(script, prefix=(), **variables):
    command = [*prefix, sys.executable, "-c", script]
    return subprocess.run(
        command, env=os.environ | variables, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def launcher_of(workers, settings, confinement):
    setup = WorkerSetup(
        settings.sandbox_workspace, settings.cache_dir / "matplotlib", (), confinement, preload=False
    )
    return LocalLauncher(workers(setup), "under test")


def test_auto_proves_confinement(tight):
    assert "Landlock" in tight.describe()
    assert "self-test passed" in tight.describe()


def test_auto_refuses_and_names_the_choices(tmp_path):
    refusal = printed_by(WITHOUT_LANDLOCK + DESCRIBE, DOCKER_HOST=f"unix://{tmp_path}/absent")
    for part in ("No code was run", "no Landlock", "no Docker engine", "toolkiln setup", "unconfined"):
        assert part in refusal


def test_the_host_imports_without_posix_modules():
    script = """
import asyncio, filelock, subprocess, sys, toolkiln.settings
sys.modules.update(fcntl=None, resource=None)
import toolkiln.sandbox.host.sandbox, toolkiln.sandbox.worker.piped_worker
sys.platform = "win32"
"""
    assert "needs Linux or macOS" in printed_by(script + DESCRIBE, TOOLKILN_SANDBOX__MODE="subprocess")


@pytest.mark.slow
def test_the_self_test_catches_a_launcher_that_does_not_confine(home):
    with closing(launcher_of(ForkedWorkers, settings_for(home), "none")) as launcher:
        found = run_self_test(launcher, home, Cancel())
    assert len(found) == 10
    assert "a worker could read another file" in found


@pytest.mark.slow
def test_an_ordinary_user_is_confined_too():
    become_user = ["unshare", "--map-user=1000", "--map-group=1000"] if os.geteuid() == 0 else []
    if subprocess.run([*become_user, "true"], check=False).returncode:
        pytest.skip("no user namespaces to leave root in")
    script = "import os; assert os.geteuid()" + DESCRIBE
    assert "self-test passed" in printed_by(script, become_user, TOOLKILN_SANDBOX__MODE="subprocess")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("workers", "confinement"),
    [(ForkedWorkers, "landlock"), (PipedWorkers, "none")],
    ids=["macOS", "Windows"],
)
def test_workers_that_are_fresh_interpreters(home, people, workers, confinement):
    settings = settings_for(home, memory_limit_mb=200)
    with closing(HostSandbox(settings, lambda *_: launcher_of(workers, settings, confinement))) as sandbox:
        assert value(sandbox, "df.age.sum()", people, seconds=2) == 514
        assert run_sql(sandbox, "SELECT sum(age) FROM df", people).result.values == {"value": 514}
        hog = "import time; kept = b'x' * (400 << 20); time.sleep(600)"
        assert run(sandbox, hog, seconds=60).fault.kind == "memory"
    assert not list(home.glob("sandbox/calls/*"))


@pytest.mark.slow
def test_hosts_share_a_home(home, people):
    with opened(home) as first, opened(home) as second:
        assert value(first, "len(df)", people) == value(second, "len(df)", people) == 12
        assert len(list(home.glob("sandbox/tables/*.arrow"))) == 1
        first.close()
        assert value(second, "len(df)", people) == 12


def test_the_seatbelt_profile_keeps_paths_as_text():
    from toolkiln.sandbox.worker.confinement.seatbelt import profile

    text = profile(["/lib"], ['/data/a")) (allow default) ((".csv', "/data/b\\"], "/out")
    assert text.splitlines()[1] == "(deny default)"
    assert '(literal "/data/a\\")) (allow default) ((\\".csv")' in text
    assert '(literal "/data/b\\\\")' in text
