import json
import shutil
import subprocess
import sys
from contextlib import closing, suppress

import pytest

from tests.registry.candidates import candidate, contents, source
from toolkiln.errors import StorageError
from toolkiln.registry import Registry
from toolkiln.settings import load_settings

PAGE = 4096


@pytest.fixture
def small_disk(tmp_path):
    mount = ["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", tmp_path]
    if sys.platform != "linux" or not shutil.which("mount") or subprocess.run(mount).returncode:
        pytest.skip("mounting a tmpfs is not permitted here")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def leave_free(disk, pages):
    with (disk / "filler").open("wb", buffering=0) as filler:
        with suppress(OSError):
            while filler.write(bytes(64 * PAGE)):
                pass
        filler.truncate(filler.tell() - pages * PAGE)


def test_wherever_the_disk_fills_up_the_error_is_clear_and_nothing_is_lost(small_disk):
    settings = load_settings(small_disk / "home")
    with closing(Registry(settings)) as registry:
        first = registry.promote(candidate())
        assert registry.get("mean_age") == first
        before = contents(settings.active_dir), settings.registry_listing.read_bytes()
        refusals = 0
        for pages in range(200):
            leave_free(small_disk, pages)
            try:
                registry.promote(candidate(method="median"))
                break
            except StorageError as error:
                assert "is full" in str(error) and "toolkiln clean" in str(error)
                refusals += 1
            assert registry.get("mean_age") == first
            assert (contents(settings.active_dir), settings.registry_listing.read_bytes()) == before
    assert refusals > 5
    (small_disk / "filler").unlink()
    with closing(Registry(settings)) as registry:
        assert [tool.source for tool in registry.versions("mean_age")] == [source(), source("median")]
        assert json.loads(settings.registry_listing.read_text())["tools"][0]["version"] == 2


def test_a_full_disk_is_named_at_start_up_in_drafts_and_in_a_rebuild(small_disk):
    settings = load_settings(small_disk / "home")
    with closing(Registry(settings)) as registry:
        first = registry.promote(candidate())
    leave_free(small_disk, 0)
    with closing(Registry(settings)) as registry:
        for action in (
            lambda: registry.stage("job", source()),
            lambda: registry.promote(candidate(method="median")),
            registry.rebuild_index,
        ):
            with pytest.raises(StorageError, match="is full"):
                action()
        registry.count_use("mean_age")
        registry.close()
        (small_disk / "filler").unlink()
        assert registry.get("mean_age") == first
        assert list(settings.staged_dir.iterdir()) == []
