"""Windows signs in to a share's host as soon as anything asks about its path. Here a mock notes that."""

import ntpath
import os
import re
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from toolkiln.app.batches import allowed_files
from toolkiln.errors import InputError
from toolkiln.settings import load_settings
from toolkiln.sources.access import PathGuard
from toolkiln.sources.locate import HiddenError, real_path

SHARE = "//files.invalid/share"


@pytest.fixture
def contacted(monkeypatch):
    """The remote paths that the system was asked about. None of them reaches it."""
    asked = []

    def mock(module, name):
        real = getattr(module, name)

        def call(path=".", *arguments, **options):
            if isinstance(path, int) or not re.match(r"[\\/][\\/?]", os.fsdecode(path)):
                return real(path, *arguments, **options)
            asked.append(os.fsdecode(path))
            if name == "realpath":
                return os.path.normpath(path)
            if name in ("stat", "lstat", "scandir", "open"):
                raise FileNotFoundError(path)
            return False

        monkeypatch.setattr(module, name, call)

    for name in ("realpath", "islink", "isdir", "isfile", "exists", "lexists"):
        mock(os.path, name)
    for name in ("stat", "lstat", "scandir", "open", "access"):
        mock(os, name)
    monkeypatch.setattr("toolkiln.sources.locate.sys", SimpleNamespace(platform="win32"))
    return asked


def guard_for(*roots):
    return PathGuard(load_settings(overrides={"data.roots": [str(root) for root in roots]}))


@pytest.mark.parametrize(
    "typed",
    [
        f"{SHARE}/sales.csv",
        f'"{SHARE}/sales.csv"',
        f"{SHARE}/.hidden/sales.csv",
        f"{SHARE}/*.csv",
        SHARE,
        f"file://{SHARE}/sales.csv",
        "//?/UNC/files.invalid/share/sales.csv",
        "//./UNC/files.invalid/share/sales.csv",
    ],
)
def test_a_share_outside_the_roots_is_refused_untouched(contacted, people, typed):
    guard = guard_for(people.parent)
    for attempt in (
        lambda: guard.inputs(typed),
        lambda: guard.inputs([str(people), typed]),
        lambda: guard.inputs(str(people), tables={"other": typed}),
    ):
        with pytest.raises(InputError):
            attempt()
    with suppress(InputError):  # A batch may instead list it as a file that was not found.
        allowed_files([typed], guard, None)
    assert contacted == []


@pytest.mark.parametrize(
    "typed", [r"\\files.invalid\share\a.csv", r"\/files.invalid/a", r"\??\UNC\files.invalid\a"]
)
def test_backslashes_are_judged_by_name_too(contacted, typed):
    def refuse(path):
        raise InputError(ntpath.basename(path))

    with pytest.raises(InputError):
        real_path(typed, refuse)
    assert contacted == []


def test_a_share_that_is_a_root_is_used(contacted):
    guard = guard_for(SHARE)
    contacted.clear()
    assert real_path(f"{SHARE}/2025/../sales.csv", guard.guard) == Path(f"{SHARE}/sales.csv")
    assert contacted


def test_a_packaged_app_s_settings_are_hidden(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    config = tmp_path / "AppData/Local/Packages/Claude_x/LocalCache/Roaming/Claude/claude_desktop_config.json"
    with pytest.raises(HiddenError):
        guard_for(tmp_path).inputs(str(config))
