from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import pytest

from toolkiln.errors import SettingsError
from toolkiln.settings import load_settings


@pytest.mark.parametrize(
    ("existing", "chosen"),
    [
        ([], ".toolkiln"),
        (["AppData/Local/toolkiln"], "AppData/Local/toolkiln"),
        (["AppData/Local/toolkiln", ".toolkiln"], ".toolkiln"),
    ],
)
def test_on_windows_a_new_home_is_outside_app_data(tmp_path, monkeypatch, existing, chosen):
    monkeypatch.setattr("toolkiln.settings.folders.sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(Path, "home", lambda: tmp_path)
    monkeypatch.setenv("LOCALAPPDATA", str(tmp_path / "AppData/Local"))
    monkeypatch.delenv("TOOLKILN_HOME")
    for folder in existing:
        (tmp_path / folder).mkdir(parents=True)
    settings = load_settings()
    assert (settings.home, settings.cache_dir) == (tmp_path / chosen, tmp_path / chosen / "Cache")


def test_a_home_on_a_share_is_refused_with_the_fix(monkeypatch):
    """Windows resolves a mapped drive to its share."""
    monkeypatch.setattr(Path, "resolve", lambda path: PureWindowsPath(r"\\files.invalid\ada\toolkiln"))
    with pytest.raises(SettingsError, match=r"not on a local drive.*TOOLKILN_HOME"):
        load_settings(r"H:\toolkiln")
