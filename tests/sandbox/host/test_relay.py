"""The relay and its client of Docker mode, with a plain process in the container's place."""

import subprocess
import sys
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.registry.test_full_disk import leave_free, small_disk  # noqa: F401
from tests.sandbox.helpers import linux_only, run, settings_for, value
from toolkiln.errors import StorageError
from toolkiln.sandbox.host.containers.relay_client import RelayClient
from toolkiln.sandbox.host.sandbox import HostSandbox
from toolkiln.tools.cancel import Cancel

pytestmark = linux_only

RELAY = """
import os, sys
from pathlib import Path
from toolkiln.sandbox.host.containers import relay
relay.TABLES, work = map(Path, sys.argv[1:])
setup = relay.WorkerSetup(work / "sandbox", work / "fonts", ["pandas"], "landlock")
served = relay.Relay(relay.LocalLauncher(relay.ForkedWorkers(setup), ""))
served.send({"unenforced": [], "failures": []})
try:
    served.serve()
except EOFError:
    os._exit(0)
"""


class Process:
    def __init__(self, *folders):
        command, pipe = [sys.executable, "-c", RELAY, *folders], subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, env={"TZ": "UTC"})
        self.read, self.disconnect = self.process.stdout.read1, self.process.kill

    def write(self, data):
        try:
            self.process.stdin.write(data)
            self.process.stdin.flush()
        except ValueError as error:
            raise OSError from error

    def remove(self):
        self.process.kill()
        with suppress(OSError):
            self.process.__exit__(None, None, None)


class Relayed:
    description, shares_files, client = "relayed", False, None

    def __init__(self, tables, work, received):
        self.folders, self.received = (tables, work), received

    @contextmanager
    def perform(self, task, cancel):
        if not (self.client and self.client.alive):
            self.client = RelayClient(Process(*self.folders), 1 << 30, Cancel())
        with TemporaryDirectory(dir=self.received) as folder:
            yield self.client.perform(task, Path(folder), cancel)

    def close(self):
        self.client.close()


@pytest.mark.slow
@pytest.mark.parametrize("small", ["tables", "received"])
def test_the_zone_goes_in_and_a_full_disk_on_either_side_is_named(
    home, request, tmp_path_factory, monkeypatch, small
):
    disk = request.getfixturevalue("small_disk")
    settings = settings_for(disk if small == "received" else home)
    settings.sandbox_workspace.mkdir()
    folders = {name: tmp_path_factory.mktemp(name) for name in ("tables", "work", "received")}
    table = home / "numbers.csv"
    table.write_text("n\n" + "\n".join(map(str, range(50_000))))
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    with closing(HostSandbox(settings, lambda *_: Relayed(**folders | {small: disk}))) as sandbox:
        leave_free(disk, 4)
        with pytest.raises(StorageError, match="is full"):
            run(sandbox, "len(df)", table)
        (disk / "filler").unlink()
        assert value(sandbox, "len(df) + pd.Timestamp.fromtimestamp(1704067200).hour", table) == 50_009
