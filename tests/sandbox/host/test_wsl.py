"""WSL, as its kernel's name and table of mounts show it."""

import sys
from pathlib import Path

import pandas
import pytest

from tests.cli.running import toolkiln
from tests.sandbox.helpers import linux_only, settings_for
from toolkiln.errors import SandboxError
from toolkiln.sandbox.host import modes, wsl
from toolkiln.tools.cancel import Cancel

pytestmark = linux_only


@pytest.fixture
def drive(tmp_path, monkeypatch):
    drive = tmp_path / "my drives" / "c"
    (drive / "Windows").mkdir(parents=True)
    (drive / "Windows" / "win.ini").touch()
    place = str(drive).replace(" ", r"\040")
    (tmp_path / "mounts").write_text(
        "/dev/sdc / ext4 rw,relatime 0 0\n"
        "drivers /usr/lib/wsl/drivers 9p ro,aname=drivers 0 0\n"
        f"C:\\134 {place} 9p rw,noatime,aname=drvfs;path=C:\\;uid=1000 0 0\n"
    )
    monkeypatch.setattr(wsl, "MOUNTS", tmp_path / "mounts")
    monkeypatch.setattr("platform.release", lambda: "6.6.87.2-microsoft-standard-WSL2")
    return drive


def test_drives_are_found_only_in_wsl(drive, monkeypatch):
    assert wsl.windows_drives() == [drive]
    assert wsl.readable_samples(drive) == [drive, drive / "Windows" / "win.ini"]
    monkeypatch.setattr("platform.release", lambda: "6.1.0-37-amd64")
    assert wsl.windows_drives() == []


@pytest.mark.slow
def test_a_drive_that_is_not_confined_fails_the_self_test(home, monkeypatch):
    readable = Path(pandas.__file__).parent  # In the place of a file system that Landlock does not hold.
    monkeypatch.setattr(modes, "windows_drives", lambda: [readable])
    with pytest.raises(
        SandboxError, match=f"a worker could open {readable}; a worker could open {readable}/"
    ):
        modes.choose_launcher(settings_for(home, mode="subprocess"), Cancel())


@pytest.mark.slow
def test_a_confined_drive_passes_and_doctor_points_out_an_installation_on_it(drive, monkeypatch):
    monkeypatch.setattr(sys, "prefix", str(drive / "venv"))
    sandbox = toolkiln("doctor", "--json").json["checks"][-1]
    assert "self-test passed" in sandbox["detail"]
    assert f"On a Windows drive: {drive / 'venv'}." in sandbox["warning"]
